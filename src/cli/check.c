/* `bpfprof check`: what works on this machine, and how to fix the rest. */
#include "check/check.h"

#include "base/text.h"
#include "cli/subcommand.h"
#include "event/machine.h"
#include "event/rate_limit.h"

static int refuse_operand(struct settings *settings __attribute__((unused)), char *const *words,
			  bool after_dashes __attribute__((unused)), struct error *err)
{
	return error_usage(err, "check takes no operand: remove '%s'", words[0]);
}

struct summary {
	bool failed;
	int subject_width;
};

static void print_result(void *context, const struct check_result *result)
{
	static const char *const words[] = { [CHECK_OK] = "ok",
					     [CHECK_LIMITED] = "limited",
					     [CHECK_UNKNOWN] = "unknown",
					     [CHECK_FAILED] = "FAILED" };
	struct summary *summary = context;
	auto_mem char *text = text_printable(result->text);

	printf("%-9s%-*s %s\n", words[result->status], summary->subject_width, result->subject,
	       text);
	fflush(stdout);
	summary->failed |= result->status == CHECK_FAILED;
}

static void ignore_note(void *context __attribute__((unused)),
			const char *line __attribute__((unused)))
{
}

static bool verify(void)
{
	struct summary summary = { .subject_width = 27 };
	uint64_t limit = machine_max_sample_rate();

	puts("\nA known workload, whose shares are 75/25:");
	/* Their advice is about profiles that nobody sees. */
	note_set_sink(ignore_note, NULL);
	check_verify(DEFAULT_FREQUENCY, print_result, &summary);
	note_set_sink(NULL, NULL);
	if (machine_max_sample_rate() < limit)
		rate_limit_note_fall(limit, machine_max_sample_rate(), NULL);
	puts(summary.failed
		     ? "\nProfiles of what FAILED are wrong on this machine: use another event, and "
		       "please report this output with `uname -a` and `lscpu`."
		     : "\nProfiling works, and what was tried came out right.");
	return !summary.failed;
}

static int run(struct settings *settings)
{
	check_results results = check_machine(DEFAULT_FREQUENCY);
	struct summary summary = { .subject_width = 15 };
	struct error err;

	vector_for_each(result, &results)
		print_result(&summary, result);
	check_results_deinit(&results);

	bool works = !summary.failed;

	if (works && settings->verify)
		works = verify();
	else
		puts(works ? "\nProfiling works."
			   : "\nProfiling cannot work until what FAILED is fixed.");
	if (fflush(stdout) == 0 && !ferror(stdout))
		return works ? EXIT_SUCCESS : EXIT_FAILURE;
	error_fill_errno(&err, "cannot write to stdout");
	return fail(&err);
}

static const struct option_group checking_group = {
	"Checking",
	(const struct option_spec[]){
		{ "verify", 0, NULL, "profile a known workload with each kind of event",
		  SETS(verify, true) },
		{ 0 },
	},
};

const struct subcommand check_subcommand = {
	.name = "check",
	.operands = "",
	.summary = "say what works on this machine, and how to fix the rest",
	.groups = (const struct option_group *const[]){ &checking_group, &general_option_group,
							NULL },
	.take_operands = refuse_operand,
	.run = run,
};
