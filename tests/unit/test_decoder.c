/* Hand-made buffers, as the BPF programs would leave them. */
#include "unit.h"

#include <string.h>

#include "base/alloc.h"
#include "collect/decoder.h"

#define KERNEL 0xffffffff81000000

/* A letter stands for a frame: in a file if it is small, and in the kernel if it is a capital. */
struct made_record {
	const char *kernel; /* innermost first */
	const char *user;   /* outermost first */
	uint16_t shared;
	uint32_t writer, tid;
	char sampled; /* if not the innermost frame */
	enum walk_end end;
	bool kernel_cut;
	uint64_t count;
};

static struct aggregate aggregate;
static struct cgroups cgroups;
static struct runtime_tables tables;
static struct event event;
static const event_list events = { &event, 1, 1 };
static uint32_t last_use[FILE_USE_SLOTS];
static struct decoder decoder;
static struct buffer buffer;

static int start(void **state __attribute__((unused)))
{
	aggregate_init(&aggregate);
	cgroups_init(&cgroups);
	decoder = (struct decoder){ .events = &events,
				    .kernel = kernel_code_new(),
				    .runtimes = runtimes_new(&tables),
				    .cgroups = &cgroups,
				    .aggregate = &aggregate,
				    .last_use = last_use,
				    .now = 9 };
	buffer = (struct buffer){ .bytes = xcalloc(2, BLOCK_BYTES) };
	return 0;
}

static int end(void **state __attribute__((unused)))
{
	free(buffer.bytes);
	runtimes_free(decoder.runtimes);
	kernel_code_free(decoder.kernel);
	cgroups_deinit(&cgroups);
	aggregate_deinit(&aggregate);
	return 0;
}

static uint64_t word_of(char letter)
{
	return letter < 'a' ? KERNEL + 16 * letter + 8 : file_frame(FILE_FIRST, letter);
}

static struct count_record *put_record(struct made_record made)
{
	struct count_record *record = (struct count_record *)(buffer.bytes + buffer.size);
	auto_mem char *letters = xasprintf("%s%s", made.kernel ?: "", made.user);
	size_t count = strlen(letters);

	*record = (struct count_record){
		.header = { sizeof(*record) + 8 * count, RECORD_COUNT },
		.context = { .sampled =
				     word_of(made.sampled ?: letters[made.kernel ? 0 : count - 1]),
			     .task = { .cgroup = 1, .tid = made.tid, .comm = "app" } },
		.count = made.count ?: 1,
		.period = 100 * (made.count ?: 1),
		.writer = made.writer,
		.kernel_depth = count - strlen(made.user),
		.user_depth = strlen(made.user),
		.shared_depth = made.shared,
		.end = made.end ?: WALK_ROOT,
		.kernel_cut = made.kernel_cut,
	};
	for (size_t i = 0; i < count; i++)
		record->words[i] = word_of(letters[i]);
	buffer.size += record->header.size;
	buffer.events[0].taken += record->count;
	return record;
}

#define PUT(...) put_record((struct made_record){ __VA_ARGS__ })

static void drain(void)
{
	decode_buffer(&decoder, &buffer);
	buffer = (struct buffer){ .bytes = memset(buffer.bytes, 0, buffer.size) };
}

static uint64_t kernel_address(uint64_t word)
{
	return ((const struct kernel_frame *)intern_key(&aggregate.kernel_frames, word, NULL))
		->address;
}

static char letter_of(uint32_t frame)
{
	uint64_t word = aggregate.frames.items[frame];

	if (frame_kind(word) == FRAME_OF_KERNEL)
		return (kernel_address(word) - KERNEL) / 16;
	return word == FRAME_TRUNCATED ? '?' : frame_offset(word);
}

