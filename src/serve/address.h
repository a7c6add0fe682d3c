/* Where the server listens, and the names by which clients may call it. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct address_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* "PORT", ":PORT" and "localhost:PORT" are loopback; else "IPV4:PORT" or "[IPV6]:PORT". */
int address_parse(const char *text, union address *ret, struct error *err);
bool address_is_loopback(const union address *address);
struct address_text address_text(const union address *address);

/* Returns a listening socket. A port of 0 becomes the one that the kernel chose. */
int address_listen(union address *address, struct error *err);

enum host_kind {
	HOST_MALFORMED,
	HOST_LOOPBACK, /* by a name that nobody's DNS server has a say in */
	HOST_OTHER,
};

/* Of the value of a Host header. */
enum host_kind host_kind(const char *header);
