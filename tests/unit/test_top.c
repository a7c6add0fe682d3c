/* top's view, driven by keys and cuts, without a terminal. */
#include "base/alloc.h"
#include "base/clock.h"
#include "sketch.h"
#include "tui/keys.h"
#include "unit.h"

#define auto_view __attribute__((cleanup(view_deinit)))

static const struct profile_task server = { .pid = 1, .comm = "server" },
				 worker = { .pid = 2, .comm = "server" },
				 shell = { .pid = 3, .comm = "shell" };

static struct profile_builder *one_second(void)
{
	struct profile_builder *builder = profile_builder_new();

	profile_builder_set_time(builder, NS_PER_SECOND, NS_PER_SECOND);
	profile_builder_event(builder, &(struct profile_event_info){ .name = "cpu-clock" });
	return builder;
}

static struct profile *busy_cut(void)
{
	struct profile_builder *builder = one_second();

	sketch_add(builder, 0, server, "main|serve|l:read", 40, 40);
	sketch_add(builder, 0, server, "main|serve|serve|serve", 20, 20);
	sketch_add(builder, 0, worker, "main|batch+serve", 10, 10);
	sketch_add(builder, 0, shell, "main|prompt|serve", 30, 30);
	profile_builder_add_loss(builder, 0, "full", 2);
	return profile_builder_finish(builder);
}

static struct profile *cut_of(const char *stack, uint64_t count)
{
	struct profile_builder *builder = one_second();

	sketch_add(builder, 0, server, stack, count, count);
	return profile_builder_finish(builder);
}

static void press(struct view *view, const char *keys)
{
	for (; *keys; keys++)
		assert_true(keys_press(view, *keys, 10));
}

static void start(struct view *view)
{
	static struct report_options options;

	options = report_options_default();
	view_init(view, &options);
	view_add_cut(view, busy_cut());
}

static const char *selected(const struct view *view, enum sort_key key)
{
	return row_value(view->keys, view_selected_row(view), key).text;
}

static void assert_call(const struct view *view, size_t line, const char *symbol, uint64_t weight)
{
	assert_string_equal(view_call(view, line)->site.symbol, symbol);
	assert_int_equal(view_call(view, line)->weight, weight);
}

TEST(calls_count_each_stack_once_and_only_the_rows_tasks)
{
	auto_view struct view view;

	start(&view);
	press(&view, "j\n");
	assert_string_equal(view.visits.items->symbol, "serve");
	assert_int_equal(view.calls.total, 70);
	assert_int_equal(view.calls.self, 30);
	assert_int_equal(view.calls.callers.size, 3);
	assert_call(&view, 0, "main", 60);
	assert_call(&view, 1, "serve", 20);
	assert_call(&view, 2, "batch", 10);
	assert_call(&view, 3, "read", 40);
	assert_call(&view, 4, "serve", 20);
	assert_null(view_call(&view, 5));

	press(&view, "jjj\n");
	assert_call(&view, 0, "serve", 40);
	press(&view, "\033\033");
	assert_int_equal(view.page, PAGE_ROWS);
	assert_string_equal(selected(&view, SORT_SYMBOL), "serve");
}

TEST(zooms_and_searches_narrow_and_escape_widens)
{
	auto_view struct view view;

	start(&view);
	press(&view, "p");
	assert_int_equal(view.histogram->weight, 70);
	press(&view, "/REA\nd\033");
	assert_int_equal(view.histogram->rows.size, 1);
	assert_string_equal(view.zoomed_library, "libc.so.6");
	press(&view, "\033");
	assert_int_equal(view.histogram->rows.size, 4);
	press(&view, "\033gggjj\n");
	assert_int_equal(view.histogram->weight, 10);
	assert_string_equal(selected(&view, SORT_SYMBOL), "main");
}

TEST(orders_go_round)
{
	auto_view struct view view;

	start(&view);
	press(&view, "o");
	assert_string_equal(selected(&view, SORT_SYMBOL), "read");
	press(&view, "o");
	assert_string_equal(selected(&view, SORT_SYMBOL), "batch");
	press(&view, "o");
	assert_string_equal(selected(&view, SORT_SYMBOL), "main");
}

