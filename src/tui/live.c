#include "tui/live.h"

#include <poll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "tui/draw.h"
#include "tui/keys.h"
#include "tui/terminal.h"

#define FIRST_REFRESH_NS (250 * NS_PER_MS)

/* Returns false when it is time to quit. */
static bool take_input(struct terminal *terminal, struct view *view)
{
	for (;;) {
		const char *text;
		int key;

		switch (terminal_read(terminal, &key, &text)) {
		case INPUT_NONE:
			return true;
		case INPUT_QUIT:
			return false;
		case INPUT_NOTE:
			view_add_note(view, text);
			break;
		case INPUT_KEY:
			if (!keys_press(view, key, draw_page_lines()))
				return false;
			break;
		}
	}
}

static void show(struct recorder *recorder, struct terminal *terminal, struct view *view,
		 uint64_t refresh_ns)
{
	uint64_t next_ns = monotonic_ns() + MIN(refresh_ns, FIRST_REFRESH_NS);

	while (take_input(terminal, view)) {
		draw(view);
		if (view->ended) {
			poll(&(struct pollfd){ .fd = terminal_fd(terminal), .events = POLLIN }, 1,
			     -1);
			continue;
		}

		enum recorder_pause pause = recorder_run(recorder, next_ns, terminal_fd(terminal));
		uint64_t start_ns = monotonic_ns();

		if (pause == RECORDER_WOKEN)
			continue;
		view->ended = pause == RECORDER_TARGETS_EXITED;
		view_add_cut(view,
			     view->ended ? recorder_finish(recorder) : recorder_cut(recorder));

		/* However short -I is, at least half of our time is left for draining. */
		uint64_t now_ns = monotonic_ns();

		next_ns = MAX(start_ns + refresh_ns, now_ns + (now_ns - start_ns));
	}
}

int live_run(struct recorder *recorder, const struct live_options *options, struct profile **ret,
	     struct error *err)
{
	struct terminal *terminal;
	struct view view;

	if (terminal_open(options->quit_fd, &terminal, err) < 0)
		return -1;
	view_init(&view, options->report);
	show(recorder, terminal, &view, options->refresh_ns);
	terminal_free(terminal);
	/* Leaving the alternate screen erased the notes. A redirected stderr already has them. */
	for (size_t i = 0; i < view.notes.size && isatty(STDERR_FILENO); i++)
		note("%s", view.notes.items[i]);
	*ret = view.profile ? take(view.profile) : recorder_finish(recorder);
	view_deinit(&view);
	return 0;
}

int live_browse(struct profile *profile, const struct live_options *options, struct error *err)
{
	auto_free(profile) struct profile *saved = profile;
	struct terminal *terminal;
	struct view view;

	if (terminal_open(options->quit_fd, &terminal, err) < 0)
		return -1;
	view_init(&view, options->report);
	view.ended = view.is_saved = true;
	view_add_cut(&view, take(saved));
	show(NULL, terminal, &view, 0);
	terminal_free(terminal);
	view_deinit(&view);
	return 0;
}
