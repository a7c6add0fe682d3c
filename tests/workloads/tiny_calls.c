/* Functions that are nearly all prologue and epilogue. */
#include "spin.h"

#if defined(__x86_64__)
#define SAVE_REGISTERS() __asm__ volatile("" : : : "rbx", "r12", "r13", "r14", "r15")
#elif defined(__aarch64__)
#define SAVE_REGISTERS() __asm__ volatile("" : : : "x19", "x20", "x21", "x22", "x23")
#else
#define SAVE_REGISTERS() __asm__ volatile("")
#endif

static KEEP void third(void)
{
	SAVE_REGISTERS();
}

static KEEP void second(void)
{
	SAVE_REGISTERS();
	third();
}

static KEEP void first(void)
{
	SAVE_REGISTERS();
	second();
}

static KEEP void loop(void)
{
	for (int i = 0; i < 300000; i++)
		first();
}

int main(void)
{
	REPEAT_FOR(400, loop());
	return 0;
}
