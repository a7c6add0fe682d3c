/* For through.c's routines in x86-64 assembly. The callback is in %rdi. */
	.section .note.GNU-stack, "", @progbits
	.text

.macro begin name
	.globl \name
	.type \name, @function
\name:
.endm

.macro end name
	.size \name, . - \name
.endm

.macro burn
	mov $100000, %ecx
1:	dec %ecx
	jnz 1b
.endm

.macro burn_and_call
	burn
	call *%rdi
.endm
