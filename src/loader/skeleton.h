/* The two builds of the BPF programs. They have the same maps and programs, so one skeleton. */
#pragma once

#include <stdbool.h>

struct sampler_bpf;

/* The kernel's types that either build is relocated by; or -1, as under a small `ulimit -f`. */
int skeleton_open_btf(void);

/*
 * The skeleton reads `btf_fd` as it is loaded; with -1 it takes all of the kernel's types, which is
 * slower. A failure leaves its cause in errno.
 */
struct sampler_bpf *skeleton_open(int btf_fd, bool with_runtimes);
