/*
 * rules FILE         its unwind rules, a row a line, in the notation of readelf's interpreted
 * frames rules --cost FILE  the milliseconds that the rules of all its code take, the rows, the
 * bytes kept
 */
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "unwind/cfi.h"

static void print_saved(int slot, bool by_expression, bool lost)
{
	if (lost || by_expression)
		fputs(lost ? " lost" : " exp", stdout);
	else if (slot)
		printf(" c%+d", 8 * slot);
	else
		fputs(" u", stdout);
}

static void print_rule(const struct unwind_rule *rule)
{
	static const char *const words[] = {
		[RULE_NONE] = "none",	  [RULE_UNSUPPORTED] = "unsupported",
		[RULE_SIGNAL] = "signal", [RULE_FRAME_POINTER] = "frame-pointer",
		[RULE_CLONE] = "clone",	  [RULE_END] = "end"
	};

	if (words[rule->kind]) {
		puts(words[rule->kind]);
		return;
	}
	if (rule->kind <= RULE_FP || rule->kind == RULE_REGISTER)
		printf("r%d%+d", rule->base, rule->cfa_offset);
	else
		fputs("exp", stdout);
	if (rule->flags & RULE_RA_IN_REGISTER)
		printf(" r%d", rule->ra_slot);
	else
		print_saved(rule->ra_slot, false, false);
	print_saved(rule->fp_slot, rule->flags & RULE_FP_FROM_FP, rule->flags & RULE_FP_LOST);
	print_saved(rule->bx_slot, rule->flags & RULE_BX_FROM_FP, rule->flags & RULE_BX_LOST);
	putchar('\n');
}

static void print_rows(struct cfi *cfi, uint64_t size)
{
	for (uint64_t start = 0; start < size; start += CHUNK_BYTES) {
		auto_free(chunk) struct chunk *chunk = cfi_chunk(cfi, start);

		vector_for_each(row, &chunk->rows) {
			printf("%" PRIx64 " ", start + row->start);
			print_rule(&chunk->rules.items[row->rule]);
		}
	}
}

static void print_cost(struct cfi *cfi)
{
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	size_t rows = 0;

	for (uint64_t start = cfi_next_chunk(cfi, 0); start != CFI_NO_CHUNK;
	     start = cfi_next_chunk(cfi, start + CHUNK_BYTES)) {
		auto_free(chunk) struct chunk *chunk = cfi_chunk(cfi, start);

		rows += chunk->rows.size;
	}
	printf("%.1f %zu %zu\n", (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / NS_PER_MS,
	       rows, cfi_bytes(cfi));
}

int main(int argc, char **argv)
{
	bool cost = argc == 3 && strcmp(argv[1], "--cost") == 0;
	const char *path = argv[argc - 1];
	int fd = argc == 2 + cost ? open(path, O_RDONLY) : -1;

	if (fd < 0) {
		fputs("usage: rules [--cost] ELF-FILE\n", stderr);
		return 2;
	}

	auto_free(object_file) struct object_file *object =
		object_file_open(fd, &(struct binary_origin){ path, -1 });
	auto_free(cfi) struct cfi *cfi = cfi_new(object);

	if (cost)
		print_cost(cfi);
	else
		print_rows(cfi, object->size);
	return 0;
}
