/* Saved profiles: the model survives the file, sums keep their totals, and damage is refused. */
#include "unit.h"

#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "profile/labels.h"
#include "profile/load.h"
#include "profile/merge.h"
#include "profile/save.h"
#include "profile/stacks.h"
#include "sketch.h"

#define START_NS 1700000000000000000
#define FIXTURE "tests/fixtures/format-1.pb.gz"

static void add_located_sample(struct profile_builder *builder, struct profile_task task)
{
	struct profile_mapping library = { "/lib/libz.so.1", "00ff",
					   CODE_USER,	     4321,
					   START_NS - 7,     .code = { 0x1000, 0x800, 0x201000 } };
	struct profile_mapping module = { .path = "[xfs]", .kind = CODE_KERNEL };
	struct profile_function pack = { "z::pack()", "_ZN1z4packEv", "/src/z.cc", 40 };
	struct profile_function iget = { .name = "xfs_iget", .raw_name = "xfs_iget" };
	struct profile_line line = { profile_builder_function(builder, &pack), .line = 42 };
	struct profile_line in_module = { .function = profile_builder_function(builder, &iget) };
	uint32_t frames[2];

	frames[1] = profile_builder_frame(
		builder, &(struct profile_frame){
				 0x12345, profile_builder_mapping(builder, &library), 1, &line });
	frames[0] = profile_builder_frame(
		builder, &(struct profile_frame){ 0xffffffffc0001234,
						  profile_builder_mapping(builder, &module), 1,
						  &in_module });
	profile_builder_add_sample(
		builder, 0,
		&(struct profile_sample){ profile_builder_task(builder, &task),
					  profile_builder_stack(builder, frames, 2), 5, 5000 });
}

/* Uses every field of the model. The fixture was made from it: add to a copy, not to this. */
static struct profile *version_1_profile(uint64_t later_ns, uint64_t boot_ns)
{
	struct profile_builder *builder = profile_builder_new();
	struct profile_task app = { .pid = 10,
				    .tid = 11,
				    .cpu = 0,
				    .comm = "app",
				    .cgroup = "/lxc.payload.web/app.service" };
	struct profile_task other = { .pid = 0, .tid = 0, .cpu = TASK_UNKNOWN, .comm = "日本語" };
	uint64_t first_ns = boot_ns + later_ns;

	profile_builder_set_time(builder, START_NS + later_ns, 10 * NS_PER_SECOND);
	profile_builder_set_cpu_time(builder, (struct profile_cpu_time){ true, 900, 800 });
	profile_builder_event(builder, &(struct profile_event_info){
					       .name = "cpu-clock",
					       .requested = "cycles:P",
					       .replaced = true,
					       .unit = "nanoseconds",
					       .attributes = "type: 1",
					       .has_stacks = true,
					       .taken = 100,
					       .truncated = 2,
					       .count = 100500,
					       .enabled_ns = 7,
					       .running_ns = 6,
					       .throttled = 3,
					       .unsampled = 500,
					       .has_times = true,
					       .first_time_ns = first_ns,
					       .last_time_ns = first_ns + 9 * NS_PER_SECOND });
	profile_builder_event(builder, &(struct profile_event_info){ .name = "page-faults:pp",
								     .requested = "page-faults:pp",
								     .unit = "count",
								     .precise_ip = 2,
								     .taken = 4 });
	sketch_add(builder, 0, app, "main|work+helper", 60, 60000);
	sketch_add(builder, 1, other, "touch", 4, 41);
	sketch_add(builder, 0, app, "main|l:read|k:vfs_read", 30, 30000);
	sketch_add(builder, 0, other, "m:[truncated]|j:script", 2, 2000);
	sketch_add(builder, 1, app, "weightless", 0, 0);
	add_located_sample(builder, app);
	profile_builder_add_loss(builder, 0, "buffer-full", 3);
	profile_builder_add_loss(builder, 1, "nested", 0);
	profile_builder_add_walk_end(builder, 0, "end", 95);
	profile_builder_add_walk_end(builder, 0, "max-stack", 2);
	return profile_builder_finish(builder);
}

static struct profile *usual_profile(void)
{
	return version_1_profile(0, 50 * NS_PER_SECOND);
}

/* A file in memory, at its start. */
static int saved(const struct profile *profile, const struct profile_event *only_event)
{
	int fd = memfd_create("saved", 0);
	FILE *out = fdopen(dup(fd), "w");

	profile_write_pprof(profile, only_event, out);
	fclose(out);
	lseek(fd, 0, SEEK_SET);
	return fd;
}

