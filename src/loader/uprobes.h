/* Placing probes in a file. They end with their descriptors, so none outlives us. */
#pragma once

#include "source/plan.h"

struct bpf_link;
struct bpf_program;

struct uprobe_links {
	VECTOR(int) multi;
	VECTOR(struct bpf_link *) single;
};

/* Before the program is loaded. Since Linux 6.6 one link can hold any number of probes. */
void uprobes_prepare(struct bpf_program *program);

/* `pid` is 0 for every process. One that has gone is no failure. */
int uprobes_attach(const struct bpf_program *program, const struct probed_file *file, pid_t pid,
		   struct uprobe_links *links, struct error *err);
void uprobe_links_deinit(struct uprobe_links *links);
