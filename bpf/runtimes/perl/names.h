/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Perl's subs, packages and statements. */
#pragma once

#include "layouts/perl.h"
#include "runtimes/texts.h"
#include "runtimes/thread_search.h"

#define PERL_KEY_IS_UTF8 1
#define PERL_OP_TYPE_MASK 0x1ff

struct perl_walk {
	struct thread_search search;
	__u64 info, contexts; /* `info` is the next stack of contexts, or 0 */
	__s64 index;	      /* the next context of this one, or -1 */
	__u64 statement;      /* that which the next frame is running */
	bool has_started, is_innermost, is_running;

	/* Of the frame in hand. */
	enum perl_code kind;
	__u64 caller, name, package, start, file;
	__u32 flags, line, first_line;
	__s32 depth;
	__u64 id; /* of its statement and sub, or 0 */
};

#define perl_is_loaded(cpu) ((cpu) && walker_is_loaded(RUNTIME_PERL))
#define perl_layout(cpu) runtime_layout(cpu, struct perl_layout)
#define perl_walk(cpu) runtime_scratch(cpu, struct perl_walk)

/* Makes a hash's key a part of the code. Returns a hash of it, or 0. */
GLOBAL __u64 perl_take_key(struct cpu_state *cpu, enum code_part part, __u64 key, __u32 skipped)
{
	if (!perl_is_loaded(cpu) || !runtime_read_object(cpu, key, perl_layout(cpu)->key_text))
		return 0;

	const struct perl_layout *layout = perl_layout(cpu);
	__u64 length = object_field(cpu, __u32, layout->key_length), text = key + layout->key_text;
	__u64 hash = hash_word(key, object_field(cpu, __u64, 0));

	/* Its flags follow the text's NUL. */
	if (length < skipped || !runtime_read_object(cpu, text + length + 1, 1))
		return 0;

	bool is_utf8 = part == CODE_FILE || object_field(cpu, __u8, 0) & PERL_KEY_IS_UTF8;

	runtime_set_part(cpu, part, text + skipped, length - skipped, is_utf8 ? CODE_IN_UTF8 : 1);
	return hash;
}

/* The key that names a package, or 0 if it has been deleted. */
GLOBAL __u64 perl_package_key(struct cpu_state *cpu, __u64 package)
{
	if (!perl_is_loaded(cpu))
		return 0;

	const struct perl_layout *layout = perl_layout(cpu);

	if (!runtime_read_object(cpu, package, layout->value_array + 8) ||
	    !(object_field(cpu, __u32, layout->value_flags) & layout->hash_has_extra))
		return 0;

	__u64 body = object_field(cpu, __u64, 0), extra = body + layout->hash_extra;

	if (!layout->hash_extra)
		extra = object_field(cpu, __u64, layout->value_array) +
			8 * (runtime_read_word(cpu, body + layout->hash_last_bucket) + 1);
	if (!runtime_read_object(cpu, extra, layout->extra_name_count + 4))
		return 0;

	__u64 name = object_field(cpu, __u64, layout->extra_name);

	return object_field(cpu, __u32, layout->extra_name_count) ? runtime_read_word(cpu, name)
								  : name;
}

/* Leaves the glob's body in cpu->runtime.object. */
static __always_inline bool perl_read_glob(struct cpu_state *cpu, __u64 glob)
{
	return runtime_read_object(cpu, runtime_read_word(cpu, glob),
				   perl_layout(cpu)->glob_package + 8);
}

/* Returns false if it is no sub. */
GLOBAL int perl_read_sub(struct cpu_state *cpu, __u64 sub)
{
	if (!perl_is_loaded(cpu))
		return false;

	const struct perl_layout *layout = perl_layout(cpu);
	struct perl_walk *walk = perl_walk(cpu);

	if (!runtime_read_object(cpu, sub, layout->value_flags + 4) ||
	    /* A format is the type after it. */
	    (__u32)(object_field(cpu, __u8, layout->value_flags) - layout->code_type) > 1 ||
	    !runtime_read_object(cpu, object_field(cpu, __u64, 0), layout->code_depth + 4))
		return false;
	walk->name = object_field(cpu, __u64, layout->code_name);
	walk->package = object_field(cpu, __u64, layout->code_package);
	walk->start = object_field(cpu, __u64, layout->code_start);
	walk->flags = object_field(cpu, __u32, layout->code_flags);
	walk->depth = object_field(cpu, __s32, layout->code_depth);
	return true;
}

