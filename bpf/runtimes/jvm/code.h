/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From an address of generated code, or an interpreted frame, to a word that names it. */
#pragma once

#include "runtimes/jvm/state.h"

#define JVM_SEGMENT_HOPS 32
#define JVM_FREE_SEGMENT 0xff
#define JVM_LARGEST_FRAME (1 << 20)

#define JVM_UNKNOWN_WORD (kept_word(RUNTIME_JVM, JVM_UNKNOWN_SERIAL) | JVM_NO_PLACE)

/* Returns 0 if they cannot be read. */
GLOBAL __u64 jvm_hash_state(struct cpu_state *cpu, __u64 address, __u64 bytes)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	__u64 *words = (__u64 *)cpu->runtime.object, sum = 0;

	__builtin_memset(__builtin_assume_aligned(words, 8), 0, JVM_STATE_BYTES);
	if (!runtime_read_object(cpu, address, bytes))
		return 0;
#pragma unroll
	for (int i = 0; i < JVM_STATE_BYTES / 8; i++)
		sum += words[i] * (hash_word(i, 0x9e3779b97f4a7c15ULL) | 1);
	return sum ?: 1;
}

/*
 * What is cached of an address holds until its memory is freed. A class that was seen on a stack is
 * freed only by a collection that starts later, which changes the heap's counters. From Java 20 on,
 * so is compiled code; before, the code heaps' free lists tell. What could come back to an earlier
 * value lasts for one buffer only.
 */
GLOBAL int jvm_read_guards(struct cpu_state *cpu)
{
	if (!jvm_is_loaded(cpu))
		return false;

	const struct jvm_process *jvm = jvm_process_of(cpu);
	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 guard = jvm_hash_state(cpu, jvm->collected_heap, jvm->layout.heap_bytes);

	if (!guard) {
		cpu->last.reusable = 0;
		return false;
	}
	/* Shenandoah does not count its collections. */
	if (!object_field(cpu, __u32, jvm->layout.heap_collections))
		guard = hash_word(guard, cpu->generation);
	walk->code_guard = walk->class_guard = hash_word(guard, jvm->seed) | 1;
	/* Only the first two hold methods. */
	for (int i = 0; i < 2 && jvm->layout.code_heap_state_bytes && jvm->heaps[i].state; i++)
		walk->code_guard = hash_word(walk->code_guard + cpu->generation,
					     jvm_hash_state(cpu, jvm->heaps[i].state,
							    jvm->layout.code_heap_state_bytes));
	jit_guard_callers(cpu, walk->code_guard);
	cpu->runtime.bytecode_slot = jvm->layout.bytecode_slot;
	return true;
}

/* Sends walk->record with its parts, and returns the word for it, or 0. */
static __always_inline __u64 jvm_send(struct cpu_state *cpu)
{
	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u32 size = sizeof(walk->record);

	for (int part = 0; part < JVM_PARTS; part++) {
		size += walk->record.sizes[part];
		if (is_remote(cpu))
			gather_remote_bytes(cpu, walk->parts[part], walk->record.sizes[part]);
	}
	if (runtime_lacks_page(cpu))
		return 0;

	__u64 at = buffer_reserve(cpu, RECORD_CODE, (size + 7) & ~7);
	struct jvm_record *record = buffer_at(cpu, at);

	if (!record) {
		cpu->out_of_room = true;
		return 0;
	}
	walk->record.header = record->header;
	walk->record.kind = RUNTIME_JVM;
	walk->record.pid = cpu->key.task.pid;
	walk->record.serial = 1 + __sync_fetch_and_add(&runtime_tables.last_serial, 1) %
					  ((1 << KEPT_SERIAL_BITS) - 1);
	*record = walk->record;
	at += sizeof(*record);
	for (int part = 0; part < JVM_PARTS; part++) {
		if (!copy_code_part(cpu, at, walk->parts[part], walk->record.sizes[part]))
			record->is_whole = false;
		at += walk->record.sizes[part];
	}
	/* User space can have the pages read in, while the process lasts. */
	if (!record->is_whole)
		wake_collector(cpu);
	return kept_word(RUNTIME_JVM, walk->record.serial);
}

