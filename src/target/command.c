#include "target/command.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"

#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL_BASE 128

struct command {
	const char *program;
	pid_t pid;
	/* We send a byte to let it go. It answers with an errno, or its exec closes the socket. */
	int gate;
	enum command_state state;
	bool reaped;
	int status;
	struct rusage usage;
};

static int failure_status(int code)
{
	return code == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
}

/* 0 if it may be executed, or an errno. */
static int check_file(const char *path)
{
	struct stat file;

	if (stat(path, &file) < 0)
		return errno;
	if (S_ISDIR(file.st_mode))
		return EISDIR;
	return eaccess(path, X_OK) < 0 ? errno : 0;
}

static int search_path(const char *program)
{
	auto_mem char *directories = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
	int result = ENOENT;

	for (char *rest = directories, *directory; result && (directory = strsep(&rest, ":"));) {
		auto_mem char *path = xasprintf("%s/%s", *directory ? directory : ".", program);
		int code = check_file(path);

		/* A directory that we may not search does not show that the program exists. */
		if (!code || (code == EACCES && access(path, F_OK) == 0))
			result = code;
	}
	return result;
}

int command_check(const char *program, struct error *err)
{
	int code = strchr(program, '/') ? check_file(program) : search_path(program);

	if (!code)
		return 0;
	if (code == ENOENT)
		error_fill(err, code, false, "%s: command not found; check its name and PATH",
			   program);
	else
		error_fill(err, code, false, "cannot run %s: %s; give an executable file", program,
			   strerror(code));
	return failure_status(code);
}

static _Noreturn void wait_then_exec(char *const *argv, bool stdout_to_stderr,
				     const struct user *user, int gate)
{
	char go;

	/* The end of the stream means that the profiler has given up or died. */
	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1)
		_exit(EXIT_FAILURE);
	if (stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (user)
		user_set_environment(user);
	if (!user || user_become(user))
		execvp(argv[0], argv);

	int code = errno;
	send(gate, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(failure_status(code));
}

static void preload_first(const char *library)
{
	const char *others = getenv("LD_PRELOAD");
	auto_mem char *all = xasprintf("%s%s%s", library, others ? ":" : "", others ?: "");

	setenv("LD_PRELOAD", all, true);
}

int command_fork(char *const *argv, bool stdout_to_stderr, const char *preload,
		 const struct user *user, struct command **ret, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_from_errno(err, "cannot start %s", argv[0]);

	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];
	/* While SIGCHLD is ignored, the kernel discards the exit status. */
	sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();

	if (pid < 0)
		return error_from_errno(err, "cannot start %s", argv[0]);
	if (pid == 0) {
		close(ours);
		signal(SIGCHLD, inherited);
		if (preload)
			preload_first(preload);
		wait_then_exec(argv, stdout_to_stderr, user, theirs);
	}

	*ret = xmalloc(sizeof(**ret));
	**ret = (struct command){ .program = argv[0], .pid = pid, .gate = take_fd(ours) };
	return 0;
}

void command_free(struct command *command)
{
	if (!command)
		return;
	if (command->state == COMMAND_HELD) {
		close(command->gate);
		command_signal(command, SIGKILL);
		command_wait(command);
	}
	free(command);
}

pid_t command_pid(const struct command *command)
{
	return command->pid;
}

int command_start(struct command *command, struct error *err)
{
	auto_close int gate = take_fd(command->gate);
	int code;

	command->state = COMMAND_STARTED;
	/* If a signal has ended it already, its status will say so. */
	if (send(gate, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(read(gate, &code, sizeof(code))) != sizeof(code))
		return 0;

	command->state = COMMAND_EXEC_FAILED;
	return error_set(err, code, "cannot run %s: %s; check the file and its interpreter",
			 command->program, strerror(code));
}

enum command_state command_state(const struct command *command)
{
	return command->state;
}

bool command_in_our_group(const struct command *command)
{
	return getpgid(command->pid) == getpgrp();
}

void command_signal(struct command *command, int signal)
{
	/* Until it is reaped, nobody else can have its pid. */
	if (!command->reaped)
		kill(command->pid, signal);
}

static uint64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_usec * 1000;
}

bool command_final_time(struct command *command, uint64_t *user_ns, uint64_t *system_ns)
{
	siginfo_t info = { 0 };

	/* Only the raw call gives the usage without reaping. */
	if (!command->reaped && (syscall(SYS_waitid, P_PID, command->pid, &info,
					 WEXITED | WNOHANG | WNOWAIT, &command->usage) < 0 ||
				 !info.si_pid))
		return false;
	*user_ns = timeval_ns(command->usage.ru_utime);
	*system_ns = timeval_ns(command->usage.ru_stime);
	return true;
}

int command_wait(struct command *command)
{
	int status;

	if (command->reaped)
		return command->status;
	command->reaped = true;
	if (TEMP_FAILURE_RETRY(wait4(command->pid, &status, 0, &command->usage)) < 0)
		command->status = EXIT_FAILURE;
	else if (WIFSIGNALED(status))
		command->status = STATUS_SIGNAL_BASE + WTERMSIG(status);
	else
		command->status = WEXITSTATUS(status);
	return command->status;
}
