/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The names of a `threading` thread and of an asyncio task, found from the frames that run them. */
#pragma once

#include "labels.h"
#include "runtimes/python/objects.h"

#define PYTHON_MAX_ATTRIBUTES 64
#define PYTHON_TASK_WORDS 32
#define PYTHON_TYPE_HAS_INLINE_VALUES (1 << 2)
#define PYTHON_TYPE_IS_INT (1 << 24)
#define PYTHON_TYPE_IS_STR (1 << 28)

/* What python_text_tail() gives for "_name" and "_bootstrap". */
#define PYTHON_TAIL_OF_NAME 0x656d616e5fULL
#define PYTHON_TAIL_OF_BOOTSTRAP 0x7061727473746f6fULL

static __always_inline __u64 python_reference_at(struct cpu_state *cpu, __u64 address)
{
	return runtime_read_word(cpu, address) & ~PYTHON_TAG_BITS;
}

/* The last 8 bytes of a short str, or all of a shorter one. */
static __always_inline __u64 python_text_tail(struct cpu_state *cpu, __u64 address)
{
	__u64 size = python_read_up_to(cpu, address, PYTHON_SHORT_TEXT);
	struct python_text text = python_text_of(cpu);

	if (!text.bytes || text.offset + text.bytes > size)
		return 0;
	return object_field(cpu, __u64, text.offset + text.bytes - 8) >>
	       (text.bytes < 8 ? 64 - 8 * text.bytes : 0);
}

/* Sets the keys and, if they are apart, the values of an instance's attributes. */
GLOBAL int python_find_attributes(struct cpu_state *cpu, __u64 object)
{
	if (!python_is_loaded(cpu))
		return false;

	const struct python_layout *layout = python_layout(cpu);
	struct python_attributes *found = &python_walk(cpu)->attributes;
	__u64 type = runtime_read_word(cpu, object + layout->object_type);
	__u64 dict = runtime_read_word(
		cpu, layout->type_dict_offset
			     ? object + runtime_read_word(cpu, type + layout->type_dict_offset)
			     : object - layout->object_dict_before);

	if (dict && !(dict & 1)) {
		runtime_read_object(cpu, dict, layout->dict_values + 8);
		found->keys = object_field(cpu, __u64, layout->dict_keys);
		found->values = object_field(cpu, __u64, layout->dict_values);
		return true;
	}
	found->keys = runtime_read_word(cpu, type + layout->type_shared_keys);
	if (layout->minor == 11)
		found->values = runtime_read_word(cpu, object - layout->object_dict_before - 8);
	else if (layout->minor == 12)
		found->values = dict ? dict + 1 : 0;
	else if (layout->minor > 12 && runtime_read_object(cpu, type, layout->type_flags + 8) &&
		 object_field(cpu, __u64, layout->type_flags) & PYTHON_TYPE_HAS_INLINE_VALUES)
		found->values = object + object_field(cpu, __u64, layout->type_size);
	else
		return false;
	return found->values != 0;
}

static long python_try_attribute(__u32 index, struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	struct python_attributes *found = &python_walk(cpu)->attributes;
	__u64 key = found->keys + index * found->entry_bytes;

	if (index >= found->count)
		return true;
	if (python_text_tail(cpu, runtime_read_word(cpu, key)) != PYTHON_TAIL_OF_NAME)
		return false;
	found->name = found->values ? found->values + python_layout(cpu)->values_items + 8 * index
				    : key + 8;
	return true;
}

/* Returns the flags of the object's type, having added a label only if it is a str. */
GLOBAL __u64 python_label_text(struct cpu_state *cpu, enum label_key key, __u64 address)
{
	if (!python_is_loaded(cpu))
		return 0;

	const struct python_layout *layout = python_layout(cpu);

	runtime_read_object(cpu, address, layout->str_state + 8);

	struct python_text text = python_text_of(cpu);
	__u64 flags = runtime_read_word(cpu, object_field(cpu, __u64, layout->object_type) +
						     layout->type_flags);

	/* With the NUL, which shows the width. */
	if (flags & PYTHON_TYPE_IS_STR &&
	    (text.width == 1 || (text.width && text.bytes < LABEL_VALUE_BYTES)))
		label_text(cpu, key, address + text.offset, text.bytes + text.width);
	return flags;
}

