#include "kernel/symbol_lookup.h"

#include <bpf/bpf.h>
#include <stddef.h>
#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"

/* KSYM_NAME_LEN, and room for "+0x1a/0x40". */
#define TEXT_BYTES 576

/* The context of both programs: each fills in one member from the other. */
struct query {
	uint64_t address;
	char text[TEXT_BYTES];
};

struct symbol_lookup {
	int describer;
	uint64_t text_start, text_end;
	struct intern starts;
	VECTOR(char *) names; /* by id in `starts` */
};

#define SET(to, value)                                                               \
	{                                                                            \
		.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = (to), .imm = (value) \
	}
#define COPY(to, from)                                                                  \
	{                                                                               \
		.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = (to), .src_reg = (from) \
	}
#define ADD(to, value)                                                               \
	{                                                                            \
		.code = BPF_ALU64 | BPF_ADD | BPF_K, .dst_reg = (to), .imm = (value) \
	}
#define CALL(helper)                                        \
	{                                                   \
		.code = BPF_JMP | BPF_CALL, .imm = (helper) \
	}
#define EXIT                               \
	{                                  \
		.code = BPF_JMP | BPF_EXIT \
	}

/* These programs are too small to be worth the milliseconds that an object file takes to load. */
static int load(const struct bpf_insn *program, size_t length)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);

	return bpf_prog_load(BPF_PROG_TYPE_SYSCALL, "kernel_symbols", "GPL", program, length,
			     &options);
}

/* bpf_kallsyms_lookup_name(query->text, TEXT_BYTES, 0, &query->address) */
static int load_locator(void)
{
	const struct bpf_insn program[] = {
		COPY(BPF_REG_6, BPF_REG_1),
		ADD(BPF_REG_1, offsetof(struct query, text)),
		SET(BPF_REG_2, TEXT_BYTES),
		SET(BPF_REG_3, 0),
		COPY(BPF_REG_4, BPF_REG_10),
		ADD(BPF_REG_4, -8),
		{ .code = BPF_ST | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_4 },
		CALL(BPF_FUNC_kallsyms_lookup_name),
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_10, -8, 0 },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_6, BPF_REG_1, 0, 0 },
		EXIT,
	};

	return load(program, ARRAY_SIZE(program));
}

/* bpf_snprintf(query->text, TEXT_BYTES, "%pS", &query->address, 8), whose format must be frozen */
static int load_describer(void)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_RDONLY_PROG);
	const char format[] = "%pS";
	const uint32_t key = 0;
	auto_close int map =
		bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(key), sizeof(format), 1, &options);
	const struct bpf_insn program[] = {
		COPY(BPF_REG_4, BPF_REG_1),
		ADD(BPF_REG_1, offsetof(struct query, text)),
		SET(BPF_REG_2, TEXT_BYTES),
		{ BPF_LD | BPF_IMM | BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, map },
		{ 0 },
		SET(BPF_REG_5, sizeof(uint64_t)),
		CALL(BPF_FUNC_snprintf),
		EXIT,
	};

	if (map < 0 || bpf_map_update_elem(map, &key, format, BPF_ANY) < 0 ||
	    bpf_map_freeze(map) < 0)
		return -1;
	return load(program, ARRAY_SIZE(program));
}

static bool run(int program, struct query *query)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = query, .ctx_size_in = sizeof(*query));

	return bpf_prog_test_run_opts(program, &options) == 0 && (int)options.retval >= 0;
}

/* The helper obeys kptr_restrict, and %pS does not: so this also asks whether we may know. */
static uint64_t locate(int locator, const char *name)
{
	struct query query = { 0 };

	snprintf(query.text, sizeof(query.text), "%s", name);
	return run(locator, &query) ? query.address : 0;
}

struct symbol_lookup *symbol_lookup_new(void)
{
	auto_close int locator = load_locator();
	struct symbol_lookup lookup = { .text_start = locate(locator, "_stext"),
					.text_end = locate(locator, "_etext"),
					.starts = INTERN_FIXED(uint64_t) };

	if (!lookup.text_start || !lookup.text_end || (lookup.describer = load_describer()) < 0)
		return NULL;

	struct symbol_lookup *ret = xmalloc(sizeof(*ret));

	*ret = lookup;
	return ret;
}

void symbol_lookup_free(struct symbol_lookup *lookup)
{
	if (!lookup)
		return;
	vector_for_each(name, &lookup->names)
		free(*name);
	vector_deinit(&lookup->names);
	intern_deinit(&lookup->starts);
	close(lookup->describer);
	free(lookup);
}

uint64_t symbol_lookup_image_base(const struct symbol_lookup *lookup, uint64_t address)
{
	return address >= lookup->text_start && address < lookup->text_end ? lookup->text_start : 0;
}

bool symbol_lookup_find(struct symbol_lookup *lookup, uint64_t address, struct kernel_function *ret)
{
	struct query query = { .address = address };

	*ret = (struct kernel_function){ 0 };
	if (!symbol_lookup_image_base(lookup, address))
		return true;

	/* "vfs_read+0x1a/0x330" */
	char *plus = run(lookup->describer, &query) ? strrchr(query.text, '+') : NULL;

	if (!plus)
		return false;
	*plus = '\0';
	if (kallsyms_may_prefer_another(query.text))
		return false;

	uint64_t start = address - strtoull(plus + 1, NULL, 16);
	uint32_t id = intern_add(&lookup->starts, &start, sizeof(start));

	if (id == lookup->names.size)
		vector_push(&lookup->names, xstrdup(query.text));
	*ret = (struct kernel_function){ lookup->names.items[id], start, true };
	return true;
}
