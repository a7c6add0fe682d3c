/* Cart's native methods. */
#include <stdint.h>

/* The two functions of JNI that it needs, at their places in the table. */
struct jni {
	void *before[113];
	void *(*get_static_method)(const struct jni **, void *, const char *, const char *);
	void *between[18];
	int64_t (*call_static_long)(const struct jni **, void *, void *, ...);
};

int64_t Java_com_shop_Cart_viaNative(const struct jni **env, void *cart, int32_t rounds);
void Java_com_shop_Cart_scribble(const struct jni **env, void *cart, int64_t seed);

static __attribute__((noinline)) int64_t native_spin(int32_t rounds)
{
	volatile int64_t sum = 0;

#ifdef BAD_CFI
	/* The frame's address is an expression that nobody knows. */
	__asm__ volatile(".cfi_escape 0x0f, 1, 0xff");
#endif
	while (rounds--)
		sum += rounds;
	return sum;
}

int64_t Java_com_shop_Cart_viaNative(const struct jni **env, void *cart, int32_t rounds)
{
	void *method = (*env)->get_static_method(env, cart, "calledBack", "(I)J");

	return native_spin(rounds) + (*env)->call_static_long(env, cart, method, rounds);
}

/* Spins while the frames of its Java callers are garbage, in some of their words. */
void Java_com_shop_Cart_scribble(const struct jni **env __attribute__((unused)),
				 void *cart __attribute__((unused)), int64_t seed)
{
	enum {
		WORDS = 96
	};
	volatile uint64_t *words = (uint64_t *)__builtin_frame_address(0) + 2;
	uint64_t saved[WORDS], random = seed;

	for (int i = 0; i < WORDS; i++) {
		saved[i] = words[i];
		random = random * 6364136223846793005ULL + 1442695040888963407ULL;
		if (random >> 60 < 3)
			words[i] = random >> 60 ? saved[i] + (random >> 32) % 512 * 8 : random >> 8;
	}
	native_spin(100000);
	for (int i = 0; i < WORDS; i++)
		words[i] = saved[i];
}
