#include "unit.h"

#include <ftw.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "kernel/kernel_code.h"
#include "kernel/kernel_listing.h"

#define IMAGE                         \
	"0000 A fixed_percpu_data\n"  \
	"1000 T _stext\n"             \
	"1000 T startup\n"            \
	"1100 t __pfx_memcpy\n"       \
	"1110 T __memcpy\n"           \
	"1110 T memcpy\n"             \
	"1200 t __do_sys_getpid\n"    \
	"1200 T __ia32_sys_getpid\n"  \
	"1200 T __x64_sys_getpid\n"   \
	"1300 T __sched_text_start\n" \
	"1300 t __schedule\n"         \
	"1400 T _etext\n"             \
	"2000 D jiffies\n"            \
	"3000 t freed_after_boot\n"
#define XFS_LOADED "xfs 16384 1 - Live 0x10000 (E)\n"
#define XFS_SYMBOLS "10100 t xfs_last\t[xfs]\n10000 t xfs_first\t[xfs]\n10010 t $x\t[xfs]\n"

static char root[32];
static struct loaded_code program;
static int listings;

static void put(const char *name, const char *text)
{
	auto_mem char *path = xasprintf("%s/%s", root, name), *draft = xasprintf("%s~", path);
	auto_fclose FILE *stream = fopen(draft, "w");

	fputs(text, stream);
	/* A new inode, as sysfs gives to each load of a module. */
	assert_int_equal(rename(draft, path), 0);
}

/* The file stays open, so it is rewritten in place. */
static void send_uevent(void)
{
	static int number;
	auto_mem char *path = xasprintf("%s/sys/kernel/uevent_seqnum", root);
	auto_fclose FILE *stream = fopen(path, "w");

	fprintf(stream, "%d\n", ++number);
}

static uint32_t next_program(uint32_t id)
{
	return program.name && program.serial > id ? program.serial : 0;
}

static void add_program(struct kernel_listing *listing,
			struct bpf_programs *programs __attribute__((unused)))
{
	struct loaded_code copy = program;

	listings++;
	if (!copy.name)
		return;
	copy.name = xstrdup(copy.name);
	vector_push(&listing->code, copy);
}

static int boot(void **state)
{
	const char *directories[] = { "proc", "sys", "sys/module", "sys/kernel" };

	snprintf(root, sizeof(root), "/tmp/bpfprof-test-XXXXXX");
	assert_non_null(mkdtemp(root));
	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		auto_mem char *path = xasprintf("%s/%s", root, directories[i]);

		assert_int_equal(mkdir(path, 0700), 0);
	}
	put("proc/kallsyms", IMAGE XFS_SYMBOLS);
	put("proc/modules", XFS_LOADED);
	put("sys/module/xfs", "");
	program = (struct loaded_code){ 0x12000, 0x40, 7, false, "bpf_prog_old" };
	send_uevent();
	listings = 0;
	*state = kernel_code_new_from(
		&(struct kernel_source){ root, add_program, next_program, false });
	kernel_code_refresh(*state);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
			int type __attribute__((unused)), struct FTW *place __attribute__((unused)))
{
	return remove(path);
}

