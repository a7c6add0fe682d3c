/*
 * Two tenants, at 75% and 25%, through one function: `tenants MS [traces | asleep]`. As a library
 * it is a plugin. Under `traces` every request has a new trace id.
 */
#include "spin.h"
#include <bpfprof/labels.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	TENANT,
	ROUTE,
	PID,
};

static KEEP void serve(int ms)
{
	SPIN(ms);
}

static KEEP void unlabelled(int ms)
{
	SPIN(ms);
}

static KEEP void trace(struct bpfprof_labels *labels)
{
	static uint64_t ids[3];

	ids[0] = ids[2] = ids[0] + 1;
	bpfprof_labels_set_span(labels, (const uint8_t *)ids, (const uint8_t *)&ids[2]);
	BURN(30000);
}

/* The profiler needs a moment to find the context. */
static KEEP void wait_to_be_found(void)
{
	for (int i = 0; i < 40; i++) {
		SPIN(2);
		usleep(10000);
	}
}

static KEEP void run(int ms, const char *mode)
{
	static const char *const keys[] = { "tenant", "route", "pid" };
	struct bpfprof_labels labels;

	if (bpfprof_publish("shop", keys, 3))
		abort();
	wait_to_be_found();
	bpfprof_labels_init(&labels);
	bpfprof_labels_set_span(&labels, (const uint8_t *)"0123456789abcdef",
				(const uint8_t *)"\1\2\3\4\5\6\7\377");
	bpfprof_labels_set(&labels, TENANT, "nobody");
	bpfprof_labels_set(&labels, ROUTE, "=</script>\x1b[2J;\xff");
	bpfprof_labels_set(&labels, PID, "forged");
	bpfprof_attach(&labels);
	if (!strcmp(mode, "asleep")) {
		puts("asleep");
		fflush(stdout);
		pause();
	}
	for (int round = 0; round < 8; round++) {
		int share = round % 4 ? 0 : 1;

		bpfprof_labels_set(&labels, TENANT, share ? "globex" : "acme");
		if (!strcmp(mode, "traces"))
			REPEAT_FOR(ms / 8, trace(&labels));
		else
			serve(ms / 8);
	}
	bpfprof_attach(NULL);
	unlabelled(20);
}

void plugin_entry(void)
{
	run(200, "");
}

int main(int argc, char **argv)
{
	run(argc > 1 ? atoi(argv[1]) : 200, argc > 2 ? argv[2] : "");
	return 0;
}
