/* Each function allocates a known number of bytes, and keeps a known part. */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))
#define MIB (1L << 20)

static void *volatile sink;
static volatile size_t too_much = SIZE_MAX / 4;
static char big_table[8 * MIB];

KEEP static void leaks(void)
{
	for (int i = 0; i < 100; i++)
		sink = malloc(1000);
}

KEEP static void churns(void)
{
	for (int i = 0; i < 200; i++) {
		sink = malloc(500);
		free(sink);
	}
}

KEEP static void uses_calloc(void)
{
	sink = calloc(30, 100);
}

KEEP static void grows(void)
{
	sink = NULL;
	for (int i = 1; i <= 10; i++)
		sink = realloc(sink, i * 100000L);
}

KEEP static void fails_to_grow(void)
{
	void *block = malloc(777);

	sink = block;
	if (realloc(block, too_much))
		abort();
}

KEEP static void aligns(void)
{
	void *block;

	if (posix_memalign(&block, 256, 1024))
		abort();
	sink = block;
	sink = aligned_alloc(64, 2048);
	sink = memalign(128, 4096);
	free(sink);
}

KEEP static void maps(void)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;

	sink = mmap(NULL, 3 * MIB, PROT_READ | PROT_WRITE, flags, -1, 0);
	sink = mmap(NULL, 64 * MIB, PROT_NONE, flags, -1, 0);
	sink = mmap(NULL, MIB, PROT_READ | PROT_WRITE, flags, -1, 0);
	munmap(sink, MIB);
}

/* The allocator maps this one itself, which must not count again. */
KEEP static void takes_much(void)
{
	sink = malloc(40 * MIB);
}

static void *free_it(void *block)
{
	free(block);
	return NULL;
}

KEEP static void hands_over(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, free_it, malloc(12345));
	pthread_join(thread, NULL);
}

KEEP static void many_small(void)
{
	for (int i = 0; i < 2000000; i++) {
		sink = malloc(64);
		if (i % 4)
			free(sink);
	}
}

KEEP static void few_large(void)
{
	for (int i = 0; i < 4000; i++) {
		sink = malloc(16000);
		free(sink);
	}
}

KEEP static void *short_lived(void *unused)
{
	sink = malloc(4096);
	free(sink);
	return unused;
}

KEEP static void in_child(void)
{
	sink = malloc(4096);
	_exit(0);
}

/* Each starts at the addresses of the one before. */
static void run_workers(void)
{
	for (int i = 0; i < 400; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, short_lived, NULL);
		pthread_join(thread, NULL);
	}
	for (int i = 0; i < 400; i++) {
		if (!fork())
			in_child();
		wait(NULL);
	}
}

static void touch(volatile char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += 4096)
		bytes[at] = 1;
}

KEEP static void touches(const char *path)
{
	char on_stack[MIB];
	char *anonymous = mmap(NULL, 2 * MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	FILE *file = fopen(path, "w+e");

	if (!file || fseek(file, MIB, SEEK_SET) || fputc(0, file) < 0 || fflush(file))
		abort();
	madvise(anonymous, 2 * MIB, MADV_NOHUGEPAGE);
	madvise((void *)((uintptr_t)big_table & -4096), sizeof(big_table), MADV_NOHUGEPAGE);
	for (size_t at = sizeof(on_stack); at; at -= 4096)
		touch(on_stack + at - 1, 1);
	touch(big_table, sizeof(big_table));
	touch(anonymous, 2 * MIB);
	touch(mmap(NULL, MIB, PROT_WRITE, MAP_PRIVATE, fileno(file), 0), MIB);
	for (int i = 0; i < 1024; i++)
		touch(malloc(4096), 1);
	fclose(file);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "many")) {
		many_small();
		few_large();
	} else if (!strcmp(mode, "workers")) {
		run_workers();
	} else if (!strcmp(mode, "hoard")) {
		for (int i = 0; i < 270000; i++)
			sink = malloc(16384);
	} else if (!strcmp(mode, "touch")) {
		touches(argv[2]);
	} else if (!strcmp(mode, "steps")) {
		/* '+' allocates, and '-' frees the last. */
		for (int letter;
		     puts("ready") >= 0 && !fflush(stdout) && (letter = getchar()) > 0;) {
			if (letter == '+')
				takes_much();
			else
				free(sink);
		}
	} else {
		leaks();
		churns();
		uses_calloc();
		grows();
		fails_to_grow();
		aligns();
		maps();
		takes_much();
		hands_over();
	}
}
