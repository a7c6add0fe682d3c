/* The return address in ends_in_call() is the first byte of the decoy that follows it. */
#include "spin.h"
#include <unistd.h>

static KEEP __attribute__((noreturn)) void never_returns(void)
{
	SPIN(200);
	_exit(0);
}

KEEP void ends_in_call(void)
{
	never_returns();
}
KEEP int decoy(void)
{
	return 1;
}

int main(void)
{
	ends_in_call();
	return 0;
}
