/*
 * What PEBS would deliver: an instruction from one moment, with the registers and stack of a later
 * one. They are saved from this very program, and walked with its own CFI.
 */
#include "unit.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <ucontext.h>

#include "base/alloc.h"
#include "profile/stacks.h"
#include "symbolize/assemble.h"
#include "unwind/copied_stack.h"

#define KEEP __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("")
#define FILE_NUMBER FILE_FIRST
#define SCENE_FRAMES 4

static struct {
	uint64_t sampled;
	struct unwind_state state;
	char stack[16384];
	const char *stack_end;
} saved;

static KEEP void sample_instruction(void)
{
	saved.sampled = (uintptr_t)__builtin_return_address(0) - 1;
}

static KEEP __attribute__((no_sanitize_address)) void save_registers(const ucontext_t *context)
{
	const __u64 *words = ARCH_X86_64 ? (const __u64 *)&context->uc_mcontext
					 : (const __u64 *)&context->uc_mcontext + 1;

	saved.state = (struct unwind_state){ .pc = words[SIGNAL_PC],
					     .sp = words[signal_word_of(REG_SP)],
					     .fp = words[signal_word_of(REG_FP)],
					     .bx = words[signal_word_of(REG_BX)],
					     .interrupted = true };

	const volatile char *stack = (const char *)saved.state.sp;

	for (size_t i = 0; i < sizeof(saved.stack) && stack + i < saved.stack_end; i++)
		saved.stack[i] = stack[i];
}

#define INTERRUPT()                        \
	do {                               \
		static ucontext_t context; \
		getcontext(&context);      \
		save_registers(&context);  \
		NO_TAIL_CALL();            \
	} while (0)

enum moment {
	IN_CALLER,
	IN_CALLEE,
	IN_CALLEES_CALLEE,
	BACK_IN_CALLER,
};

#define AT(moment)                            \
	do {                                  \
		if (sample == (moment))       \
			sample_instruction(); \
		if (interrupt == (moment))    \
			INTERRUPT();          \
		NO_TAIL_CALL();               \
	} while (0)

static volatile enum moment sample, interrupt;

static KEEP void inner(void)
{
	AT(IN_CALLEES_CALLEE);
}

static KEEP void callee(void)
{
	AT(IN_CALLEE);
	inner();
	NO_TAIL_CALL();
}

static KEEP void caller(void)
{
	AT(IN_CALLER);
	callee();
	AT(BACK_IN_CALLER);
}

static KEEP void scene(void)
{
	saved.stack_end = (const char *)__builtin_frame_address(0) + 256;
	caller();
	NO_TAIL_CALL();
}

static int find_our_code(struct dl_phdr_info *info, size_t size __attribute__((unused)),
			 void *found)
{
	for (const Elf64_Phdr *s = info->dlpi_phdr; s < info->dlpi_phdr + info->dlpi_phnum; s++) {
		uint64_t start = info->dlpi_addr + s->p_vaddr;

		if (s->p_type == PT_LOAD && s->p_flags & PF_X)
			*(struct code_mapping *)found =
				(struct code_mapping){ start, start + s->p_memsz,
						       file_frame(FILE_NUMBER, s->p_offset) -
							       start };
	}
	return 1;
}

static const struct unwind_rule *find_rule(void *cfi, uint64_t frame)
{
	static struct unwind_rule rule;
	auto_free(chunk) struct chunk *chunk = cfi_chunk(cfi, frame_offset(frame));

	rule = *chunk_rule(chunk, frame_offset(frame));
	return &rule;
}

