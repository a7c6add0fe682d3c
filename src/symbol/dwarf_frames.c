#include "symbol/dwarf_frames.h"

#include <dwarf.h>
#include <gelf.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/search.h"
#include "symbol/dwarf_lines.h"
#include "symbol/dwarf_names.h"

#define MAX_NESTING 512
#define UNITS_BETWEEN_RELEASES 64
#define NO_SCOPE 0
#define AT_DISCRIMINATOR 0x2136 /* a GNU attribute that dwarf.h lacks */

/* A function, or one inlined call inside it. */
struct dwarf_scope {
	Dwarf_Die die;
	uint32_t caller, function;
};

/* What the current unit says of a place. */
struct dwarf_finding {
	bool in_unit, has_line;
	uint32_t scope;
	uint32_t line, discriminator;
	uint64_t file;
};

struct dwarf_reader {
	struct line_query *query;
	uint64_t code_start;
	struct line_sections sections;
	struct dwarf_finding *findings; /* of the query's places */
	size_t unanswered;

	VECTOR(size_t) in_unit;
	size_t unclaimed; /* those of them that are in no function so far */
	VECTOR(struct dwarf_scope) scopes;

	struct intern origins; /* of inlined functions: where their entries are */
	VECTOR(char *) names;  /* of `origins` */
};

static bool is_needed(const char *section)
{
	static const char *const needed[] = { "info",	  "abbrev",	 "line",
					      "str",	  "line_str",	 "ranges",
					      "rnglists", "str_offsets", "addr" };

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
		if (strcmp(section, needed[i]) == 0)
			return true;
	}
	return false;
}

/* What follows ".debug_" in its name; NULL for other sections. */
static const char *dwarf_part(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;
	const char *name = elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(section, header)
				   ? elf_strptr(elf, names, header->sh_name)
				   : NULL;

	if (!name || (strncmp(name, ".debug_", 7) != 0 && strncmp(name, ".zdebug_", 8) != 0))
		return NULL;
	return strchr(name, '_') + 1;
}

/* The pages stay in the page cache, but no longer count as our memory. */
static void release_pages(Elf *elf)
{
	size_t size;
	char *image = elf_rawfile(elf, &size);

	if (image)
		madvise(image, size, MADV_DONTNEED);
}

struct dwarf_file {
	Elf *elf;
	Dwarf *dwarf; /* NULL if it cannot be read */
};

static void close_dwarf(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
}

/* libdw unpacks every section that it knows, so it is shown only those that we use. */
static struct dwarf_file open_dwarf(int fd)
{
	Elf *elf = fd >= 0 ? elf_begin(fd, ELF_C_READ_MMAP, NULL) : NULL;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		const char *part = dwarf_part(elf, section, &header);

		if (part && !is_needed(part)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		} else if (part && (header.sh_flags & SHF_COMPRESSED)) {
			if (elf_compress(section, 0, 0) < 0)
				return (struct dwarf_file){ .elf = elf };
			release_pages(elf);
		}
	}
	return (struct dwarf_file){ elf, elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL };
}

static struct dwarf_section find_section(Elf *elf, const char *wanted)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *part = dwarf_part(elf, section, &header);
		Elf_Data *data = part && !strcmp(part, wanted) ? elf_getdata(section, NULL) : NULL;

		if (data && data->d_buf)
			return (struct dwarf_section){ data->d_buf, data->d_size };
	}
	return (struct dwarf_section){ 0 };
}

static size_t first_place_from(const struct line_query *query, uint64_t address)
{
	return partition_point(i, 0, query->places.size, query->places.items[i].address < address);
}

static bool is_below(const struct line_query *query, size_t place, uint64_t address)
{
	return place < query->places.size && query->places.items[place].address < address;
}

static void visit_places(struct dwarf_reader *reader, Dwarf_Die *die,
			 void (*visit)(struct dwarf_reader *reader, size_t place))
{
	Dwarf_Addr base, from, to;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &from, &to)) > 0;) {
		/* Linkers move the functions that they discard to address 0 or 1. */
		if (from < reader->code_start)
			continue;
		for (size_t i = first_place_from(reader->query, from);
		     is_below(reader->query, i, to); i++)
			visit(reader, i);
	}
}

static void claim_for_unit(struct dwarf_reader *reader, size_t place)
{
	if (reader->query->places.items[place].answered || reader->findings[place].in_unit)
		return;
	reader->findings[place].in_unit = true;
	vector_push(&reader->in_unit, place);
}

/* Of functions that were folded into one, the first is the one that was kept. */
static void claim_for_last_scope(struct dwarf_reader *reader, size_t place)
{
	struct dwarf_finding *finding = &reader->findings[place];
	const struct dwarf_scope *scopes = reader->scopes.items;
	uint32_t last = reader->scopes.size - 1;
	uint32_t holder = scopes[last].caller == NO_SCOPE ? NO_SCOPE : scopes[last].function;

	if (!finding->in_unit || scopes[finding->scope].function != holder)
		return;
	reader->unclaimed -= holder == NO_SCOPE;
	finding->scope = last;
}

/* Returns the scope of the entry's children; NO_SCOPE in a function that holds no place. */
static uint32_t enter(struct dwarf_reader *reader, Dwarf_Die *die, uint32_t outer)
{
	int tag = dwarf_tag(die);
	uint32_t id = reader->scopes.size;
	size_t unclaimed = reader->unclaimed;

	if (tag == DW_TAG_subprogram)
		vector_push(&reader->scopes, (struct dwarf_scope){ *die, NO_SCOPE, id });
	else if (tag == DW_TAG_inlined_subroutine && outer != NO_SCOPE)
		vector_push(
			&reader->scopes,
			(struct dwarf_scope){ *die, outer, reader->scopes.items[outer].function });
	else
		return outer;
	visit_places(reader, die, claim_for_last_scope);
	if (tag == DW_TAG_inlined_subroutine || reader->unclaimed < unclaimed)
		return id;
	reader->scopes.size--;
	return NO_SCOPE;
}

