/* 100 ms each under frames whose size the stack pointer does not tell, or that are very large. */
#include "spin.h"
#include <alloca.h>

#define USE(memory) __asm__ volatile("" : : "r"(memory) : "memory")

/* Long enough that the calling loop has a small share on any CPU. */
static KEEP void leaf(void)
{
	BURN(50);
}

static KEEP void with_alloca(int size)
{
	USE(alloca(size));
	leaf();
}

static KEEP void aligned(int size __attribute__((unused)))
{
	_Alignas(256) char block[256];

	USE(block);
	leaf();
}

/* On x86-64 both together make gcc keep the caller's stack pointer in memory. */
static KEEP void realigned(int size)
{
	_Alignas(256) char block[256];

	USE(block);
	USE(alloca(size));
	leaf();
}

static KEEP void large(int size __attribute__((unused)))
{
	char block[100000];

	USE(block);
	leaf();
}

static KEEP void repeat(void (*function)(int))
{
	REPEAT_FOR(100, for (int size = 1; size < 20000; size++) function(size));
}

int main(void)
{
	repeat(with_alloca);
	repeat(aligned);
	repeat(realigned);
	repeat(large);
	return 0;
}
