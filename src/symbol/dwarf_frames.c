#include "symbol/dwarf_frames.h"

#include <dwarf.h>
#include <string.h>

#include "base/alloc.h"
#include "base/search.h"
#include "symbol/dwarf_lines.h"
#include "symbol/dwarf_names.h"
#include "symbol/split_dwarf.h"
#include "symbol/twins.h"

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
	struct split_dwarf *split; /* or NULL */
	address_ranges ranges;

	bool in_split_unit;
	VECTOR(size_t) in_unit;
	size_t unclaimed; /* those of them that are in no function so far */
	VECTOR(struct dwarf_scope) scopes;

	struct intern origins; /* of inlined functions: where their entries are */
	VECTOR(char *) names;  /* of `origins` */
};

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

	reader->ranges.size = 0;
	if (reader->in_split_unit) {
		split_dwarf_ranges(reader->split, die, &reader->ranges);
	} else {
		for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &from, &to)) > 0;)
			vector_push(&reader->ranges, (struct address_range){ from, to });
	}
	vector_for_each(range, &reader->ranges) {
		/* Linkers move the functions that they discard to address 0 or 1. */
		if (range->from < reader->code_start)
			continue;
		for (size_t i = first_place_from(reader->query, range->from);
		     is_below(reader->query, i, range->to); i++)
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

static const char *name_of(struct dwarf_reader *reader, Dwarf_Die *function)
{
	uint32_t id = intern_add(&reader->origins, &function->addr, sizeof(function->addr));

	if (id == reader->names.size)
		vector_push(&reader->names, dwarf_function_name(function));
	return reader->names.items[id];
}

static void forget_names(struct dwarf_reader *reader)
{
	vector_for_each(name, &reader->names)
		free(*name);
	vector_deinit(&reader->names);
	intern_deinit(&reader->origins);
}

static const char *name_of_inlined(struct dwarf_reader *reader, Dwarf_Die *call)
{
	Dwarf_Die origin;

	return dwarf_follow(call, DW_AT_abstract_origin, &origin) ? name_of(reader, &origin) : "";
}

/* Names for one piece of assembly are aliases, whatever they are. */
static bool describes_twin(struct dwarf_reader *reader, uint32_t scope, const char *symbol)
{
	Dwarf_Die *function = &reader->scopes.items[reader->scopes.items[scope].function].die, unit;

	if (!symbol || scope == NO_SCOPE ||
	    dwarf_srclang(dwarf_diecu(function, &unit, NULL, NULL)) == DW_LANG_Mips_Assembler)
		return false;

	const char *name = name_of(reader, function);

	return name[0] && !is_same_function(symbol, name);
}

static uint32_t start_line_of(struct dwarf_scope *scope)
{
	Dwarf_Attribute attribute;
	Dwarf_Word line = 0;

	if (scope->die.addr)
		dwarf_formudata(dwarf_inherited(scope->die, DW_AT_decl_line, &attribute), &line);
	return line;
}

static void answer(struct dwarf_reader *reader, struct line_table *table, size_t index)
{
	struct queried_place *place = &reader->query->places.items[index];
	const struct dwarf_finding *finding = &reader->findings[index];
	const char *file = finding->has_line ? line_table_path(table, finding->file) : "";
	struct source_position position = { finding->line,
					    .discriminator = finding->discriminator };
	struct dwarf_scope *scope = &reader->scopes.items[finding->scope];

	if ((!finding->has_line && finding->scope == NO_SCOPE) ||
	    describes_twin(reader, finding->scope, place->shared_symbol))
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

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

/* A skeleton has the lines, and stands for a unit in another file that has the rest. */
static Dwarf_Die entries_of(struct dwarf_reader *reader, Dwarf_Die *unit)
{
	const char *name = string_of(unit, DW_AT_dwo_name) ?: string_of(unit, DW_AT_GNU_dwo_name);
	Dwarf_Die split;
	uint64_t id = 0;

	if (!name)
		return *unit;
	forget_names(reader);
	reader->in_split_unit = reader->split && split_dwarf_open_unit(reader->split, unit, &split);
	if (reader->in_split_unit)
		return split;
	dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	line_query_answer(reader->query, &(struct queried_place){ .offset = SPLIT_FILE_WANTED },
			  name, string_of(unit, DW_AT_comp_dir) ?: "",
			  (struct source_position){ .line = id });
	return *unit;
}

static void read_unit(struct dwarf_reader *reader, Dwarf_Die *unit)
{
	Dwarf_Die entries = entries_of(reader, unit);
	auto_free(line_table) struct line_table *table =
		line_table_new(&reader->sections, number_of(unit, DW_AT_stmt_list, UINT64_MAX),
			       string_of(unit, DW_AT_comp_dir));

	reader->unclaimed = reader->in_unit.size;
	reader->scopes.size = 0;
	vector_push(&reader->scopes, (struct dwarf_scope){ 0 });
	if (table && walk(reader, &entries, NO_SCOPE, 0)) {
		line_table_scan(table, reader->code_start, take_span, reader);
		vector_for_each(place, &reader->in_unit)
			answer(reader, table, *place);
	}
	vector_for_each(place, &reader->in_unit)
		reader->findings[*place] = (struct dwarf_finding){ 0 };
	reader->in_split_unit = false;
}

/* Units are found by their own ranges: clang writes no .debug_aranges, and mixed files lie. */
static void read_units(struct dwarf_reader *reader, const struct dwarf_file *file)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	for (size_t i = 1; reader->unanswered &&
			   dwarf_get_units(file->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;
	     i++) {
		reader->in_unit.size = 0;
		if (die.addr)
			visit_places(reader, &die, claim_for_unit);
		if (reader->in_unit.size)
			read_unit(reader, &die);
		if (reader->in_unit.size || i % UNITS_BETWEEN_RELEASES == 0)
			dwarf_file_release_pages(file);
	}
}

bool dwarf_frames_answer(struct line_query *query, const struct dwarf_files *files,
			 uint64_t code_start)
{
	auto_dwarf_file struct dwarf_file shared = { 0 };
	auto_dwarf_file struct dwarf_file own = dwarf_file_open(files->fd, files->offset, 0);

	if (!dwarf_file_begin(&own))
		return false;

	auto_free(split_dwarf) struct split_dwarf *split = split_dwarf_new(&own, files->extra_fd);

	if (!split)
		shared = dwarf_file_open(files->extra_fd, 0, 0);
	if (dwarf_file_begin(&shared))
		dwarf_setalt(own.dwarf, shared.dwarf);

	auto_mem struct dwarf_finding *findings =
		xcalloc(query->places.size + 1, sizeof(*findings));
	struct dwarf_reader reader = { .query = query,
				       .code_start = code_start,
				       .sections = { dwarf_file_section(&own, "line"),
						     dwarf_file_section(&own, "str"),
						     dwarf_file_section(&own, "line_str") },
				       .findings = findings,
				       .split = split };

	vector_for_each(place, &query->places)
		reader.unanswered += !place->answered;
	read_units(&reader, &own);
	forget_names(&reader);
	vector_deinit(&reader.scopes);
	vector_deinit(&reader.in_unit);
	vector_deinit(&reader.ranges);
	return true;
}
