/*
 * usage: events [-m PMU_DIRECTORY] [-t TRACING_DIRECTORY] [-6] [-s | -r] [-F HZ] [-c PERIOD]
 *
 * Parses each line of stdin for a machine, and prints a line of JSON. -6: as on Linux 6.1. -s: for
 * counting. -r: also counts, in this thread, 100 page faults on each CPU that it may use.
 */
#include <jansson.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#include "event/catalog.h"
#include "event/counters.h"

static void fault_on_each_cpu(void)
{
	cpu_set_t allowed, one;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		sched_setaffinity(0, sizeof(one), &one);
		for (int i = 0; i < 100; i++) {
			volatile char *page =
				mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);

			*page = 1;
		}
	}
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

static int count(event_list *events, uint64_t *counts, struct error *err)
{
	auto_free(counters) struct counters *counters = NULL;
	const pid_t self = getpid();
	const struct counter_scope scope = { .threads = &self, .thread_count = 1, .cgroup_fd = -1 };

	if (counters_open(events, &scope, false, &counters, err) < 0 ||
	    counters_enable(counters, err) < 0)
		return -1;
	fault_on_each_cpu();
	counters_disable(counters);
	for (size_t i = 0; i < events->size; i++)
		counts[i] = counters_read(counters, i).value;
	return 0;
}

static json_t *describe(const struct event *event, uint64_t counted)
{
	auto_mem char *attributes = event_attributes(event);
	json_t *parts = json_array();

	vector_for_each(part, &event->parts) {
		json_t *cpus = json_array();

		vector_for_each(cpu, &part->cpus)
			json_array_append_new(cpus, json_integer(*cpu));
		json_array_append_new(parts, json_pack("[siIo]", part->pmu, part->encoding.type,
						       (json_int_t)part->encoding.config[0], cpus));
	}
	return json_pack("{ss ss so si sb sb sb sf ss? sI}", "name", event->name, "attributes",
			 attributes, "parts", parts, "hook", event->hook, "on_every_cpu",
			 event->on_every_cpu, "drop_kernel", event->drop_kernel, "unsupported",
			 event->unsupported, "scale", event->scale, "unit", event->unit, "count",
			 (json_int_t)counted);
}

static json_t *answer(struct catalog *catalog, const char *text,
		      const struct event_defaults *defaults, bool run)
{
	auto_events event_list events = { 0 };
	uint64_t counts[MAX_EVENTS] = { 0 };
	struct error err;

	if (event_list_parse_for(catalog, &events, text, defaults, &err) < 0 ||
	    (run && count(&events, counts, &err) < 0))
		return json_string(err.message);

	json_t *list = json_array();

	for (size_t i = 0; i < events.size; i++)
		json_array_append_new(list, describe(&events.items[i], counts[i]));
	return list;
}

int main(int argc, char **argv)
{
	auto_catalog struct catalog catalog = catalog_of_this_machine();
	struct event_defaults defaults = { .frequency = 4000, .max_stack = 1024 };
	auto_mem char *line = NULL;
	size_t size = 0;
	bool run = false;

	catalog.ibs_follows_tasks = true;
	for (int option; (option = getopt(argc, argv, "m:t:6srF:c:")) != -1;) {
		if (option == 'm')
			catalog.pmu_directory = optarg;
		else if (option == 't')
			catalog.tracing_directory = optarg;
		else if (option == 'F')
			defaults.frequency_given = parse_unsigned(optarg, &defaults.frequency);
		else if (option == 'c')
			parse_unsigned(optarg, &defaults.period);
		catalog.ibs_follows_tasks &= option != '6';
		defaults.counting |= option == 's' || option == 'r';
		run |= option == 'r';
	}
	while (getline(&line, &size, stdin) > 0) {
		line[strcspn(line, "\n")] = '\0';

		json_t *result = answer(&catalog, line, &defaults, run);

		json_dumpf(result, stdout, JSON_ENCODE_ANY);
		putchar('\n');
		json_decref(result);
	}
	return 0;
}
