/*
 * Splits FDEs into rows. libdw would run an FDE from its start for every row, which takes a third
 * of a second for one function of GCC, and it sizes allocations by the numbers that it reads. So
 * each row is reduced to its state: the few instructions that last set the CFA and the registers
 * that a walk follows. libdw then interprets each distinct state once.
 */
#pragma once

#include "unwind/fde_index.h"

struct fde_row {
	uint64_t start, end;
	uint32_t state;
};

/* A state is this, then its instructions. */
struct state_head {
	int8_t data_alignment;
	uint8_t return_register;
};

struct row_states {
	VECTOR(struct fde_row) rows;
	struct intern states;
	uint64_t start, end; /* only rows that overlap this range are kept */
	uint32_t max_states;
};

/* Stops at a corrupt instruction, and leaves out rows that would need too many states. */
void row_states_add(struct row_states *found, const struct cie *cie, const struct fde *fde,
		    const uint8_t *instructions);
void row_states_deinit(struct row_states *found);
