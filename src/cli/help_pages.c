#include "cli/help_pages.h"

#include <string.h>

#include <stdlib.h>

#include "base/alloc.h"

#define EXAMPLES(...) ((const struct help_example[]){ __VA_ARGS__, { 0 } })

#define DURATION                                                                           \
	"A DURATION is 10 (seconds), 0.5, 250ms, 5m, 2h or 7d. Without one, the run ends " \
	"at Ctrl-C, SIGTERM or the exit of the command or targets."
#define PRIVILEGES \
	"Sampling needs root, or CAP_BPF and CAP_PERFMON; 'bpfprof check' tells what works here."
#define STATUS "0 for success, 1 for a failure, 2 for wrong usage"
#define COMMAND_STATUS \
	STATUS ". With a COMMAND, its status: 126 if it cannot be run, 127 if it is not found."

static const struct help_page pages[] = {
	{ &default_subcommand,
	  EXAMPLES({ "bpfprof -e cycles:pp -F 4000 -a 10", "the whole machine, for 10 seconds" },
		   { "bpfprof -- make -j8", "a command and its children" },
		   { "bpfprof -p 1234 --order self", "a process, until Ctrl-C or its exit" },
		   { "bpfprof -G system.slice -s cgroup 30", "which service uses the CPU" },
		   { "bpfprof -o cpu.html 10", "a flame graph, for a browser" },
		   { "bpfprof --off-cpu -p 1234 10", "also where a process waits" }),
	  DURATION " " PRIVILEGES " Each subcommand has its own --help; the options below are "
		   "those of record.",
	  COMMAND_STATUS " 3 if diff --fail-over finds a regression.", "usage.md" },
	{ &record_subcommand,
	  EXAMPLES({ "bpfprof record make -j8", "a command and its children" },
		   { "bpfprof record -a -o all.pb.gz 10", "save the whole machine, for report" },
		   { "bpfprof record --wall -p 1234 30", "a process, running or blocked" },
		   { "bpfprof record -g -C 0-3 5", "four CPUs, with call graphs" }),
	  "Stacks are always recorded. Without -o, the profile is kept only on a terminal, for a bare "
	  "'bpfprof report'. " DURATION " " PRIVILEGES,
	  COMMAND_STATUS, "usage.md" },
	{ &report_subcommand,
	  EXAMPLES({ "bpfprof report app.pb.gz", "the table of a saved profile" },
		   { "bpfprof report -o app.html app.pb.gz", "its flame graph, for a browser" },
		   { "bpfprof report -g --focus malloc app.pb.gz", "the paths through malloc" },
		   { "bpfprof report --store hist --since 1h", "a daemon's last hour" }),
	  "'bpfprof -o FILE.pb.gz' saves a profile. Reporting it needs neither root nor the "
	  "profiled programs. With --store, give no FILE.",
	  STATUS ".", "output.md" },
	{ &diff_subcommand,
	  EXAMPLES({ "bpfprof diff old.pb.gz new.pb.gz", "what grew and what shrank" },
		   { "bpfprof diff -o d.html old.pb.gz new.pb.gz", "the same as a flame graph" },
		   { "bpfprof diff --fail-over 2 old.pb.gz new.pb.gz", "a gate for CI" },
		   { "bpfprof diff --store hist 2h..1h 1h..now", "two spans of history" }),
	  "OLD and NEW are pprof files, folded stacks or perf.data; one may be -, for stdin. The "
	  "formats of a difference are table, json, folded, markdown, svg and html. Call graphs, "
	  "--group and --counts have no effect on it, and --ratio is refused.",
	  STATUS ", 3 if --fail-over finds a regression.", "diff.md" },
	{ &annotate_subcommand,
	  EXAMPLES({ "bpfprof annotate app.pb.gz", "the function with the most self time" },
		   { "bpfprof annotate app.pb.gz main", "a function of your choice" }),
	  "FILE is a profile saved by 'bpfprof -o FILE.pb.gz'. The instructions are read from the "
	  "profiled program, and source lines need its debug information.",
	  STATUS ".", "annotate.md" },
	{ &stat_subcommand,
	  EXAMPLES({ "bpfprof stat make -j8", "a command and its children" },
		   { "bpfprof stat -e page-faults -p 1234 10", "a process, for 10 seconds" },
		   { "bpfprof stat -I 1 --format json", "the machine, a line a second" }),
	  DURATION, COMMAND_STATUS, "counts.md" },
	{ &top_subcommand,
	  EXAMPLES({ "bpfprof top", "the whole machine" },
		   { "bpfprof top -p 1234 -I 2", "a process, every 2 seconds" },
		   { "bpfprof top -s unit,symbol --order self", "functions, by systemd unit" }),
	  "Press ? for the keys, and q to quit. " PRIVILEGES, STATUS ".", "top.md" },
	{ &daemon_subcommand,
	  EXAMPLES({ "bpfprof daemon --store hist", "keep a week of history in hist/" },
		   { "bpfprof daemon --store hist --retain 30d", "keep a month, if it fits" },
		   { "bpfprof report --store hist --since 1h", "ask about the last hour" }),
	  "It stays in the foreground until SIGTERM or Ctrl-C. "
	  "'systemctl enable --now bpfprof' runs it as a service. " PRIVILEGES,
	  STATUS ".", "daemon.md" },
	{ &evlist_subcommand,
	  EXAMPLES({ "bpfprof evlist app.pb.gz", "the names that --event takes" },
		   { "bpfprof evlist -v app.pb.gz", "also the rate and the precise level" }),
	  "FILE is a profile saved by 'bpfprof -o FILE.pb.gz'.", STATUS ".", "counts.md" },
	{ &list_subcommand,
	  EXAMPLES({ "bpfprof list", "every event that -e takes here" },
		   { "bpfprof list 'sched:*'", "the scheduler's tracepoints" }),
	  "PATTERN is a part of a name, or a glob. Only root sees the tracepoints.",
	  "0 for success, 1 if nothing matches, 2 for wrong usage.", "events.md" },
	{ &check_subcommand,
	  EXAMPLES({ "bpfprof check", "try the kernel, the rights and the PMU" }),
	  "It changes no setting. Without root it tells what it can, and marks the rest unknown.",
	  "0 if profiling can work, 1 if it cannot, 2 for wrong usage.", "check.md" },
};

const struct help_page *help_page_of(const struct subcommand *subcommand)
{
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		if (pages[i].subcommand == subcommand)
			return &pages[i];
	}
	abort();
}

const char *help_of_option(const struct subcommand *subcommand, const struct option_spec *option)
{
	if (subcommand == &diff_subcommand && !strcmp(option->name, "output"))
		return "write FILE.txt, .folded, .json, .html, .svg or .md instead of stdout; repeatable";
	if (subcommand == &diff_subcommand && !strcmp(option->name, "format"))
		return "for stdout: table, folded, json, html, svg or markdown (default table)";
	return option->help;
}
