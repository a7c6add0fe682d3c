#include "serve/server.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "serve/activities.h"
#include "serve/address.h"
#include "serve/routes.h"
#include "serve/window_sums.h"

/* For a request's line and headers, and the answer's headers. */
#define CONNECTION_BYTES (32 << 10)
#define SERVER_NICE 5

struct server {
	struct server_state site;
	union address address;
	int fd; /* until the library takes it */
	struct clients *clients;
	struct MHD_Daemon *http;
	struct thread watcher;
};

/* A flame graph is one file, with its code inside, and in the page's frame it has the page's
 * policy. */
static const struct {
	const char *name, *value;
} fixed_headers[] = {
	{ "Connection", "close" },
	{ "Cache-Control", "no-store" },
	{ "X-Content-Type-Options", "nosniff" },
	{ "Referrer-Policy", "no-referrer" },
	{ "X-Frame-Options", "DENY" },
	{ "Content-Security-Policy",
	  "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; "
	  "img-src data:; connect-src 'self'; frame-src blob:; base-uri 'none'; form-action 'none'; "
	  "require-trusted-types-for 'script'" },
	{ "X-Go-Pprof", "1" }, /* makes go tool pprof show a refusal's text */
};

int server_open(const char *listen, const char *token_file, struct server **ret, struct error *err)
{
	if (!listen && token_file)
		return error_usage(err, "--token-file guards a server: give --listen too");
	if (!listen)
		return 0;

	auto_free(server) struct server *server = xmalloc(sizeof(*server));

	*server = (struct server){ .site = { .sums = window_sums_new(),
					     .start_time_ns = clock_ns(CLOCK_REALTIME),
					     .reports = GATE_INITIALIZER,
					     .timelines = GATE_INITIALIZER,
					     .series = GATE_INITIALIZER,
					     .activities = activities_new() },
				   .fd = -1,
				   .clients = clients_new() };
	if (address_parse(listen, &server->address, err) < 0)
		return -1;
	if (!token_file && !address_is_loopback(&server->address))
		return error_usage(err,
				   "profiles reveal what this machine runs, and other machines can "
				   "reach %s: add --token-file, or give --listen only a port",
				   address_text(&server->address).text);
	if ((token_file && token_read(token_file, &server->site.token, err) < 0) ||
	    microhttpd_load(&server->site.mhd, err) < 0)
		return -1;
	server->fd = address_listen(&server->address, err);
	if (server->fd < 0)
		return -1;
	*ret = take(server);
	return 0;
}

void server_free(struct server *server)
{
	if (!server)
		return;
	clients_stop(server->clients);
	thread_join(&server->watcher);
	if (server->http)
		server->site.mhd.stop_daemon(server->http);
	cleanup_fd(&server->fd);
	clients_free(server->clients);
	activities_free(server->site.activities);
	window_sums_free(server->site.sums);
	free(server);
}

/* On the thread that accepts, whose priority the connections' threads inherit. */
static void follow_connection(void *context, struct MHD_Connection *connection, void **client,
			      enum MHD_ConnectionNotificationCode what)
{
	struct server *server = context;

	if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
		client_leave(take(*client));
		return;
	}

	int fd =
		server->site.mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			->connect_fd;

	thread_step_back(SERVER_NICE);
	*client = client_arrive(server->clients, fd);
	if (!*client)
		shutdown(fd, SHUT_RDWR);
}

static unsigned int status_of(const struct error *err)
{
	if (err->usage)
		return MHD_HTTP_BAD_REQUEST;
	if (err->code == ENODATA)
		return MHD_HTTP_NOT_FOUND;
	if (err->code == EBUSY || err->code == ECANCELED)
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	return MHD_HTTP_INTERNAL_SERVER_ERROR;
}

static void write_refusal(struct exchange *exchange, const struct error *err)
{
	auto_mem char *text = text_printable(err->message);
	auto_fclose FILE *body = client_open_answer(exchange->client);

	if (exchange->status == MHD_HTTP_OK)
		exchange->status = status_of(err);
	if (exchange->status == MHD_HTTP_SERVICE_UNAVAILABLE)
		exchange_add_header(exchange, "Retry-After", xstrdup("5"));
	exchange->type = TEXT_TYPE;
	fprintf(body, "%s\n", text);
}

static void write_answer(struct exchange *exchange)
{
	struct error err;

	exchange->body = client_open_answer(exchange->client);

	int result = routes_answer(exchange, &err);
	bool overflowed = fflush(exchange->body) || ferror(exchange->body);

	fclose(take(exchange->body));
	if (overflowed)
		result = error_set(&err, EBUSY,
				   "this answer and those still being sent pass %d MiB: "
				   "ask for less, or try again later",
				   MAX_ANSWER_BYTES >> 20);
	if (result < 0)
		write_refusal(exchange, &err);
}

static enum MHD_Result send_answer(const struct exchange *exchange)
{
	const struct microhttpd *mhd = &exchange->site->mhd;
	struct MHD_Response *response = must_have(mhd->create_response_from_buffer(
		exchange->client->answer.size, exchange->client->answer.items,
		MHD_RESPMEM_PERSISTENT));

	mhd->add_response_header(response, "Content-Type", exchange->type);
	for (size_t i = 0; i < ARRAY_SIZE(fixed_headers); i++)
		mhd->add_response_header(response, fixed_headers[i].name, fixed_headers[i].value);
	vector_for_each(header, &exchange->headers)
		mhd->add_response_header(response, header->name, header->value);

	enum MHD_Result result =
		mhd->queue_response(exchange->connection, exchange->status, response);

	mhd->destroy_response(response);
	return result;
}

/* Answers as soon as the headers are in, so that no body is ever read. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version __attribute__((unused)),
			      const char *upload __attribute__((unused)),
			      size_t *upload_size __attribute__((unused)),
			      void **state __attribute__((unused)))
{
	struct server_state *site = context;
	struct client *client =
		site->mhd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;
	struct exchange exchange = { .site = site,
				     .client = client,
				     .connection = connection,
				     .method = method,
				     .path = path,
				     .status = MHD_HTTP_OK };

	if (!client || client->has_asked)
		return MHD_NO;
	client_has_asked(client);
	write_answer(&exchange);
	site->answers[exchange.status]++;
	client_is_answered(client);

	enum MHD_Result result = send_answer(&exchange);

	vector_for_each(header, &exchange.headers)
		free(header->value);
	vector_deinit(&exchange.headers);
	return result;
}

static void *watch(void *clients)
{
	thread_step_back(SERVER_NICE);
	clients_watch(clients);
	return NULL;
}

int server_start(struct server *server, struct daemon *daemon, struct error *err)
{
	if (!server)
		return 0;
	if (thread_start(&server->watcher, watch, server->clients, err) < 0)
		return -1;
	server->site.daemon = daemon;
	daemon_subscribe(daemon, window_sums_add, server->site.sums);
	/* poll(), because the recorder's descriptors can push ours beyond the reach of select(). */
	server->http = server->site.mhd.start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL,
		NULL, answer, &server->site, MHD_OPTION_LISTEN_SOCKET, take_fd(server->fd),
		MHD_OPTION_CONNECTION_LIMIT, (unsigned int)MAX_CLIENTS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
		MHD_OPTION_NOTIFY_CONNECTION, follow_connection, server, MHD_OPTION_END);
	if (!server->http)
		return error_from_errno(err, "cannot start the server");
	note("serving http://%s/ to %s", address_text(&server->address).text,
	     server->site.token.length ? "those who have the token" : "every user of this machine");
	return 0;
}
