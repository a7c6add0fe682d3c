#include "push/courier.h"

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

static bool wait_for_stop(const struct courier *courier, uint64_t until_ns)
{
	uint64_t now_ns = monotonic_ns();

	return poll(&(struct pollfd){ .fd = courier->stop_fd, .events = POLLIN }, 1,
		    (MAX(until_ns, now_ns) - now_ns + NS_PER_MS - 1) / NS_PER_MS) > 0;
}

bool courier_stopping(const struct courier *courier)
{
	return wait_for_stop(courier, 0);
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

static void count_failure(struct courier *courier, long code, const char *reason,
			  uint64_t min_wait_ns)
{
	uint64_t wait_ns = backoff_ns(courier->window_ns, courier->failures++);

	if (take_leaving(courier->noted_code, code) != code)
		note("cannot push to %s: %s; windows wait in the store", courier->url, reason);
	courier->next_try_ns = monotonic_ns() + MAX(wait_ns, min_wait_ns);
}

void courier_back_off(struct courier *courier, const struct error *err)
{
	count_failure(courier, OUR_OWN_TROUBLE, err->message, 0);
	wait_for_stop(courier, courier->next_try_ns);
}

struct answer courier_deliver(struct courier *courier, const char *json, uint64_t end_ns)
{
	for (unsigned int declined = 0;;) {
		bool last_try = wait_for_stop(courier, courier->next_try_ns);

		if (client_past_deadline(courier->client))
			break;

		struct answer answer = client_post(courier->client, json);

		if (answer.verdict != VERDICT_UNAVAILABLE && answer.verdict != VERDICT_DECLINED) {
			courier->failures = 0;
			if (take_leaving(courier->noted_code, 0))
				note("%s answers again", courier->url);
			return answer;
		}
		if (client_past_deadline(courier->client))
			break;
		count_failure(courier, answer.code, answer.reason, answer.retry_after_ns);
		if (last_try)
			break;
		if (answer.verdict == VERDICT_DECLINED && ++declined >= MIN_TRIES &&
		    clock_ns(CLOCK_REALTIME) > end_ns + PATIENCE_NS)
			return answer;
	}
	return (struct answer){ .verdict = VERDICT_UNAVAILABLE };
}
