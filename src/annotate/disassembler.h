/* Instructions as text, through capstone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct decoded {
	char text[208];
	uint32_t size;	 /* at least 1 */
	bool has_target; /* it is a direct jump or call */
	uint64_t target;
};

/* For an ELF machine; NULL if it is not x86 or arm64. */
struct disassembler *disassembler_new(uint16_t machine);
void disassembler_free(struct disassembler *disassembler);
DEFINE_AUTO_FREE(disassembler)

/* What capstone does not know is shown as bytes. */
struct decoded disassembler_decode(struct disassembler *disassembler, const uint8_t *code,
				   size_t size, uint64_t address);
