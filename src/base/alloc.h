/* Allocation that ends the program when memory runs out, so that callers have no failure path. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/*
 * Sets aside address space that is never touched, in place of any earlier reserve. The first of the
 * functions above to fail releases it and tries again, which leaves room to write what there is.
 */
void alloc_keep_reserve(size_t bytes);
/* Whether the reserve has been spent: time to finish. Any thread may ask. */
bool alloc_ran_low(void);

/* Called before "out of memory" is printed, on whichever thread ran out. It must not allocate. */
void alloc_on_exhaustion(void (*hook)(void));

/* For memory that a library allocated: returns it, or ends the program if it is NULL. */
void *must_have(void *memory) __attribute__((returns_nonnull));