GLOBAL int jvm_set_symbol(struct cpu_state *cpu, __u64 part, __u64 holder)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	const struct jvm_layout *layout = &jvm_process_of(cpu)->layout;
	struct jvm_walk *walk = jvm_walk_of(cpu);

	runtime_read(cpu, walk->words, sizeof(__u64), holder);

	__u64 symbol = walk->words[0] & ~1ULL;

	runtime_read(cpu, walk->words, sizeof(__u16), symbol + layout->symbol_length);

	__u16 length = walk->words[0];

	part = masked(part, JVM_PARTS);
	walk->parts[part] = symbol + layout->symbol_body;
	walk->record.sizes[part] = length < JVM_NAME_BYTES ? length : JVM_NAME_BYTES;
	if (!length)
		walk->record.is_whole = false;
	return 0;
}

/* Their address, and above that their number. */
static __always_inline __u64 jvm_bytecodes(__u64 address, __u64 count)
{
	return address | count << 48;
}

/* The index of the bytecode at an address, or JVM_NO_PLACE. */
static __always_inline __u64 jvm_bytecode_index(__u64 bytecodes, __u64 address)
{
	__u64 index = address - bytecodes % (1ULL << 48);

	return index < bytecodes >> 48 ? index : JVM_NO_PLACE;
}

/* A native method has none, and its frame has 0 or where they would be. */
static __always_inline bool jvm_is_native_frame(__u64 bytecodes, __u64 address)
{
	return !(bytecodes >> 48) && (!address || address == bytecodes);
}

/* A symbol's first word has a random hash, so another at its address is told from it. */
GLOBAL int jvm_add_symbol_to_key(struct cpu_state *cpu, __u64 part)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	struct jvm_walk *walk = jvm_walk_of(cpu);

	part = masked(part, JVM_PARTS);
	runtime_read(cpu, &walk->words[0], sizeof(__u64),
		     walk->parts[part] - jvm_process_of(cpu)->layout.symbol_body);
	runtime_read(cpu, &walk->words[1], sizeof(__u64),
		     walk->parts[part] + walk->record.sizes[part] - sizeof(__u64));
	walk->key =
		hash_word(hash_word(walk->key + walk->parts[part], walk->words[0]), walk->words[1]);
	return 0;
}

/* Where no guard tells that a Method is still the same, its names have to. */
static __always_inline bool jvm_recall_by_names(struct cpu_state *cpu)
{
	struct jvm_walk *walk = jvm_walk_of(cpu);

	walk->key = hash_word(hash_word(walk->record.method, walk->bytecodes), cpu->generation);
	jvm_add_symbol_to_key(cpu, JVM_CLASS);
	jvm_add_symbol_to_key(cpu, JVM_NAME);

	struct jvm_cache *cache = jvm_cache_get();

	return cache && !runtime_lacks_page(cpu) &&
	       jvm_recall(cache->sent, walk->key, jvm_process_of(cpu)->seed, &walk->word,
			  walk->words);
}

