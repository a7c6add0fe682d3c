/* Delivers one request at a time: waits and retries, gives up, and says so without flooding. */
#pragma once

#include "push/client.h"

struct sender {
	struct push_client *client;
	const char *url;
	uint64_t window_ns;
	int stop_fd; /* once it is readable, a failure is not tried again */

	unsigned int failures; /* in a row */
	long noted_code;       /* of the trouble that was noted last, or 0 */
	uint64_t next_try_ns;
};

/*
 * `end_ns` is when the request's window ended. Returns VERDICT_UNAVAILABLE only once the daemon is
 * stopping; any other verdict is final.
 */
struct answer sender_send(struct sender *sender, const struct request *request, uint64_t end_ns);

/* For trouble on our side: notes it once, and waits as after a failed request. */
void sender_back_off(struct sender *sender, const struct error *err);
bool sender_stopping(const struct sender *sender);
