/* What the sources share while they add their probes to a plan. */
#pragma once

#include "event/catalog.h"
#include "source/filter.h"
#include "source/functions.h"
#include "source/sources.h"
#include "source/target_files.h"

struct planner {
	struct probe_plan *plan;
	const struct source_options *options;
	pid_list pids;			       /* the processes that are probed; none: all */
	const struct target_options *launched; /* if they are a launched command */
	target_file_list loaded;
	bool knows_loaded;
	struct catalog catalog;
	struct error *err;

	/* The event in hand. */
	const struct event *event;
	uint8_t index;
	struct fields fields;
};

void planner_deinit(struct planner *planner);

/* Indexes of the plan's files. */
typedef VECTOR(size_t) file_indexes;

const target_file_list *planner_loaded_files(struct planner *planner);
/* Takes over `fd`. `pid` is 0 for all of the planner's. Adds the file to `found` once. */
void planner_add_file(struct planner *planner, int fd, const char *path, pid_t pid,
		      file_indexes *found);
/* The files that a name or a path stands for in the targets. */
int planner_find_files(struct planner *planner, const char *name, file_indexes *found);
int planner_open_file(struct planner *planner, size_t index, struct function_file **ret);

/* For the event in hand. A site that is there already is not added again. */
int planner_add_site(struct planner *planner, size_t index, struct probe_site site);
/* Returns its number, for a cookie. */
int planner_add_arguments(struct planner *planner, const struct argument_list *list);
/* The same for the registers in which functions take theirs. */
int planner_add_registers(struct planner *planner, bool is_go);

/* Compiles the event's filter and weight against planner->fields. */
int planner_add_rules(struct planner *planner);

/* Splits "FILE:REST" in place. NULL if there is no single colon. */
char *split_at_colon(char *place);

/* One for each source. `place` is the event's, or a part of it. */
int plan_uprobe(struct planner *planner);
int plan_usdt(struct planner *planner);
int plan_kprobe(struct planner *planner);
int plan_latency(struct planner *planner);
int plan_heap(struct planner *planner);

/* Adds a site with the role on each kernel function that the pattern names. */
int plan_kernel_functions(struct planner *planner, const char *pattern, enum probe_role role);

/* For `bpfprof list`: these append what matches, as events. */
int list_uprobes(struct planner *planner, const char *place, name_list *names);
int list_usdts(struct planner *planner, const char *place, name_list *names);
int list_kprobes(struct planner *planner, const char *place, name_list *names);
