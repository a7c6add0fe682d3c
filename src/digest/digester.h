/*
 * Makes a digest (store/digests.h) of each finished minute, ten minutes and hour, from the digests
 * of its parts where there are any. Its outline has a bounded size, so the time that a span takes
 * to show does not depend on how busy the machine was. Its activity keeps each window apart, also
 * once the store has merged them.
 */
#pragma once

#include "store/writer.h"

/*
 * For the thread that tidies. It goes from the newest hour to the oldest, and starts no digest
 * after `deadline_ns` of the monotonic clock.
 */
int digest_history(struct history_writer *writer, uint64_t deadline_ns, struct error *err);
