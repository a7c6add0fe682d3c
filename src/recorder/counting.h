/* Counts events without sampling them, and so without BPF. Its profiles have no samples. */
#pragma once

#include "profile/profile.h"
#include "recorder/recorder.h"
#include "target/targets.h"

/* `events` were parsed for counting. They and `targets` must outlive the result. */
struct counting;

/* Opens the counters, and starts them and the command. */
int counting_start(event_list *events, struct targets *targets, struct counting **ret,
		   struct error *err);
void counting_free(struct counting *counting);
DEFINE_AUTO_FREE(counting)

/* Waits until monotonic_ns() reaches the deadline, `wake_fd` is readable, or the targets exit. */
enum recorder_pause counting_run(struct counting *counting, uint64_t deadline_ns, int wake_fd);

/* The counts since the start or the last cut. */
struct profile *counting_cut(struct counting *counting);
