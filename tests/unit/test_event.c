#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "event/detune.h"
#include "event/fallback.h"
#include "event/placement.h"
#include "event/throttle.h"

#define assert_says(err, text)                                           \
	do {                                                             \
		if (!strstr((err).message, text))                        \
			fail_msg("no '%s' in: %s", text, (err).message); \
	} while (0)

struct machine {
	int error;	    /* for every event */
	int hardware_error; /* for every hardware event */
	unsigned max_precise;
	bool needs_exclude_guest, refuses_exclude_guest;
	uint64_t max_sample_rate; /* 0: the kernel's default */
};

static const struct machine virtual_machine = { .hardware_error = ENOENT };
static const struct machine amd = { .max_precise = 2, .refuses_exclude_guest = true };
static const struct event_defaults usual = { .frequency = 4000, .max_stack = 100 };

static int open_on(const struct perf_event_attr *attr, const void *context)
{
	const struct machine *machine = context;

	if (machine->error)
		return -machine->error;
	if (attr->type == PERF_TYPE_HARDWARE) {
		if (machine->hardware_error)
			return -machine->hardware_error;
		if (attr->precise_ip > machine->max_precise ||
		    (machine->needs_exclude_guest && !attr->exclude_guest))
			return -EOPNOTSUPP;
		if (machine->refuses_exclude_guest && attr->exclude_guest)
			return -EINVAL;
	}
	return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static event_list parse(const char *text, const struct event_defaults *defaults)
{
	event_list events = { 0 };
	struct error err;

	if (event_list_parse(&events, text, defaults, &err) < 0)
		fail_msg("%s", err.message);
	return events;
}

static bool opens(struct event *event, const struct machine *machine, bool strict,
		  struct error *err)
{
	struct event_opener opener = { .open = open_on,
				       .context = machine,
				       .max_sample_rate = machine->max_sample_rate ?: 100000 };
	auto_close int fd = event_open(event, &opener, strict, err);

	return fd >= 0;
}

TEST(modifiers_set_attributes)
{
	auto_events event_list events =
		parse("cycles:pp, task-clock:pu,cpu-clock:k,cpu-cycles:uk", &usual);
	const struct event *precise = &events.items[0], *user = &events.items[1];
	const struct event *kernel = &events.items[2], *both = &events.items[3];

	assert_int_equal(events.size, 4);
	assert_int_equal(precise->attr.precise_ip, 2);
	assert_int_equal(precise->attr.sample_type, PERF_SAMPLE_CALLCHAIN);
	assert_int_equal(precise->attr.wakeup_events, 1);
	assert_true(precise->attr.freq && precise->attr.sample_freq == 4000);

	assert_string_equal(user->name, "task-clock:pu");
	assert_int_equal(user->attr.config, PERF_COUNT_SW_TASK_CLOCK);
	assert_true(user->attr.exclude_kernel && user->drop_kernel && !user->kernel_stack);
	assert_int_equal(user->attr.sample_type, 0);
	assert_int_equal(user->attr.wakeup_events, 1);

	assert_true(kernel->attr.exclude_user && kernel->drop_user && kernel->kernel_stack);
	assert_int_equal(kernel->attr.sample_type, 0);
	assert_false(both->drop_user || both->drop_kernel);
}

TEST(no_stacks_means_no_callchain)
{
	const struct event_defaults defaults = { .period = 500000, .call_graph = CALL_GRAPH_NO };
	auto_events event_list events = parse("cpu-clock:pp", &defaults);

	assert_false(events.items->kernel_stack);
	assert_int_equal(events.items->attr.sample_type, 0);
	assert_false(events.items->attr.freq);
	assert_int_equal(event_expected_rate(events.items), 2000);
}

TEST(bad_events_are_usage_errors)
{
	const char *cases[][2] = {
		{ "cylces:pp", "did you mean 'cycles'" },
		{ "cycles:pppp", ":ppp" },
		{ "cycles:x", "modifier" },
		{ "cycles:", "modifier" },
		{ "cycles,", "missing" },
		{ "", "missing" },
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_events event_list events = { 0 };

		assert_int_equal(event_list_parse(&events, cases[i][0], &usual, &err), -1);
		assert_true(err.usage);
		assert_says(err, cases[i][1]);
	}
}

TEST(sixteen_events_are_the_most)
{
	auto_events event_list events = { 0 };
	struct error err;

	for (int i = 0; i < 16; i++)
		assert_int_equal(event_list_parse(&events, "cycles", &usual, &err), 0);
	assert_int_equal(event_list_parse(&events, "cycles", &usual, &err), -1);
	assert_says(err, "at most 16");
}

TEST(each_machine_gets_its_nearest_event)
{
	const struct {
		const char *requested;
		struct machine machine;
		const char *name;
		unsigned precise_ip;
		bool replaced;
	} cases[] = {
		{ "cycles:P", { .max_precise = 3 }, "cycles:ppp", 3, false },
		{ "cycles:P", amd, "cycles:pp", 2, false },
		{ "cycles:P", { .max_precise = 0 }, "cycles", 0, false },
		{ "cycles:pp", amd, "cycles:pp", 2, false },
		{ "cycles:ppp", amd, "cycles:pp", 2, true },
		{ "cycles:ppk", { .max_precise = 0 }, "cycles:k", 0, true },
		{ "cycles:P",
		  { .max_precise = 1, .needs_exclude_guest = true },
		  "cycles:p",
		  1,
		  false },
		{ "cycles:P", virtual_machine, "cpu-clock", 0, true },
		{ "cycles:ppu", virtual_machine, "cpu-clock:u", 0, true },
		{ "cycles", { .hardware_error = EOPNOTSUPP }, "cpu-clock", 0, true },
		{ "cpu-clock:pp", virtual_machine, "cpu-clock:pp", 2, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_events event_list events = parse(cases[i].requested, &usual);
		auto_events event_list strict_events = parse(cases[i].requested, &usual);
		const struct event *event = events.items;
		struct error err;

		assert_true(opens(events.items, &cases[i].machine, false, &err));
		assert_string_equal(event->name, cases[i].name);
		assert_string_equal(event->requested, cases[i].requested);
		assert_int_equal(event->replaced, cases[i].replaced);
		assert_int_equal(event->attr.precise_ip, cases[i].precise_ip);
		assert_int_equal(event->attr.sample_type,
				 cases[i].precise_ip ? PERF_SAMPLE_CALLCHAIN : 0);
		assert_int_equal(event->attr.exclude_guest, cases[i].machine.needs_exclude_guest);

		assert_int_equal(opens(strict_events.items, &cases[i].machine, true, &err),
				 !cases[i].replaced);
		if (cases[i].replaced)
			assert_says(err, cases[i].name);
	}
}

TEST(a_failure_changes_nothing_and_a_success_is_final)
{
	auto_events event_list events = parse("cycles:pp", &usual);
	struct error err;

	assert_false(opens(events.items, &(struct machine){ .error = EACCES }, false, &err));
	assert_says(err, "CAP_PERFMON");
	assert_false(opens(events.items, &(struct machine){ .error = ESRCH }, false, &err));
	assert_int_equal(err.code, ESRCH);

	assert_true(opens(events.items, &amd, false, &err));
	assert_false(opens(events.items, &virtual_machine, false, &err));
	assert_string_equal(events.items->name, "cycles:pp");
	assert_false(events.items->replaced);
}

TEST(rates_past_a_limit_name_the_nearest_allowed)
{
	const struct {
		const char *event;
		struct event_defaults rate;
		uint64_t limit;
		const char *advice; /* NULL if it is allowed */
	} cases[] = {
		{ "cpu-clock", { .frequency = 3000 }, 3000, NULL },
		{ "cpu-clock", { .frequency = 200000 }, 500000, "-F 100000 or less" },
		{ "cpu-clock", { .period = 10000 }, 100000, NULL },
		{ "cpu-clock", { .period = 9999 }, 100000, "-c 10000 or more" },
		{ "task-clock", { .period = 333334 }, 3000, NULL },
		{ "task-clock", { .period = 5000 }, 3000, "-c 333334 or more" },
		{ "cycles", { .period = 5000 }, 100000, "replaces the hardware event" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_events event_list events = parse(cases[i].event, &cases[i].rate);
		struct machine machine = { .hardware_error = ENOENT,
					   .max_sample_rate = cases[i].limit };
		struct error err;

		assert_int_equal(opens(events.items, &machine, false, &err), !cases[i].advice);
		if (cases[i].advice)
			assert_says(err, cases[i].advice);
	}
}

TEST(a_frequency_over_the_limit_is_lowered_unless_strict)
{
	auto_events event_list events = parse("cpu-clock,cycles/freq=3001/", &usual);
	const struct machine machine = { .max_sample_rate = 3000 };
	struct error err;

	vector_for_each(event, &events) {
		assert_false(opens(event, &machine, true, &err));
		assert_says(err, "-F 3000 or less");
		assert_true(opens(event, &machine, false, &err));
		assert_int_equal(event->attr.sample_freq, 3000);
	}
}

TEST(a_pmu_that_ignores_precision_claims_none)
{
	auto_events event_list events = parse("cycles:P,cycles:pp", &usual);
	const struct machine arm = { .max_precise = 3 };
	struct error err;

	vector_for_each(event, &events) {
		event->never_precise = true;
		assert_int_equal(opens(event, &arm, true, &err), event->max_precise);
		assert_true(opens(event, &arm, false, &err));
		assert_string_equal(event->name, "cycles");
		assert_int_equal(event->replaced, !event->max_precise);
		assert_int_equal(event->attr.precise_ip | event->attr.sample_type, 0);
	}
}

TEST(detuning_keeps_the_mean_rate_and_the_limits)
{
	const struct {
		const char *event;
		uint64_t limit, low, high, mean; /* of the period, or of a PMU's frequency */
	} cases[] = {
		{ "cpu-clock", 100000, 248047, 251953, 250000 },
		{ "cycles/period=1000000/", 100000, 992188, 1007812, 1000000 },
		{ "cycles", 100000, 3969, 4031, 4000 },
		{ "cycles", 4000, 3969, 3985, 3977 },
		{ "cpu-clock", 4000, 250976, 251953, 251464 },
		{ "task-clock/period=10000/", 500000, 10039, 10078, 10058 },
		{ "cycles/period=1000003/", 100000, 1000003, 1000003, 1000003 },
		{ "cycles/freq=2/", 100000, 2, 2, 2 },
		{ "page-faults/period=1000/", 100000, 1000, 1000, 1000 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_events event_list events = parse(cases[i].event, &usual);
		uint64_t sum = 0, slack = cases[i].mean / 2000 + 1;

		for (uint32_t draw = 0; draw < 1000; draw++) {
			struct perf_event_attr attr = events.items->attr;

			detune(&attr, cases[i].limit, draw * 0x9e3779b1);
			assert_in_range(attr.sample_period, cases[i].low, cases[i].high);
			assert_true(cases[i].low == cases[i].high ||
				    attr.sample_period != events.items->attr.sample_period);
			sum += attr.sample_period;
		}
		assert_in_range(sum / 1000, cases[i].mean - slack, cases[i].mean + slack);
	}
}

static int try_on_small_core(const struct perf_event_attr *attr,
			     const struct event_part *part __attribute__((unused)),
			     const void *context __attribute__((unused)))
{
	assert_int_equal(attr->config, 10ULL << 32);
	return attr->precise_ip > 1 ? -EOPNOTSUPP : 0;
}

TEST(hybrid_cores_agree_on_a_level_or_give_way_to_the_clock)
{
	const struct machine machines[] = { { .max_precise = 3 }, virtual_machine };
	const char *names[] = { "cycles:p", "cpu-clock" };

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		auto_events event_list events = parse("cycles:P", &usual);
		struct event *event = events.items;
		struct error err;

		event_drop_parts(event);
		place_on_pmu(event, &(struct pmu){ .name = "cpu_core" },
			     &(struct encoding){ .config = { 4ULL << 32 } });
		place_on_pmu(event, &(struct pmu){ .name = "cpu_atom" },
			     &(struct encoding){ .config = { 10ULL << 32 } });
		event->attr.config = PERF_COUNT_HW_CPU_CYCLES;

		const struct event_opener opener = { open_on, &machines[i], 100000,
						     event->parts.items, try_on_small_core };
		auto_close int fd = event_open(event, &opener, false, &err);

		assert_true(fd >= 0);
		assert_string_equal(event->name, names[i]);
		assert_int_equal(event->parts.size, i ? 0 : 2);
	}
}

TEST(a_level_is_excluded_again_when_ibs_is_given_up)
{
	auto_events event_list events = parse("cycles:uP", &usual);
	struct error err;

	events.items->ibs = IBS_IF_PRECISE;
	event_set_precision(events.items, MAX_PRECISE_IP);
	assert_false(events.items->attr.exclude_kernel);
	assert_true(opens(events.items, &(struct machine){ .max_precise = 0 }, false, &err));
	assert_true(events.items->attr.exclude_kernel);
	assert_string_equal(events.items->name, "cycles:u");
}

/* A file stands in for the counter. The first record wraps around the ring's end. */
TEST(throttling_is_counted_once_even_if_records_were_lost)
{
	const uint64_t page = getpagesize(), size = 16384, sized = 32ULL << 48;
	const uint64_t words[] = { sized | PERF_RECORD_THROTTLE,   0, 0, 0,
				   sized | PERF_RECORD_UNTHROTTLE, 0, 0, 0,
				   24ULL << 48 | PERF_RECORD_LOST, 0, 10 };
	const struct perf_event_mmap_page header = { .data_offset = page,
						     .data_size = size,
						     .data_tail = size - 8,
						     .data_head = size - 8 + sizeof(words) };
	auto_close int fd = memfd_create("ring", MFD_CLOEXEC);

	assert_int_equal(pwrite(fd, &header, sizeof(header), 0), sizeof(header));
	assert_int_equal(pwrite(fd, words, 8, page + size - 8), 8);
	assert_int_equal(pwrite(fd, words + 1, sizeof(words) - 8, page), sizeof(words) - 8);

	struct throttle_ring *ring = throttle_ring_map(fd);

	assert_int_equal(throttle_ring_drain(ring), 6);
	assert_int_equal(throttle_ring_drain(ring), 0);
	throttle_ring_unmap(ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(modifiers_set_attributes),
		cmocka_unit_test(no_stacks_means_no_callchain),
		cmocka_unit_test(bad_events_are_usage_errors),
		cmocka_unit_test(sixteen_events_are_the_most),
		cmocka_unit_test(each_machine_gets_its_nearest_event),
		cmocka_unit_test(a_failure_changes_nothing_and_a_success_is_final),
		cmocka_unit_test(a_frequency_over_the_limit_is_lowered_unless_strict),
		cmocka_unit_test(a_pmu_that_ignores_precision_claims_none),
		cmocka_unit_test(detuning_keeps_the_mean_rate_and_the_limits),
		cmocka_unit_test(rates_past_a_limit_name_the_nearest_allowed),
		cmocka_unit_test(hybrid_cores_agree_on_a_level_or_give_way_to_the_clock),
		cmocka_unit_test(a_level_is_excluded_again_when_ibs_is_given_up),
		cmocka_unit_test(throttling_is_counted_once_even_if_records_were_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
