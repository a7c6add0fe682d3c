/* Seeded random profiles, held against naive computations on their text. */
#include "unit.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "report/histogram.h"
#include "sketch.h"

#define SAMPLES 60
#define MAX_DEPTH 5
#define ROUNDS 254 /* each set of keys, with and without children */

struct drawn {
	struct profile_task task;
	const char *names[MAX_DEPTH], *inlined[MAX_DEPTH];
	bool in_libc[MAX_DEPTH];
	int depth;
	uint64_t count, weight;
};

static void draw(struct drawn *samples, unsigned int seed)
{
	/* Prefixes of each other, followed by bytes on both sides of ';'. */
	static const char *const names[] = { "f", "f.cold", "f_x", "f (int)", "g" };

	for (struct drawn *s = samples; s < samples + SAMPLES; s++) {
		s->task = (struct profile_task){ .pid = rand_r(&seed) % 2 };
		s->task.tid = rand_r(&seed) % 3;
		s->task.cpu = rand_r(&seed) % 2;
		s->task.comm = names[rand_r(&seed) % 2];
		s->task.cgroup = names[rand_r(&seed) % 2];
		s->depth = 1 + rand_r(&seed) % MAX_DEPTH;
		s->count = 1 + rand_r(&seed) % 2;
		s->weight = 1 + rand_r(&seed) % 3;
		for (int i = 0; i < s->depth; i++) {
			s->names[i] = names[rand_r(&seed) % 5];
			s->inlined[i] = rand_r(&seed) % 4 ? NULL : names[rand_r(&seed) % 5];
			s->in_libc[i] = rand_r(&seed) % 2;
		}
	}
}

static struct profile *build(const struct drawn *samples, bool backwards)
{
	struct profile_builder *builder = profile_builder_new();

	profile_builder_event(builder, &(struct profile_event_info){ .name = "e" });
	for (int n = 0; n < SAMPLES; n++) {
		const struct drawn *s = &samples[backwards ? SAMPLES - 1 - n : n];
		char stack[256], *end = stack;

		for (int i = 0; i < s->depth; i++)
			end += sprintf(end, "|%s%s%s%s", s->in_libc[i] ? "l:" : "", s->names[i],
				       s->inlined[i] ? "+" : "", s->inlined[i] ?: "");
		sketch_add(builder, 0, s->task, stack + 1, s->count, s->weight);
	}
	return profile_builder_finish(builder);
}

static struct report_options options_for(unsigned int round)
{
	struct report_options options = report_options_default();

	options.key_count = 0;
	for (int key = 0; key <= SORT_CGROUP; key++) {
		if ((1 + round % 127) & (1U << key))
			options.keys[options.key_count++] = key;
	}
	options.children = round < 127;
	options.order = round % 3 ? ORDER_TOTAL : ORDER_SELF;
	return options;
}

static bool matches(const struct row_keys *keys, const struct histogram_row *row,
		    const struct report_options *options, const struct drawn *s, int level,
		    const char *name, bool inlined)
{
	const struct key_value wanted[SORT_KEY_COUNT] = {
		[SORT_COMM].text = s->task.comm,
		[SORT_CGROUP].text = s->task.cgroup,
		[SORT_PID].number = s->task.pid,
		[SORT_TID].number = s->task.tid,
		[SORT_CPU].number = s->task.cpu,
		[SORT_SYMBOL] = { .text = name, .inlined = inlined },
		[SORT_DSO].text = s->in_libc[level] ? "libc.so.6" : "app",
	};

	for (unsigned int i = 0; i < options->key_count; i++) {
		struct key_value a = row_value(keys, row, options->keys[i]),
				 b = wanted[options->keys[i]];

		if (strcmp(a.text ?: "", b.text ?: "") || a.number != b.number ||
		    a.inlined != b.inlined)
			return false;
	}
	return true;
}

