#include "tui/terminal.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <termios.h>

#include "base/alloc.h"
#include "tui/keys.h"

/* After the macros of term.h, words such as "lines" can name nothing else. */
#include <term.h>

#define ESCAPE_DELAY_MS 25
#define LONGEST_NOTE 2048

static const int fatal_signals[] = { SIGSEGV, SIGBUS,  SIGABRT, SIGFPE,	 SIGILL,  SIGTRAP, SIGSYS,
				     SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ };

struct terminal {
	SCREEN *screen;
	int quit_fd, signal_fd, poll_fd;
	/* Sockets with a note in each message: any thread can fill them, and a signal handler empty
	 * them. */
	int notes_in, notes_out;
	bool stderr_is_terminal;
	char note[LONGEST_NOTE];

	/* For rescue(), which may not call curses. */
	struct termios shell_modes;
	char *farewell;
};

/* Signal handlers and atexit() take no argument. */
static struct terminal *volatile borrowed;

static bool next_note(struct terminal *terminal)
{
	ssize_t size = read(terminal->notes_out, terminal->note, sizeof(terminal->note) - 1);

	if (size > 0)
		terminal->note[size] = '\0';
	return size > 0;
}

/* Without stdio, for rescue(). A redirected stderr already has them. */
static void print_unread_notes(struct terminal *terminal)
{
	while (terminal->stderr_is_terminal && next_note(terminal)) {
		const struct iovec parts[] = { { NOTE_PREFIX, strlen(NOTE_PREFIX) },
					       { terminal->note, strlen(terminal->note) },
					       { "\n", 1 } };

		(void)!writev(STDERR_FILENO, parts, ARRAY_SIZE(parts));
	}
}

static void rescue(void)
{
	struct terminal *terminal = take(borrowed);

	if (!terminal)
		return;
	(void)!write(STDOUT_FILENO, terminal->farewell, strlen(terminal->farewell));
	tcsetattr(STDOUT_FILENO, TCSANOW, &terminal->shell_modes);
	print_unread_notes(terminal);
}

static void die_of(int number)
{
	rescue();
	raise(number);
}

/* Without delays such as "$<2>", which only tputs() understands. */
static const char *plain(const char *capability)
{
	return capability && !strstr(capability, "$<") ? capability : "";
}

static void prepare_rescue(struct terminal *terminal)
{
	const struct sigaction action = { .sa_handler = die_of, .sa_flags = SA_RESETHAND };

	terminal->farewell = xasprintf("%s%s%s%s", plain(exit_attribute_mode), plain(cursor_normal),
				       plain(keypad_local), plain(exit_ca_mode));
	borrowed = terminal;
	atexit(rescue);
	alloc_on_exhaustion(rescue);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
		struct sigaction before;

		if (!sigaction(fatal_signals[i], NULL, &before) && before.sa_handler == SIG_DFL)
			sigaction(fatal_signals[i], &action, NULL);
	}
}

int terminal_check(struct error *err)
{
	int status;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_usage(
			err,
			"top needs a terminal for its input and output: use 'bpfprof -I 1s' "
			"for a report each second, or 'ssh -t' or 'docker run -it' to get one");

	bool known = setupterm(NULL, STDOUT_FILENO, &status) == OK;
	bool able = known && cursor_address;

	if (known)
		del_curterm(cur_term);
	if (!able)
		return error_set(
			err, 0,
			"top cannot draw on a terminal of type '%.100s': set TERM to one such as "
			"xterm, or use 'bpfprof -I 1s'",
			getenv("TERM") ?: "");
	return 0;
}

/* A full queue must lose a note rather than stop the thread that would read it. */
static void queue_note(void *context, const char *line)
{
	struct terminal *terminal = context;

	if (!terminal->stderr_is_terminal)
		note_print(line);
	(void)!write(terminal->notes_in, line, strlen(line));
}

static int catch_notes(struct terminal *terminal)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
		return -1;
	terminal->notes_out = ends[0];
	terminal->notes_in = ends[1];
	terminal->stderr_is_terminal = isatty(STDERR_FILENO);
	note_set_sink(queue_note, terminal);
	return 0;
}

static int watch(struct terminal *terminal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGWINCH);
	sigaddset(&set, SIGTSTP);
	sigaddset(&set, SIGCONT);
	sigprocmask(SIG_BLOCK, &set, NULL);
	terminal->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	terminal->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (terminal->signal_fd < 0 || terminal->poll_fd < 0 || catch_notes(terminal) < 0)
		return -1;

	const int fds[] = { STDIN_FILENO, terminal->quit_fd, terminal->signal_fd,
			    terminal->notes_out };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		if (epoll_ctl(terminal->poll_fd, EPOLL_CTL_ADD, fds[i],
			      &(struct epoll_event){ .events = EPOLLIN }) < 0)
			return -1;
	}
	return 0;
}

