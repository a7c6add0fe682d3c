/* Prints the unwind rules of a file, a row a line, in the notation of readelf's interpreted frames.
 */
#include <fcntl.h>
#include <inttypes.h>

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

int main(int argc, char **argv)
{
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;

	if (fd < 0) {
		fputs("usage: rules ELF-FILE\n", stderr);
		return 2;
	}

	uint64_t size = lseek(fd, 0, SEEK_END);
	auto_free(binary) struct binary *binary =
		binary_open(fd, &(struct binary_origin){ argv[1], -1 });
	auto_free(cfi) struct cfi *cfi = cfi_open(binary);

	for (uint64_t start = 0; start < size; start += CHUNK_BYTES) {
		auto_free(chunk) struct chunk *chunk = cfi_chunk(cfi, start);

		for (uint32_t i = 0; i < CHUNK_BYTES; i++) {
			if (!i || chunk->rule_at[i] != chunk->rule_at[i - 1]) {
				printf("%" PRIx64 " ", start + i);
				print_rule(chunk_rule(chunk, start + i));
			}
		}
	}
	return 0;
}
