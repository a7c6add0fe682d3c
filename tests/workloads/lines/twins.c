/* Two functions with the same code, each with its own inlined callee, and one with an alias. */
#define INLINE static inline __attribute__((always_inline))

volatile int sink;

#define FUNCTION(name, rounds)                         \
	INLINE void name##_inner(void)                 \
	{                                              \
		for (int i = 0; i < (rounds); i++)     \
			sink = i;                      \
	}                                              \
	void name##_outer(void);                       \
	__attribute__((noipa)) void name##_outer(void) \
	{                                              \
		name##_inner();                        \
	}

FUNCTION(apple, 100)
FUNCTION(pear, 100)
FUNCTION(my_plum, 200)

void plum_outer(void) __attribute__((alias("my_plum_outer")));

int main(void)
{
	apple_outer();
	pear_outer();
	plum_outer();
	return 0;
}
