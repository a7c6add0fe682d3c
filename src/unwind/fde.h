/* The entries of .eh_frame and .debug_frame: an FDE for each function, and the CIEs they share. */
#pragma once

#include "base/cursor.h"
#include "unwind/layout.h"

#define MAX_CIE_INSTRUCTIONS 64

struct frame_section {
	bool is_eh_frame;
	int fd;		      /* borrowed */
	struct extent extent; /* its size is that of `bytes`, if it has them */
	uint8_t *bytes;	      /* all of it, or NULL if it is read from the file */
};

struct cie {
	int8_t code_alignment, data_alignment;
	uint8_t return_register;
	bool is_signal_frame, has_augmentation;
	uint8_t address_encoding;
	uint8_t instruction_bytes;
	uint8_t instructions[MAX_CIE_INSTRUCTIONS];
};

struct fde {
	uint64_t start, end;			  /* file offsets */
	uint32_t instructions, instruction_bytes; /* in its list */
	uint16_t cie;
	bool is_eh_frame;
	bool is_too_long;   /* so its instructions were not read */
	bool is_trampoline; /* it returns from a signal handler */
	bool is_rough; /* Free Pascal's, which leave out epilogues and all that assembly does */
};

struct fde_list {
	VECTOR(struct fde) fdes;
	VECTOR(struct cie) cies;
	VECTOR(uint8_t) instructions;
};

#define auto_fde_list __attribute__((cleanup(fde_list_deinit)))
void fde_list_deinit(struct fde_list *list);

/* Where an FDE is in its section, and where its code starts in the file. */
struct fde_key {
	uint64_t start;
	uint32_t position;
};

typedef VECTOR(struct fde_key) fde_keys;

/* Appends the FDEs to the list, but for those that are corrupt or are not what their key says. */
void fde_list_read(struct fde_list *list, const struct frame_section *section,
		   const struct layout *layout, const struct fde_key *keys, size_t count);

/* Appends the keys of all the FDEs of a section that is in memory, in the section's order. */
void fde_keys_scan(fde_keys *keys, const struct frame_section *section, const struct layout *layout,
		   size_t limit);
