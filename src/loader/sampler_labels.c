/* Telling the programs where processes keep their labels. */
#include <bpf/bpf.h>

#include "loader/sampler_maps.h"

bool sampler_set_label_source(struct sampler *sampler, pid_t pid, const struct label_source *source)
{
	if (!source) {
		bpf_map_delete_elem(sampler->label_sources_fd, &pid);
		return false;
	}
	__atomic_store_n(&sampler->control->has_label_sources, true, __ATOMIC_RELAXED);
	return !bpf_map_update_elem(sampler->label_sources_fd, &pid, source, BPF_ANY);
}
