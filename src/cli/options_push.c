#include "cli/options_push.h"

#include "push/client.h"

static int set_url(struct settings *settings, const char *value, struct error *err)
{
	settings->push.url = value;
	return client_check_url(value, err);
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
		{ "push", 0, "URL", "send each window to this Pyroscope server", .apply = set_url },
		{ "label", 0, "K=V", "a label for what is pushed; repeatable", .apply = add_label },
		{ "push-headers", 0, "FILE", "credentials and tenant, as lines of 'Name: value'",
		  .apply = set_headers },
		{ 0 },
	},
};

int push_options_settle(struct push_options *options, struct error *err)
{
	if (!options->url && (options->labels.size || options->headers_path))
		return error_usage(err, "%s is only for pushing: give --push URL too",
				   options->headers_path ? "--push-headers" : "--label");
	labels_add_defaults(&options->labels);
	return 0;
}
