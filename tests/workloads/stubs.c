/* Calls library.c's shortest function through the PLT. */
#include "spin.h"

int tiny(int value);

static KEEP void call_library(int calls)
{
	while (calls--)
		tiny(calls);
}

int main(void)
{
	REPEAT_FOR(300, call_library(100000));
	return 0;
}