static struct profile *saved_and_read(const struct profile *profile,
				      const struct profile_event *only_event)
{
	auto_close int fd = saved(profile, only_event);
	struct profile *copy = NULL;
	struct error err;

	if (profile_read(fd, "saved", false, &copy, &err) < 0)
		fail_msg("%s", err.message);
	return copy;
}

#define SAME_NUMBER(member) assert_int_equal(a->member, b->member)
#define SAME_TEXT(member) assert_string_equal(a->member, b->member)

static void assert_same_info(const struct profile_event_info *a, const struct profile_event_info *b)
{
	SAME_TEXT(name);
	SAME_TEXT(requested);
	assert_true(same_event(&a->desc, &b->desc));
	SAME_NUMBER(desc.kind);
	SAME_NUMBER(desc.precision);
	SAME_TEXT(unit);
	SAME_TEXT(attributes);
	SAME_NUMBER(replaced);
	SAME_NUMBER(precise_ip);
	SAME_NUMBER(counts_unknown);
	SAME_NUMBER(has_stacks);
	SAME_NUMBER(taken);
	SAME_NUMBER(truncated);
	SAME_NUMBER(count);
	SAME_NUMBER(enabled_ns);
	SAME_NUMBER(running_ns);
	SAME_NUMBER(throttled);
	SAME_NUMBER(unsampled);
	SAME_NUMBER(has_times);
	SAME_NUMBER(first_time_ns);
	SAME_NUMBER(last_time_ns);
}

static void assert_same_code(const struct profile *a, const struct profile *b)
{
	SAME_NUMBER(mapping_count);
	SAME_NUMBER(function_count);
	SAME_NUMBER(frame_count);
	for (uint32_t i = 0; i < a->mapping_count; i++) {
		SAME_TEXT(mappings[i].path);
		SAME_TEXT(mappings[i].build_id);
		SAME_NUMBER(mappings[i].kind);
		SAME_NUMBER(mappings[i].size);
		SAME_NUMBER(mappings[i].mtime_ns);
	}
	for (uint32_t i = 0; i < a->function_count; i++) {
		SAME_TEXT(functions[i].name);
		SAME_TEXT(functions[i].raw_name);
		SAME_TEXT(functions[i].file);
	}
	for (uint32_t i = 0; i < a->frame_count; i++) {
		SAME_NUMBER(frames[i].address);
		SAME_NUMBER(frames[i].mapping);
		SAME_NUMBER(frames[i].line_count);
		assert_memory_equal(a->frames[i].lines, b->frames[i].lines,
				    a->frames[i].line_count * sizeof(struct profile_line));
	}
}

static char *sample_as_text(const struct profile *profile, const struct profile_sample *sample)
{
	size_t size;
	char *text;
	FILE *out = must_have(open_memstream(&text, &size));

	for (uint32_t i = 0; i < profile->label_sets[sample->labels].count; i++) {
		const struct profile_label *label = label_at(profile, sample->labels, i);

		fprintf(out, "%s=%s/%ld/%s ", label->key, label->text ?: "", label->number,
			label->unit);
	}
	for_each_node(node, profile, sample->stack)
		fprintf(out, "%u;", node->value);
	fprintf(out, " %lu %lu", sample->count, sample->weight);
	fclose(out);
	return text;
}

/* The order of samples means nothing. */
static void assert_has_sample(const struct profile *profile, uint32_t event, const char *wanted)
{
	for (size_t i = 0; i < profile->events[event].sample_count; i++) {
		auto_mem char *text = sample_as_text(profile, &profile->events[event].samples[i]);

		if (!strcmp(text, wanted))
			return;
	}
	fail_msg("no sample is '%s'", wanted);
}

static void assert_same_profile(const struct profile *a, const struct profile *b)
{
	SAME_NUMBER(start_time_ns);
	SAME_NUMBER(duration_ns);
	SAME_NUMBER(cpu_time.known);
	SAME_NUMBER(cpu_time.user_ns);
	SAME_NUMBER(cpu_time.system_ns);
	SAME_NUMBER(event_count);
	SAME_NUMBER(node_count);
	SAME_NUMBER(label_set_count);
	assert_same_code(a, b);
	for (uint32_t e = 0; e < a->event_count; e++) {
		assert_same_info(&a->events[e].info, &b->events[e].info);
		SAME_NUMBER(events[e].sample_count);
		SAME_NUMBER(events[e].loss_count);
		SAME_NUMBER(events[e].walk_end_count);
		for (size_t i = 0; i < a->events[e].sample_count; i++) {
			auto_mem char *wanted = sample_as_text(a, &a->events[e].samples[i]);

			assert_has_sample(b, e, wanted);
		}
		for (size_t i = 0; i < a->events[e].loss_count; i++) {
			SAME_TEXT(events[e].losses[i].reason);
			SAME_NUMBER(events[e].losses[i].count);
		}
		for (size_t i = 0; i < a->events[e].walk_end_count; i++) {
			SAME_TEXT(events[e].walk_ends[i].reason);
			SAME_NUMBER(events[e].walk_ends[i].count);
		}
	}
}