/* The sums in order, each as its stack from the root, any other sampled frame, and its count. */
static void expect(const char *expected)
{
	drain();

	const struct tree_node *nodes = aggregate.stacks.nodes.items;
	char text[256] = "", *at = text;

	for (uint32_t id = 0; id < aggregate.keys.count; id++) {
		const struct sum_key *key = intern_key(&aggregate.keys, id, NULL);
		char stack[32] = "", *root = stack + sizeof(stack) - 1;

		for (uint32_t node = key->node; node != NO_NODE; node = nodes[node].parent)
			*--root = letter_of(nodes[node].value);
		at += sprintf(at, "%s%s", id ? " " : "", root);
		if (key->sampled != NO_FRAME)
			at += sprintf(at, "@%c", letter_of(key->sampled));
		at += sprintf(at, "=%d", (int)aggregate.sums.items[id].count);
		assert_int_equal(aggregate.sums.items[id].period,
				 100 * aggregate.sums.items[id].count);
	}
	assert_string_equal(text, expected);
}

TEST(equal_stacks_add_up_across_records_and_buffers)
{
	PUT(.user = "abc", .count = 2);
	PUT(.user = "", .shared = 3, .sampled = 'c');
	drain();
	PUT(.user = "abc", .writer = 1, .count = 4);
	expect("abc=7");
	assert_int_equal(aggregate.stacks.nodes.size, 3);
	assert_int_equal(aggregate.events[0].taken, 7);
	assert_int_equal(aggregate.walk_ends[0][WALK_ROOT], 7);
	assert_int_equal(last_use[FILE_FIRST], 9);
}

TEST(shared_frames_are_those_of_the_same_writer)
{
	PUT(.user = "abc");
	PUT(.user = "xbc", .writer = 3);
	PUT(.user = "d", .shared = 2);
	PUT(.user = "d", .shared = 2, .writer = 3);
	PUT(.user = "", .shared = 1, .sampled = 'a');
	PUT(.user = "e", .shared = 1);
	expect("abc=1 xbc=1 abd=1 xbd=1 a=1 ae=1");
}

TEST(shared_frames_do_not_share_a_truncated_root)
{
	PUT(.user = "abc", .end = WALK_MAX_STACK);
	PUT(.user = "c", .shared = 2);
	PUT(.user = "c", .shared = 2, .end = WALK_MAX_STACK);
	expect("?abc=2 abc=1");
	assert_int_equal(aggregate.walk_ends[0][WALK_MAX_STACK], 2);
}

TEST(kernel_frames_lie_inside_and_callers_point_at_their_calls)
{
	PUT(.kernel = "LK", .user = "ab");
	PUT(.kernel = "LK", .user = "", .shared = 2, .kernel_cut = true);
	PUT(.user = "c", .shared = 2);
	expect("abKL=1 ab?KL=1 abc=1");
	assert_int_equal(kernel_address(0), word_of('K') - 1);
	assert_int_equal(kernel_address(1), word_of('L'));
	assert_int_equal(aggregate.walk_ends[0][WALK_KERNEL_MAX_STACK], 1);
}

TEST(threads_and_precise_addresses_stay_apart)
{
	PUT(.user = "ab", .tid = 1);
	PUT(.user = "ab", .tid = 2);
	PUT(.user = "ab", .tid = 1, .sampled = 'z');
	expect("ab=1 ab=1 ab@z=1");
	assert_int_equal(aggregate.label_sets.count, 2);
}

TEST(the_unused_end_of_a_block_is_skipped)
{
	PUT(.user = "ab");
	buffer.size = BLOCK_BYTES;
	PUT(.user = "c", .shared = 1);
	expect("ab=1 ac=1");
}

#define WITH_DECODER(test) cmocka_unit_test_setup_teardown(test, start, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_DECODER(equal_stacks_add_up_across_records_and_buffers),
		WITH_DECODER(shared_frames_are_those_of_the_same_writer),
		WITH_DECODER(shared_frames_do_not_share_a_truncated_root),
		WITH_DECODER(kernel_frames_lie_inside_and_callers_point_at_their_calls),
		WITH_DECODER(threads_and_precise_addresses_stay_apart),
		WITH_DECODER(the_unused_end_of_a_block_is_skipped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