TEST(the_cursor_follows_its_row_once_it_has_moved)
{
	auto_view struct view view;

	start(&view);
	view_add_cut(&view, cut_of("first", 1000));
	assert_string_equal(selected(&view, SORT_SYMBOL), "first");
	press(&view, "j");
	view_add_cut(&view, cut_of("second", 2000));
	assert_string_equal(selected(&view, SORT_SYMBOL), "main");
}

TEST(old_cuts_leave_and_a_pause_misses_none)
{
	auto_view struct view view;

	start(&view);
	press(&view, " ");
	for (int i = 0; i < 30; i++)
		view_add_cut(&view, cut_of("later", 1));
	assert_int_equal(view_event(&view)->reported, 100);
	press(&view, " ");
	assert_int_equal(view_event(&view)->reported, 10);
	assert_int_equal(view.lost_since_start, 2);

	press(&view, "ww");
	for (int i = 0; i < 100; i++)
		view_add_cut(&view, cut_of("later", 1));
	assert_int_equal(view_event(&view)->reported, 110);
	press(&view, "z");
	view_add_cut(&view, cut_of("later", 1));
	assert_int_equal(view_event(&view)->reported, 1);
}

TEST(memory_is_bounded_when_every_stack_is_new)
{
	struct recent recent = { .window_ns = RECENT_SINCE_START, .budget = 1 << 20 };

	for (int cut = 0; cut < 100; cut++) {
		struct profile_builder *builder = one_second();
		size_t size = 0;

		for (int i = 0; i < 100; i++) {
			auto_mem char *stack = xasprintf("main|f%d_%d", cut, i);

			sketch_add(builder, 0, server, stack, 1, 1);
		}
		recent_add(&recent, profile_builder_finish(builder));
		vector_for_each(slice, &recent.slices)
			size += slice->size;
		assert_in_range(size, 1, recent.budget);
	}

	auto_free(profile) struct profile *sum = recent_sum(&recent);

	assert_true(recent.over_budget);
	assert_in_range(sum->events[0].sample_count, 1000, 5000);
	recent_clear(&recent);
}

TEST(any_keys_are_safe_before_between_and_without_samples)
{
	static const int keys[] = { PRESS_UP,
				    PRESS_DOWN,
				    PRESS_END,
				    PRESS_HOME,
				    PRESS_PAGE_DOWN,
				    PRESS_ENTER,
				    PRESS_ENTER,
				    PRESS_ESCAPE,
				    PRESS_BACKSPACE,
				    PRESS_OTHER,
				    '/',
				    'o',
				    'g',
				    'p',
				    'd',
				    'e',
				    'w',
				    'z',
				    ' ',
				    'n',
				    'h',
				    0x4e16 };
	const char *const sorts[] = { "comm,dso,symbol", "symbol", "cpu", "parent,srcline,unit" };
	unsigned short seed[3] = { 1, 2, 3 };

	for (size_t run = 0; run < 40; run++) {
		struct report_options options = sketch_options(sorts[run % ARRAY_SIZE(sorts)]);
		auto_view struct view view;

		view_init(&view, &options);
		for (int step = 0; step < 300; step++) {
			if (step % 20 == 19)
				view_add_cut(&view, nrand48(seed) % 2
							    ? busy_cut()
							    : profile_builder_finish(one_second()));
			assert_true(keys_press(&view, keys[nrand48(seed) % ARRAY_SIZE(keys)], 10));
			if (view_selected_row(&view))
				assert_true(view.row_cursor.line < view.histogram->rows.size);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_count_each_stack_once_and_only_the_rows_tasks),
		cmocka_unit_test(zooms_and_searches_narrow_and_escape_widens),
		cmocka_unit_test(orders_go_round),
		cmocka_unit_test(the_cursor_follows_its_row_once_it_has_moved),
		cmocka_unit_test(old_cuts_leave_and_a_pause_misses_none),
		cmocka_unit_test(memory_is_bounded_when_every_stack_is_new),
		cmocka_unit_test(any_keys_are_safe_before_between_and_without_samples),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
