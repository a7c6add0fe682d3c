#include "push/client.h"

/* Its checks are macros under the functions' names. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <errno.h>
#include <jansson.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/library.h"
#include "push/headers.h"
#include "push/otlp.h"

#define PYROSCOPE_PATH "/push.v1.PusherService/Push"
#define CONNECT_SECONDS 10L
#define REQUEST_SECONDS 30L
#define MAX_RETRY_AFTER_SECONDS 600
#define QUOTED_BYTES 400
/* A secret that starts in the quoted part is here whole, and so is recognized. */
#define KEPT_BYTES (2 * MAX_HEADER_BYTES)

#define CURL_FUNCTIONS(X) \
	X(easy_init)      \
	X(easy_setopt)    \
	X(easy_perform)   \
	X(easy_getinfo)   \
	X(easy_strerror)  \
	X(easy_cleanup)   \
	X(slist_append)   \
	X(slist_free_all) \
	X(url)            \
	X(url_set)        \
	X(url_cleanup)
#define DECLARE(name) typeof(curl_##name) *(name);
#define BIND(name) { "curl_" #name, &curl->name },

struct curl {
	CURL_FUNCTIONS(DECLARE)
};

struct push_client {
	struct curl curl;
	CURL *handle;
	enum push_format format;
	const char *headers_path;
	header_list headers;
	bool headers_unreadable, has_noted_warning;
	_Atomic uint64_t deadline_ns;

	char failure[CURL_ERROR_SIZE];
	VECTOR(char) body; /* the start of the answer */
};

int client_check_url(const char *url, struct error *err)
{
	if (strchr(url, '@'))
		return error_usage(err, "other users can read a password in the URL of --push: put "
					"'Authorization: Basic ...' in the file of --push-headers");
	if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
		return error_usage(err, "--push takes a URL that starts with http:// or https://, "
					"such as http://localhost:4040");
	if (strpbrk(url, "?#"))
		return error_usage(err, "the URL of --push takes no '?' or '#': give labels with "
					"--label, and credentials with --push-headers");
	return 0;
}

static char *endpoint_of(const char *url, const char *path)
{
	int length = strlen(url), path_length = strlen(path);

	while (url[length - 1] == '/' && url[length - 2] != ':')
		length--;
	if (length > path_length && !strncmp(url + length - path_length, path, path_length))
		length -= path_length;
	return xasprintf("%.*s%s", length, url, path);
}

static bool is_well_formed(const struct curl *curl, const char *url)
{
	CURLU *parsed = must_have(curl->url());
	bool fine = !curl->url_set(parsed, CURLUPART_URL, url, 0);

	curl->url_cleanup(parsed);
	return fine;
}

static size_t keep_body(const char *bytes, size_t one, size_t size, void *context)
{
	struct push_client *client = context;

	for (size_t i = 0; i < size && client->body.size < KEPT_BYTES; i++)
		vector_push(&client->body, bytes[i]);
	return one * size;
}

void push_client_set_deadline(struct push_client *client, uint64_t deadline_ns)
{
	client->deadline_ns = deadline_ns;
}

bool push_client_past_deadline(const struct push_client *client)
{
	return monotonic_ns() >= client->deadline_ns;
}

static int break_off(void *client, curl_off_t to_receive __attribute__((unused)),
		     curl_off_t received __attribute__((unused)),
		     curl_off_t to_send __attribute__((unused)),
		     curl_off_t sent __attribute__((unused)))
{
	return push_client_past_deadline(client);
}

#define SET(client, option, value) ((client)->curl.easy_setopt((client)->handle, option, value))

