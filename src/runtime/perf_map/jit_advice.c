#include "runtime/perf_map/jit_advice.h"

#include <fnmatch.h>

#include "base/alloc.h"

struct jit_runtime {
	const char *name;
	const char *files; /* an extended pattern */
	const char *remedy;
};

static const struct jit_runtime runtimes[] = {
	{ "Node.js", "@(node|nodejs|libnode.so*)",
	  "start node with --perf-basic-prof --interpreted-frames-native-stack" },
	{ "Java", "libjvm.so",
	  "use --call-graph auto; or start java with -XX:+PreserveFramePointer, and either run "
	  "'jcmd PID Compiler.perfmap' before the profile ends or add -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit" },
	{ ".NET", "libcoreclr.so", "start it with DOTNET_PerfMapEnabled=1 in its environment" },
	{ "Deno", "deno", "start deno with --v8-flags=--perf-basic-prof" },
	{ "Erlang", "beam.smp", "start erl with +JPperf true" },
	{ "Julia", "libjulia.so*", "start it with ENABLE_JITPROFILING=1 in its environment" },
};

static const char *const problems[JIT_PROBLEM_COUNT] = {
	[JIT_FOREIGN] = "belongs to another user: chown it to the process's user, or remove it "
			"before the process starts",
	[JIT_STALE] = "is older than the process: have the process write it anew",
	[JIT_IRREGULAR] = "is no regular file that we can read: remove it, and have the process "
			  "write it anew",
	[JIT_DAMAGED] = "is damaged: remove it, and restart the process",
	[JIT_TOO_LARGE] = "is over the limit (2 GiB a file, 256 MiB of names a file, 1 GiB of "
			  "names in all): restart the process, or profile fewer at once",
	[JIT_TOO_SLOW] = "takes more than the limit of 3 s, and a tenth of the time, to read: "
			 "restart the process, or have it write the file less often",
	[JIT_SHARED] =
		"is also that of a process with the same pid in another container: give each "
		"its own /tmp",
	[JIT_REUSED] = "was taken over by a later process with the same pid, before we could read "
		       "it: have it written earlier, or give each run its own /tmp",
};

const struct jit_runtime *jit_runtime_of_file(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		if (!fnmatch(runtimes[i].files, name, FNM_EXTMATCH))
			return &runtimes[i];
	}
	return NULL;
}

/* Sets `kind`, and returns NULL if there is nothing to say. */
static char *explain(const struct jit_process *process, unsigned *kind)
{
	const struct jit_runtime *runtime = process->runtime;
	const struct jit_file *file = process->map.problem ? &process->map : &process->dump;

	*kind = process->inspected ? file->problem : JIT_UNSEEN;
	if (process->is_claimed)
		return NULL;
	if (!process->inspected)
		return xstrdup(
			"it exited before we could find its files, or we may not look: let it "
			"run for a second, and profile as root");
	if (process->dump_handle >= 0 && !file->problem)
		return xstrdup(
			"its jitdump does not list them yet: profile until it exits, or have "
			"it write a perf map");
	/* A file that an earlier process left behind is not why this one wrote none. */
	if (runtime && (!file->problem || file->problem == JIT_STALE)) {
		*kind = JIT_PROBLEM_COUNT + (runtime - runtimes);
		return xasprintf("for %s, %s", runtime->name, runtime->remedy);
	}
	if (!file->problem)
		return NULL;
	return xasprintf(file->is_dump ? "its jit-%d.dump %s" : "its /tmp/perf-%d.map %s",
			 process->own_pid, problems[file->problem]);
}

struct jit_advice jit_advice_for(const struct jit_process *process)
{
	struct jit_advice advice = { 0 };
	auto_mem char *reason = explain(process, &advice.kind);

	if (reason)
		advice.text = xasprintf("JIT frames of process %d have no names; %s", process->pid,
					reason);
	return advice;
}