static struct profile *profile_of(struct code_file *file, uint64_t sampled,
				  const frame_vector *frames)
{
	struct segment segment = { .files = { &file, 1, 1 } };
	struct aggregate *aggregate = &segment.aggregate;
	struct frame_names names = { .builder = profile_builder_new() };
	auto_events event_list events = { 0 };
	struct sum_key key = { .node = NO_NODE };
	struct error err;

	assert_int_equal(event_list_parse(&events, "cpu-clock:pp",
					  &(struct event_defaults){ .frequency = 1 }, &err),
			 0);
	aggregate_init(aggregate);
	for (size_t i = frames->size; i--;)
		key.node = prefix_tree_child(&aggregate->stacks, key.node,
					     aggregate_frame(aggregate, frames->items[i]));
	key.labels = aggregate_labels(aggregate, NULL, 0);
	key.sampled = aggregate_frame(aggregate, sampled);
	aggregate_add(aggregate, &key, (struct sum){ 1, 1 });
	frame_names_add_segment(&names, &segment, NULL);
	assemble_profile(&names, &events);
	frame_names_deinit(&names);
	aggregate_deinit(aggregate);
	return profile_builder_finish(names.builder);
}

/* `expected` is leaf first, and ends at scene(). */
static void check(enum moment sampled, enum moment interrupted, const char *expected)
{
	auto_free(object_file) struct object_file *object = object_file_open(
		open("/proc/self/exe", O_RDONLY), &(struct binary_origin){ "/proc/self/exe", -1 });
	auto_free(binary) struct binary *binary = binary_new(object);
	auto_free(cfi) struct cfi *cfi = cfi_new(object);
	struct code_file file = { FILE_NUMBER, object->path, object, cfi, NULL, binary, 0 };
	auto_vector frame_vector frames = { 0 };
	struct code_mapping code;
	char names[256] = "";

	sample = sampled;
	interrupt = interrupted;
	scene();
	dl_iterate_phdr(find_our_code, &code);

	struct copied_stack copy = {
		.state = saved.state,
		.start = saved.state.sp,
		.bytes = saved.stack,
		.size = sizeof(saved.stack),
		.mappings = &code,
		.mapping_count = 1,
	};
	size_t depth = 2 + (interrupted == BACK_IN_CALLER ? 0 : interrupted);

	assert_int_equal(walk_copied_stack(&copy, depth, find_rule, cfi, &frames), WALK_MAX_STACK);

	auto_free(profile) struct profile *profile =
		profile_of(&file, saved.sampled + code.bias, &frames);

	for_each_node(node, profile, profile->events[0].samples[0].stack) {
		const struct profile_frame *frame = &profile->frames[node->value];

		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
			 *names ? " " : "", profile->functions[frame->lines[0].function].name);
	}
	assert_string_equal(names, expected);
}

TEST(skid_within_a_function_changes_nothing)
{
	check(IN_CALLEE, IN_CALLEE, "callee caller scene");
}

TEST(skid_across_calls_drops_the_callees)
{
	check(IN_CALLER, IN_CALLEE, "caller scene");
	check(IN_CALLER, IN_CALLEES_CALLEE, "caller scene");
}

TEST(skid_across_a_return_puts_the_callee_back)
{
	check(IN_CALLEE, BACK_IN_CALLER, "callee caller scene");
}

TEST(a_function_that_has_only_just_begun_is_no_caller)
{
	struct function_place returned = { .known = true, .start = 0x100 };
	struct function_place stack[] = { { .known = true, .start = 0x200, .at_start = true },
					  { .known = true, .start = 0x300 } };

	assert_int_equal(skid_frames_to_drop(&returned, stack, ARRAY_SIZE(stack)), 1);
}

TEST(a_kernel_instruction_goes_on_top_of_the_user_stack)
{
	struct function_place kernel = { .mapping = 1, .known = true, .start = 0x100 };
	struct function_place user = { .mapping = 2, .known = true, .start = 0x100 };

	assert_int_equal(skid_frames_to_drop(&kernel, &user, 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(skid_within_a_function_changes_nothing),
		cmocka_unit_test(skid_across_calls_drops_the_callees),
		cmocka_unit_test(skid_across_a_return_puts_the_callee_back),
		cmocka_unit_test(a_function_that_has_only_just_begun_is_no_caller),
		cmocka_unit_test(a_kernel_instruction_goes_on_top_of_the_user_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