/* The caller has started walk->record. Returns the word, or 0 for what is no Method. */
GLOBAL __u64 jvm_send_method(struct cpu_state *cpu)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	const struct jvm_layout *layout = &jvm_process_of(cpu)->layout;
	struct jvm_walk *walk = jvm_walk_of(cpu);
	struct jvm_record *record = &walk->record;

	record->const_method = jvm_read(cpu, record->method + layout->method_const);
	if ((record->method | record->const_method) % 8 || !record->const_method)
		return 0;
	record->is_whole = runtime_read_object(cpu, record->const_method, layout->const_bytes);

	__u64 count = object_field(cpu, __u16, layout->const_code_size);
	__u64 rest = 8ULL * object_field(cpu, __u32, layout->const_words) - layout->const_bytes;

	if (record->type == JVM_INTERPRETED && (!record->is_whole || rest < count))
		return 0;
	walk->bytecodes = jvm_bytecodes(record->const_method + layout->const_bytes, count);
	if (record->type == JVM_INTERPRETED && object_field(cpu, __u8, layout->const_flags) & 1) {
		/* Other tables follow, and only decoding tells where this one ends. */
		rest = rest - count < 2 * count + 16 ? rest - count : 2 * count + 16;
		walk->parts[JVM_LINES] = record->const_method + layout->const_bytes + count;
		record->sizes[JVM_LINES] = rest < JVM_LINES_BYTES ? rest : JVM_LINES_BYTES;
	}

	__u64 pool = object_field(cpu, __u64, layout->const_pool);

	jvm_set_symbol(cpu, JVM_NAME,
		       pool + layout->pool_bytes +
			       8 * object_field(cpu, __u16, layout->const_name));
	runtime_read_object(cpu, pool, layout->pool_bytes);
	jvm_set_symbol(cpu, JVM_CLASS,
		       object_field(cpu, __u64, layout->pool_holder) + layout->klass_name);

	__u16 source = layout->pool_source
			       ? object_field(cpu, __u16, layout->pool_source)
			       : jvm_read(cpu, object_field(cpu, __u64, layout->pool_holder) +
						       layout->klass_source);

	if (source)
		jvm_set_symbol(cpu, JVM_FILE, pool + layout->pool_bytes + 8 * source);
	if (layout->hides_collections && record->type == JVM_INTERPRETED &&
	    jvm_recall_by_names(cpu))
		return walk->word;
	return jvm_send(cpu);
}

GLOBAL __u64 jvm_send_record(struct cpu_state *cpu)
{
	return jvm_is_loaded(cpu) ? jvm_send(cpu) : 0;
}

/* Sets walk->word, without a place, and walk->bytecodes, for walk->method. */
GLOBAL int jvm_find_method(struct cpu_state *cpu)
{
	struct jvm_cache *cache = jvm_is_loaded(cpu) ? jvm_cache_get() : NULL;

	if (!cache)
		return false;

	struct jvm_walk *walk = jvm_walk_of(cpu);

	if (!jvm_process_of(cpu)->layout.hides_collections &&
	    jvm_recall(cache->frames, walk->method, walk->class_guard, &walk->word,
		       &walk->bytecodes))
		return true;
	walk->record = (struct jvm_record){ .type = JVM_INTERPRETED, .method = walk->method };
	walk->word = jvm_send_method(cpu);
	if (!walk->word)
		return false;
	if (jvm_process_of(cpu)->layout.hides_collections)
		jvm_remember(cache->sent, walk->key, jvm_process_of(cpu)->seed, walk->word, 0);
	else
		jvm_remember(cache->frames, walk->method, walk->class_guard, walk->word,
			     walk->bytecodes);
	return true;
}

/* Each byte of a heap's map says how many segments further back to look for the block's first. */
GLOBAL __u64 jvm_blob_start(struct cpu_state *cpu, __u64 pc)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	const struct jvm_process *jvm = jvm_process_of(cpu);
	const struct jvm_code_heap *heap = jvm_is_in(jvm, jvm->heaps[0].range, pc) ? &jvm->heaps[0]
					   : jvm_is_in(jvm, jvm->heaps[1].range, pc)
						   ? &jvm->heaps[1]
						   : &jvm->heaps[2];
	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 start = jvm->code_start + heap->range.offset;
	volatile __u64 *index = &walk->words[1], *first = &walk->words[2];

	if (pc - start >= heap->range.bytes)
		return 0;
	*index = (pc - start) >> jvm->layout.segment_shift % 16;
	*first = -1ULL;
	for (int hop = 0; hop < JVM_SEGMENT_HOPS; hop++) {
		if (*index < *first) {
			*first = *index < 256 ? 0 : *index - 255;
			if (!runtime_read_object(cpu, heap->segment_map + *first,
						 *index - *first + 1))
				return 0;
		}

		__u8 back = object_field(cpu, __u8, *index - *first);

		if (!back)
			return start + (*index << jvm->layout.segment_shift % 16) +
			       jvm->layout.block_bytes;
		if (back == JVM_FREE_SEGMENT || back > *index)
			return 0;
		*index -= back;
	}
	return 0;
}