/* A thread's outermost frame is Thread._bootstrap(self). */
GLOBAL __u64 python_find_thread_name(struct cpu_state *cpu)
{
	if (!python_is_loaded(cpu))
		return 0;

	const struct python_layout *layout = python_layout(cpu);
	struct python_walk *walk = python_walk(cpu);
	struct cpu_state *context = cpu;

	if (python_text_tail(cpu,
			     runtime_read_word(cpu, walk->outermost_code + layout->code_name)) !=
		    PYTHON_TAIL_OF_BOOTSTRAP ||
	    !python_find_attributes(
		    cpu, python_reference_at(cpu, walk->outermost + layout->frame_locals)))
		return 0;
	python_find_entries(cpu);
	walk->attributes.name = 0;
	bpf_loop(PYTHON_MAX_ATTRIBUTES, python_try_attribute, &context, 0);
	return walk->attributes.name ? runtime_read_word(cpu, walk->attributes.name) : 0;
}

/* No header has a task's structure, but in each version its name follows its coroutine. */
GLOBAL __u64 python_name_in_task(struct cpu_state *cpu, __u64 task, __u64 coroutine)
{
	if (!python_is_loaded(cpu))
		return 0;

	__u64 size = python_read_up_to(cpu, task, 8 * PYTHON_TASK_WORDS);

	for (__u64 at = 0; at < 8 * (PYTHON_TASK_WORDS - 1) && at + 16 <= size; at += 8) {
		if (load_as(__u64, &cpu->runtime.object[at]) == coroutine)
			return load_as(__u64, &cpu->runtime.object[at + 8]);
	}
	return 0;
}

/*
 * The outermost coroutine's caller is Handle._run(self). The handle's second slot is its callback:
 * a wrapper whose first field is the task, or a built-in method whose second is.
 */
GLOBAL __u64 python_find_task_name(struct cpu_state *cpu)
{
	if (!python_is_loaded(cpu))
		return 0;

	const struct python_layout *layout = python_layout(cpu);
	__u64 frame = python_walk(cpu)->coroutine;
	__u64 coroutine = layout->frame_generator
				  ? runtime_read_word(cpu, frame + layout->frame_generator)
				  : frame - layout->coroutine_frame;

	frame = runtime_read_word(cpu, frame + layout->frame_previous);
	if (layout->minor >= 12)
		frame = runtime_read_word(cpu, frame + layout->frame_previous);

	__u64 handle = python_reference_at(cpu, frame + layout->frame_locals);
	__u64 fields =
		runtime_read_word(cpu, handle + layout->object_bytes + 8) + layout->object_bytes;

	if (!coroutine)
		return 0;
	return python_name_in_task(cpu, runtime_read_word(cpu, fields), coroutine)
		       ?: python_name_in_task(cpu, runtime_read_word(cpu, fields + 8), coroutine);
}

static __always_inline bool python_is_main_thread(const struct cpu_state *cpu)
{
	struct task_struct *task = (void *)cpu->task;

	/* Outside our pid namespace a task has no ids. */
	return cpu->key.task.pid ? cpu->key.task.pid == cpu->key.task.tid
				 : BPF_CORE_READ(task, pid) == BPF_CORE_READ(task, tgid);
}

static __always_inline void python_label_names(struct cpu_state *cpu)
{
	__u64 name = python_walk(cpu)->coroutine ? python_find_task_name(cpu) : 0;

	/* From 3.12 on, a task that was given no name holds its number. */
	if (name && python_label_text(cpu, KEY_PYTHON_TASK, name) & PYTHON_TYPE_IS_INT)
		label_number(cpu, KEY_PYTHON_TASK,
			     (__u32)runtime_read_word(cpu, name + python_layout(cpu)->int_digits));
	if (python_is_main_thread(cpu))
		label_number(cpu, KEY_PYTHON_THREAD, 0);
	else if ((name = python_find_thread_name(cpu)))
		python_label_text(cpu, KEY_PYTHON_THREAD, name);
}
