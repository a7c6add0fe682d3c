#include "unwind/x86.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

/*
 * What follows an opcode: . nothing; m ModRM; b a byte; w two; z two or four; v up to eight;
 * o an address; B and Z ModRM, then b or z; g ModRM, and a number for `test`; x it is invalid.
 */
static const char *const forms[2][16] = {
	{ "mmmmbzxxmmmmbzxx", "mmmmbzxxmmmmbzxx", "mmmmbzxxmmmmbzxx", "mmmmbzxxmmmmbzxx",
	  "xxxxxxxxxxxxxxxx", "................", "xxxmxxxxzZbBxxxx", "bbbbbbbbbbbbbbbb",
	  "BZxBmmmmmmmmmmmm", "..........x.....", "oooo....bz......", "bbbbbbbbvvvvvvvv",
	  "BBw.xxBZx.xx.bxx", "mmmmxxx.mmmmmmmm", "bbbbxxxxzzxbxxxx", "xxxx..gg......mm" },
	{ "mmmmx.xxxxx.xm.x", "mmmmmmmmmmmmmmmm", "xxxxxxxxmmmmmmmm", "x.x.xxxxxxxxxxxx",
	  "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "BBBBmmm.xxxxmmmm",
	  "zzzzzzzzzzzzzzzz", "mmmmmmmmmmmmmmmm", "xx.mBmmmxxxmBmmm", "mmmmmmmmmmBmmmmm",
	  "mmBmBBBm........", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm" },
};

/*
 * What it writes: r ModRM's register; m its other operand; x both; o the opcode's register; in
 * capitals, one byte of these. For the rest see written_by().
 */
static const char *const results[2][16] = {
	{ "MmRraa..MmRraa..", "MmRraa..MmRraa..", "MmRraa..MmRraa..", "MmRraa..........",
	  "................", "........oooooooo", "...r.....r.r....", "................",
	  "Mm.m..XxMmRrmr.m", "eeeeeeeead.....a", "aa..ssss..ssssss", "OOOOOOOOoooooooo",
	  "Mm....Mm.....a..", "MmMm...a.......a", "ccc.............", "......Mm......Mm" },
	{ "mvrr.y..........", "................", "............rr..", ".d.d............",
	  "rrrrrrrrrrrrrrrr", "r...............", "................", "..............m.",
	  "................", "MMMMMMMMMMMMMMMM", "..i.mmss...mmmmr", "kkrmrrrrr.mmrrrr",
	  "Xx...r.koooooooo", ".......r........", "................", "................" },
};

#define BIT(reg) (1U << (reg))

/* An instruction's parts. */
struct encoding {
	const uint8_t *next;
	uint8_t rex;	 /* also from VEX and EVEX */
	bool is_vector;	 /* it has one of those */
	bool is_short;	 /* its operands have 16 bits */
	bool is_unusual; /* it has a segment, or addresses of 32 bits */
	bool repeats;	 /* the prefix f3 */
	uint8_t map, opcode;
	uint8_t extension; /* of the opcode: the three bits that `reg` comes from */
	uint8_t reg, rm;   /* `rm` is X86_NO_REGISTER for memory */
	uint8_t base;	   /* if the address is one register and `displacement` */
	uint8_t third;	   /* VEX's operand */
	bool is_relative;
	int32_t displacement, immediate;
};

#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1

static bool is_one_of(uint8_t byte, const char *set)
{
	return byte && strchr(set, byte);
}

static int32_t read_signed(struct encoding *in, size_t size)
{
	int32_t value = 0;

	if (size == 1)
		value = (int32_t)(*in->next ^ 0x80) - 0x80;
	else
		memcpy(&value, in->next, MIN(size, sizeof(value)));
	in->next += size;
	return value;
}

static void read_prefixes(struct encoding *in)
{
	for (int i = 0; i < X86_MAX_BYTES; i++, in->next++) {
		uint8_t byte = *in->next;

		if (byte == 0x66)
			in->is_short = true;
		else if (byte == 0xf3)
			in->repeats = true;
		else if (byte == 0x64 || byte == 0x65 || byte == 0x67)
			in->is_unusual = true;
		else if (byte != 0xf0 && byte != 0xf2 && (byte & 0xe7) != 0x26)
			break;
	}
	if ((*in->next & 0xf0) == 0x40)
		in->rex = *in->next++;
}

static void read_opcode(struct encoding *in)
{
	uint8_t first = *in->next++;

	in->is_vector = first == 0xc4 || first == 0xc5 || first == 0x62;
	if (in->is_vector) {
		uint8_t head = in->next[0], tail = in->next[first != 0xc5];

		in->rex = (uint8_t)~head >> 5 & (first == 0xc5 ? REX_R : 7);
		in->map = first == 0xc5 ? 1 : head & 7;
		in->third = (uint8_t)~tail >> 3 & 15;
		in->repeats = (tail & 3) == 2;
		in->next += first == 0xc5 ? 1 : first == 0xc4 ? 2 : 3;
	} else if (first == 0x0f) {
		in->map = *in->next == 0x38 ? 2 : *in->next == 0x3a ? 3 : 1;
		in->next += in->map > 1;
	} else {
		in->next--;
	}
	in->opcode = *in->next++;
}

static void read_modrm(struct encoding *in)
{
	uint8_t modrm = *in->next++, mode = modrm >> 6, low = modrm & 7;
	bool has_sib = mode != 3 && low == 4, is_indexed = false;

	in->extension = modrm >> 3 & 7;
	in->reg = in->extension | (in->rex & REX_R ? 8 : 0);
	if (has_sib) {
		is_indexed = (*in->next >> 3 & 7) != 4 || in->rex & REX_X;
		low = *in->next++ & 7;
	}

	bool lacks_base = mode == 0 && low == 5;
	uint8_t named = low | (in->rex & REX_B ? 8 : 0);

	if (mode == 3)
		in->rm = named;
	else if (!lacks_base && !is_indexed && !in->is_unusual)
		in->base = named;
	in->is_relative = lacks_base && !has_sib;
	in->displacement = read_signed(in, mode == 1 ? 1 : mode == 2 || lacks_base ? 4 : 0);
}

static char form_of(const struct encoding *in)
{
	if (in->map == 3)
		return 'B';
	if (!in->is_vector)
		return (char)(in->map == 2 ? 'm'
					   : forms[in->map][in->opcode >> 4][in->opcode & 15]);
	if (in->map != 1)
		return in->map == 2 || in->map == 5 || in->map == 6 ? 'm' : 'x';
	if (in->opcode == 0x77)
		return '.';
	return is_one_of(in->opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6") ? 'B' : 'm';
}

static size_t immediate_size(const struct encoding *in, char form)
{
	size_t usual = in->is_short && !(in->rex & REX_W) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return in->rex & REX_W ? 8 : usual;
	case 'o':
		return 8;
	case 'g':
		return in->extension > 1 ? 0 : in->opcode & 1 ? usual : 1;
	default:
		return 0;
	}
}

static char result_of(const struct encoding *in)
{
	uint8_t opcode = in->opcode;

	if (in->map == 2 && opcode >= 0xf0)
		return in->is_vector && opcode == 0xf3	 ? 't'
		       : in->is_vector && opcode == 0xf6 ? 'u'
							 : 'r';
	if (in->map == 3)
		return (opcode & 0xfc) == 0x14	 ? 'm'
		       : (opcode & 0xfc) == 0x60 ? 'c'
		       : opcode == 0xf0		 ? 'r'
						 : '.';
	if (in->map == 2 || in->map == 6)
		return '.';
	if (in->map && opcode == 0x7e)
		return in->repeats ? '.' : 'm';
	if (in->is_vector)
		return is_one_of(opcode, "\x2c\x2d\x50\x78\x79\x93\xc5\xd7") ? 'r' : '.';
	/* cmp; then test, and the multiplications and divisions; then calls, jumps and pushes */
	if (!in->map && (opcode & 0xfc) == 0x80 && in->extension == 7)
		return '.';
	if (!in->map && (opcode & 0xfe) == 0xf6 && in->extension / 2 != 1)
		return in->extension < 2 ? '.' : 'd';
	if (!in->map && opcode == 0xff && in->extension > 1)
		return '.';
	return results[in->map][opcode >> 4][opcode & 15];
}

static uint8_t opcode_register(const struct encoding *in)
{
	return (in->opcode & 7) | (in->rex & REX_B ? 8 : 0);
}

/* X86_NO_REGISTER's bit lies outside the result. */
static uint16_t written_by(const struct encoding *in)
{
	char result = result_of(in);
	uint32_t reg = BIT(in->reg), rm = BIT(in->rm), own = BIT(opcode_register(in));

	/* Without REX, the numbers of SP to DI mean AH to BH. */
	if (result >= 'A' && result <= 'Z' && !in->rex) {
		reg = BIT(in->reg & 3);
		rm = in->rm == X86_NO_REGISTER ? 0 : BIT(in->rm & 3);
		own = BIT(in->opcode & 3);
	}
	switch (result | 0x20) {
	case 'r':
		return reg;
	case 'm':
		return rm;
	case 'x':
		return reg | rm;
	case 'o':
		return own;
	case 't':
		return BIT(in->third);
	case 'u':
		return reg | BIT(in->third);
	case 'a':
		return BIT(X86_AX);
	case 'c':
		return BIT(X86_CX);
	case 'd':
		return BIT(X86_AX) | BIT(X86_DX);
	case 'e': /* xchg */
		return BIT(X86_AX) | own;
	case 'i': /* cpuid */
		return BIT(X86_AX) | BIT(X86_BX) | BIT(X86_CX) | BIT(X86_DX);
	case 'k': /* cmpxchg */
		return BIT(X86_AX) | BIT(X86_DX) | rm;
	case 's': /* strings */
		return BIT(X86_AX) | BIT(X86_CX) | BIT(X86_SI) | BIT(X86_DI);
	case 'v': /* rdtscp and its kin */
		return BIT(X86_AX) | BIT(X86_CX) | BIT(X86_DX);
	case 'y': /* syscall */
		return BIT(X86_AX) | BIT(X86_CX) | BIT(X86_R11);
	default:
		return 0;
	}
}

static struct x86_instruction doing(enum x86_effect effect, uint8_t reg, uint8_t base,
				    int32_t number)
{
	return (struct x86_instruction){
		.effect = effect, .reg = reg, .base = base, .number = number
	};
}

static struct x86_instruction only(enum x86_effect effect, int32_t number)
{
	return doing(effect, X86_NO_REGISTER, X86_NO_REGISTER, number);
}

/* Moves and sums of whole registers, by which stack addresses get about. */
static struct x86_instruction effect_of_wide(const struct encoding *in)
{
	bool has_register = in->rm != X86_NO_REGISTER, has_base = in->base != X86_NO_REGISTER;
	bool adds = (in->opcode == 0x81 || in->opcode == 0x83) && has_register;

	if (adds && in->extension == 0)
		return doing(X86_SUM, in->rm, in->rm, in->immediate);
	if (adds && in->extension == 5 && in->immediate != INT32_MIN)
		return doing(X86_SUM, in->rm, in->rm, -in->immediate);
	if (in->opcode == 0x05)
		return doing(X86_SUM, X86_AX, X86_AX, in->immediate);
	if (in->opcode == 0x89 && has_register)
		return doing(X86_SUM, in->rm, in->reg, 0);
	if (in->opcode == 0x8b && has_register)
		return doing(X86_SUM, in->reg, in->rm, 0);
	if (has_base && is_one_of(in->opcode, "\x89\x8b\x8d"))
		return doing(in->opcode == 0x89	  ? X86_STORE
			     : in->opcode == 0x8b ? X86_LOAD
						  : X86_SUM,
			     in->reg, in->base, in->displacement);
	return only(X86_OTHER, 0);
}

static struct x86_instruction effect_of_group(const struct encoding *in)
{
	switch (in->extension) {
	case 0:
	case 1:
		return only(X86_OTHER, 0);
	case 2:
		return only(X86_INDIRECT_CALL, 0);
	case 4:
		return only(in->is_relative ? X86_JUMP_THROUGH_SLOT : X86_INDIRECT_JUMP,
			    in->displacement);
	case 6:
		return doing(X86_PUSH, in->rm, X86_NO_REGISTER, 0);
	default:
		return only(X86_INVALID, 0);
	}
}

static struct x86_instruction effect_of(const struct encoding *in)
{
	if (in->is_vector || in->map > 1)
		return only(X86_OTHER, 0);
	switch (in->map << 8 | in->opcode) {
	case 0x50 ... 0x57:
		return doing(X86_PUSH, opcode_register(in), X86_NO_REGISTER, 0);
	case 0x58 ... 0x5f:
		return doing(X86_POP, opcode_register(in), X86_NO_REGISTER, 0);
	case 0x68:
	case 0x6a:
	case 0x9c:
		return only(X86_PUSH, in->immediate);
	case 0x8f: /* or AMD's XOP */
		return doing(in->extension ? X86_INVALID : X86_POP, in->rm, X86_NO_REGISTER, 0);
	case 0x9d:
		return only(X86_POP, 0);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		return only(X86_BRANCH, in->immediate);
	case 0x90:
		return only(in->rex & REX_B ? X86_OTHER : X86_NOP, 0);
	case 0x11f:
		return only(X86_NOP, 0);
	case 0xc2:
	case 0xc3:
		return only(X86_RETURN, in->immediate);
	case 0xc9:
		return only(X86_LEAVE, 0);
	case 0xcc:
	case 0xf4:
	case 0x10b:
	case 0x1b9:
	case 0x1ff:
		return only(X86_TRAP, 0);
	case 0xe8:
		return only(X86_CALL, in->immediate);
	case 0xe9:
	case 0xeb:
		return only(X86_JUMP, in->immediate);
	case 0xff:
		return effect_of_group(in);
	default:
		return !in->map && in->rex & REX_W ? effect_of_wide(in) : only(X86_OTHER, 0);
	}
}

struct x86_instruction x86_decode(const uint8_t *code, size_t size)
{
	static const struct x86_instruction invalid = { .size = 1, .effect = X86_INVALID };
	uint8_t padded[3 * X86_MAX_BYTES];

	/* So that no read needs a check of its own. */
	if (size < sizeof(padded)) {
		memset(padded, 0, sizeof(padded));
		code = memcpy(padded, code, size);
	}

	struct encoding in = { .next = code, .rm = X86_NO_REGISTER, .base = X86_NO_REGISTER };

	read_prefixes(&in);
	read_opcode(&in);

	char form = form_of(&in);

	if (form == 'm' || form == 'B' || form == 'Z' || form == 'g')
		read_modrm(&in);
	in.immediate = read_signed(&in, immediate_size(&in, form));

	size_t length = in.next - code;

	/* Zeros would add a register to what it points at, which no code does. */
	if (form == 'x' || !(code[0] | code[1]) || length > MIN(size, X86_MAX_BYTES))
		return invalid;

	struct x86_instruction found = effect_of(&in);

	if (found.effect == X86_INVALID ||
	    (in.is_short && (found.effect == X86_PUSH || found.effect == X86_POP)))
		return invalid;
	found.size = length;
	found.written = found.effect == X86_NOP ? 0 : written_by(&in);
	return found;
}
