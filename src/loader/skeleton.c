#include "loader/skeleton.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/embed.h"
#include "loader/relocation_btf.h"
#include "runtime.h"
#include "settings.h"

#include <sampler.skel.h>

EMBED_FILE(runtimes_object, "runtimes.bpf");

int skeleton_open_btf(void)
{
	struct sampler_bpf *skeleton = skeleton_open(-1, true);
	int fd = skeleton ? relocation_btf_open(bpf_object__btf(skeleton->obj)) : -1;

	sampler_bpf__destroy(skeleton);
	return fd;
}

struct sampler_bpf *skeleton_open(int btf_fd, bool with_runtimes)
{
	auto_mem char *path = btf_fd < 0 ? NULL : xasprintf("/proc/self/fd/%d", btf_fd);
	struct bpf_object_open_opts options = { .sz = sizeof(options), .btf_custom_path = path };
	struct sampler_bpf *skeleton = xcalloc(1, sizeof(*skeleton));
	int result = sampler_bpf__create_skeleton(skeleton);

	if (!result && with_runtimes) {
		skeleton->skeleton->data = runtimes_object;
		skeleton->skeleton->data_sz = runtimes_object_end - runtimes_object;
	}
	result = result ?: bpf_object__open_skeleton(skeleton->skeleton, &options);
	if (!result)
		return skeleton;
	sampler_bpf__destroy(skeleton);
	errno = -result;
	return NULL;
}
