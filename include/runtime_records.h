/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the walkers of runtimes leave in the buffer. */
#pragma once

#include "records.h"

enum code_part {
	CODE_NAME,
	CODE_SCOPE, /* a class or a package, where the name does not hold it */
	CODE_FILE,
	CODE_LINES,
	CODE_PARTS,
};

#define CODE_PART_BYTES 8192

/* A function of a managed program. */
struct code_record {
	struct record header;
	__u16 kind;  /* enum runtime_kind */
	__u16 flags; /* the runtime's own */
	__u32 first_line;
	__u16 sizes[CODE_PARTS];
	__u8 widths[CODE_PARTS]; /* of a character, or CODE_IN_UTF8 */
	__u8 is_cut[CODE_PARTS];
	char parts[0]; /* not flexible, since a CPU's state holds a record */
};
_Static_assert(sizeof(struct code_record) == 32, "implicit padding");

#define CODE_IN_UTF8 0
