#include "event/event.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"

/* Like perf, leave out what is zero. */
static void print_number(FILE *out, const char *name, uint64_t value)
{
	if (value)
		fprintf(out, ", %s: %" PRIu64, name, value);
}

static void print_hexadecimal(FILE *out, const char *name, uint64_t value)
{
	if (value)
		fprintf(out, ", %s: %#" PRIx64, name, value);
}

static void print_attr(FILE *out, const struct perf_event_attr *attr)
{
#define PRINT(field) print_number(out, #field, attr->field)
	fprintf(out, "type: %u", attr->type);
	PRINT(size);
	print_hexadecimal(out, "config", attr->config);
	print_number(out, "{ sample_period, sample_freq }", attr->sample_period);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		fputs(", sample_type: CALLCHAIN", out);
	fputs(", read_format: TOTAL_TIME_ENABLED|TOTAL_TIME_RUNNING", out);
	PRINT(disabled);
	PRINT(inherit);
	PRINT(pinned);
	PRINT(exclusive);
	PRINT(exclude_user);
	PRINT(exclude_kernel);
	PRINT(exclude_hv);
	PRINT(exclude_idle);
	PRINT(freq);
	PRINT(enable_on_exec);
	PRINT(precise_ip);
	PRINT(exclude_host);
	PRINT(exclude_guest);
	print_number(out, "{ wakeup_events, wakeup_watermark }", attr->wakeup_events);
	PRINT(bp_type);
	print_hexadecimal(out, "{ bp_addr, config1 }", attr->config1);
	print_hexadecimal(out, "{ bp_len, config2 }", attr->config2);
#undef PRINT
}

/* What perf asks of the kernel through attributes, and the BPF program does here. */
static void print_sampling(FILE *out, const struct event *event)
{
	static const char *const modes[] = {
		[CALL_GRAPH_AUTO] = "auto", [CALL_GRAPH_FP] = "fp", [CALL_GRAPH_NO] = "no"
	};

	fprintf(out, ", time: %d, call-graph: %s", event->timed, modes[event->call_graph]);
	if (event->call_graph != CALL_GRAPH_NO)
		print_number(out, "max-stack", event->max_stack);
}

char *event_attributes(const struct event *event)
{
	char *text;
	size_t size;
	FILE *out = must_have(open_memstream(&text, &size));

	print_attr(out, &event->attr);
	if (!event->counting)
		print_sampling(out, event);
	if (event->grouped)
		fprintf(out, ", group: %s", event->follows_leader ? "member" : "leader");
	vector_for_each(part, &event->parts)
		fprintf(out, "%s%s", part == event->parts.items ? ", pmu: " : "|", part->pmu);
	fclose(out);
	return must_have(text);
}
