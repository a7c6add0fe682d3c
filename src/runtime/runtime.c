#include "runtime/runtime.h"

#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/intern.h"
#include "runtime/cold_part.h"
#include "runtime/exports.h"
#include "runtime/ops.h"
#include "runtime/unread.h"

#define LIST_OPS(KIND, name) [RUNTIME_##KIND] = &name##_runtime,
const struct runtime_ops *const runtime_list[RUNTIME_KINDS] = { [RUNTIME_NONE] = &perf_map_runtime,
								FOR_EACH_RUNTIME(LIST_OPS) };

struct code_index {
	uint32_t kind, index;
};

struct runtime_codes {
	struct runtimes *runtimes;
	void *segments[RUNTIME_KINDS];
	VECTOR(struct code_index) codes;
	VECTOR(char *) notes;
};

/* An interpreter's loop and its cold part, as frames. */
struct loop {
	struct {
		uint64_t first, size;
	} parts[2];
};

#define LOOP_SLOTS 256

struct runtimes {
	atomic_uint references; /* the caller's, and one for each closed segment */
	struct runtime_tables *shared;
	uint32_t layout_count;
	bool allows_claims;
	uint32_t claimed;
	void *states[RUNTIME_KINDS];
	struct loop loops[LOOP_SLOTS]; /* by the number of their file */

	const char *buffer;
	struct time_span sampled;
	uint64_t began_ns[2]; /* this drain and the one before */
	struct intern words;  /* of this drain */
	VECTOR(uint32_t) word_ids;

	struct runtime_codes open;
	VECTOR(uint32_t) ids[RUNTIME_KINDS]; /* by the runtime's own index */
};

#define for_each_kind(kind, objects)                          \
	for (uint32_t kind = 0; kind < RUNTIME_KINDS; kind++) \
		if ((objects)[kind])

static const struct naming_ops *naming(uint32_t kind)
{
	return runtime_list[kind]->naming;
}

static void *state_of(struct runtimes *runtimes, uint32_t kind)
{
	if (!runtimes->states[kind]) {
		runtimes->states[kind] = naming(kind)->start(runtime_list[kind]);
		if (naming(kind)->share)
			naming(kind)->share(runtimes->states[kind], runtimes->shared);
		if (naming(kind)->begin_drain)
			naming(kind)->begin_drain(runtimes->states[kind], runtimes->sampled);
	}
	return runtimes->states[kind];
}

struct runtimes *runtimes_new(struct runtime_tables *shared)
{
	struct runtimes *runtimes = xcalloc(1, sizeof(*runtimes));

	runtimes->references = 1;
	runtimes->shared = shared;
	runtimes->words = INTERN_FIXED(uint64_t);
	state_of(runtimes, RUNTIME_NONE);
	return runtimes;
}

static void release(struct runtimes *runtimes)
{
	if (--runtimes->references)
		return;
	for_each_kind(kind, runtimes->states) naming(kind)->stop(runtimes->states[kind]);
	free(runtimes);
}

void runtimes_free(struct runtimes *runtimes)
{
	if (!runtimes)
		return;

	struct runtime_codes *last = runtimes_end_segment(runtimes);

	runtimes->references--;
	runtime_codes_free(last);
}

/* A layout is never changed, since walkers read it without a lock. Equal ones are shared. */
static bool publish_layout(struct runtimes *runtimes, struct detection *found)
{
	union runtime_layout *layouts = runtimes->shared->layouts;
	uint32_t slot = 0;

	while (slot < runtimes->layout_count &&
	       memcmp(layouts[slot].words, found->layout.words, sizeof(found->layout.words)))
		slot++;
	if (slot == RUNTIME_LAYOUTS)
		return false;
	if (slot == runtimes->layout_count)
		layouts[runtimes->layout_count++] = found->layout;
	found->binding.layout = slot;
	return true;
}

/* From the file's addresses to offsets that runtime_bind() can add to a mapping's origin. */
static bool make_relative(const struct elf_file *elf, struct runtime_binding *binding)
{
	struct file_extent loop = elf_file_locate(elf, binding->loop, PF_X);

	for (size_t i = 0; i < RUNTIME_ADDRESSES; i++)
		binding->addresses[i] -= binding->loop - loop.offset;
	binding->loop = loop.offset;
	return loop.size;
}

static struct loop loop_of(const struct elf_file *elf, uint32_t number, struct address_range hot)
{
	const struct address_range parts[] = { hot, cold_part_of(elf, hot) };
	struct loop loop = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		struct file_extent extent = elf_file_locate(elf, parts[i].start, PF_X);

