/* For through.c on x86-64: calls back from anonymous code that keeps a frame pointer, as JITs do.
 */
#include <err.h>
#include <string.h>
#include <sys/mman.h>

static const char code[] = "\x55"		  /* push %rbp */
			   "\x48\x89\xe5"	  /* mov %rsp, %rbp */
			   "\x48\x83\xec\x30"	  /* sub $48, %rsp */
			   "\xb9\xa0\x86\x01\x00" /* mov $100000, %ecx */
			   "\xff\xc9"		  /* dec %ecx */
			   "\x75\xfc"		  /* jnz .-2 */
			   "\xff\xd7"		  /* call *%rdi */
			   "\xc9"		  /* leave */
			   "\xc3";		  /* ret */

void enter_generated(void (*callback)(void))
{
	static void *page;

	if (!page) {
		page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (page == MAP_FAILED)
			err(1, "mmap");
		memcpy(page, code, sizeof(code));
	}
	((void (*)(void (*)(void)))page)(callback);
}
