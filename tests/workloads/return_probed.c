/* Puts return probes on its own functions, as any tracer might, and works below them. */
#include "spin.h"
#include <err.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name */
extern const char __executable_start[];

static KEEP void leaf(void)
{
	BURN(600000);
}

static KEEP void probed(int depth)
{
	if (depth)
		probed(depth - 1);
	else
		leaf();
	BURN(1);
}

static KEEP void brief(void)
{
	BURN(1);
}

static KEEP void call_deep(void)
{
	REPEAT_FOR(150, probed(2));
}

static KEEP void call_often(void)
{
	REPEAT_FOR(150, for (int i = 0; i < 100; i++) brief());
}

static void probe_return(const void *function, unsigned int type)
{
	struct perf_event_attr probe = { .size = sizeof(probe),
					 .type = type,
					 .config = 1,
					 .uprobe_path = (uintptr_t) "/proc/self/exe",
					 .probe_offset =
						 (const char *)function - __executable_start };

	if (syscall(SYS_perf_event_open, &probe, 0, -1, -1, 0) < 0)
		err(1, "cannot add a probe");
}

int main(void)
{
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
	unsigned int type;

	if (!file || fscanf(file, "%u", &type) != 1)
		err(1, "the kernel has no uprobes");
	fclose(file);
	probe_return(probed, type);
	probe_return(brief, type);
	call_deep();
	call_often();
	return 0;
}
