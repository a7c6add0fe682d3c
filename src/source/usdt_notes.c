#include "source/usdt_notes.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"

#define NOTE_TYPE 3
#define NOTE_OWNER "stapsdt"
#define MOST_NOTE_BYTES (16 << 20)

struct note_addresses {
	uint64_t probe, base, semaphore;
};

static void add_note(struct usdt_notes *notes, const struct elf_file *elf, const char *bytes,
		     size_t size)
{
	const Elf64_Shdr *base = elf_file_section_named(elf, ".stapsdt.base");
	const char *texts[3], *at = bytes + sizeof(struct note_addresses), *end = bytes + size;
	struct note_addresses addresses;

	if (size < sizeof(addresses))
		return;
	memcpy(&addresses, bytes, sizeof(addresses));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		texts[i] = at;
		at = memchr(at, '\0', end - at);
		if (!at++)
			return;
	}

	/* prelink moves a file without telling its notes. */
	uint64_t moved = base && addresses.base ? base->sh_addr - addresses.base : 0;
	struct file_extent code = elf_file_locate(elf, addresses.probe + moved, PF_X);
	struct file_extent data = elf_file_locate(elf, addresses.semaphore + moved, PF_W);

	if (code.size && (!addresses.semaphore || (data.size >= 2 && data.offset % 2 == 0)))
		vector_push(&notes->list,
			    (struct usdt_note){ texts[0], texts[1], texts[2],
						addresses.probe + moved, code.offset,
						addresses.semaphore ? data.offset : 0 });
}

struct usdt_notes usdt_notes_read(const struct elf_file *elf)
{
	const Elf64_Shdr *section = elf_file_section_named(elf, ".note.stapsdt");
	struct usdt_notes notes = { .bytes = elf_file_load_section(elf, section, MOST_NOTE_BYTES) };
	Elf64_Nhdr header;

	for (uint64_t at = 0; notes.bytes && at + sizeof(header) <= section->sh_size;) {
		memcpy(&header, notes.bytes + at, sizeof(header));

		uint64_t name = at + sizeof(header), body = name + (header.n_namesz + 3ULL) / 4 * 4;

		if (body + header.n_descsz > section->sh_size)
			break;
		if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
		    !memcmp(notes.bytes + name, NOTE_OWNER, sizeof(NOTE_OWNER)))
			add_note(&notes, elf, notes.bytes + body, header.n_descsz);
		at = body + (header.n_descsz + 3ULL) / 4 * 4;
	}
	return notes;
}

void usdt_notes_deinit(struct usdt_notes *notes)
{
	vector_deinit(&notes->list);
	free(take(notes->bytes));
}

/* Moves past a register's name, and returns its word among the saved ones; or -1. */
static int parse_register(const char **cursor)
{
	/* In the order of their DWARF numbers. */
	static const char *const x86[] = { " rax eax ax al ",  " rdx edx dx dl ",
					   " rcx ecx cx cl ",  " rbx ebx bx bl ",
					   " rsi esi si sil ", " rdi edi di dil ",
					   " rbp ebp bp bpl ", " rsp esp sp spl " };
	const char *name = *cursor + (**cursor == '%');
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789");
	char word[16];

	if (!length || length > 4)
		return -1;
	*cursor = name + length;
	snprintf(word, sizeof(word), " %.*s ", (int)length, name);

	unsigned long number = isdigit((unsigned char)name[1]) ? strtoul(name + 1, NULL, 10) : 99;

	if (ARCH_ARM64)
		return !strcmp(word, " sp ")			  ? SAVED_SP
		       : strchr("xw", name[0]) && number < REG_SP ? (int)number
								  : -1;
	for (size_t i = 0; i < ARRAY_SIZE(x86); i++) {
		if (strstr(x86[i], word))
			return saved_word_of(i);
	}
	return name[0] == 'r' && number >= 8 && number < GENERAL_REGISTERS
		       ? (int)saved_word_of(number)
		       : -1;
}

/* "$5", "%edi" and "-8(%rbp)"; on arm64 "5", "x0" and "[sp, 8]". */
static enum operand_kind parse_place(const char *text, struct operand *operand)
{
	char *end;

	operand->value = strtoull(text + (*text == '$'), &end, 0);
	if (end > text + (*text == '$') && !*end)
		return *text == '$' || ARCH_ARM64 ? OPERAND_CONSTANT : OPERAND_NONE;

	bool in_memory = *end == '(' || *text == '[';
	const char *rest = in_memory ? end + 1 : text;
	int word = parse_register(&rest);

	if (word < 0)
		return OPERAND_NONE;
	operand->offset = 8 * word;
	if (*text == '[' && *rest == ',') {
		operand->value = strtoull(rest + 1 + strspn(rest + 1, " #"), &end, 0);
		rest = end;
	}
	if (!in_memory)
		return *rest ? OPERAND_NONE : OPERAND_FIELD;
	return !strcmp(rest, *text == '[' ? "]" : ")") ? OPERAND_MEMORY : OPERAND_NONE;
}

/* "total(%rip)", "total+8(%rip)" and "8+total(%rip)". */
static enum operand_kind parse_variable(const char *text, const struct usdt_note *note,
					const struct variables *variables, struct operand *operand)
{
	char *name;
	uint64_t offset = strtoull(text, &name, 10), matches = 0;

	name += *name == '+';

	size_t length = strcspn(name, "+(");

	offset += strtoull(name + length, NULL, 10);
	vector_for_each(variable, &variables->sorted) {
		if (strncmp(variable->name, name, length) || variable->name[length])
			continue;
		operand->value = variable->address + offset - note->address;
		matches++;
	}
	operand->offset = 8 * SAVED_PC;
	return matches == 1 ? OPERAND_MEMORY : OPERAND_NONE;
}

static struct operand parse_argument(const char *text, const struct usdt_note *note,
				     const struct variables *variables)
{
	char *end;
	long size = strtol(text, &end, 10);
	struct operand operand = { .size = 8 };

	/* The oldest have no size. */
	if (!strchr(text, '@')) {
		operand.kind = parse_place(text, &operand);
	} else if (*end == '@' && size && size >= -8 && size <= 8) {
		operand = (struct operand){ .size = labs(size), .is_signed = size < 0 };
		operand.kind = strstr(end, "(%rip)")
				       ? parse_variable(end + 1, note, variables, &operand)
				       : parse_place(end + 1, &operand);
	}
	return operand;
}

unsigned int usdt_parse_arguments(const struct usdt_note *note, const struct variables *variables,
				  struct argument_list *list)
{
	const char *text = note->arguments;
	unsigned int count = 0;

	*list = (struct argument_list){ 0 };
	for (text += strspn(text, " "); *text && count < MAX_PROBE_ARGUMENTS;
	     text += strspn(text, " ")) {
		size_t length = strcspn(text, " [");

		if (text[length] == '[')
			length += strcspn(text + length, "]");
		length += strcspn(text + length, " ");

		auto_mem char *argument = xstrndup(text, length);

		list->arguments[count++] = parse_argument(argument, note, variables);
		text += length;
	}
	return count;
}