		if (parts[i].size <= extent.size &&
		    extent.offset + parts[i].size < FRAME_OFFSET_LIMIT) {
			loop.parts[i].first = file_frame(number, extent.offset);
			loop.parts[i].size = parts[i].size;
		}
	}
	return loop;
}

bool runtimes_is_loop(const struct runtimes *runtimes, uint64_t frame)
{
	const struct loop *loop = &runtimes->loops[frame_file(frame) % LOOP_SLOTS];

	return frame - loop->parts[0].first < loop->parts[0].size ||
	       frame - loop->parts[1].first < loop->parts[1].size;
}

bool runtimes_detect(struct runtimes *runtimes, int fd, const char *path, uint32_t number,
		     struct runtime_binding *found)
{
	auto_free(elf_file) struct elf_file *elf = elf_file_new(fd);
	enum runtime_kind kind = elf ? runtime_of_file(elf) : RUNTIME_NONE;
	struct loop *loop = &runtimes->loops[number % LOOP_SLOTS];
	struct detection detection;

	if (frame_file(loop->parts[0].first) == number)
		*loop = (struct loop){ 0 };
	*found = (struct runtime_binding){ 0 };
	if (!kind) {
		const char *unread = elf ? unread_runtime_of(elf) : NULL;

		if (unread)
			vector_push(&runtimes->open.notes, xasprintf("%s is %s", path, unread));
		return false;
	}
	memset(&detection, 0, sizeof(detection));
	runtime_list[kind]->detect(elf, &detection);

	struct address_range hot = { detection.binding.loop, detection.loop_size };

	if (!detection.refusal && !make_relative(elf, &detection.binding))
		return false;
	if (!detection.refusal && !publish_layout(runtimes, &detection))
		detection.refusal =
			xasprintf("one kind of runtime too many, so its stacks have only "
				  "native frames: profile at most %d at once",
				  RUNTIME_LAYOUTS);
	if (detection.refusal) {
		vector_push(&runtimes->open.notes, xasprintf("%s is %s", path, detection.refusal));
		free(detection.refusal);
		return false;
	}
	if (hot.size)
		*loop = loop_of(elf, number, hot);
	*found = detection.binding;
	found->kind = kind;
	state_of(runtimes, kind);
	return true;
}

static void forget_words(struct runtimes *runtimes)
{
	intern_deinit(&runtimes->words);
	vector_deinit(&runtimes->word_ids);
}

void runtimes_begin_drain(struct runtimes *runtimes, const char *buffer_bytes, uint64_t first_ns,
			  uint64_t last_ns)
{
	uint64_t now_ns = monotonic_ns();

	forget_words(runtimes);
	runtimes->buffer = buffer_bytes;
	/* The buffer began to fill a little before the last drain was handed to us. */
	runtimes->sampled = last_ns ? (struct time_span){ first_ns, last_ns }
				    : (struct time_span){ runtimes->began_ns[1], now_ns };
	runtimes->began_ns[1] = runtimes->began_ns[0];
	runtimes->began_ns[0] = now_ns;
	for_each_kind(kind, runtimes->states)
	{
		if (naming(kind)->begin_drain)
			naming(kind)->begin_drain(runtimes->states[kind], runtimes->sampled);
	}
}

void runtimes_notice(struct runtimes *runtimes, pid_t pid)
{
	for_each_kind(kind, runtimes->states)
	{
		if (pid && naming(kind)->notice)
			naming(kind)->notice(runtimes->states[kind], pid);
	}
}

bool runtimes_learn_first(const struct runtimes *runtimes)
{
	for_each_kind(kind, runtimes->states)
	{
		if (naming(kind)->learn)
			return true;
	}
	return false;
}

void runtimes_learn(struct runtimes *runtimes, const struct record *record)
{
	uint32_t kind = ((const struct code_record *)record)->kind;

	if (naming(kind)->learn)
		naming(kind)->learn(state_of(runtimes, kind), record);
}

void runtimes_preview(struct runtimes *runtimes, const uint64_t *words, size_t count)
{
	for (const uint64_t *word = words; word < words + count; word++) {
		if (runtime_word_kind(*word) != WORD_KEPT_CODE || *word == HIDDEN_WORD)
			continue;

		uint32_t kind = kept_word_kind(*word);

		naming(kind)->preview(state_of(runtimes, kind), *word);
	}
}

