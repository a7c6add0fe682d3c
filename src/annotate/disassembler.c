#include "annotate/disassembler.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"

#define ARM64_INSTRUCTION_BYTES 4
#define MAX_X86_BYTES 15

struct disassembler {
	csh handle;
	cs_insn *instruction;
	uint16_t machine;
};

struct disassembler *disassembler_new(uint16_t machine)
{
	bool is_x86 = machine == EM_X86_64 || machine == EM_386;
	cs_mode mode = !is_x86 ? CS_MODE_ARM : machine == EM_386 ? CS_MODE_32 : CS_MODE_64;
	csh handle;

	if ((!is_x86 && machine != EM_AARCH64) ||
	    cs_open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, mode, &handle) != CS_ERR_OK)
		return NULL;
	cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (is_x86)
		cs_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);

	struct disassembler *disassembler = xmalloc(sizeof(*disassembler));

	*disassembler = (struct disassembler){ handle, must_have(cs_malloc(handle)), machine };
	return disassembler;
}

void disassembler_free(struct disassembler *disassembler)
{
	if (!disassembler)
		return;
	cs_free(disassembler->instruction, 1);
	cs_close(&disassembler->handle);
	free(disassembler);
}

/*
 * capstone lacks much of AVX-512, and without an instruction's length all that follow it would be
 * misread. VEX and EVEX are regular enough to measure. 1 for anything else.
 */
static size_t measure_vector_instruction(const uint8_t *code, size_t size)
{
	uint8_t bytes[MAX_X86_BYTES] = { 0 };

	memcpy(bytes, code, MIN(size, sizeof(bytes)));

	size_t prefix = bytes[0] == 0xc5 ? 2 : bytes[0] == 0xc4 ? 3 : bytes[0] == 0x62 ? 4 : 0;
	unsigned int map = prefix == 2 ? 1 : bytes[1] & 7, opcode = bytes[prefix];
	unsigned int mode = bytes[prefix + 1] >> 6, base = bytes[prefix + 1] & 7;
	size_t length = prefix + 2;

	if (!prefix)
		return 1;
	if (mode != 3 && base == 4)
		base = bytes[length++] & 7;
	length += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
	return length + (map == 3 || (map == 1 && opcode &&
				      strchr("\x70\x71\x72\x73\xc2\xc4\xc5\xc6", (int)opcode)));
}

static struct decoded as_bytes(const struct disassembler *disassembler, const uint8_t *code,
			       size_t size)
{
	size_t length = disassembler->machine == EM_AARCH64
				? ARM64_INSTRUCTION_BYTES
				: measure_vector_instruction(code, size);
	struct decoded decoded = { .text = ".byte  ", .size = MIN(length, size) };

	for (size_t i = 0; i < decoded.size; i++) {
		size_t used = strlen(decoded.text);

		snprintf(decoded.text + used, sizeof(decoded.text) - used, "%s 0x%02x",
			 i ? "," : "", code[i]);
	}
	return decoded;
}

static bool find_target(const struct disassembler *disassembler, uint64_t *target)
{
	const cs_insn *instruction = disassembler->instruction;
	const cs_arm64 *arm64 = &instruction->detail->arm64;
	const cs_x86 *x86 = &instruction->detail->x86;

	if (!cs_insn_group(disassembler->handle, instruction, CS_GRP_BRANCH_RELATIVE))
		return false;
	if (disassembler->machine != EM_AARCH64) {
		*target = x86->operands[0].imm;
		return x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM;
	}
	if (!arm64->op_count)
		return false;
	*target = arm64->operands[arm64->op_count - 1].imm;
	return arm64->operands[arm64->op_count - 1].type == ARM64_OP_IMM;
}

struct decoded disassembler_decode(struct disassembler *disassembler, const uint8_t *code,
				   size_t size, uint64_t address)
{
	cs_insn *instruction = disassembler->instruction;
	struct decoded decoded = { 0 };

	if (!cs_disasm_iter(disassembler->handle, &code, &size, &address, instruction))
		return as_bytes(disassembler, code, size);
	snprintf(decoded.text, sizeof(decoded.text), *instruction->op_str ? "%-7s %s" : "%s%s",
		 instruction->mnemonic, instruction->op_str);
	decoded.size = instruction->size;
	decoded.has_target = find_target(disassembler, &decoded.target);
	return decoded;
}
