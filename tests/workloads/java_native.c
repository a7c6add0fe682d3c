/* Cart.viaNative(): native code between two Java frames. */
#include <stdint.h>

/* The two functions of JNI that it needs, at their places in the table. */
struct jni {
	void *before[113];
	void *(*get_static_method)(const struct jni **, void *, const char *, const char *);
	void *between[21];
	int64_t (*call_static_long)(const struct jni **, void *, void *, ...);
};

int64_t Java_com_shop_Cart_viaNative(const struct jni **env, void *cart, int32_t rounds);

static __attribute__((noinline)) int64_t native_spin(int32_t rounds)
{
	volatile int64_t sum = 0;

	while (rounds--)
		sum += rounds;
	return sum;
}

int64_t Java_com_shop_Cart_viaNative(const struct jni **env, void *cart, int32_t rounds)
{
	void *method = (*env)->get_static_method(env, cart, "calledBack", "(I)J");

	return native_spin(rounds) + (*env)->call_static_long(env, cart, method, rounds);
}
