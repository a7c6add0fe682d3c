/* `bpfprof check`: what works on this machine, and how to fix the rest. */
#include "check/check.h"

#include "base/text.h"
#include "cli/subcommand.h"

static int refuse_operand(struct settings *settings __attribute__((unused)), char *const *words,
			  bool after_dashes __attribute__((unused)), struct error *err)
{
	return error_usage(err, "check takes no operand: remove '%s'", words[0]);
}

static int run(struct settings *settings __attribute__((unused)))
{
	static const char *const words[] = { [CHECK_OK] = "ok",
					     [CHECK_LIMITED] = "limited",
					     [CHECK_UNKNOWN] = "unknown",
					     [CHECK_FAILED] = "FAILED" };
	check_results results = check_machine(DEFAULT_FREQUENCY);
	bool works = true;
	struct error err;

	vector_for_each(result, &results) {
		auto_mem char *text = text_printable(result->text);

		printf("%-9s%-16s%s\n", words[result->status], result->subject, text);
		works &= result->status != CHECK_FAILED;
	}
	check_results_deinit(&results);
	puts(works ? "\nProfiling works." : "\nProfiling cannot work until what FAILED is fixed.");
	if (fflush(stdout) == 0 && !ferror(stdout))
		return works ? EXIT_SUCCESS : EXIT_FAILURE;
	error_fill_errno(&err, "cannot write to stdout");
	return fail(&err);
}

const struct subcommand check_subcommand = {
	.name = "check",
	.operands = "",
	.summary = "say what works on this machine, and how to fix the rest",
	.groups = (const struct option_group *const[]){ &general_option_group, NULL },
	.take_operands = refuse_operand,
	.run = run,
};
