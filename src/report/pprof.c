#include "profile/save.h"
#include "report/formats.h"

/* A saved profile holds everything: the options are for whoever reports it later. */
int report_pprof(const struct profile *profile,
		 const struct report_options *options __attribute__((unused)), FILE *out,
		 struct error *err __attribute__((unused)))
{
	profile_write_pprof(profile, NULL, out);
	return 0;
}