/* Redirects stay off: libcurl would send our own headers on to any host. */
static void configure(struct push_client *client, const char *url)
{
	auto_mem char *endpoint =
		endpoint_of(url, client->format == PUSH_OTLP ? OTLP_PATH : PYROSCOPE_PATH);
	const char *certificates = getenv("SSL_CERT_FILE");

	SET(client, CURLOPT_URL, endpoint);
	SET(client, CURLOPT_USERAGENT, "bpfprof/" BPFPROF_VERSION);
	SET(client, CURLOPT_NOSIGNAL, 1L);
	SET(client, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	SET(client, CURLOPT_TIMEOUT, REQUEST_SECONDS);
	/* Else a request that is broken off waits for the name server. */
	SET(client, CURLOPT_QUICK_EXIT, 1L);
	SET(client, CURLOPT_ERRORBUFFER, client->failure);
	SET(client, CURLOPT_WRITEFUNCTION, keep_body);
	SET(client, CURLOPT_WRITEDATA, client);
	SET(client, CURLOPT_XFERINFOFUNCTION, break_off);
	SET(client, CURLOPT_XFERINFODATA, client);
	SET(client, CURLOPT_NOPROGRESS, 0L);
	if (certificates && *certificates)
		SET(client, CURLOPT_CAINFO, certificates);
}

int push_client_open(const struct push_options *options, struct push_client **ret,
		     struct error *err)
{
	auto_free(push_client) struct push_client *client = xmalloc(sizeof(*client));
	struct curl *curl = &client->curl;
	const char *url = options->url, *headers_path = options->headers_path;

	*client = (struct push_client){ .format = options->format,
					.headers_path = headers_path,
					.deadline_ns = UINT64_MAX };
	if ((headers_path && headers_read(headers_path, &client->headers, err) < 0) ||
	    library_load("libcurl.so.4", (struct library_function[]){ CURL_FUNCTIONS(BIND){ 0 } },
			 "install libcurl, or leave out --push", err) < 0)
		return -1;
	if (!is_well_formed(curl, url))
		return error_usage(err, "the URL of --push is malformed: check its host and port, "
					"as in http://localhost:4040");
	client->handle = curl->easy_init();
	if (!client->handle)
		return error_set(err, EIO, "libcurl does not start: check that curl works here");
	configure(client, url);
	*ret = take(client);
	return 0;
}

void push_client_free(struct push_client *client)
{
	if (!client)
		return;
	if (client->handle)
		client->curl.easy_cleanup(client->handle);
	headers_clear(&client->headers);
	vector_deinit(&client->body);
	free(client);
}

static struct curl_slist *list_headers(struct push_client *client)
{
	struct curl_slist *list = must_have(client->curl.slist_append(
		NULL, client->format == PUSH_OTLP ? "Content-Type: application/x-protobuf"
						  : "Content-Type: application/json"));
	struct error err;
	bool unreadable = client->headers_path &&
			  headers_read(client->headers_path, &client->headers, &err) < 0;

	if (client->format == PUSH_OTLP)
		list = must_have(client->curl.slist_append(list, "Content-Encoding: gzip"));
	if (unreadable && !client->headers_unreadable)
		note("%s; pushing with the earlier headers", err.message);
	client->headers_unreadable = unreadable;
	vector_for_each(header, &client->headers)
		list = must_have(client->curl.slist_append(list, *header));
	return list;
}

/* The server's own words, or a proxy's unless they are a web page. */
static char *server_message(struct push_client *client, struct answer *answer, bool is_page)
{
	vector_push(&client->body, '\0');

	json_auto_t *json = json_loads(client->body.items, 0, NULL);
	char *text = client->format == PUSH_OTLP
			     ? otlp_message(answer->code, client->body.items, client->body.size - 1,
					    &answer->is_partial)
			     : NULL;

	text = text
		       ?: xstrdup(json_string_value(json_object_get(json, "message"))
					  ?: (is_page ? "" : client->body.items));
	headers_conceal(&client->headers, text);
	for (size_t length = strlen(text); length && strchr("\r\n ", text[length - 1]);)
		text[--length] = '\0';
	return text;
}

/* For the answers that only a change of the set-up will mend. */
static const char *remedy_for(enum push_format format, long status, bool is_page)
{
	if (status == 401 || status == 403 || status == 407)
		return "check the credentials and the tenant in the file of --push-headers";
	if (status / 100 == 3)
		return "redirects are not followed, so give --push the final URL";
	if (status == 404 || status == 405 || status == 415 || (status / 100 == 2 && is_page))
		return format == PUSH_OTLP
			       ? "this takes no OTLP profiles, so check the URL of --push, and that the collector has them enabled"
			       : "this is not Pyroscope's API, so check the URL of --push";
	return NULL;
}

static enum verdict verdict_of(long status, const char *message)
{
	if (status / 100 == 2)
		return VERDICT_ACCEPTED;
	if (status == 408 || (status >= 502 && status <= 504))
		return VERDICT_UNAVAILABLE;
	/* These are the names of the server's settings, where they are below their defaults. */
	if (status == 413 || (status == 400 && (strstr(message, "max_profile_size") ||
						strstr(message, "size exceeds") ||
						strstr(message, "max_profile_stacktrace_samples"))))
		return VERDICT_TOO_LARGE;
	return status / 100 == 4 && status != 429 ? VERDICT_REJECTED : VERDICT_DECLINED;
}

static struct answer read_answer(struct push_client *client)
{
	struct answer answer = { 0 };
	const char *type = NULL;
	curl_off_t seconds = 0;

	client->curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &answer.code);
	client->curl.easy_getinfo(client->handle, CURLINFO_CONTENT_TYPE, &type);
	client->curl.easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &seconds);

	bool is_page = type && strcasestr(type, "html");
	const char *remedy = remedy_for(client->format, answer.code, is_page);
	auto_mem char *message =
		remedy ? xstrdup(remedy) : server_message(client, &answer, is_page);

	if (client->format == PUSH_PYROSCOPE)
		answer.verdict = remedy ? VERDICT_DECLINED : verdict_of(answer.code, message);
	else
		answer.verdict =
			remedy || answer.is_partial ? VERDICT_REJECTED : otlp_verdict(answer.code);
	if (client->format == PUSH_OTLP && answer.verdict == VERDICT_ACCEPTED && *message &&
	    !take_leaving(client->has_noted_warning, true))
		note("the collector warns: %.*s", QUOTED_BYTES, message);
	answer.retry_after_ns = MIN(MAX(seconds, 0), MAX_RETRY_AFTER_SECONDS) * NS_PER_SECOND;
	snprintf(answer.reason, sizeof(answer.reason), "HTTP %ld%s%.*s", answer.code,
		 *message ? ": " : "", QUOTED_BYTES, message);
	return answer;
}

struct answer push_client_post(struct push_client *client, const struct request *request)
{
	struct curl_slist *headers = list_headers(client);

	client->body.size = 0;
	client->failure[0] = '\0';
	SET(client, CURLOPT_HTTPHEADER, headers);
	SET(client, CURLOPT_POSTFIELDSIZE, (long)request->size);
	SET(client, CURLOPT_POSTFIELDS, request->body);

	CURLcode code = client->curl.easy_perform(client->handle);

	SET(client, CURLOPT_HTTPHEADER, NULL);
	client->curl.slist_free_all(headers);
	if (!code)
		return read_answer(client);

	struct answer answer = { .verdict = VERDICT_UNAVAILABLE, .code = -(long)code };

	snprintf(answer.reason, sizeof(answer.reason), "%s%s",
		 *client->failure ? client->failure : client->curl.easy_strerror(code),
		 code == CURLE_PEER_FAILED_VERIFICATION
			 ? " (SSL_CERT_FILE can name a private authority's certificate)"
			 : "");
	return answer;
}