TEST(every_field_survives_the_file)
{
	auto_free(profile) struct profile *profile = usual_profile();
	auto_free(profile) struct profile *copy = saved_and_read(profile, NULL);

	assert_same_profile(profile, copy);
	for (enum report_format format = FORMAT_TABLE; format <= FORMAT_JSON; format++) {
		auto_mem char *live = sketch_report(profile, report_options_default(), format);
		auto_mem char *later = sketch_report(copy, report_options_default(), format);

		assert_string_equal(live, later);
	}
}

/* The fixture is never made again: it stands for the files that users have. */
TEST(version_1_opens)
{
	auto_free(profile) struct profile *expected = usual_profile();
	auto_free(profile) struct profile *fixture = NULL;
	struct error err;

	assert_int_equal(profile_load((const char *[]){ FIXTURE }, 1, false, &fixture, &err), 0);
	assert_same_profile(expected, fixture);
}

static struct profile *profile_with_labels(size_t count)
{
	static const struct profile_mapping script = { .path = "/app.rb",
						       .kind = CODE_INTERPRETED,
						       .language = LANGUAGE_RUBY };
	struct profile_builder *builder = profile_builder_new();
	struct profile_label labels[MAX_LABELS + 1] = { { "trace", .text = "b" },
							{ "trace", .text = "a" },
							{ "bytes", .number = -5, .unit = "B" } };
	uint32_t frame = profile_builder_frame(
		builder,
		&(struct profile_frame){ .mapping = profile_builder_mapping(builder, &script) });

	for (size_t i = 3; i < count; i++)
		labels[i] = (struct profile_label){ "many", .number = i };
	profile_builder_event(builder,
			      &(struct profile_event_info){ .name = "e", .taken = 2, .folded = 1 });
	profile_builder_add_sample(
		builder, 0,
		&(struct profile_sample){ profile_builder_labels(builder, labels, count),
					  profile_builder_node(builder, NO_NODE, frame), 2, 2 });
	return profile_builder_finish(builder);
}

TEST(any_label_a_language_and_the_folded_count_survive_a_sum_and_the_file)
{
	auto_free(profile) struct profile *profile = profile_with_labels(MAX_LABELS);
	struct profile_merger *merger = profile_merger_new((struct merge_options){ 0 });
	struct error err;

	assert_int_equal(profile_merger_add(merger, profile, &err), 0);

	auto_free(profile) struct profile *sum = profile_merger_finish(merger);
	auto_free(profile) struct profile *copy = saved_and_read(sum, NULL);

	assert_same_profile(profile, copy);
	assert_int_equal(copy->label_sets[0].count, MAX_LABELS);
	assert_int_equal(label_at(copy, 0, 0)->number, -5);
	assert_string_equal(label_text(copy, 0, "trace"), "a");
	assert_int_equal(copy->mappings[0].language, LANGUAGE_RUBY);
	assert_int_equal(copy->events[0].info.folded, 1);
}

TEST(too_many_labels_are_refused)
{
	auto_free(profile) struct profile *profile = profile_with_labels(MAX_LABELS + 1),
					  *copy = NULL;
	auto_fclose FILE *file = tmpfile();
	struct error err;

	profile_write_pprof(profile, NULL, file);
	assert_int_equal(fflush(file) | fseek(file, 0, SEEK_SET), 0);
	assert_int_equal(profile_read(fileno(file), "f", false, &copy, &err), -1);
	assert_contains(err.message, "limit of 256 labels");
}

TEST(one_event_takes_only_its_own_code)
{
	auto_free(profile) struct profile *profile = usual_profile();
	auto_free(profile) struct profile *copy = saved_and_read(profile, &profile->events[1]);

	assert_int_equal(copy->event_count, 1);
	assert_same_info(&copy->events[0].info, &profile->events[1].info);
	assert_int_equal(copy->events[0].weight, 41);
	assert_int_equal(copy->function_count, 2);
	assert_int_equal(copy->mapping_count, 1);
}

static struct profile *sum_with(struct profile *second, struct merge_options options)
{
	auto_free(profile) struct profile *first = usual_profile();
	struct profile_merger *merger = profile_merger_new(options);
	struct error err;

	assert_int_equal(profile_merger_add(merger, second, &err), 0);
	assert_int_equal(profile_merger_add(merger, first, &err), 0);
	profile_free(second);
	return profile_merger_finish(merger);
}