static void check_row(const struct row_keys *keys, const struct histogram_row *row,
		      const struct report_options *options, const struct drawn *samples)
{
	uint64_t self = 0, total = 0, total_samples = 0;

	for (const struct drawn *s = samples; s < samples + SAMPLES; s++) {
		bool anywhere = false, leaf = false;

		for (int i = 0; i < s->depth; i++) {
			leaf = matches(keys, row, options, s, i, s->inlined[i] ?: s->names[i],
				       s->inlined[i]);
			anywhere |= leaf || matches(keys, row, options, s, i, s->names[i], false);
		}
		self += leaf * s->weight;
		total += (options->children ? anywhere : leaf) * s->weight;
		total_samples += (options->children ? anywhere : leaf) * s->count;
	}
	assert_int_equal(row->self, self);
	assert_int_equal(row->total, total);
	assert_int_equal(row->total_samples, total_samples);
}

TEST(histograms_equal_a_naive_count)
{
	for (unsigned int round = 0; round < ROUNDS; round++) {
		struct report_options options = options_for(round);
		struct drawn samples[SAMPLES];
		uint64_t selves = 0, previous = UINT64_MAX;

		draw(samples, round);
		auto_free(profile) struct profile *profile = build(samples, false);
		auto_free(row_keys) struct row_keys *keys = row_keys_new(profile, &options);
		auto_free(histogram) struct histogram *histogram =
			histogram_new(keys, profile->events);

		vector_for_each(row, &histogram->rows) {
			uint64_t ordered = options.order == ORDER_SELF ? row->self : row->total;

			check_row(keys, row, &options, samples);
			assert_true(ordered <= previous);
			previous = ordered;
			selves += row->self;
		}
		assert_int_equal(selves, profile->events[0].weight);
	}
}

TEST(the_order_of_ids_changes_no_byte)
{
	for (unsigned int round = 0; round < ROUNDS; round++) {
		enum report_format format = round % 2 ? FORMAT_TABLE : FORMAT_JSON;
		struct drawn samples[SAMPLES];

		draw(samples, round);
		auto_free(profile) struct profile *a = build(samples, false);
		auto_free(profile) struct profile *b = build(samples, true);
		auto_mem char *text_a = sketch_report(a, options_for(round), format);
		auto_mem char *text_b = sketch_report(b, options_for(round), format);

		assert_string_equal(text_a, text_b);
	}
}

struct naive_line {
	char text[256];
	uint64_t weight;
};

static int compare_naive_lines(const void *a, const void *b)
{
	return strcmp(a, b);
}

TEST(folded_lines_equal_sorted_and_merged_text)
{
	for (unsigned int round = 0; round < ROUNDS; round++) {
		char expected[SAMPLES * 280] = "", *out = expected;
		struct naive_line lines[SAMPLES];
		struct drawn samples[SAMPLES];

		draw(samples, round);
		for (int n = 0; n < SAMPLES; n++) {
			char *end = stpcpy(lines[n].text, samples[n].task.comm);

			lines[n].weight = samples[n].weight;
			for (int i = 0; i < samples[n].depth; i++) {
				end += sprintf(end, ";%s", samples[n].names[i]);
				if (samples[n].inlined[i])
					end += sprintf(end, ";%s_[i]", samples[n].inlined[i]);
			}
		}
		qsort(lines, SAMPLES, sizeof(*lines), compare_naive_lines);
		for (int n = 0; n < SAMPLES; n++) {
			if (n + 1 < SAMPLES && !strcmp(lines[n].text, lines[n + 1].text))
				lines[n + 1].weight += lines[n].weight;
			else
				out += sprintf(out, "%s %" PRIu64 "\n", lines[n].text,
					       lines[n].weight);
		}

		auto_free(profile) struct profile *profile = build(samples, round % 2);
		auto_mem char *text =
			sketch_report(profile, report_options_default(), FORMAT_FOLDED);
		assert_string_equal(text, expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(histograms_equal_a_naive_count),
		cmocka_unit_test(the_order_of_ids_changes_no_byte),
		cmocka_unit_test(folded_lines_equal_sorted_and_merged_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
