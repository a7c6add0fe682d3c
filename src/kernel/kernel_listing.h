/* The code that is loaded beside the kernel's image at one moment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/vector.h"

/* A module, or one function of a BPF program. */
struct loaded_code {
	uint64_t start, size;
	uint64_t serial; /* differs between two loads: a program's id, a module's inode in sysfs */
	bool is_module;
	char *name; /* "[xfs]", or "bpf_prog_6deef7357e7b4530_on_sample" */
};

struct kernel_listing {
	VECTOR(struct loaded_code) code;
};

#define auto_kernel_listing __attribute__((cleanup(kernel_listing_deinit)))
void kernel_listing_deinit(struct kernel_listing *listing);

/* `root` is "", or for tests a directory that holds proc/modules and sys/module. */
void kernel_listing_add_modules(struct kernel_listing *listing, const char *root);

/* The serial of the module that now goes by a name such as "[xfs]", or 0. */
uint64_t kernel_module_serial(const char *root, const char *name);

/* The least id of a loaded program above `id`. 0 if there is none, or without CAP_SYS_ADMIN. */
uint32_t kernel_next_program(uint32_t id);

/* Remembers the programs, so that each is queried once. A zeroed one is ready for use. */
struct bpf_programs {
	VECTOR(uint32_t) ids;	     /* ascending */
	struct kernel_listing known; /* in the order of their ids */
};

void bpf_programs_deinit(struct bpf_programs *programs);
/* Adds nothing without CAP_SYS_ADMIN. */
void kernel_listing_add_programs(struct kernel_listing *listing, struct bpf_programs *programs);
