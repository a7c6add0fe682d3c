#include <string.h>

#include "base/alloc.h"
#include "serve/address.h"
#include "serve/routes.h"

#define BEARER "Bearer "

static enum MHD_Result count_hosts(void *count, enum MHD_ValueKind kind __attribute__((unused)),
				   const char *name, const char *value __attribute__((unused)))
{
	*(int *)count += !strcasecmp(name, "Host");
	return MHD_YES;
}

/*
 * A web page can point its own name at loopback, and then read our answers as its own. It cannot
 * learn a token that way, so with one any name will do, as a fleet's scrapers need.
 */
static int check_host(struct exchange *exchange, struct error *err)
{
	const char *host = exchange_header(exchange, "Host");
	enum host_kind kind = host ? host_kind(host) : HOST_MALFORMED;
	int count = 0;

	exchange->site->mhd.get_connection_values(exchange->connection, MHD_HEADER_KIND,
						  count_hosts, &count);
	if (count != 1 || kind == HOST_MALFORMED)
		return error_usage(err, "send one Host header, with a name or an address");
	if (kind != HOST_LOOPBACK && !exchange->site->token.length)
		return refuse(exchange, MHD_HTTP_FORBIDDEN, err,
			      "the Host header must be localhost or a loopback address: "
			      "to use other names, start the daemon with --token-file");
	return 0;
}

static bool header_is(const struct exchange *exchange, const char *name, const char *value)
{
	return !strcmp(exchange_header(exchange, name) ?: "", value);
}

int guard_request(struct exchange *exchange, struct error *err)
{
	if (check_host(exchange, err) < 0)
		return -1;
	if (strcmp(exchange->method, "GET") && strcmp(exchange->method, "HEAD")) {
		exchange_add_header(exchange, "Allow", xstrdup("GET, HEAD"));
		return refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, err, "use GET");
	}
	if (exchange_header(exchange, "Transfer-Encoding") ||
	    strcmp(exchange_header(exchange, "Content-Length") ?: "0", "0"))
		return refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, err, "send no body");
	/* Other sites could not read the answers, but they could keep us busy. */
	if ((header_is(exchange, "Sec-Fetch-Site", "cross-site") ||
	     header_is(exchange, "Sec-Fetch-Site", "same-site")) &&
	    !header_is(exchange, "Sec-Fetch-Dest", "document"))
		return refuse(exchange, MHD_HTTP_FORBIDDEN, err,
			      "other sites may link to this one, but not load from it");
	return 0;
}

/* go tool pprof can send nothing but a password. The user's name does not matter. */
static bool password_matches(const struct exchange *exchange)
{
	const struct server_state *site = exchange->site;
	char *password = NULL;
	char *user = site->mhd.basic_auth_get_username_password(exchange->connection, &password);
	bool matches = password && token_matches(&site->token, password);

	site->mhd.free(user);
	site->mhd.free(password);
	return matches;
}

int guard_token(struct exchange *exchange, struct error *err)
{
	const struct token *token = &exchange->site->token;
	const char *header = exchange_header(exchange, "Authorization");

	if (!token->length)
		return 0;
	if (header && !strncasecmp(header, BEARER, strlen(BEARER))) {
		const char *given = header + strlen(BEARER);

		if (token_matches(token, given + strspn(given, " ")))
			return 0;
	} else if (header && password_matches(exchange)) {
		return 0;
	}
	exchange_add_header(exchange, "WWW-Authenticate", xstrdup("Bearer realm=\"bpfprof\""));
	return refuse(exchange, MHD_HTTP_UNAUTHORIZED, err,
		      "%s: send that of the daemon's --token-file as 'Authorization: Bearer TOKEN'",
		      header ? "wrong token" : "no token");
}
