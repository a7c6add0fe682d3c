/* The parts that the kernel's functions play on the way in from an interrupt or a system call. */
#pragma once

enum entry_code {
	ENTRY_STUB = 1,	  /* of an interrupt or exception: the frame outside it made no call */
	ENTRY_OF_NMI = 2, /* an x86 NMI's */
	ENTRY_UNSAVED = 4 /* x86 runs it before it has saved the user's registers */
};

/* A set of the above. `symbol` may be NULL. */
unsigned entry_code_of(const char *symbol);