/* A field of the blob that was just read. */
static __always_inline __u64 jvm_blob_address(struct cpu_state *cpu, __u16 field)
{
	return jvm_process_of(cpu)->layout.has_code_pointers
		       ? object_field(cpu, __u64, field)
		       : jvm_walk_of(cpu)->blob.start + object_field(cpu, __s32, field);
}

#define JVM_TEXT(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

static __always_inline bool jvm_name_stub(struct cpu_state *cpu, struct jvm_cache *cache)
{
	const struct jvm_process *jvm = jvm_process_of(cpu);
	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 name = object_field(cpu, __u64, jvm->layout.blob_name);

	if (jvm_recall(cache->sent, name, jvm->seed, &walk->word, &walk->blob.kind))
		return true;

	__u32 text = jvm_read(cpu, name);

	walk->blob.kind =
		text == JVM_TEXT('I', '2', 'C', '/') ? JVM_BLOB_ADAPTERS
		: text == JVM_TEXT('D', 'e', 'o', 'p') || text == JVM_TEXT('U', 'n', 'c', 'o')
			? JVM_BLOB_DEOPTIMIZER
			: JVM_BLOB_STUB;
	walk->record = (struct jvm_record){ .type = JVM_STUB,
					    .is_whole = true,
					    .method = name,
					    .sizes[JVM_NAME] = JVM_STUB_NAME_BYTES };
	walk->parts[JVM_NAME] = name;
	walk->word = jvm_send_record(cpu);
	/* Until its name is in memory, it could be any of them. */
	if (!text)
		walk->blob.kind = JVM_BLOB_DEOPTIMIZER;
	else if (walk->word)
		jvm_remember(cache->sent, name, jvm->seed, walk->word, walk->blob.kind);
	return walk->word;
}

static __always_inline bool jvm_name_compiled(struct cpu_state *cpu, struct jvm_cache *cache)
{
	const struct jvm_process *jvm = jvm_process_of(cpu);
	struct jvm_walk *walk = jvm_walk_of(cpu);

	walk->record = (struct jvm_record){
		.type = JVM_COMPILED,
		.compile_id = object_field(cpu, __u32, jvm->layout.nmethod_id),
		.blob = walk->blob.start,
		.method = object_field(cpu, __u64, jvm->layout.nmethod_method),
	};

	__u64 key = hash_word(hash_word(walk->record.blob, walk->record.compile_id),
			      walk->record.method);

	if (jvm_recall(cache->sent, key, jvm->seed, &walk->word, walk->words))
		return true;
	walk->word = jvm_send_method(cpu);
	if (walk->word)
		jvm_remember(cache->sent, key, jvm->seed, walk->word, 0);
	return walk->word;
}

/* The place in a compiled method. A deoptimised frame returns to a handler, and keeps its own. */
static __always_inline __u64 jvm_place_in_method(struct cpu_state *cpu, bool *is_deoptimised)
{
	const struct jvm_layout *layout = &jvm_process_of(cpu)->layout;
	const struct jvm_blob *blob = &jvm_walk_of(cpu)->blob;
	__u64 pc = cpu->unwind.pc;

	*is_deoptimised = !cpu->unwind.interrupted &&
			  (pc + 1 == jvm_blob_address(cpu, layout->nmethod_deopt) ||
			   pc + 1 == jvm_blob_address(cpu, layout->nmethod_deopt_handle));
	if (*is_deoptimised)
		pc = jvm_stack_word(cpu,
				    cpu->unwind.sp +
					    object_field(cpu, __s32, layout->nmethod_original_pc)) -
		     1;
	return pc >= blob->complete && pc - blob->code < JVM_NO_CALL &&
			       pc - blob->start < object_field(cpu, __u32, layout->blob_size)
		       ? pc - blob->code + (cpu->unwind.interrupted ? JVM_NO_CALL : 0)
		       : JVM_NO_PLACE;
}