TEST(a_sum_keeps_the_totals)
{
	auto_free(profile) struct profile *sum =
		sum_with(version_1_profile(60 * NS_PER_SECOND, 50 * NS_PER_SECOND),
			 (struct merge_options){ 0 });
	const struct profile_event *event = &sum->events[0];

	assert_int_equal(sum->event_count, 2);
	assert_int_equal(sum->start_time_ns, START_NS);
	assert_int_equal(sum->duration_ns, 70 * NS_PER_SECOND);
	assert_int_equal(sum->cpu_time.user_ns, 1800);
	assert_int_equal(event->sample_count, 4);
	assert_int_equal(event->info.taken, 200);
	assert_int_equal(event->reported, 194);
	assert_int_equal(event->losses[0].count, 6);
	assert_int_equal(event->walk_ends[1].count, 4);
	assert_int_equal(event->weight + event->info.unsampled + 6000, event->info.count);
	assert_true(event->info.has_times);
	assert_int_equal(event->info.last_time_ns - event->info.first_time_ns, 69 * NS_PER_SECOND);
	assert_int_equal(label_id(sum, 0, LABEL_TID), 11);
}

TEST(a_sum_of_one_is_that_one)
{
	auto_free(profile) struct profile *profile = usual_profile();
	struct profile_merger *merger = profile_merger_new((struct merge_options){ 0 });
	struct error err;

	assert_int_equal(profile_merger_add(merger, profile, &err), 0);

	auto_free(profile) struct profile *sum = profile_merger_finish(merger);
	assert_same_profile(profile, sum);
}

TEST(a_sum_drops_the_timestamps_of_different_boots_and_can_forget_threads)
{
	auto_free(profile) struct profile *sum =
		sum_with(version_1_profile(0, 5000 * NS_PER_SECOND),
			 (struct merge_options){ .forget_tid = true, .forget_cpu = true });

	assert_false(sum->events[0].info.has_times);
	assert_int_equal(label_id(sum, 0, LABEL_PID), 10);
	assert_int_equal(label_id(sum, 0, LABEL_TID), TASK_UNKNOWN);
	assert_int_equal(label_id(sum, 0, LABEL_CPU), TASK_UNKNOWN);
}

static bool opens(const uint8_t *bytes, size_t size)
{
	auto_close int fd = memfd_create("damaged", 0);
	auto_free(profile) struct profile *profile = NULL;
	struct error err;

	assert_int_equal(pwrite(fd, bytes, size, 0), size);
	if (profile_read(fd, "damaged", false, &profile, &err) < 0) {
		assert_contains(err.message, "cannot read damaged: ");
		return false;
	}
	free(sketch_report(profile, report_options_default(), FORMAT_JSON));
	profile_free(saved_and_read(profile, NULL));
	return true;
}

TEST(a_file_that_is_cut_anywhere_is_refused)
{
	auto_free(profile) struct profile *profile = usual_profile();
	auto_close int fd = saved(profile, NULL);
	uint8_t bytes[8192];
	size_t size = read(fd, bytes, sizeof(bytes));

	assert_true(opens(bytes, size));
	while (size--)
		assert_false(opens(bytes, size));
}

/* Without gzip's checksum, damage reaches the decoder. */
TEST(changed_bytes_give_a_sound_profile_or_a_message)
{
	auto_free(profile) struct profile *profile = usual_profile();
	gzFile in = gzdopen(saved(profile, NULL), "r");
	uint8_t bytes[8192], changed[8192];
	size_t size = gzread(in, bytes, sizeof(bytes)), opened = 0, rounds = 2000;
	unsigned int seed = 1;

	gzclose(in);
	assert_true(opens(bytes, size));
	for (size_t round = 0; round < rounds; round++) {
		memcpy(changed, bytes, size);
		for (size_t i = 0; i <= round % 2; i++)
			changed[rand_r(&seed) % size] ^= 1 << rand_r(&seed) % 8;
		opened += opens(changed, size);
	}
	assert_in_range(opened, rounds / 10, rounds * 9 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_survives_the_file),
		cmocka_unit_test(version_1_opens),
		cmocka_unit_test(
			any_label_a_language_and_the_folded_count_survive_a_sum_and_the_file),
		cmocka_unit_test(too_many_labels_are_refused),
		cmocka_unit_test(one_event_takes_only_its_own_code),
		cmocka_unit_test(a_sum_keeps_the_totals),
		cmocka_unit_test(a_sum_of_one_is_that_one),
		cmocka_unit_test(
			a_sum_drops_the_timestamps_of_different_boots_and_can_forget_threads),
		cmocka_unit_test(a_file_that_is_cut_anywhere_is_refused),
		cmocka_unit_test(changed_bytes_give_a_sound_profile_or_a_message),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