static int shut_down(void **state)
{
	kernel_code_free(*state);
	return nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void expect_of(struct kernel_code *code, uint32_t owner, uint64_t address,
		      const char *expected)
{
	struct kernel_name name = kernel_code_name(code, owner, address);
	auto_mem char *text = xasprintf("%s %s", name.object, name.function ?: "-");

	assert_string_equal(text, expected);
}

static void expect(struct kernel_code *code, uint64_t address, const char *expected)
{
	expect_of(code, kernel_code_owner(code, address), address, expected);
}

TEST(the_image_is_named_within_its_text)
{
	expect(*state, 0x0fff, "[unknown] -");
	expect(*state, 0x1000, "[kernel.kallsyms] startup");
	expect(*state, 0x1108, "[kernel.kallsyms] -");
	expect(*state, 0x11ff, "[kernel.kallsyms] memcpy");
	expect(*state, 0x1200, "[kernel.kallsyms] __x64_sys_getpid");
	expect(*state, 0x13ff, "[kernel.kallsyms] __schedule");
	expect(*state, 0x1400, "[unknown] -");
	expect(*state, 0x3001, "[unknown] -");
	assert_false(kernel_code_hidden(*state));
}

TEST(modules_and_programs_are_named_within_their_code)
{
	expect(*state, 0x10020, "[xfs] xfs_first");
	expect(*state, 0x10fff, "[xfs] xfs_last");
	expect(*state, 0x11000, "[unknown] -");
	expect(*state, 0x1203f, "[bpf] bpf_prog_old");
	expect(*state, 0x12040, "[unknown] -");
}

TEST(a_module_never_gets_its_successors_names)
{
	uint32_t xfs = kernel_code_owner(*state, 0x10020);

	put("proc/modules", "nfs 16384 1 - Live 0x10000\n");
	put("proc/kallsyms", IMAGE "10000 t nfs_first\t[nfs]\n");
	send_uevent();
	expect_of(*state, xfs, 0x10020, "[xfs] -");
	assert_int_equal(kernel_code_name(*state, xfs, 0x10020).base, 0x10000);
	kernel_code_refresh(*state);
	expect(*state, 0x10020, "[unknown] -");
	kernel_code_refresh(*state);
	expect(*state, 0x10020, "[nfs] nfs_first");
	expect_of(*state, xfs, 0x10020, "[xfs] -");
}

TEST(a_rebuilt_module_at_the_same_address_is_another_module)
{
	uint32_t first_load = kernel_code_owner(*state, 0x10020);

	expect(*state, 0x10020, "[xfs] xfs_first");
	put("sys/module/xfs", "");
	put("proc/kallsyms", IMAGE "10000 t xfs_rebuilt\t[xfs]\n");
	send_uevent();
	kernel_code_refresh(*state);
	expect(*state, 0x10020, "[unknown] -");
	kernel_code_refresh(*state);
	expect(*state, 0x10020, "[xfs] xfs_rebuilt");
	expect_of(*state, first_load, 0x10020, "[xfs] xfs_first");
}

TEST(a_program_never_gets_its_successors_name)
{
	uint32_t old = kernel_code_owner(*state, 0x12000);

	program = (struct loaded_code){ 0x12000, 0x40, 8, false, "bpf_prog_new" };
	kernel_code_refresh(*state);
	expect(*state, 0x12000, "[unknown] -");
	kernel_code_refresh(*state);
	expect(*state, 0x12000, "[bpf] bpf_prog_new");
	expect_of(*state, old, 0x12000, "[bpf] bpf_prog_old");
}

TEST(records_of_unloaded_code_are_used_again)
{
	uint32_t xfs = kernel_code_owner(*state, 0x10020);

	expect(*state, 0x10020, "[xfs] xfs_first");
	for (int serial = 8; serial < 100; serial++) {
		program = (struct loaded_code){ 0x12000, 0x40, serial, false, "bpf_prog_new" };
		kernel_code_refresh(*state);
		kernel_code_refresh(*state);
		expect(*state, 0x12000, "[bpf] bpf_prog_new");
		assert_in_range(kernel_code_owner(*state, 0x12000), 1, 3);
		kernel_code_forget_unloaded_before(*state, kernel_code_mark(*state));
	}
	expect_of(*state, xfs, 0x10020, "[xfs] xfs_first");
	expect(*state, 0x11ff, "[kernel.kallsyms] memcpy");
}

TEST(nothing_is_listed_again_until_something_is_loaded)
{
	for (int i = 0; i < 10; i++) {
		kernel_code_refresh(*state);
		expect(*state, 0x10020, "[xfs] xfs_first");
		expect(*state, 0x12000, "[bpf] bpf_prog_old");
	}
	assert_int_equal(listings, 1);
}

TEST(code_replaced_between_the_refresh_and_the_swap_has_no_owner)
{
	kernel_code_refresh(*state);
	put("sys/module/xfs", "");
	program = (struct loaded_code){ 0x12000, 0x40, 8, false, "bpf_prog_new" };
	expect(*state, 0x10020, "[unknown] -");
	expect(*state, 0x12000, "[unknown] -");
}

TEST(an_owner_outlives_every_segment_that_holds_it)
{
	uint64_t earlier = kernel_code_mark(*state);
	uint32_t old = kernel_code_owner(*state, 0x12000);

	program = (struct loaded_code){ 0x12000, 0x40, 8, false, "bpf_prog_new" };
	kernel_code_refresh(*state);

	uint64_t holding = kernel_code_mark(*state);

	kernel_code_forget_unloaded_before(*state, earlier);
	expect_of(*state, old, 0x12000, "[bpf] bpf_prog_old");
	kernel_code_forget_unloaded_before(*state, holding);
	expect_of(*state, old, 0x12000, "[unknown] -");
}

#define SEGMENTS 500

struct handover {
	struct kernel_code *code;
	int pipe[2];
};

struct closed_segment {
	uint64_t mark, start;
	uint32_t owner;
};

static void *collect(void *argument)
{
	struct handover *handover = argument;

	for (uint64_t i = 0; i < SEGMENTS; i++) {
		struct closed_segment segment = { .start = 0x12000 - i };

		program =
			(struct loaded_code){ segment.start, 0x400, 8 + i, false, "bpf_prog_new" };
		kernel_code_refresh(handover->code);
		kernel_code_refresh(handover->code);
		segment.owner = kernel_code_owner(handover->code, 0x12000);
		segment.mark = kernel_code_mark(handover->code);
		if (write(handover->pipe[1], &segment, sizeof(segment)) < 0)
			break;
	}
	close(handover->pipe[1]);
	return NULL;
}

TEST(one_thread_names_while_another_collects)
{
	struct handover handover = { .code = *state };
	struct closed_segment segment;
	struct thread collector;
	int right = 0;

	assert_int_equal(pipe(handover.pipe), 0);
	assert_true(thread_start_helper(&collector, collect, &handover));
	while (read(handover.pipe[0], &segment, sizeof(segment)) > 0) {
		right += kernel_code_name(*state, segment.owner, 0x12000).start == segment.start;
		kernel_code_forget_unloaded_before(*state, segment.mark);
	}
	thread_join(&collector);
	close(handover.pipe[0]);
	assert_int_equal(right, SEGMENTS);
}

TEST(hidden_addresses_are_noticed)
{
	put("proc/kallsyms", "0000 T _stext\n0000 T startup\n0000 T _etext\n");
	expect(*state, 0x1000, "[kernel.kallsyms] -");
	assert_true(kernel_code_hidden(*state));
}

#define with_kernel(test) cmocka_unit_test_setup_teardown(test, boot, shut_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_kernel(the_image_is_named_within_its_text),
		with_kernel(modules_and_programs_are_named_within_their_code),
		with_kernel(a_module_never_gets_its_successors_names),
		with_kernel(a_rebuilt_module_at_the_same_address_is_another_module),
		with_kernel(a_program_never_gets_its_successors_name),
		with_kernel(records_of_unloaded_code_are_used_again),
		with_kernel(nothing_is_listed_again_until_something_is_loaded),
		with_kernel(code_replaced_between_the_refresh_and_the_swap_has_no_owner),
		with_kernel(an_owner_outlives_every_segment_that_holds_it),
		with_kernel(one_thread_names_while_another_collects),
		with_kernel(hidden_addresses_are_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