/* An instruction that was interrupted has another place than the call which it may end. */
static __always_inline __u64 jvm_frame_key(const struct unwind_state *state)
{
	return state->pc | (__u64)state->interrupted << 62;
}

/* For a compiled method's whole frame. */
static __always_inline void jvm_remember_frame(struct cpu_state *cpu)
{
	const struct jvm_walk *walk = jvm_walk_of(cpu);
	struct jvm_cache *cache = jvm_cache_get();

	if (cache)
		jvm_remember(cache->frames, jvm_frame_key(&cpu->unwind), walk->code_guard,
			     walk->word, walk->blob.frame_bytes);
}

/* Whether eight bytes of code end with a call, direct or by a register. */
static __always_inline bool jvm_ends_call(__u64 code)
{
	if (ARCH_ARM64)
		return code >> 58 == 0x25 || (code >> 32 & 0xfffffc1f) == 0xd63f0000;
	return (code >> 24 & 0xff) == 0xe8 || (code >> 48 & 0xf8ff) == 0xd0ff;
}

/* Sets walk->blob and walk->word for the frame in hand. */
GLOBAL int jvm_find_blob(struct cpu_state *cpu)
{
	struct jvm_cache *cache = jvm_is_loaded(cpu) ? jvm_cache_get() : NULL;

	if (!cache)
		return false;

	const struct jvm_layout *layout = &jvm_process_of(cpu)->layout;
	struct jvm_walk *walk = jvm_walk_of(cpu);
	struct jvm_blob *blob = &walk->blob;
	bool is_deoptimised;

	blob->start = jvm_blob_start(cpu, cpu->unwind.pc);
	if (!blob->start ||
	    !(runtime_read_object(cpu, blob->start, layout->nmethod_bytes) ||
	      runtime_read_object(cpu, blob->start, layout->blob_bytes)) ||
	    cpu->unwind.pc - blob->start >= object_field(cpu, __u32, layout->blob_size))
		return false;

	__s16 complete = object_field(cpu, __s16, layout->blob_frame_complete);

	blob->entry = blob->code = jvm_blob_address(cpu, layout->blob_code);
	blob->complete = complete > 0 ? blob->code + complete : 0;
	blob->frame_bytes = 8ULL * object_field(cpu, __u32, layout->blob_frame_size);
	if (blob->frame_bytes > JVM_LARGEST_FRAME)
		blob->frame_bytes = 0;
	if (object_field(cpu, __u16, layout->blob_header_size) != layout->nmethod_bytes) {
		if (!jvm_name_stub(cpu, cache))
			return false;
		walk->word |= JVM_NO_PLACE;
		return true;
	}
	blob->kind = JVM_BLOB_METHOD;
	blob->entry = layout->has_entry_offset
			      ? blob->code + object_field(cpu, __u16, layout->nmethod_entry)
			      : object_field(cpu, __u64, layout->nmethod_entry);

	__u64 place = jvm_place_in_method(cpu, &is_deoptimised);

	if (walk->follows_method && !is_deoptimised &&
	    !jvm_ends_call(jvm_read(cpu, cpu->unwind.pc + 1 - sizeof(__u64))))
		return false;
	if (!jvm_name_compiled(cpu, cache) || runtime_lacks_page(cpu))
		return false;
	walk->word |= place;
	if (!cpu->unwind.interrupted && !is_deoptimised && blob->frame_bytes)
		jvm_remember_frame(cpu);
	return true;
}
