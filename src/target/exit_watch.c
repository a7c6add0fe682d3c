#include "target/exit_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/vector.h"
#include "target/targets_lookup.h"

/*
 * Threads are polled. They have pidfds only since Linux 6.9, and a main thread's may stay silent
 * until its whole process has gone.
 */
#define THREAD_POLL_NS (100 * NS_PER_MS)

struct watched {
	int fd; /* a process's pidfd, or a thread's stat file */
	bool is_thread;
};

struct exit_watch {
	int epoll, timer;
	VECTOR(struct watched) running;
	bool done;
};

static int wake_on(struct exit_watch *watch, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	return epoll_ctl(watch->epoll, EPOLL_CTL_ADD, fd, &event);
}

int exit_watch_new(struct exit_watch **ret, struct error *err)
{
	auto_free(exit_watch) struct exit_watch *watch = xcalloc(1, sizeof(*watch));

	watch->epoll = epoll_create1(EPOLL_CLOEXEC);
	watch->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (watch->epoll < 0 || watch->timer < 0 || wake_on(watch, watch->timer) < 0)
		return error_from_errno(err, "cannot watch the targets");
	*ret = take(watch);
	return 0;
}

void exit_watch_free(struct exit_watch *watch)
{
	if (!watch)
		return;
	vector_for_each(task, &watch->running)
		close(task->fd);
	vector_deinit(&watch->running);
	cleanup_fd(&watch->epoll);
	cleanup_fd(&watch->timer);
	free(watch);
}

static bool has_exited(struct watched task)
{
	char stat[256] = "";

	if (!task.is_thread)
		return poll(&(struct pollfd){ .fd = task.fd, .events = POLLIN }, 1, 0) > 0;
	if (pread(task.fd, stat, sizeof(stat) - 1, 0) < 0)
		return errno == ESRCH;

	/* "tid (name) state ...", where the name may hold anything. */
	const char *name_end = strrchr(stat, ')');
	return name_end && (name_end[2] == 'Z' || name_end[2] == 'X');
}

static int explain_missing_process(pid_t pid, struct error *err)
{
	pid_t process = lookup_process_of(pid);

	if (process && process != pid)
		return error_set(err, ESRCH,
				 "%d is a thread of process %d: use -t %d for the thread, "
				 "or -p %d for the process",
				 pid, process, pid, process);
	return error_set(err, ESRCH, "no such process: %d; give the pid of one that is running",
			 pid);
}

int exit_watch_add_process(struct exit_watch *watch, pid_t pid, struct error *err)
{
	auto_close int fd = syscall(SYS_pidfd_open, pid, 0);

	if (fd < 0 && (errno == ESRCH || errno == EINVAL || errno == ENOENT))
		return explain_missing_process(pid, err);
	if (fd < 0 || wake_on(watch, fd) < 0)
		return error_from_errno(err, "cannot watch process %d", pid);
	if (has_exited((struct watched){ .fd = fd }))
		return error_set(err, ESRCH, "process %d has exited; give one that is running",
				 pid);
	vector_push(&watch->running, (struct watched){ .fd = take_fd(fd) });
	return 0;
}

int exit_watch_add_thread(struct exit_watch *watch, pid_t tid, struct error *err)
{
	const struct timespec interval = { .tv_nsec = THREAD_POLL_NS };
	auto_mem char *path = xasprintf("/proc/%d/task/%d/stat", tid, tid);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 && (errno == ENOENT || errno == ESRCH))
		return error_set(err, ESRCH,
				 "no such thread: %d; give the id of one that is running", tid);
	if (fd < 0 ||
	    timerfd_settime(watch->timer, 0, &(struct itimerspec){ interval, interval }, NULL) < 0)
		return error_from_errno(err, "cannot watch thread %d", tid);
	if (has_exited((struct watched){ .fd = fd, .is_thread = true }))
		return error_set(err, ESRCH, "thread %d has exited; give one that is running", tid);
	vector_push(&watch->running, (struct watched){ .fd = take_fd(fd), .is_thread = true });
	return 0;
}

int exit_watch_fd(const struct exit_watch *watch)
{
	return watch->epoll;
}

/* Quietens the descriptor: takes the timer's ticks and drops the pidfds that have fired. */
static void acknowledge(struct exit_watch *watch)
{
	struct epoll_event event;
	uint64_t ticks;

	while (epoll_wait(watch->epoll, &event, 1, 0) > 0) {
		if (event.data.fd != watch->timer)
			epoll_ctl(watch->epoll, EPOLL_CTL_DEL, event.data.fd, NULL);
		else if (read(watch->timer, &ticks, sizeof(ticks)) < 0)
			return;
	}
}

bool exit_watch_done(struct exit_watch *watch)
{
	if (!watch->running.size)
		return watch->done;

	acknowledge(watch);
	/* One that still runs settles the question, so the others need no look. */
	while (watch->running.size && has_exited(watch->running.items[watch->running.size - 1]))
		close(watch->running.items[--watch->running.size].fd);

	watch->done = !watch->running.size;
	if (watch->done)
		timerfd_settime(watch->timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 },
				NULL);
	return watch->done;
}
