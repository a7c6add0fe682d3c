#include "push/labels.h"

#include <ctype.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

/* Pyroscope allows a series 30, and the rest are ours and its own. */
#define MAX_LABELS 20
#define MAX_NAME_BYTES 1024
#define MAX_VALUE_BYTES 2048
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static char *trimmed_copy(const char *start, const char *end)
{
	while (start < end && isblank((unsigned char)*start))
		start++;
	while (start < end && isblank((unsigned char)end[-1]))
		end--;
	return xstrndup(start, end - start);
}

static bool has(const push_labels *labels, const char *name)
{
	vector_for_each(label, labels) {
		if (!strcmp(label->name, name))
			return true;
	}
	return false;
}

static int check_name(const push_labels *labels, const char *name, struct error *err)
{
	static const char *const ours[] = { "event", "unit", "container", "lost" };

	if (!*name || isdigit((unsigned char)*name) || name[strspn(name, NAME_CHARACTERS)] ||
	    !strncmp(name, "__", 2) || strlen(name) > MAX_NAME_BYTES)
		return error_usage(err,
				   "bad label name '%.100s': use up to %d letters, digits and '_', "
				   "and start with a letter",
				   name, MAX_NAME_BYTES);
	for (size_t i = 0; i < ARRAY_SIZE(ours); i++) {
		if (!strcmp(name, ours[i]))
			return error_usage(
				err, "bpfprof sets the label '%s' itself: choose another name",
				name);
	}
	if (has(labels, name))
		return error_usage(err, "the label '%.100s' is given twice: keep one", name);
	return 0;
}

int labels_add(push_labels *labels, const char *text, struct error *err)
{
	const char *equals = strchrnul(text, '=');
	auto_mem char *name = trimmed_copy(text, equals);
	auto_mem char *value = trimmed_copy(equals + !!*equals, text + strlen(text));
	auto_mem char *printable = text_printable(value);

	if (!*value)
		return error_usage(err, "bad label '%.100s': write NAME=VALUE, such as env=prod",
				   text);
	if (check_name(labels, name, err) < 0)
		return -1;
	if (strlen(value) > MAX_VALUE_BYTES || strcmp(value, printable) != 0)
		return error_usage(
			err,
			"bad value of the label '%.100s': give up to %d bytes of printable UTF-8",
			name, MAX_VALUE_BYTES);
	if (labels->size == MAX_LABELS)
		return error_usage(err, "Pyroscope has room for only %d labels: give fewer",
				   MAX_LABELS);
	vector_push(labels, (struct push_label){ take(name), take(value) });
	return 0;
}

static void add_default(push_labels *labels, const char *name, const char *value)
{
	if (*value && !has(labels, name))
		vector_push(labels, (struct push_label){ xstrdup(name), text_printable(value) });
}

void labels_add_defaults(push_labels *labels, const char *service)
{
	struct utsname machine = { 0 };

	uname(&machine);
	add_default(labels, "service_name", service);
	add_default(labels, "hostname", machine.nodename);
}

void labels_clear(push_labels *labels)
{
	vector_for_each(label, labels) {
		free(label->name);
		free(label->value);
	}
	vector_deinit(labels);
}
