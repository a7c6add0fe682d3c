/* /metrics: the windows' sums, the state of the store, and what we cost. */
#include <string.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "serve/exposition.h"
#include "serve/routes.h"
#include "serve/window_sums.h"

#define BPF_LINK_PREFIX "anon_inode:bpf-"

static void print(FILE *out, const char *name, double value, const char *help)
{
	metric_describe(out, name, help);
	metric_print(out, name, "", value);
}

static void print_store(struct daemon_totals totals, FILE *out)
{
	print(out, "windows_stored_total", totals.windows_stored, "Windows written to the store.");
	print(out, "windows_dropped_total", totals.windows_dropped,
	      "Windows that the disk was too full or too slow for.");
	print(out, "samples_dropped_total", totals.samples_dropped, "Samples in dropped windows.");
	print(out, "store_write_failures_total", totals.write_failures,
	      "Failed attempts to write a window.");
	print(out, "store_tidy_failures_total", totals.tidy_failures,
	      "Failed attempts to merge or drop history.");
	print(out, "store_bytes", totals.store_bytes, "The size of the store.");
	print(out, "clock_steps_total", totals.clock_steps, "Times that the clock was set.");
}

struct holdings {
	uint64_t descriptors, bpf_bytes, bpf_run_ns;
};

static void add_bpf_object(struct holdings *holdings, const char *fd_name)
{
	auto_mem char *path = xasprintf("/proc/self/fdinfo/%s", fd_name);
	auto_fclose FILE *info = fopen(path, "re");
	unsigned long long value;
	char line[128];

	while (info && fgets(line, sizeof(line), info)) {
		if (sscanf(line, "memlock: %llu", &value) == 1)
			holdings->bpf_bytes += value;
		if (sscanf(line, "run_time_ns: %llu", &value) == 1)
			holdings->bpf_run_ns += value;
	}
}

/* From /proc, so that no lock is shared with the thread that drains. */
static struct holdings read_holdings(void)
{
	auto_closedir DIR *directory = opendir("/proc/self/fd");
	struct holdings holdings = { 0 };
	char target[sizeof(BPF_LINK_PREFIX) - 1];

	for (struct dirent *entry; directory && (entry = readdir(directory));) {
		ssize_t size = readlinkat(dirfd(directory), entry->d_name, target, sizeof(target));

		holdings.descriptors += size > 0;
		if (size == sizeof(target) && !memcmp(target, BPF_LINK_PREFIX, sizeof(target)))
			add_bpf_object(&holdings, entry->d_name);
	}
	return holdings;
}

static double cpu_seconds(int whose)
{
	struct rusage usage;

	getrusage(whose, &usage);
	return usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void print_cost(FILE *out)
{
	auto_fclose FILE *statm = fopen("/proc/self/statm", "re");
	struct holdings holdings = read_holdings();
	unsigned long pages;

	print(out, "cpu_seconds_total", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN),
	      "CPU time of the daemon and its workers, without the BPF programs.");
	/* Else the kernel does not measure it, and 0 would be a lie. */
	if (holdings.bpf_run_ns)
		print(out, "bpf_cpu_seconds_total", (double)holdings.bpf_run_ns / NS_PER_SECOND,
		      "CPU time of the BPF programs, while kernel.bpf_stats_enabled was 1.");
	if (statm && fscanf(statm, "%*u %lu", &pages) == 1)
		print(out, "resident_memory_bytes", pages * getpagesize(),
		      "Resident memory of the daemon.");
	print(out, "bpf_memory_bytes", holdings.bpf_bytes,
	      "Kernel memory of the BPF maps and programs.");
	print(out, "open_fds", holdings.descriptors, "Open file descriptors.");
}

static void print_answers(const struct server_state *site, FILE *out)
{
	metric_describe(out, "http_requests_total", "Requests answered, by status.");
	for (unsigned int status = 0; status < STATUS_LIMIT; status++) {
		if (!site->answers[status])
			continue;

		auto_mem char *labels = xasprintf("code=\"%u\"", status);

		metric_print(out, "http_requests_total", labels, site->answers[status]);
	}
}

int route_metrics(struct exchange *exchange, struct error *err __attribute__((unused)))
{
	const struct server_state *site = exchange->site;
	auto_mem char *version = labels_text("version", BPFPROF_VERSION, NULL);
	FILE *out = exchange->body;

	exchange->type = "text/plain; version=0.0.4; charset=utf-8";
	metric_describe(out, "build_info", "Always 1.");
	metric_print(out, "build_info", version, 1);
	print(out, "start_time_seconds", (double)site->start_time_ns / NS_PER_SECOND,
	      "When the daemon started.");
	window_sums_print(site->sums, out);
	print_store(daemon_totals(site->daemon), out);
	print_cost(out);
	print_answers(site, out);
	return 0;
}
