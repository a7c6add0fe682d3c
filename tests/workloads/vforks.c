/* vfork() keeps its return address in a register, since the child overwrites the stack. */
#include "spin.h"
#include <sys/wait.h>
#include <unistd.h>

static KEEP void borrow_stack(void)
{
	pid_t child = vfork();

	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

int main(void)
{
	REPEAT_FOR(150, borrow_stack());
	return 0;
}
