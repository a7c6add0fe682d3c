/*
 * link_0 calls link_1, and so on. Each has a chunk of its own, with 900 rules that no other has,
 * so one stack needs more of them than UNWIND_TABLE_RULES. Samples fall on too many
 * instructions for the CPUs' caches of rules to help.
 */
#include "routines.inc"

	.set offset, 16

.macro link name, callee
	.balign 65536
begin \name
	.cfi_startproc
	jmp 2f
	.rept 900
	.set offset, offset + 8
	.cfi_def_cfa_offset offset
	nop
	.endr
	.cfi_def_cfa_offset 8
2:	.rept 8000
	push %rax
	.cfi_def_cfa_offset 16
	pop %rax
	.cfi_def_cfa_offset 8
	.endr
	push %rax
	.cfi_def_cfa_offset 16
	call \callee
	pop %rax
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
end \name
.endm

	link link_0, link_1
	link link_1, link_2
	link link_2, link_3
	link link_3, link_4
	link link_4, link_5
	link link_5, link_6
	link link_6, link_7
	link link_7, link_8
	link link_8, link_9
	link link_9, link_10
	link link_10, link_11
	link link_11, *%rdi
