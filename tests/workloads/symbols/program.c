/* Never run: its names are the subject. Builds that differ only in HIDDEN have the same code. */
#include <stdlib.h>
#include <string.h>

#ifndef HIDDEN
#define HIDDEN hidden_work
#endif
#define KEEP __attribute__((noinline, used))

volatile int sink;
/* Taking its address makes GNU ld call it through .plt.got. */
int (*volatile taken)(void);

KEEP void exported_before(void)
{
	sink = 1;
}

static KEEP void HIDDEN(void)
{
	sink = 2;
}

KEEP void exported_after(void)
{
	sink = 3;
}

KEEP __attribute__((section("far_code"))) void far_away(void)
{
	sink = 4;
}

static void (*resolve_chosen(void))(void)
{
	return exported_after;
}

void chosen(void) __attribute__((ifunc("resolve_chosen")));

int main(int argc, char **argv)
{
	taken = rand;
	HIDDEN();
	chosen();
	return (int)strlen(argv[argc - 1]) + rand() + !getenv("HOME");
}
