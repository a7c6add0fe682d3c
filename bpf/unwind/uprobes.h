/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Anyone's uprobes. A return probe replaces its function's return address by that of a trampoline,
 * and a probed instruction runs as a copy. Both lie in one page that the kernel adds to the
 * process.
 */
#pragma once

#include "buffer.h"

#define MAX_RETURN_PROBES 64
#define PROBE_SLOT_BYTES (ARCH_X86_64 ? 128 : 4)
#define RETURN_ADDRESS_BYTES (ARCH_X86_64 ? 8 : 0)
/* On x86-64 the trampoline pushes three registers. */
#define TRAMPOLINE_FRAME_BYTES (ARCH_X86_64 ? 24 : 0)

struct return_search {
	struct return_instance *instance; /* the innermost comes first */
	__u64 sp;			  /* its caller's */
};

static __always_inline __u64 probe_trampoline(const struct cpu_state *cpu)
{
	struct mm_struct *mm = (void *)cpu->mm;

	return bpf_core_field_exists(mm->uprobes_state.xol_area)
		       ? BPF_CORE_READ(mm, uprobes_state.xol_area, vaddr)
		       : 0;
}

static __always_inline struct return_instance *first_return_probe(const struct cpu_state *cpu)
{
	struct task_struct *task = (void *)cpu->task;

	return bpf_core_field_exists(task->utask) ? BPF_CORE_READ(task, utask, return_instances)
						  : NULL;
}

static long skip_inner_return(__u32 index __attribute__((unused)), struct return_search *search)
{
	struct return_instance *instance = search->instance;

	if (!instance || !bpf_core_type_exists(struct return_instance))
		return true;

	__u64 sp = BPF_CORE_READ(instance, stack) + RETURN_ADDRESS_BYTES;

	if (sp >= search->sp) {
		search->sp = sp;
		return true;
	}
	search->instance = BPF_CORE_READ(instance, next);
	return false;
}

/*
 * The true return address of the probed function whose caller's stack pointer is at most `slack`
 * above *sp, which becomes that. 0 if there is none.
 */
static __always_inline __u64 probed_return(const struct cpu_state *cpu, __u64 *sp, __u64 slack)
{
	struct return_search search = { first_return_probe(cpu), *sp };

	bpf_loop(MAX_RETURN_PROBES, skip_inner_return, &search, 0);

	struct return_instance *instance = search.instance;

	if (!instance || search.sp - *sp > slack || !bpf_core_type_exists(struct return_instance))
		return 0;
	*sp = search.sp;
	return BPF_CORE_READ(instance, orig_ret_vaddr);
}

/* For a return address at the start of a page. */
GLOBAL int pass_return_probe(struct cpu_state *cpu)
{
	if (!cpu || cpu->unwind.pc + 1 != probe_trampoline(cpu))
		return 0;

	__u64 address = probed_return(cpu, &cpu->unwind.sp, cpu->unwind.sp_unknown ? -1ULL : 0);

	/* Otherwise it must not pass for the last byte of whatever lies below. */
	cpu->unwind.pc = strip_authentication(address) - 1;
	return 0;
}

/* Moves saved registers that are in the kernel's page to where the program would be. */
GLOBAL int leave_probe_page(struct cpu_state *cpu)
{
	if (!cpu)
		return 0;

	struct task_struct *task = (void *)cpu->task;
	__u64 *saved = cpu->unwind.saved, pc = saved[SAVED_PC];
	__u64 offset = pc - probe_trampoline(cpu);

	if (offset >> settings.page_shift || !bpf_core_field_exists(task->utask))
		return 0;
	if (offset < PROBE_SLOT_BYTES + ARCH_ARM64) {
		saved[SAVED_PC] = probed_return(cpu, &saved[SAVED_SP], TRAMPOLINE_FRAME_BYTES);
	} else {
		offset = pc - BPF_CORE_READ(task, utask, xol_vaddr);
		saved[SAVED_PC] =
			offset <= PROBE_SLOT_BYTES ? BPF_CORE_READ(task, utask, vaddr) + offset : 0;
	}
	if (cpu->key.sampled == pc)
		cpu->key.sampled = saved[SAVED_PC];
	return 0;
}

struct return_patch {
	struct cpu_state *cpu;
	struct return_instance *instance;
};

static long patch_return(__u32 index __attribute__((unused)), struct return_patch *patch)
{
	struct return_instance *instance = patch->instance;
	const struct snapshot_scan *scan = &patch->cpu->scan;

	if (!instance || !bpf_core_type_exists(struct return_instance))
		return true;

	__u64 offset = BPF_CORE_READ(instance, stack) - scan->stack.start;
	__u64 *word = offset / 8 < scan->stack.size / 8
			      ? buffer_at(patch->cpu, scan->words_at + offset)
			      : NULL;

	if (word && *word == probe_trampoline(patch->cpu))
		*word = BPF_CORE_READ(instance, orig_ret_vaddr);
	patch->instance = BPF_CORE_READ(instance, next);
	return false;
}

/* Puts the true return addresses into a snapshot's copy. Only x86-64 tells where they are. */
static __always_inline void patch_probed_returns(struct cpu_state *cpu)
{
	struct return_patch patch = { cpu, first_return_probe(cpu) };

	if (ARCH_X86_64)
		bpf_loop(MAX_RETURN_PROBES, patch_return, &patch, 0);
}
