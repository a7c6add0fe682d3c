/* Scope guards. A function that uses them has no goto. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Lets `auto_free(name) struct name *x` call name_free(), which must accept NULL. */
#define DEFINE_AUTO_FREE(name)                                    \
	static inline void name##_auto_free(struct name **object) \
	{                                                         \
		name##_free(*object);                             \
	}

/* Without `unused`, clang warns of a variable that does nothing but guard a resource. */
#define auto_free(name) __attribute__((cleanup(name##_auto_free), unused))
#define auto_mem __attribute__((cleanup(cleanup_memory), unused))
#define auto_close __attribute__((cleanup(cleanup_fd), unused))
#define auto_fclose __attribute__((cleanup(cleanup_stream), unused))
#define auto_closedir __attribute__((cleanup(cleanup_directory), unused))

/* Hand a guarded resource to a new owner. */
#define take(pointer) take_leaving(pointer, NULL)
#define take_fd(fd) take_leaving(fd, -1)
#define take_leaving(variable, nothing)               \
	({                                            \
		typeof(variable) taken_ = (variable); \
		(variable) = (nothing);               \
		taken_;                               \
	})

static inline void cleanup_memory(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_fd(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void cleanup_stream(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}

static inline void cleanup_directory(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}
