#include "sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/thread.h"
#include "base/vector.h"
#include "sandbox/message.h"

#define SOCKET_FD (STDERR_FILENO + 1)

/* The helper is a fork of ours, so a function's address is the same there. */
struct helper_command {
	sandbox_body *body; /* NULL: kill the child */
	uint64_t argument, id;
};

struct helper_child {
	uint64_t id;
	pid_t pid;
};

typedef VECTOR(struct helper_child) helper_children;

static struct {
	pthread_mutex_t lock;
	int socket;
	pid_t pid, parent;
	uint64_t last_id;
} helper = { .lock = PTHREAD_MUTEX_INITIALIZER, .socket = -1 };

/* A child is reaped only here, so until then its pid cannot be another process's. */
static void kill_and_reap(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

static void kill_child(helper_children *children, uint64_t id)
{
	vector_for_each(child, children) {
		if (child->id == id) {
			kill_and_reap(child->pid);
			*child = children->items[--children->size];
			return;
		}
	}
}

static void fork_child(helper_children *children, const struct helper_command *command, int socket)
{
	pid_t pid = fork();

	if (pid == 0) {
		dup2(socket, SOCKET_FD);
		close(socket);
		command->body(SOCKET_FD, command->argument);
		_exit(EXIT_SUCCESS);
	}
	if (pid > 0)
		vector_push(children, (struct helper_child){ command->id, pid });
}

/* The rest are other users' binaries, the kernel maps, the reports and the server's sockets. */
static void keep_only(int socket)
{
	dup2(socket, SOCKET_FD);
	close_range(SOCKET_FD + 1, ~0U, 0);
	close_range(0, STDERR_FILENO, 0);
	/* The main process says what went wrong. Even without /dev, these numbers must be taken. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (open("/dev/null", O_RDWR) < 0)
			eventfd(0, EFD_NONBLOCK);
	}
}

/* All signals stay blocked: our handlers are not for it, and nor is Ctrl-C. */
static __attribute__((noreturn)) void be_helper(int socket)
{
	helper_children children = { 0 };
	struct helper_command command;
	int fds[MESSAGE_FDS];

	keep_only(socket);
	thread_step_back(0);
	/* If it were ignored, children would reap themselves. */
	signal(SIGCHLD, SIG_DFL);
	while (message_receive(SOCKET_FD, &command, sizeof(command), fds)) {
		if (!command.body)
			kill_child(&children, command.id);
		else if (fds[0] >= 0)
			fork_child(&children, &command, fds[0]);
		cleanup_fd(&fds[0]);
	}
	vector_for_each(child, &children)
		kill_and_reap(child->pid);
	_exit(EXIT_SUCCESS);
}

static void stop_helper(void)
{
	if (helper.socket < 0)
		return;
	shutdown(helper.socket, SHUT_RDWR);
	close(take_fd(helper.socket));
	TEMP_FAILURE_RETRY(waitpid(helper.pid, NULL, 0));
}

/* Waiting leaves no orphan, and adds the workers' CPU time to what `time` reports for us. */
static void stop_at_exit(void)
{
	if (helper.parent == getpid() && pthread_mutex_trylock(&helper.lock) == 0) {
		stop_helper();
		pthread_mutex_unlock(&helper.lock);
	}
}

static void start_helper(void)
{
	sigset_t all, before;
	int ends[2];

	if (helper.socket >= 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	helper.pid = fork();
	if (helper.pid == 0)
		be_helper(ends[1]);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	close(ends[1]);
	if (helper.pid < 0)
		close(ends[0]);
	else
		helper.socket = ends[0];
	if (!take_leaving(helper.parent, getpid()))
		atexit(stop_at_exit);
}

void sandbox_start(void)
{
	pthread_mutex_lock(&helper.lock);
	start_helper();
	pthread_mutex_unlock(&helper.lock);
}

static bool send_command(const struct helper_command *command, int fd)
{
	return message_send(helper.socket, command, sizeof(*command), (int[]){ fd, -1, -1 });
}

bool sandbox_spawn(sandbox_body *body, uint64_t argument, struct sandbox_child *child)
{
	int ends[2];

	pthread_mutex_lock(&helper.lock);
	start_helper();

	struct helper_command command = { body, argument, ++helper.last_id };
	bool has_ends = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
	bool sent = has_ends && send_command(&command, ends[1]);

	if (has_ends && !sent && (errno == EPIPE || errno == ECONNRESET)) {
		stop_helper();
		start_helper();
		sent = send_command(&command, ends[1]);
	}
	pthread_mutex_unlock(&helper.lock);
	if (has_ends)
		close(ends[1]);
	if (sent)
		*child = (struct sandbox_child){ ends[0], command.id };
	else if (has_ends)
		close(ends[0]);
	return sent;
}

void sandbox_kill(const struct sandbox_child *child)
{
	pthread_mutex_lock(&helper.lock);
	send_command(&(struct helper_command){ .id = child->id }, -1);
	pthread_mutex_unlock(&helper.lock);
	close(child->socket);
}
