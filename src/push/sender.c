#include "push/sender.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/clock.h"

#define FIRST_WAIT_NS NS_PER_SECOND
#define LONGEST_WAIT_NS (60 * NS_PER_SECOND)
#define LONGEST_WAIT_WINDOWS 6
/* Pyroscope by default takes nothing older, so waiting longer would only hold up the others. */
#define PATIENCE_NS (3600 * NS_PER_SECOND)
#define MIN_TRIES 5
#define OUR_OWN_TROUBLE 1

static bool wait_for_stop(const struct sender *sender, uint64_t until_ns)
{
	uint64_t now_ns = monotonic_ns();

	return poll(&(struct pollfd){ .fd = sender->stop_fd, .events = POLLIN }, 1,
		    (MAX(until_ns, now_ns) - now_ns + NS_PER_MS - 1) / NS_PER_MS) > 0;
}

bool sender_stopping(const struct sender *sender)
{
	return wait_for_stop(sender, 0);
}

static uint64_t backoff_ns(uint64_t window_ns, unsigned int earlier_failures)
{
	uint64_t wait_ns = MIN(MIN(FIRST_WAIT_NS, window_ns / 2) << MIN(earlier_failures, 6),
			       MIN(LONGEST_WAIT_NS, LONGEST_WAIT_WINDOWS * window_ns));
	uint8_t chance = 0;

	/* A fleet that lost its server at one moment must not come back at one moment. */
	(void)!getrandom(&chance, sizeof(chance), GRND_INSECURE);
	return wait_ns - wait_ns / 2 * chance / UINT8_MAX;
}

static void count_failure(struct sender *sender, long code, const char *reason,
			  uint64_t min_wait_ns)
{
	uint64_t wait_ns = backoff_ns(sender->window_ns, sender->failures++);

	if (take_leaving(sender->noted_code, code) != code)
		note("cannot push to %s: %s; windows wait in the store", sender->url, reason);
	sender->next_try_ns = monotonic_ns() + MAX(wait_ns, min_wait_ns);
}

void sender_back_off(struct sender *sender, const struct error *err)
{
	count_failure(sender, OUR_OWN_TROUBLE, err->message, 0);
	wait_for_stop(sender, sender->next_try_ns);
}

struct answer sender_send(struct sender *sender, const struct request *request, uint64_t end_ns)
{
	for (unsigned int declined = 0;;) {
		bool last_try = wait_for_stop(sender, sender->next_try_ns);

		if (push_client_past_deadline(sender->client))
			break;

		struct answer answer = push_client_post(sender->client, request);

		if (answer.verdict != VERDICT_UNAVAILABLE && answer.verdict != VERDICT_DECLINED) {
			sender->failures = 0;
			if (take_leaving(sender->noted_code, 0))
				note("%s answers again", sender->url);
			return answer;
		}
		if (push_client_past_deadline(sender->client))
			break;
		count_failure(sender, answer.code, answer.reason, answer.retry_after_ns);
		if (last_try)
			break;
		if (answer.verdict == VERDICT_DECLINED && ++declined >= MIN_TRIES &&
		    clock_ns(CLOCK_REALTIME) > end_ns + PATIENCE_NS)
			return answer;
	}
	return (struct answer){ .verdict = VERDICT_UNAVAILABLE };
}
