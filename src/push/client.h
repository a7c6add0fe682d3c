/* One server, through libcurl. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "push/request.h"

enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_UNAVAILABLE, /* nothing looked at the request */
	VERDICT_DECLINED,    /* for a reason that may pass, or that someone can mend */
	VERDICT_TOO_LARGE,
	VERDICT_REJECTED, /* for what the request holds */
};

struct answer {
	enum verdict verdict;
	bool is_partial; /* it rejected only some of the request */
	long code;	 /* of HTTP, or libcurl's negated */
	uint64_t retry_after_ns;
	char reason[640]; /* holds no secret */
};

struct push_client;

/* Its messages do not repeat the URL, in which a user may have put a secret. */
int client_check_url(const char *url, struct error *err);

/* Loads libcurl and reads the headers, if there is a file of them. It does not connect yet. */
int push_client_open(const struct push_options *options, struct push_client **ret,
		     struct error *err);
void push_client_free(struct push_client *client);
DEFINE_AUTO_FREE(push_client)

/* Reads the headers again each time, so that a token can be replaced. */
struct answer push_client_post(struct push_client *client, const struct request *request);

/* From any thread: posts are broken off within a second of this time of monotonic_ns(). */
void push_client_set_deadline(struct push_client *client, uint64_t deadline_ns);
bool push_client_past_deadline(const struct push_client *client);
