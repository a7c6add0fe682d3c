/* A library of a thousand functions, of which one does the work. */
#define ONE(n)                                            \
	int function_##n(int (*next)(int));               \
	int function_##n(int (*next)(int))                \
	{                                                 \
		return next(next(__COUNTER__)) + next(1); \
	}
#define FIVE(n, a, b, c, d, e) ONE(n##a) ONE(n##b) ONE(n##c) ONE(n##d) ONE(n##e)
#define TEN(n) FIVE(n, 0, 1, 2, 3, 4) FIVE(n, 5, 6, 7, 8, 9)
#define FIFTY(n, a, b, c, d, e) TEN(n##a) TEN(n##b) TEN(n##c) TEN(n##d) TEN(n##e)
#define HUNDRED(n) FIFTY(n, 0, 1, 2, 3, 4) FIFTY(n, 5, 6, 7, 8, 9)
#define FIVE_HUNDRED(a, b, c, d, e) HUNDRED(a) HUNDRED(b) HUNDRED(c) HUNDRED(d) HUNDRED(e)

FIVE_HUNDRED(0, 1, 2, 3, 4)
FIVE_HUNDRED(5, 6, 7, 8, 9)

void hot_work(void);

void hot_work(void)
{
	for (int i = 0; i < 100000; i++)
		__asm__ volatile("");
}
