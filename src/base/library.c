#include "base/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

int library_load(const char *file, const struct library_function *functions, const char *remedy,
		 struct error *err)
{
	void *library = dlopen(file, RTLD_LAZY);

	if (!library)
		return error_set(err, ENOENT, "cannot load %s: %s", dlerror(), remedy);
	for (; functions->name; functions++) {
		void *address = dlsym(library, functions->name);

		if (!address)
			return error_set(err, ENOSYS, "%s is too old to have %s: %s", file,
					 functions->name, remedy);
		memcpy(functions->pointer, &address, sizeof(address));
	}
	return 0;
}
