/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* --filter and /weight=/. The kernel runs a tracepoint's program before its own filters. */
#pragma once

#include "probe_sites.h"
#include "tasks.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct probe_tables));
} probe_tables SEC(".maps");

struct operand_value {
	__u64 number;
	__u64 is_signed;
};

static __always_inline const struct probe_tables *the_probe_tables(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&probe_tables, &zero);
}

/* Returns false if it lies in memory that cannot be read. */
GLOBAL int read_operand(struct operand_value *value, const struct operand *operand, __u64 context,
			__u64 arguments)
{
	if (!settings.probes.tested || !value || !operand)
		return false;

	const struct probe_tables *tables = the_probe_tables();

	if (!tables)
		return false;

	/* An argument that was given a type is read as that. */
	__u64 size = operand->size, is_signed = operand->is_signed;

	if (operand->kind == OPERAND_ARGUMENT)
		operand = &tables->lists[masked(arguments, MAX_ARGUMENT_LISTS)]
				   .arguments[masked(operand->offset, MAX_PROBE_ARGUMENTS)];
	if (!size) {
		size = operand->size;
		is_signed = operand->is_signed;
	}

	__u64 number = operand->value, kind = operand->kind;
	__u64 bytes = masked(size - 1, 8) + 1, unused_bits = 64 - 8 * bytes;

	if (kind == OPERAND_TID)
		number = visible_id(bpf_get_current_task_btf());
	else if (kind == OPERAND_CPU)
		number = bpf_get_smp_processor_id();
	else if (kind != OPERAND_CONSTANT &&
		 bpf_probe_read_kernel(&number, 8, (void *)context + operand->offset))
		return false;
	if (kind == OPERAND_MEMORY &&
	    (!settings.may_read_user ||
	     bpf_probe_read_user(&number, bytes, (void *)number + operand->value)))
		return false;
	number <<= unused_bits;
	value->is_signed = is_signed;
	value->number = is_signed ? (__u64)((__s64)number >> unused_bits) : number >> unused_bits;
	return true;
}

/* The stack's window is free until the walk, and unlike the stack the verifier does not track it.
 */
struct text_match {
	__u32 at, pattern_at;
	__u32 star_at, star_pattern_at; /* where to try again; the second is 0 before any star */
	__u32 is_glob, matches;
	char pattern[FILTER_PATTERN_BYTES];
	char text[FILTER_TEXT_BYTES];
};

static long match_character(__u32 step __attribute__((unused)), struct text_match **context)
{
	struct text_match *match = *context;
	char wanted = match->pattern[masked(match->pattern_at, FILTER_PATTERN_BYTES)];
	char found = match->text[masked(match->at, FILTER_TEXT_BYTES)];

	if (match->is_glob && wanted == '*') {
		match->star_pattern_at = ++match->pattern_at;
		match->star_at = match->at;
	} else if (!found) {
		match->matches = !wanted;
		return true;
	} else if (wanted == found || (match->is_glob && wanted == '?')) {
		match->at++;
		match->pattern_at++;
	} else if (match->star_pattern_at) {
		match->pattern_at = match->star_pattern_at;
		match->at = ++match->star_at;
	} else {
		return true;
	}
	return false;
}

/* `number` is the operand's value, where it has one. */
GLOBAL int text_matches(struct cpu_state *cpu, const struct filter_test *test, __u64 number)
{
	if (!settings.probes.tests_text || !cpu || !test)
		return false;

	struct text_match *match = (void *)cpu->stack.bytes;
	const char *record = (void *)cpu->hit.context;
	long length = -1;

	if (test->operand.kind == OPERAND_COMM)
		length = bpf_get_current_comm(match->text, sizeof(cpu->key.task.comm));
	else if (test->operand.kind == OPERAND_ARRAY)
		length = bpf_probe_read_kernel_str(
			match->text, masked(test->operand.size, FILTER_TEXT_BYTES) + 1,
			record + test->operand.offset);
	else if (test->operand.kind == OPERAND_LOCATED)
		length = bpf_probe_read_kernel_str(match->text, sizeof(match->text),
						   record + (__u16)number);
	else if (settings.may_read_user)
		length = bpf_probe_read_user_str(match->text, sizeof(match->text), (void *)number);
	if (length < 0)
		return false;
	bpf_probe_read_kernel(match->pattern, sizeof(match->pattern), test->pattern);
	match->at = match->pattern_at = match->star_pattern_at = match->matches = 0;
	match->is_glob = test->comparison == COMPARE_GLOB;
	bpf_loop(FILTER_PATTERN_BYTES * FILTER_TEXT_BYTES, match_character, &match, 0);
	return match->matches;
}

/* Returns the test that comes next, or the verdict. */
GLOBAL int run_filter_test(struct cpu_state *cpu, const struct filter_test *test, __u64 arguments)
{
	struct operand_value value = { 0 };

	if (!settings.probes.tested || !cpu || !test)
		return FILTER_REJECTS;
	if (!read_operand(&value, &test->operand, cpu->hit.context, arguments))
		return test->next[false];

	/* With its top bit flipped, a signed number sorts as an unsigned one. */
	__u64 left = value.number ^ value.is_signed << 63;
	__u64 right = test->number ^ value.is_signed << 63;
	bool holds = test->comparison == COMPARE_EQUAL	   ? left == right
		     : test->comparison == COMPARE_LESS	   ? left < right
		     : test->comparison == COMPARE_GREATER ? left > right
		     : test->comparison == COMPARE_ANY_BIT ? value.number & test->number
							   : text_matches(cpu, test, value.number);

	return holds ? test->next[true] : test->next[false];
}

/* Leaves the weight in cpu->period. */
GLOBAL int test_hit(struct cpu_state *cpu, __u64 arguments)
{
	if (!settings.probes.tested || !cpu)
		return false;

	const struct probe_tables *tables = the_probe_tables();

	if (!tables)
		return false;

	const struct hit_rules *rules_of_event = &tables->rules[masked(cpu->key.event, MAX_EVENTS)];
	struct operand_value weight = { .number = 1 };
	__u32 next = rules_of_event->test_count ? 0 : FILTER_ACCEPTS;

	for (int i = 0; i < MAX_FILTER_TESTS && next < MAX_FILTER_TESTS; i++)
		next = run_filter_test(cpu, &rules_of_event->tests[masked(next, MAX_FILTER_TESTS)],
				       arguments);
	if (next != FILTER_ACCEPTS ||
	    (rules_of_event->weight.kind &&
	     !read_operand(&weight, &rules_of_event->weight, cpu->hit.context, arguments)))
		return false;
	cpu->period = weight.number;
	/* A negative one is mostly an error's number, even in a register that has no type. */
	return (__s64)weight.number > 0;
}

/* 0 if the hit does not count. */
static __always_inline __u64 weigh_hit(struct cpu_state *cpu, void *context, __u32 event,
				       __u32 arguments)
{
	if (!settings.probes.tested || !(settings.probes.tested >> event & 1))
		return 1;
	cpu->hit.context = (__u64)context;
	return test_hit(cpu, arguments) ? cpu->period : 0;
}
