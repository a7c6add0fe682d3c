#include "spin.h"
#include <stdlib.h>

#define COUNT 100

static KEEP int compare(const void *a, const void *b)
{
	for (int i = 0; i < 5000; i++)
		__asm__ volatile("");
	return *(const int *)a - *(const int *)b;
}

/* Sort until the thread has used `ms` milliseconds since it started. */
#define SORT_UNTIL(ms)                                              \
	do {                                                        \
		struct timespec t;                                  \
		do {                                                \
			int v[COUNT];                               \
			for (int i = 0; i < COUNT; i++)             \
				v[i] = i * 37 % COUNT;              \
			qsort(v, COUNT, sizeof(*v), compare);       \
			clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t); \
		} while (SPIN_NS(t) < (ms)*1000000LL);              \
	} while (0)

static KEEP void sort_first(void)
{
	SORT_UNTIL(280);
}
static KEEP void sort_second(void)
{
	SORT_UNTIL(400);
}

int main(void)
{
	sort_first();
	sort_second();
	return 0;
}