void runtimes_end_preview(struct runtimes *runtimes)
{
	for_each_kind(kind, runtimes->states)
	{
		if (naming(kind)->end_preview)
			naming(kind)->end_preview(runtimes->states[kind]);
	}
}

void runtimes_allow_claims(struct runtimes *runtimes)
{
	runtimes->allows_claims = true;
}

uint32_t runtimes_claimed(const struct runtimes *runtimes)
{
	return runtimes->claimed;
}

void *runtimes_state(struct runtimes *runtimes, enum runtime_kind kind)
{
	return state_of(runtimes, kind);
}

static bool claim(struct runtimes *runtimes, pid_t pid)
{
	for (uint32_t kind = 0; runtimes->allows_claims && pid && kind < RUNTIME_KINDS; kind++) {
		if (naming(kind)->claim && naming(kind)->claim(state_of(runtimes, kind), pid)) {
			runtimes->claimed |= 1U << kind;
			return true;
		}
	}
	return false;
}

#define OR_IS(KIND, name) || kind == RUNTIME_##KIND

static bool is_jit(uint32_t kind)
{
	return false FOR_EACH_JIT(OR_IS);
}

static uint32_t add_code(struct runtimes *runtimes, uint32_t kind, const struct sampled_code *code)
{
	uint32_t index = naming(kind)->add(state_of(runtimes, kind), code);

	for (uint32_t next = runtimes->ids[kind].size; next <= index; next++) {
		vector_push(&runtimes->ids[kind], runtimes->open.codes.size);
		vector_push(&runtimes->open.codes, (struct code_index){ kind, next });
	}
	return runtimes->ids[kind].items[index];
}

uint32_t runtimes_code(struct runtimes *runtimes, pid_t pid, uint64_t word)
{
	if (!is_runtime_word(word))
		return add_code(runtimes, RUNTIME_NONE,
				&(struct sampled_code){ pid, NULL, word - FRAME_ANONYMOUS,
							claim(runtimes, pid) });
	if (runtime_word_kind(word) == WORD_KEPT_CODE)
		return add_code(runtimes, kept_word_kind(word),
				&(struct sampled_code){ .pid = pid, .place = word });

	uint32_t seen = intern_add(&runtimes->words, &word, sizeof(word));

	if (seen == runtimes->word_ids.size) {
		const struct code_record *record =
			(const void *)(runtimes->buffer + code_word_position(word));
		const struct sampled_code code = { pid, &record->header, code_word_place(word),
						   false };

		vector_push(&runtimes->word_ids, add_code(runtimes, record->kind, &code));
		if (pid && is_jit(record->kind))
			perf_maps_claim(runtimes->states[RUNTIME_NONE], pid);
	}
	return runtimes->word_ids.items[seen];
}

size_t runtimes_segment_bytes(const struct runtimes *runtimes)
{
	size_t bytes =
		runtimes->open.codes.capacity * (sizeof(struct code_index) + sizeof(uint32_t));

	for_each_kind(kind, runtimes->states) bytes +=
		naming(kind)->segment_bytes(runtimes->states[kind]);
	return bytes;
}

struct runtime_codes *runtimes_end_segment(struct runtimes *runtimes)
{
	struct runtime_codes *codes = xmalloc(sizeof(*codes));

	*codes = take_leaving(runtimes->open, (struct runtime_codes){ 0 });
	codes->runtimes = runtimes;
	runtimes->references++;
	forget_words(runtimes);
	for_each_kind(kind, runtimes->states)
	{
		codes->segments[kind] = naming(kind)->end_segment(runtimes->states[kind]);
		vector_deinit(&runtimes->ids[kind]);
	}
	return codes;
}

void runtime_codes_resolve(struct runtime_codes *codes)
{
	vector_for_each(text, &codes->notes)
		note("%s", *text);
	for_each_kind(kind, codes->segments) naming(kind)->resolve(codes->segments[kind]);
}

struct runtime_code runtime_codes_get(const struct runtime_codes *codes, uint32_t id)
{
	struct code_index code = codes->codes.items[id];

	return naming(code.kind)->get(codes->segments[code.kind], code.index);
}

void runtime_codes_free(struct runtime_codes *codes)
{
	if (!codes)
		return;
	for_each_kind(kind, codes->segments) naming(kind)->free_segment(codes->segments[kind]);
	vector_for_each(text, &codes->notes)
		free(*text);
	vector_deinit(&codes->notes);
	vector_deinit(&codes->codes);
	release(codes->runtimes);
	free(codes);
}
