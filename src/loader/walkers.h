/*
 * The programs that walk stacks. They hold only the runtimes that have been seen, and are replaced
 * when another is, while the sources of samples stay attached.
 */
#pragma once

#include "base/thread.h"
#include "event/event.h"
#include "settings.h"

struct sampler_bpf;

struct walkers {
	struct sampler_bpf *first;	  /* the skeleton whose maps all share */
	struct sampler_settings settings; /* of that one */
	const event_list *events;
	int btf_fd; /* borrowed */

	pthread_mutex_t lock; /* for the rest */
	int flush_link_fd;
	uint32_t wanted_runtimes;
	bool is_loading;
	struct thread loader;
};

/* Before the skeleton is loaded, with its settings filled in. */
void walkers_init(struct walkers *walkers, struct sampler_bpf *skeleton, const event_list *events,
		  int btf_fd);
/* After. A failure leaves its cause in errno. */
int walkers_install(struct walkers *walkers, struct sampler_bpf *skeleton);
/* Takes a zeroed one too. */
void walkers_deinit(struct walkers *walkers);

/* One thread at a time. */
void walkers_want_runtimes(struct walkers *walkers, uint32_t runtimes);
bool walkers_are_loading(struct walkers *walkers);

/* An iterator over all tasks, which counts their open off-CPU intervals as it is read; or -1. */
int walkers_open_flush(struct walkers *walkers);
