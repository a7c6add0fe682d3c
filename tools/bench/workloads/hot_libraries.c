/* hot_libraries LIBRARY...: loads them all, and calls hot_work() in one after another, at random.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

/* Never outlive a benchmark that was killed. */
#define LIFETIME_SECONDS 600

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;

	void (*works[argc - 1])(void);

	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);

		works[i - 1] = library ? (void (*)(void))dlsym(library, "hot_work") : NULL;
		if (!works[i - 1])
			errx(1, "%s", dlerror());
	}
	alarm(LIFETIME_SECONDS);
	for (;;)
		works[random() % (argc - 1)]();
}
