/*
 * A JIT for x86-64 with one slot of code, which calls back into burn(). Its arguments are steps:
 * "map NAME" and "dump NAME" name the slot, "run MS" runs it, and "fork" goes on in a child, which
 * takes the steps up to "exit" while the parent skips them.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char code[] = "\x55"	  /* push %rbp */
			   "\x48\x89\xe5" /* mov %rsp, %rbp */
			   "\xff\xd7"	  /* call *%rdi */
			   "\xc9"	  /* leave */
			   "\xc3";	  /* ret */

static uint64_t now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void burn(void)
{
	for (volatile int i = 0; i < 200000; i++)
		;
}

static void name_in_map(const void *slot, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "a");

	if (!map)
		err(1, "%s", path);
	fprintf(map, "%lx %zx %s\n", (uintptr_t)slot, sizeof(code), name);
	fclose(map);
}

static void name_in_dump(const void *slot, const char *name)
{
	static FILE *dump;
	struct {
		uint32_t id, size;
		uint64_t timestamp;
		uint32_t pid, tid;
		uint64_t vma, address, code_size, index;
	} load = { .size = sizeof(load) + strlen(name) + 1 + sizeof(code),
		   .timestamp = now_ns(CLOCK_MONOTONIC),
		   .address = (uintptr_t)slot,
		   .code_size = sizeof(code) };

	if (!dump) {
		const uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 62, 0, getpid() };
		char path[64];

		snprintf(path, sizeof(path), "jit-%d.dump", getpid());
		dump = fopen(path, "w+");
		if (!dump || mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) ==
				     MAP_FAILED)
			err(1, "%s", path);
		fwrite(header, sizeof(header), 1, dump);
	}
	fwrite(&load, sizeof(load), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, sizeof(code), 1, dump);
	fflush(dump);
}

static void run(void *slot, int ms)
{
	uint64_t end = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000ULL;

	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end)
		((void (*)(void (*)(void)))slot)(burn);
}

int main(int argc, char **argv)
{
	void *slot = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (slot == MAP_FAILED)
		err(1, "mmap");
	memcpy(slot, code, sizeof(code));
	for (int i = 1; i < argc && strcmp(argv[i], "exit"); i++) {
		if (!strcmp(argv[i], "map"))
			name_in_map(slot, argv[++i]);
		else if (!strcmp(argv[i], "dump"))
			name_in_dump(slot, argv[++i]);
		else if (!strcmp(argv[i], "run"))
			run(slot, atoi(argv[++i]));
		else if (!strcmp(argv[i], "fork") && fork())
			while (strcmp(argv[++i], "exit"))
				;
	}
	while (wait(NULL) > 0)
		;
	return 0;
}