/* A function may stand inside anything, even a class inside another function. */
static bool walk(struct dwarf_reader *reader, Dwarf_Die *parent, uint32_t scope, int depth)
{
	Dwarf_Die die;
	int status = dwarf_child(parent, &die);

	while (status == 0 && (reader->unclaimed || scope != NO_SCOPE)) {
		if (depth == MAX_NESTING ||
		    !walk(reader, &die, enter(reader, &die, scope), depth + 1))
			return false;
		status = dwarf_siblingof(&die, &die);
	}
	return status >= 0;
}

static void take_span(void *context, const struct line_span *span)
{
	struct dwarf_reader *reader = context;

	for (size_t i = first_place_from(reader->query, span->from);
	     is_below(reader->query, i, span->to); i++) {
		struct dwarf_finding *finding = &reader->findings[i];

		if (finding->in_unit && !finding->has_line) {
			finding->has_line = true;
			finding->file = span->file;
			finding->line = span->line;
			finding->discriminator = span->discriminator;
		}
	}
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name, Dwarf_Word otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

static const char *name_of_inlined(struct dwarf_reader *reader, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	if (!dwarf_formref_die(dwarf_attr(call, DW_AT_abstract_origin, &attribute), &origin))
		return "";

	uint32_t id = intern_add(&reader->origins, &origin.addr, sizeof(origin.addr));

	if (id == reader->names.size)
		vector_push(&reader->names, dwarf_function_name(&origin));
	return reader->names.items[id];
}

static uint32_t start_line_of(struct dwarf_scope *scope)
{
	int line;

	return scope->die.addr && dwarf_decl_line(&scope->die, &line) == 0 ? line : 0;
}

static void answer(struct dwarf_reader *reader, struct line_table *table, size_t index)
{
	struct queried_place *place = &reader->query->places.items[index];
	const struct dwarf_finding *finding = &reader->findings[index];
	const char *file = finding->has_line ? line_table_path(table, finding->file) : "";
	struct source_position position = { finding->line,
					    .discriminator = finding->discriminator };
	struct dwarf_scope *scope = &reader->scopes.items[finding->scope];

	if (!finding->has_line && finding->scope == NO_SCOPE)
		return;
	for (; scope->caller != NO_SCOPE; scope = &reader->scopes.items[scope->caller]) {
		const char *name = name_of_inlined(reader, &scope->die);

		position.start_line = start_line_of(scope);
		if (name[0])
			line_query_answer(reader->query, place, name, file, position);
		file = line_table_path(table, number_of(&scope->die, DW_AT_call_file, UINT64_MAX));
		position.line = number_of(&scope->die, DW_AT_call_line, 0);
		position.discriminator = number_of(&scope->die, AT_DISCRIMINATOR, 0);
	}
	position.start_line = start_line_of(scope);
	line_query_answer(reader->query, place, "", file, position);
	reader->unanswered--;
}

static void read_unit(struct dwarf_reader *reader, Dwarf_Die *unit)
{
	Dwarf_Attribute directory;
	auto_free(line_table) struct line_table *table =
		line_table_new(&reader->sections, number_of(unit, DW_AT_stmt_list, UINT64_MAX),
			       dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &directory)));

	reader->unclaimed = reader->in_unit.size;
	reader->scopes.size = 0;
	vector_push(&reader->scopes, (struct dwarf_scope){ 0 });
	if (table && walk(reader, unit, NO_SCOPE, 0)) {
		line_table_scan(table, reader->code_start, take_span, reader);
		vector_for_each(place, &reader->in_unit)
			answer(reader, table, *place);
	}
	vector_for_each(place, &reader->in_unit)
		reader->findings[*place] = (struct dwarf_finding){ 0 };
}

/* Units are found by their own ranges: clang writes no .debug_aranges, and mixed files lie. */
static void read_units(struct dwarf_reader *reader, Dwarf *dwarf)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	for (size_t i = 1;
	     reader->unanswered && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;
	     i++) {
		reader->in_unit.size = 0;
		if (die.addr)
			visit_places(reader, &die, claim_for_unit);
		if (reader->in_unit.size)
			read_unit(reader, &die);
		if (reader->in_unit.size || i % UNITS_BETWEEN_RELEASES == 0)
			release_pages(dwarf_getelf(dwarf));
	}
}

bool dwarf_frames_answer(struct line_query *query, int fd, int shared_fd, uint64_t code_start)
{
	elf_version(EV_CURRENT);

	__attribute__((cleanup(close_dwarf))) struct dwarf_file shared = open_dwarf(shared_fd);
	__attribute__((cleanup(close_dwarf))) struct dwarf_file own = open_dwarf(fd);

	if (!own.dwarf)
		return false;
	if (shared.dwarf)
		dwarf_setalt(own.dwarf, shared.dwarf);

	Elf *elf = own.elf;
	auto_mem struct dwarf_finding *findings =
		xcalloc(query->places.size + 1, sizeof(*findings));
	struct dwarf_reader reader = { .query = query,
				       .code_start = code_start,
				       .sections = { find_section(elf, "line"),
						     find_section(elf, "str"),
						     find_section(elf, "line_str") },
				       .findings = findings };

	vector_for_each(place, &query->places)
		reader.unanswered += !place->answered;
	read_units(&reader, own.dwarf);
	vector_for_each(name, &reader.names)
		free(*name);
	vector_deinit(&reader.names);
	intern_deinit(&reader.origins);
	vector_deinit(&reader.scopes);
	vector_deinit(&reader.in_unit);
	return true;
}
