#include "report/graph_text.h"

#include <string.h>
#include <sys/param.h>

#include "report/short_name.h"

#define MARGIN "            "
#define STEP 11
/* Deeper branches get their level in figures, or the blanks would grow with its square. */
#define MAX_STEPS 24

struct drawing {
	struct call_graphs *graphs;
	FILE *out;
	bool shortens_names;
	char indent[sizeof(MARGIN) + 3 + (size_t)STEP * MAX_STEPS];
	size_t margin;
};

static void print_functions(const struct drawing *drawing, const struct graph_branch *branch,
			    size_t indent)
{
	for (uint32_t i = 0; i < branch->length; i++) {
		const char *name =
			call_graphs_function(drawing->graphs, branch->functions[i])->shown;
		auto_mem char *shortened = drawing->shortens_names ? short_name(name) : NULL;

		if (i)
			fwrite_unlocked(drawing->indent, 1, indent, drawing->out);
		fputs_unlocked(shortened ?: name, drawing->out);
		putc_unlocked('\n', drawing->out);
	}
}

static void print_branch(struct drawing *drawing, const struct graph_branch *branch, uint32_t level,
			 uint64_t whole)
{
	int column = drawing->margin + (size_t)STEP * MIN(level, MAX_STEPS - 1);

	fprintf(drawing->out, "%.*s|\n%.*s%c", column, drawing->indent, column, drawing->indent,
		branch->last ? ' ' : '|');
	if (level >= MAX_STEPS)
		fprintf(drawing->out, "--[level %u]", level + 1);
	fprintf(drawing->out, "--%.2f%%--", percent_of(branch->weight, whole));
	drawing->indent[column] = branch->last ? ' ' : '|';
	print_functions(drawing, branch, column + STEP);
}

static void print_tree(struct drawing *drawing, const branch_list *branches, enum graph_kind kind,
		       uint64_t whole)
{
	const struct graph_branch *first = branches->items;
	/* A root that all of the row's samples share needs no percentage. */
	bool has_trunk = first->weight == first->above;

	if (has_trunk) {
		fputs(MARGIN "|\n" MARGIN "---", drawing->out);
		drawing->margin += 3;
		print_functions(drawing, first, drawing->margin);
	}
	for (size_t i = has_trunk; i < branches->size && !ferror_unlocked(drawing->out); i++)
		print_branch(drawing, &first[i], first[i].level - has_trunk,
			     kind == GRAPH_FRACTAL ? first[i].above : whole);
	putc_unlocked('\n', drawing->out);
}

static void print_flat(const struct drawing *drawing, const branch_list *branches, uint64_t whole)
{
	vector_for_each(branch, branches) {
		fprintf(drawing->out, "%16.2f%%\n" MARGIN "    ",
			percent_of(branch->weight, whole));
		print_functions(drawing, branch, drawing->margin + 4);
		putc_unlocked('\n', drawing->out);
	}
}

void graph_print(struct call_graphs *graphs, const struct histogram_row *row, enum graph_kind kind,
		 uint64_t whole, bool shortens_names, FILE *out)
{
	struct drawing drawing = { .graphs = graphs,
				   .out = out,
				   .shortens_names = shortens_names,
				   .margin = strlen(MARGIN) };
	auto_vector branch_list branches = { 0 };

	call_graphs_of_row(graphs, row, &branches);
	if (!branches.size)
		return;
	memset(drawing.indent, ' ', sizeof(drawing.indent));
	if (kind == GRAPH_FLAT)
		print_flat(&drawing, &branches, whole);
	else
		print_tree(&drawing, &branches, kind, whole);
}