static void set_modes(void)
{
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	typeahead(-1);
	curs_set(0);
	if (!*(getenv("NO_COLOR") ?: "") && start_color() == OK && use_default_colors() == OK) {
		init_pair(PAIR_RED, COLOR_RED, -1);
		init_pair(PAIR_GREEN, COLOR_GREEN, -1);
	}
}

int terminal_open(int quit_fd, struct terminal **ret, struct error *err)
{
	auto_free(terminal) struct terminal *terminal = xmalloc(sizeof(*terminal));

	*terminal = (struct terminal){
		.quit_fd = quit_fd, .signal_fd = -1, .poll_fd = -1, .notes_in = -1, .notes_out = -1
	};
	setlocale(LC_CTYPE, "");
	/* In the background, this stops us until the shell has handed over the terminal. */
	tcdrain(STDOUT_FILENO);
	if (tcgetattr(STDOUT_FILENO, &terminal->shell_modes) < 0 || watch(terminal) < 0)
		return error_from_errno(err, "cannot watch the terminal");
	terminal->screen = newterm(NULL, stdout, stdin);
	if (!terminal->screen)
		return error_set(err, 0,
				 "cannot set up the terminal: check TERM, LINES and COLUMNS");
	/* We suspend by ourselves, not through the handler that curses has just installed. */
	signal(SIGTSTP, SIG_DFL);
	prepare_rescue(terminal);
	set_modes();
	*ret = take(terminal);
	return 0;
}

void terminal_free(struct terminal *terminal)
{
	if (!terminal)
		return;
	if (terminal->screen) {
		if (!isendwin())
			endwin();
		borrowed = NULL;
		delscreen(terminal->screen);
	}
	note_set_sink(NULL, NULL);
	print_unread_notes(terminal);
	cleanup_fd(&terminal->notes_in);
	cleanup_fd(&terminal->notes_out);
	cleanup_fd(&terminal->signal_fd);
	cleanup_fd(&terminal->poll_fd);
	free(terminal->farewell);
	free(terminal);
}

int terminal_fd(const struct terminal *terminal)
{
	return terminal->poll_fd;
}

static bool must_quit(const struct terminal *terminal)
{
	/* A hang-up is reported without being asked for. */
	struct pollfd fds[] = { { .fd = terminal->quit_fd, .events = POLLIN },
				{ .fd = STDIN_FILENO } };

	return poll(fds, ARRAY_SIZE(fds), 0) > 0;
}

static bool in_background(void)
{
	pid_t foreground = tcgetpgrp(STDIN_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

/* A shell's `kill` and `bg` both continue us while the terminal is not ours. */
static void suspend(struct terminal *terminal)
{
	sigset_t stop, pending;

	endwin();
	borrowed = NULL;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	while (!must_quit(terminal) && !sigpending(&pending) && !sigismember(&pending, SIGHUP)) {
		if (!in_background()) {
			borrowed = terminal;
			refresh();
			return;
		}
		raise(SIGSTOP);
	}
}

/* Also after a stop, during which the shell had the terminal and heard of any new size. */
static void start_afresh(void)
{
	struct winsize size;

	reset_prog_mode();
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
}

static int translate(wint_t code, bool is_function_key)
{
	static const struct {
		wint_t code;
		int key;
	} keys[] = {
		{ KEY_UP, PRESS_UP },
		{ KEY_DOWN, PRESS_DOWN },
		{ KEY_LEFT, PRESS_LEFT },
		{ KEY_RIGHT, PRESS_RIGHT },
		{ KEY_PPAGE, PRESS_PAGE_UP },
		{ KEY_NPAGE, PRESS_PAGE_DOWN },
		{ KEY_HOME, PRESS_HOME },
		{ KEY_END, PRESS_END },
		{ KEY_F(1), PRESS_HELP },
		{ KEY_ENTER, PRESS_ENTER },
		{ KEY_BACKSPACE, PRESS_BACKSPACE },
	};

	if (!is_function_key)
		return code == '\b' ? PRESS_BACKSPACE : (int)code;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (keys[i].code == code)
			return keys[i].key;
	}
	return PRESS_OTHER;
}

enum terminal_input terminal_read(struct terminal *terminal, int *key, const char **note)
{
	struct signalfd_siginfo info;
	wint_t code;

	while (read(terminal->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGHUP)
			return INPUT_QUIT;
		if (info.ssi_signo == SIGTSTP)
			suspend(terminal);
		if (!isendwin())
			start_afresh();
	}
	if (must_quit(terminal))
		return INPUT_QUIT;

	if (next_note(terminal)) {
		*note = terminal->note;
		return INPUT_NOTE;
	}

	int kind = get_wch(&code);

	if (kind == ERR)
		return INPUT_NONE;
	if (kind == OK && code == 'L' - '@')
		start_afresh();
	*key = translate(code, kind == KEY_CODE_YES);
	return INPUT_KEY;
}
