#include "check/verdict.h"

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "profile/labels.h"
#include "profile/stacks.h"

#define LEAST_SAMPLES 50
/* A share may be off by four standard errors, and by this much for the caches and the scheduler. */
#define SHARE_SLACK_PERCENT 3
#define LEAST_RIGHT_PERCENT 98
#define LEAST_EXACT_PERCENT 90

struct stack_shape {
	enum workload_caller caller; /* CALLER_COUNT if it has neither */
	bool is_chained, is_truncated;
};

static bool is_at(const struct profile *profile, uint32_t node, uint64_t offset)
{
	const struct profile_frame *frame = &profile->frames[profile->nodes[node].value];

	return offset && frame->address == offset &&
	       profile->mappings[frame->mapping].kind == CODE_USER;
}

static struct stack_shape shape_of(const struct profile *profile, uint32_t leaf,
				   const struct workload_places *places)
{
	struct stack_shape shape = { .caller = CALLER_COUNT };

	for (uint32_t node = leaf, parent; node != NO_NODE; node = parent) {
		parent = profile->nodes[node].parent;
		shape.is_truncated |=
			frame_is_marker(profile, profile->nodes[node].value, TRUNCATED_NAME);
		for (int caller = 0; caller < CALLER_COUNT; caller++) {
			if (!is_at(profile, node, places->calls[caller]))
				continue;
			shape.is_chained = shape.caller == CALLER_COUNT && parent != NO_NODE &&
					   is_at(profile, parent, places->outer_calls[caller]);
			shape.caller = caller;
		}
	}
	return shape;
}

struct findings findings_in(const struct profile *profile, pid_t tid,
			    const struct workload_places *places)
{
	const struct profile_event *event = &profile->events[0];
	struct findings found = { .lost = event->info.taken - event->reported,
				  .has_cause = places->cause };

	for (size_t i = 0; i < event->sample_count; i++) {
		const struct profile_sample *sample = &event->samples[i];
		struct stack_shape shape = shape_of(profile, sample->stack, places);
		bool at_cause = is_at(profile, sample->stack, places->cause);
		bool at_next = is_at(profile, sample->stack, places->next);

		/* The rest is our own work around the workload. */
		if (label_id(profile, sample->labels, LABEL_TID) != tid ||
		    (shape.caller == CALLER_COUNT && !shape.is_truncated && !at_cause && !at_next))
			continue;
		found.samples += sample->count;
		found.right_stacks += shape.is_chained && !shape.is_truncated ? sample->count : 0;
		found.at_cause += at_cause ? sample->count : 0;
		found.at_next += at_next ? sample->count : 0;
		if (shape.caller != CALLER_COUNT)
			found.weights[shape.caller] += sample->weight;
	}
	return found;
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * part / whole : 0;
}

static const char *mark(bool is_right)
{
	return is_right ? "" : "WRONG ";
}

struct check_result judge_findings(const struct findings *found, enum skid_promise promise)
{
	if (found->samples < LEAST_SAMPLES)
		return (struct check_result){ .status = CHECK_FAILED,
					      .text = xasprintf("only %" PRIu64
								" samples, and %" PRIu64 " lost",
								found->samples, found->lost) };

	const double expected = WORKLOAD_HEAVY_PERCENT;
	double share = percent(found->weights[CALLER_HEAVY],
			       found->weights[CALLER_HEAVY] + found->weights[CALLER_LIGHT]);
	double error = sqrt(expected * (100 - expected) / found->samples);
	double stacks = percent(found->right_stacks, found->samples);
	double exact = percent(found->at_cause, found->samples);
	double near = percent(found->at_cause + found->at_next, found->samples);
	bool shares_right = fabs(share - expected) <= 4 * error + SHARE_SLACK_PERCENT;
	bool stacks_right = stacks >= LEAST_RIGHT_PERCENT;
	bool skid_right =
		promise == SKID_ANY || (promise == SKID_ONE ? near : exact) >= LEAST_EXACT_PERCENT;
	auto_mem char *skid = found->has_cause
				      ? xasprintf(", %sskid: %.0f%% exact and %.0f%% one late%s",
						  mark(skid_right), exact, near - exact,
						  promise == SKID_ANY ? " (not judged)" : "")
				      : NULL;
	auto_mem char *lost = found->lost ? xasprintf(", %" PRIu64 " lost", found->lost) : NULL;

	return (struct check_result){
		.status = !shares_right || !stacks_right || !skid_right ? CHECK_FAILED
			  : found->lost					? CHECK_LIMITED
									: CHECK_OK,
		.text = xasprintf("%sshares: %.0f/%.0f, %sstacks: %.1f%%%s; %" PRIu64 " samples%s",
				  mark(shares_right), share, 100 - share, mark(stacks_right),
				  stacks, skid ?: "", found->samples, lost ?: "")
	};
}
