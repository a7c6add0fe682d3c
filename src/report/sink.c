#include "report/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

#define BUFFER_SIZE (64 << 10)
#define READER_POLL_MS 20
/* After a signal to stop, a reader that takes nothing for this long is given up. */
#define READER_PATIENCE_MS 1000

/* Commands block these signals, so nothing else would end a wait for a reader. */
static bool asked_to_stop(void)
{
	sigset_t pending;

	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

static bool wait_for_room(int fd)
{
	struct pollfd room = { .fd = fd, .events = POLLOUT };

	for (int waited_ms = 0; !poll(&room, 1, READER_POLL_MS); waited_ms += READER_POLL_MS) {
		if (!asked_to_stop())
			waited_ms = 0;
		else if (waited_ms >= READER_PATIENCE_MS)
			return false;
	}
	return true;
}

static ssize_t sink_write(void *cookie, const char *bytes, size_t size)
{
	struct sink *sink = cookie;
	size_t done = 0;

	while (done < size && !sink->failure) {
		if (!wait_for_room(sink->fd)) {
			sink->failure = EINTR;
			break;
		}

		ssize_t written =
			write(sink->fd, bytes + done, MIN(size - done, sink->most_at_once));

		if (written >= 0)
			done += written;
		else if (errno != EAGAIN && errno != EINTR)
			sink->failure = errno;
	}
	return done;
}

void sink_open(struct sink *sink, int fd)
{
	*sink = (struct sink){ .buffer = xmalloc(BUFFER_SIZE),
			       .fd = fd,
			       .most_at_once = lseek(fd, 0, SEEK_CUR) < 0 ? PIPE_BUF : SIZE_MAX };
	sink->stream =
		must_have(fopencookie(sink, "w", (cookie_io_functions_t){ .write = sink_write }));
	setvbuf(sink->stream, sink->buffer, _IOFBF, BUFFER_SIZE);
}

int sink_close(struct sink *sink)
{
	fclose(sink->stream);
	free(sink->buffer);
	return sink->failure;
}

/* A plain open() of a FIFO would block until it has a reader. */
int open_in_place(const char *path)
{
	for (;;) {
		int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
		struct stat file;

		if (fd >= 0 || errno != ENXIO || stat(path, &file) < 0 || !S_ISFIFO(file.st_mode))
			return fd;
		poll(NULL, 0, READER_POLL_MS);
		if (asked_to_stop()) {
			errno = EINTR;
			return -1;
		}
	}
}
