/* The static probes that <sys/sdt.h> and its kin describe in a file's notes. */
#pragma once

#include "elf/variables.h"
#include "probe_sites.h"

struct usdt_note {
	const char *provider, *name, *arguments;
	uint64_t address;
	uint64_t offset, semaphore; /* in the file; the second may be 0 */
};

struct usdt_notes {
	VECTOR(struct usdt_note) list;
	char *bytes;
};

struct usdt_notes usdt_notes_read(const struct elf_file *elf);
void usdt_notes_deinit(struct usdt_notes *notes);
#define auto_usdt_notes __attribute__((cleanup(usdt_notes_deinit)))

/* Returns how many there are. One that BPF cannot read gets the kind OPERAND_NONE. */
unsigned int usdt_parse_arguments(const struct usdt_note *note, const struct variables *variables,
				  struct argument_list *list);
