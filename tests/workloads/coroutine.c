/* Works on a stack of its own, made with makecontext(). */
#include <ucontext.h>

#include "spin.h"

static KEEP void coroutine_work(void)
{
	SPIN(150);
}

int main(void)
{
	static char stack[65536];
	ucontext_t caller, coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, coroutine_work, 0);
	return swapcontext(&caller, &coroutine);
}