/* Leaves it in cpu->runtime.object. Returns false if the op is no statement. */
GLOBAL int perl_read_first_statement(struct cpu_state *cpu)
{
	if (!perl_is_loaded(cpu))
		return false;

	const struct perl_layout *layout = perl_layout(cpu);

	return runtime_read_object(cpu, perl_walk(cpu)->start, layout->statement_line + 4) &&
	       (object_field(cpu, __u16, layout->op_type) & PERL_OP_TYPE_MASK) ==
		       layout->statement_type;
}

/* Statements have serial numbers, which tell them from those that had their address before. */
GLOBAL int perl_read_statement(struct cpu_state *cpu)
{
	if (!perl_is_loaded(cpu))
		return false;

	const struct perl_layout *layout = perl_layout(cpu);
	struct perl_walk *walk = perl_walk(cpu);

	/* There is none once the current one has been freed. */
	walk->id = walk->file = walk->line = 0;
	if (!walk->statement)
		return true;
	if (!runtime_read_object(cpu, walk->statement, layout->statement_serial + 4))
		return false;
	walk->file = object_field(cpu, __u64, layout->statement_file);
	walk->line = object_field(cpu, __u32, layout->statement_line);
	walk->id = hash_word(hash_word(cpu->runtime.code_seed, walk->statement),
			     object_field(cpu, __u32, layout->statement_serial));
	walk->id = hash_word(hash_word(walk->id, walk->file), walk->name + walk->kind);
	if (object_field(cpu, __u64, layout->op_handler))
		return true;
	/* The compiler's own statement tells of whatever is being compiled now. */
	walk->id = 0;
	if (!walk->is_innermost)
		walk->file = walk->line = 0;
	return true;
}

/* With threads a statement has a copy of its file's name. Without, a glob is named "_<" and it. */
static __always_inline __u64 perl_take_file(struct cpu_state *cpu, __u64 file)
{
	const struct perl_layout *layout = perl_layout(cpu);

	if (!layout->is_threaded)
		return perl_read_glob(cpu, file)
			       ? perl_take_key(cpu, CODE_FILE,
					       object_field(cpu, __u64, layout->glob_name), 2)
			       : 0;

	__u64 length = runtime_string_length(cpu, file);

	runtime_set_part(cpu, CODE_FILE, file, length, CODE_IN_UTF8);
	return runtime_hash_text(cpu, file, length);
}

/* Returns an id that depends on the names alone, or 0. */
GLOBAL __u64 perl_describe_frame(struct cpu_state *cpu)
{
	if (!perl_is_loaded(cpu))
		return 0;

	const struct perl_layout *layout = perl_layout(cpu);
	struct perl_walk *walk = perl_walk(cpu);

	walk->first_line = 0;
	if (walk->flags & layout->code_is_anonymous && perl_read_first_statement(cpu))
		walk->first_line = object_field(cpu, __u32, layout->statement_line);
	runtime_begin_code(cpu, walk->first_line, walk->kind);

	__u64 id = hash_word(cpu->runtime.code_seed + walk->kind, walk->first_line);

	if (walk->file)
		id = hash_word(id, perl_take_file(cpu, walk->file));
	if (!walk->name)
		return id;
	if (!(walk->flags & layout->code_is_named)) {
		if (!perl_read_glob(cpu, walk->name))
			return 0;
		walk->name = object_field(cpu, __u64, layout->glob_name);
		walk->package = object_field(cpu, __u64, layout->glob_package);
	}
	id = hash_word(id, perl_take_key(cpu, CODE_SCOPE, perl_package_key(cpu, walk->package), 0));

	__u64 hash = perl_take_key(cpu, CODE_NAME, walk->name, 0);

	return hash ? hash_word(id, hash) : 0;
}
