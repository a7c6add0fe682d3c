/* One JSON object on one line. Rows are written one at a time, so no tree of them is built. */
#include <jansson.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "report/formats.h"
#include "report/histogram.h"

#define JSON_FORMAT_VERSION 1

static const char *const kind_names[] = {
	[CODE_USER] = "user",
	[CODE_JIT] = "user",
	[CODE_KERNEL] = "kernel",
	[CODE_MARKER] = "marker",
};

static json_t *number(uint64_t value)
{
	return json_integer(MIN(value, INT64_MAX));
}

static json_t *number_if(bool known, uint64_t value)
{
	return known ? number(value) : json_null();
}

static void set(json_t *object, const char *key, json_t *value)
{
	json_object_set_new(object, key, must_have(value));
}

/* Writes the object's members without its braces, and releases it. */
static void print_members(json_t *object, FILE *out)
{
	/* Escaping all but ASCII keeps C1 controls and direction marks away from terminals. */
	json_dumpf(object, out, JSON_EMBED | JSON_ENSURE_ASCII);
	json_decref(object);
}

static json_t *tallies_object(const struct profile_tally *tallies, size_t count)
{
	json_t *object = must_have(json_object());

	for (size_t i = 0; i < count; i++)
		set(object, tallies[i].reason, number(tallies[i].count));
	return object;
}

static json_t *event_object(const struct profile_event *event)
{
	const struct profile_event_info *info = &event->info;
	bool timed = info->has_times;
	json_t *object = must_have(json_object());

	set(object, "name", json_string(info->name));
	set(object, "requested", json_string(info->requested));
	set(object, "replaced", json_boolean(info->replaced));
	set(object, "precise_ip", number(info->precise_ip));
	set(object, "unit", json_string(info->unit));
	set(object, "taken", number(info->taken));
	set(object, "samples", number(event->reported));
	set(object, "lost", tallies_object(event->losses, event->loss_count));
	set(object, "has_stacks", json_boolean(info->has_stacks));
	set(object, "truncated", number(info->truncated));
	set(object, "walk_ends", tallies_object(event->walk_ends, event->walk_end_count));
	set(object, "period", number(event->weight));
	set(object, "count", number(info->count));
	set(object, "unsampled", number(info->unsampled));
	set(object, "enabled_ns", number(info->enabled_ns));
	set(object, "running_ns", number(info->running_ns));
	set(object, "first_time_ns", number_if(timed, info->first_time_ns));
	set(object, "last_time_ns", number_if(timed, info->last_time_ns));
	return object;
}

static json_t *row_object(const struct row_keys *keys, const struct histogram_row *row,
			  const struct report_options *options)
{
	json_t *object = must_have(json_object());

	for (unsigned int i = 0; i < options->key_count; i++) {
		enum sort_key key = options->keys[i];
		struct key_value value = row_value(keys, row, key);

		set(object, sort_key_name(key),
		    value.text ? json_string(value.text)
			       : number_if(value.number >= 0, value.number));
		if (key == SORT_SYMBOL)
			set(object, "kind", json_string(kind_names[value.kind]));
	}
	set(object, "self", number(row->self));
	set(object, "total", number_if(options->children, row->total));
	set(object, "self_samples", number(row->self_samples));
	set(object, "total_samples", number_if(options->children, row->total_samples));
	return object;
}

static void print_event(const struct row_keys *keys, const struct profile_event *event,
			const struct report_options *options, FILE *out)
{
	auto_free(histogram) struct histogram *histogram = histogram_new(keys, event);

	print_members(event_object(event), out);
	fputs(", \"rows\": [", out);
	for (size_t i = 0; i < histogram->rows.size && !ferror(out); i++) {
		fputs(i ? ", {" : "{", out);
		print_members(row_object(keys, &histogram->rows.items[i], options), out);
		fputc('}', out);
	}
	fputc(']', out);
}

int report_json(const struct profile *profile, const struct report_options *options, FILE *out,
		struct error *err __attribute__((unused)))
{
	auto_free(row_keys) struct row_keys *keys = row_keys_new(profile, options);
	json_t *head = must_have(json_object());

	set(head, "version", number(JSON_FORMAT_VERSION));
	set(head, "start_time_ns", number(profile->start_time_ns));
	set(head, "duration_ns", number(profile->duration_ns));
	set(head, "value", json_string(options->value == VALUE_SAMPLES ? "samples" : "period"));
	fputc('{', out);
	print_members(head, out);
	fputs(", \"events\": [", out);
	for (uint32_t i = 0; i < profile->event_count; i++) {
		fputs(i ? ", {" : "{", out);
		print_event(keys, &profile->events[i], options, out);
		fputc('}', out);
	}
	fputs("]}\n", out);
	return 0;
}
