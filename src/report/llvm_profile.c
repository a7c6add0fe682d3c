/* LLVM's sample profile, as text: counts by line, within the functions that were inlined there. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/search.h"
#include "base/text.h"
#include "report/binary_samples.h"
#include "report/formats.h"

#define NO_NAME UINT32_MAX
#define MAX_INLINING 512
#define MAX_LINE_OFFSET UINT16_MAX

/* A line of a function's body; or with a name, a function, or one that was inlined at that line. */
struct entry {
	uint32_t parent, offset, discriminator, name;
};

struct llvm_profile {
	struct intern entries, names;
	VECTOR(uint64_t) counts; /* of `entries` */
	VECTOR(uint32_t) order;	 /* by parent, with the functions first */
};

/* DWARF's number also holds how often the block was copied, and which copy it is. */
static uint32_t base_discriminator(uint32_t number)
{
	uint32_t half = number / 2;

	if (number % 2)
		return 0;
	return half & 0x20 ? (half >> 1 & 0xfe0) | (half & 0x1f) : half & 0x1f;
}

/* A part that the compiler split off belongs to its function. */
static uint32_t add_name(struct llvm_profile *llvm, const char *raw_name)
{
	static const char *const suffixes[] = { ".cold", ".part.", ".llvm." };
	auto_mem char *name = text_printable(raw_name);

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		*(strstr(name, suffixes[i]) ?: strchr(name, '\0')) = '\0';
	return intern_add_string(&llvm->names, name);
}

static uint32_t add_entry(struct llvm_profile *llvm, struct entry entry, uint64_t count)
{
	uint32_t id = intern_add(&llvm->entries, &entry, sizeof(entry));

	vector_resize(&llvm->counts, llvm->entries.count);
	llvm->counts.items[id] += count;
	return id;
}

static bool is_usable(const struct profile *profile, const struct profile_frame *frame)
{
	for (uint32_t i = 0; i < frame->line_count; i++) {
		const struct profile_function *function =
			&profile->functions[frame->lines[i].function];

		if (!function->start_line ||
		    !(isalpha((unsigned char)*function->raw_name) || *function->raw_name == '_'))
			return false;
	}
	return frame->line_count <= MAX_INLINING;
}

static void add_frame(struct llvm_profile *llvm, const struct profile *profile,
		      const struct profile_frame *frame, uint64_t count)
{
	struct entry entry = { .parent = NO_NODE };

	for (uint32_t i = frame->line_count; i--;) {
		const struct profile_line *line = &frame->lines[i];
		const struct profile_function *function = &profile->functions[line->function];

		entry.name = add_name(llvm, function->raw_name);
		entry.parent = add_entry(llvm, entry, count);
		/* As LLVM does for a line above its function's, such as one of an included file. */
		entry.offset = (line->line - function->start_line) & MAX_LINE_OFFSET;
		entry.discriminator = base_discriminator(line->discriminator);
	}
	entry.name = NO_NAME;
	if (frame->lines[0].line)
		add_entry(llvm, entry, count);
}

static const struct entry *entry_at(const struct llvm_profile *llvm, uint32_t id)
{
	return intern_key(&llvm->entries, id, NULL);
}

static int compare_entries(const void *left, const void *right, void *context)
{
	const struct llvm_profile *llvm = context;
	uint32_t a_id = *(const uint32_t *)left, b_id = *(const uint32_t *)right;
	const struct entry *a = entry_at(llvm, a_id), *b = entry_at(llvm, b_id);

	return compare_numbers(a->parent + 1, b->parent + 1) ?: compare_numbers(a->offset, b->offset)
		       ?: compare_numbers(a->discriminator, b->discriminator)
			  ?: compare_numbers(llvm->counts.items[b_id], llvm->counts.items[a_id])
				     ?: compare_numbers(a_id, b_id);
}

static size_t first_child(const struct llvm_profile *llvm, uint32_t parent)
{
	return partition_point(i, 0, llvm->order.size,
			       entry_at(llvm, llvm->order.items[i])->parent + 1 < parent + 1);
}

/* No sample says how often a function was entered. Its first sampled line stands in. */
static uint64_t head_count(const struct llvm_profile *llvm, uint32_t function)
{
	size_t first = first_child(llvm, function);

	if (first == llvm->order.size ||
	    entry_at(llvm, llvm->order.items[first])->parent != function)
		return 0;
	return llvm->counts.items[llvm->order.items[first]];
}

static void print_children(const struct llvm_profile *llvm, uint32_t parent, int depth, FILE *out)
{
	for (size_t i = first_child(llvm, parent); i < llvm->order.size; i++) {
		uint32_t id = llvm->order.items[i];
		const struct entry *entry = entry_at(llvm, id);

		if (entry->parent != parent)
			break;
		if (depth && entry->discriminator)
			fprintf(out, "%*s%u.%u: ", depth, "", entry->offset, entry->discriminator);
		else if (depth)
			fprintf(out, "%*s%u: ", depth, "", entry->offset);
		if (entry->name != NO_NAME)
			fprintf(out, "%s:", intern_string(&llvm->names, entry->name));
		fprintf(out, "%" PRIu64, llvm->counts.items[id]);
		if (!depth)
			fprintf(out, ":%" PRIu64, head_count(llvm, id));
		fputc('\n', out);
		print_children(llvm, id, depth + 1, out);
	}
}

int report_llvm_profile(const struct profile *profile, const struct report_options *options,
			FILE *out, struct error *err)
{
	struct llvm_profile llvm = { .entries = INTERN_FIXED(struct entry) };
	struct binary_samples samples;

	if (binary_samples_choose(profile, options, &samples, err) < 0)
		return -1;
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		if (samples.counts[i] && is_usable(profile, &profile->frames[i]))
			add_frame(&llvm, profile, &profile->frames[i], samples.counts[i]);
	}
	free(samples.counts);
	if (!llvm.entries.count)
		return error_set(
			err, ENODATA,
			"the profile has no source lines for %.300s: build it with -g "
			"-fdebug-info-for-profiling, or give its debug file with --debug-dir",
			samples.mapping->path);
	for (uint32_t id = 0; id < llvm.entries.count; id++)
		vector_push(&llvm.order, id);
	qsort_r(llvm.order.items, llvm.order.size, sizeof(uint32_t), compare_entries, &llvm);
	print_children(&llvm, NO_NODE, 0, out);
	intern_deinit(&llvm.entries);
	intern_deinit(&llvm.names);
	vector_deinit(&llvm.counts);
	vector_deinit(&llvm.order);
	return 0;
}
