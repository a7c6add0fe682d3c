/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the walkers of runtimes leave in the buffer. */
#pragma once

#include "records.h"

/* A function of an interpreted program. */
struct code_record {
	struct record header;
	__u32 kind; /* enum runtime_kind */
	__u32 first_line;
	__u16 sizes[CODE_PARTS];
	__u8 widths[CODE_PARTS]; /* of a character */
	__u8 is_cut[CODE_PARTS];
	__u8 reserved[4];
	char parts[0]; /* not flexible, since a CPU's state holds a record */
};
_Static_assert(sizeof(struct code_record) == 32, "implicit padding");
