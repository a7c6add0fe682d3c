/* An i386 program that needs no 32-bit C library. */
	.section .note.GNU-stack, "", @progbits
	.text
	.globl _start
	.type _start, @function
_start:
	call legacy_work
	mov $1, %eax /* exit */
	xor %ebx, %ebx
	int $0x80
	.size _start, . - _start

	.type legacy_work, @function
legacy_work:
	push %ebp
	mov %esp, %ebp
	sub $8, %esp
2:	mov $1000000, %ecx
1:	dec %ecx
	jnz 1b
	mov $265, %eax /* clock_gettime */
	mov $3, %ebx /* CLOCK_THREAD_CPUTIME_ID */
	mov %esp, %ecx
	int $0x80
	cmpl $200000000, 4(%esp)
	jb 2b
	leave
	ret
	.size legacy_work, . - legacy_work
