/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What differs between processors. Registers go by their DWARF numbers. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define SHARED_INLINE static inline __attribute__((always_inline, unused))

#if defined(__TARGET_ARCH_x86_64) || defined(__x86_64__)

#define ARCH_X86_64 1
#define ARCH_ARM64 0

#define REG_RESULT 0
#define REG_BX 3
#define REG_FP 6
#define REG_SP 7
#define REG_GOROUTINE 14
#define REG_RA 16
#define GENERAL_REGISTERS 16

/* Words of struct pt_regs. */
#define SAVED_WORDS 21
#define SAVED_BX 5
#define SAVED_FP 4
#define SAVED_PC 16
#define SAVED_MODE 17
#define SAVED_SP 19

/* From the stack pointer in the sigreturn trampoline to the interrupted registers. */
#define SIGNAL_CONTEXT_OFFSET 40
#define SIGNAL_PC 16
/* And to the stack_t that describes the alternate stack. */
#define SIGNAL_STACK_OFFSET 16

/* Leaf functions keep data below the stack pointer, and epilogues leave saved registers there. */
#define RED_ZONE 128

SHARED_INLINE __u32 saved_word_of(__u32 reg)
{
	return reg == REG_SP ? SAVED_SP : 0x0123678904ed5bcaULL >> (reg & 15) * 4 & 15;
}

SHARED_INLINE __u32 signal_word_of(__u32 reg)
{
	return 0x76543210fa89becdULL >> (reg & 15) * 4 & 15;
}

SHARED_INLINE bool is_32_bit_mode(__u64 cs)
{
	return (__u16)cs == 0x23;
}

SHARED_INLINE __u64 strip_authentication(__u64 address)
{
	return address;
}

#elif defined(__TARGET_ARCH_aarch64) || defined(__aarch64__)

#define ARCH_X86_64 0
#define ARCH_ARM64 1

#define REG_RESULT 0
#define REG_BX 19
#define REG_GOROUTINE 28
#define REG_FP 29
#define REG_RA 30
#define REG_SP 31
#define GENERAL_REGISTERS 32

/* Words of struct user_pt_regs. */
#define SAVED_WORDS 34
#define SAVED_BX REG_BX
#define SAVED_FP REG_FP
#define SAVED_SP REG_SP
#define SAVED_PC 32
#define SAVED_MODE 33

#define SIGNAL_CONTEXT_OFFSET 312
#define SIGNAL_PC 32
#define SIGNAL_STACK_OFFSET 144

#define RED_ZONE 0

SHARED_INLINE __u32 saved_word_of(__u32 reg)
{
	return reg & 31;
}

SHARED_INLINE __u32 signal_word_of(__u32 reg)
{
	return reg & 31;
}

SHARED_INLINE bool is_32_bit_mode(__u64 pstate)
{
	return pstate & 0x10;
}

SHARED_INLINE __u64 strip_authentication(__u64 address)
{
	return address & ((1ULL << 48) - 1);
}

#else
#error "bpfprof runs on x86-64 and arm64"
#endif
