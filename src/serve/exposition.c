#include "serve/exposition.h"

#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

static void print_value(const char *value, FILE *out)
{
	auto_mem char *text = text_printable(value);
	size_t length = strnlen(text, MAX_LABEL_BYTES);

	/* Not in the middle of a character. */
	while ((text[length] & 0xc0) == 0x80)
		length--;
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '"' || text[i] == '\\')
			putc('\\', out);
		putc(text[i], out);
	}
	if (text[length])
		fputs("...", out);
}

char *labels_text(const char *name, ...)
{
	char *text;
	size_t size;
	FILE *out = must_have(open_memstream(&text, &size));
	va_list rest;

	va_start(rest, name);
	for (const char *comma = ""; name; name = va_arg(rest, const char *), comma = ",") {
		fprintf(out, "%s%s=\"", comma, name);
		print_value(va_arg(rest, const char *), out);
		putc('"', out);
	}
	va_end(rest);
	fclose(out);
	return must_have(text);
}

void metric_describe(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP " METRIC_PREFIX "%s %s\n# TYPE " METRIC_PREFIX "%s %s\n", name, help,
		name, strcmp(strrchr(name, '_') ?: "", "_total") ? "gauge" : "counter");
}

void metric_print(FILE *out, const char *name, const char *labels, double value)
{
	fprintf(out, METRIC_PREFIX "%s%s%s%s %.15g\n", name, *labels ? "{" : "", labels,
		*labels ? "}" : "", value);
}

void series_add(struct series *series, const char *labels, double more)
{
	uint32_t id = intern_add_string(&series->labels, labels);

	vector_resize(&series->values, series->labels.count);
	series->values.items[id] += more;
}

void series_print(const struct series *series, FILE *out, const char *name, const char *help)
{
	metric_describe(out, name, help);
	for (uint32_t id = 0; id < series->labels.count; id++)
		metric_print(out, name, intern_string(&series->labels, id),
			     series->values.items[id]);
}

void series_deinit(struct series *series)
{
	intern_deinit(&series->labels);
	vector_deinit(&series->values);
}
