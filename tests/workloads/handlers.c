/*
 * usage: handlers [alternate]
 * One signal handler interrupts another. With an argument they run on a stack of their own.
 */
#include "spin.h"
#include <err.h>
#include <signal.h>
#include <stdlib.h>

#define STACK_BYTES (1 << 20)

static KEEP void inner_work(void)
{
	SPIN(150);
}
static KEEP void outer_work(void)
{
	SPIN(150);
}
static KEEP void inner_handler(int number __attribute__((unused)))
{
	inner_work();
}

static KEEP void outer_handler(int number __attribute__((unused)))
{
	outer_work();
	raise(SIGUSR2);
}

static KEEP void interrupted(void)
{
	raise(SIGUSR1);
}

int main(int argc, char **argv __attribute__((unused)))
{
	stack_t stack = { .ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES };
	struct sigaction outer = { .sa_handler = outer_handler, .sa_flags = SA_ONSTACK };
	struct sigaction inner = { .sa_handler = inner_handler, .sa_flags = SA_ONSTACK };

	if (argc > 1 && sigaltstack(&stack, NULL))
		err(1, "sigaltstack");
	sigaction(SIGUSR1, &outer, NULL);
	sigaction(SIGUSR2, &inner, NULL);
	interrupted();
	return 0;
}
