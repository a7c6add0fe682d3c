#include "report/formats.h"

int report_speedscope(const struct profile *profile __attribute__((unused)),
		      const struct report_options *options __attribute__((unused)),
		      FILE *out __attribute__((unused)), struct error *err)
{
	return error_usage(err, "this format is not built yet");
}
