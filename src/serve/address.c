#include "serve/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/parse.h"

#define BACKLOG 64
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

/* Ends `text` after its host, and returns the port's text or NULL. */
static const char *split_port(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || strchr(colon, ']'))
		return NULL;
	*colon = '\0';
	return colon + 1;
}

static bool read_port(const char *text, uint16_t *port)
{
	uint64_t number;

	if (!text || !parse_unsigned(text, &number) || number > UINT16_MAX)
		return false;
	*port = htons(number);
	return true;
}

static bool read_host(const char *host, uint16_t port, union address *ret)
{
	size_t length = strlen(host);

	if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
		auto_mem char *inner = xstrndup(host + 1, length - 2);

		ret->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = port };
		return inet_pton(AF_INET6, inner, &ret->v6.sin6_addr) == 1;
	}
	ret->v4 = (struct sockaddr_in){ .sin_family = AF_INET,
					.sin_port = port,
					.sin_addr = { htonl(INADDR_LOOPBACK) } };
	return !strcasecmp(host, "localhost") || !strcasecmp(host, "localhost.") ||
	       inet_pton(AF_INET, host, &ret->v4.sin_addr) == 1;
}

int address_parse(const char *text, union address *ret, struct error *err)
{
	auto_mem char *host = xstrdup(text);
	const char *port_text = split_port(host);
	uint16_t port;

	if (!read_port(port_text ?: host, &port) ||
	    !read_host(port_text && *host ? host : "localhost", port, ret))
		return error_usage(
			err,
			"bad address '%.100s': --listen takes a port up to 65535, alone or "
			"after an IP address, such as 6060, 0.0.0.0:6060 or [::1]:6060",
			text);
	return 0;
}

bool address_is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

struct address_text address_text(const union address *address)
{
	char host[INET6_ADDRSTRLEN];
	struct address_text result;

	if (address->any.sa_family == AF_INET6)
		snprintf(result.text, sizeof(result.text), "[%s]:%u",
			 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
			 ntohs(address->v6.sin6_port));
	else
		snprintf(result.text, sizeof(result.text), "%s:%u",
			 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
			 ntohs(address->v4.sin_port));
	return result;
}

static const char *remedy(int code)
{
	if (code == EADDRINUSE)
		return "choose another port, or stop the program that 'ss -ltnp' shows on this one";
	if (code == EACCES)
		return "choose a port above 1023, or grant CAP_NET_BIND_SERVICE";
	return "give --listen one of the addresses that 'ip address' shows";
}

int address_listen(union address *address, struct error *err)
{
	int family = address->any.sa_family;
	auto_close int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	socklen_t size = family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, &address->any, size) < 0 || listen(fd, BACKLOG) < 0 ||
	    getsockname(fd, &address->any, &size) < 0) {
		int code = errno;

		return error_set(err, code, "cannot listen on %s (%s): %s",
				 address_text(address).text, strerror(code), remedy(code));
	}
	return take_fd(fd);
}

enum host_kind host_kind(const char *header)
{
	auto_mem char *host = xstrdup(header);
	const char *port_text = split_port(host);
	union address address;
	uint16_t port = 0;

	/* Any port will do: a tunnel has its own. */
	if (port_text && !read_port(port_text, &port))
		return HOST_MALFORMED;
	if (read_host(host, port, &address))
		return address_is_loopback(&address) ? HOST_LOOPBACK : HOST_OTHER;
	return *host && !host[strspn(host, NAME_LETTERS)] ? HOST_OTHER : HOST_MALFORMED;
}
