/* usage: same_pid PROGRAM... Runs each in turn as pid 99, in a pid namespace made for it. */
#include <err.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	pid_t pid = 99;
	struct clone_args args = { .exit_signal = SIGCHLD,
				   .set_tid = (uintptr_t)&pid,
				   .set_tid_size = 1 };

	for (int i = 1; i < argc; i++) {
		long child = syscall(SYS_clone3, &args, sizeof(args));

		if (child < 0)
			err(1, "clone3");
		if (!child)
			return execl(argv[i], argv[i], NULL);
		wait(NULL);
	}
	return 0;
}
