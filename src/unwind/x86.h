/*
 * What an x86-64 instruction does to the stack, the general registers and the flow of control.
 * capstone lacks much of AVX-512, which is where hand-written code without CFI is.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define X86_MAX_BYTES 15

/* As instructions number them, which is not as DWARF does. */
enum x86_register {
	X86_AX,
	X86_CX,
	X86_DX,
	X86_BX,
	X86_SP,
	X86_BP,
	X86_SI,
	X86_DI,
	X86_R11 = 11,
	X86_REGISTERS = 16,
	X86_NO_REGISTER = X86_REGISTERS,
};

#define X86_ALL_REGISTERS 0xffff
/* Those that the ABI lets a callee change. */
#define X86_SCRATCH_REGISTERS 0x0fc7

enum x86_effect {
	X86_INVALID,
	X86_OTHER,
	X86_NOP,
	X86_PUSH,  /* of `reg`, if any */
	X86_POP,   /* into `reg`, if any */
	X86_SUM,   /* reg = base + number */
	X86_STORE, /* *(base + number) = reg */
	X86_LOAD,  /* reg = *(base + number) */
	X86_LEAVE,
	X86_CALL, /* of these three, `number` counts from the next instruction */
	X86_BRANCH,
	X86_JUMP,
	X86_INDIRECT_CALL,
	X86_INDIRECT_JUMP,
	X86_JUMP_THROUGH_SLOT, /* of a fixed address, as in the GOT */
	X86_RETURN,
	X86_TRAP,
};

struct x86_instruction {
	uint8_t size; /* 1 if it is invalid */
	uint8_t effect;
	uint8_t reg, base;
	uint16_t written; /* a bit for each register that it may change, but SP by a push or pop */
	int32_t number;
};

struct x86_instruction x86_decode(const uint8_t *code, size_t size);

static inline unsigned int x86_dwarf_number(unsigned int reg)
{
	return 0xfedcba9854673120ULL >> 4 * reg & 15;
}
