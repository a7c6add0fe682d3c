/* usage: jumps signal|longjmp|throw. Keeps entering or leaving frames other than by a call. */
#include "spin.h"
#include <setjmp.h>
#include <signal.h>
#include <string.h>

extern "C" {
static jmp_buf landing;

static KEEP void handler(int)
{
	BURN(100);
}
static KEEP void send_signal()
{
	raise(SIGUSR1);
}
static KEEP void jump_back()
{
	longjmp(landing, 1);
}
static KEEP void throw_number()
{
	throw 1;
}

static KEEP void attempt(void (*function)())
{
	try {
		if (!setjmp(landing))
			function();
	} catch (int) {
	}
}
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";
	void (*function)() = !strcmp(kind, "signal")	? send_signal
			     : !strcmp(kind, "longjmp") ? jump_back
							: throw_number;

	signal(SIGUSR1, handler);
	REPEAT_FOR(300, for (int i = 0; i < 1000; i++) attempt(function));
}
