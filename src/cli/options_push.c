#include "cli/options_push.h"

#include "base/alloc.h"
#include "push/client.h"
#include "report/choices.h"

static int set_url(struct settings *settings, const char *value, struct error *err)
{
	settings->push.url = value;
	return client_check_url(value, err);
}

static int set_format(struct settings *settings, const char *value, struct error *err)
{
	static const char *const names[] = { [PUSH_PYROSCOPE] = "pyroscope", [PUSH_OTLP] = "otlp" };
	int format = report_choose(
		value, &(struct choices){ "format to push", names, ARRAY_SIZE(names), NULL }, err);

	if (format < 0)
		return -1;
	settings->push.format = format;
	return 0;
}

static int add_label(struct settings *settings, const char *value, struct error *err)
{
	return labels_add(&settings->push.labels, value, err);
}

static int set_headers(struct settings *settings, const char *value,
		       struct error *err __attribute__((unused)))
{
	settings->push.headers_path = value;
	return 0;
}

const struct option_group push_option_group = {
	"Pushing",
	(const struct option_spec[]){
		{ "push", 0, "URL", "send each window to this server", .apply = set_url },
		{ "push-format", 0, "FORMAT",
		  "pyroscope (the default), or otlp for an OpenTelemetry collector",
		  .apply = set_format, .choices = "pyroscope otlp" },
		{ "label", 0, "K=V", "a label for what is pushed; repeatable", .apply = add_label },
		{ "push-headers", 0, "FILE", "credentials and tenant, as lines of 'Name: value'",
		  .apply = set_headers },
		{ 0 },
	},
};

int push_options_settle(struct push_options *options, struct error *err)
{
	if (!options->url && (options->labels.size || options->headers_path || options->format))
		return error_usage(err, "%s is only for pushing: give --push URL too",
				   options->headers_path ? "--push-headers"
				   : options->format	 ? "--push-format"
							 : "--label");
	/* In OTLP each process has a service of its own. */
	labels_add_defaults(&options->labels, options->format == PUSH_OTLP ? "" : "bpfprof");
	return 0;
}
