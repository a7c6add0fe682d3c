/* What assembly does that compilers do not: private conventions, and stacks of its own. */
#include "routines.inc"

begin helper
	.cfi_startproc
	burn
	ret
	.cfi_endproc
end helper

/* While it works, %rax leads to a frame that is not its caller's. */
begin borrows_rax
	.cfi_startproc
	push %rax
	.cfi_def_cfa_offset 16
	mov %rbx, %rax
	burn
	pop %rax
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
end borrows_rax

.macro cfa_in name, register, callee
begin \name
	.cfi_startproc
	push %rbx
	.cfi_def_cfa_offset 16
	.cfi_offset %rbx, -16
	lea 16(%rsp), %rbx
	mov %rsp, \register
	.cfi_def_cfa_register \register
	sub $200, %rsp
	and $-64, %rsp
	call \callee
	mov \register, %rsp
	.cfi_def_cfa_register %rsp
	pop %rbx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
end \name
.endm

	cfa_in cfa_in_rax, %rax, helper
	cfa_in cfa_in_r11, %r11, helper
	cfa_in cfa_in_borrowed_rax, %rax, borrows_rax

/* As FFmpeg's and x264's macros align the stack, without any CFI. */
begin aligned_with_pointer
	push %rbx
	mov %rsp, %rax
	and $-32, %rsp
	sub $96, %rsp
	mov %rax, 88(%rsp)
	xor %ebx, %ebx
	burn_and_call
	mov 88(%rsp), %rsp
	pop %rbx
	ret
end aligned_with_pointer

begin aligned_with_register
	mov %rsp, %r10
	and $-32, %rsp
	sub $96, %rsp
	call helper
	mov %r10, %rsp
	ret
end aligned_with_register

begin jump_table
	push %rbp
	sub $32, %rsp
	xor %ebp, %ebp
	lea 3f(%rip), %rax
	jmp *%rax
2:	add $32, %rsp
	pop %rbp
	ret
3:	burn_and_call
	jmp 2b
end jump_table

/*
 * As OCaml 5 does: it runs the callback on a stack below ours, then has that call on ours again.
 * Both functions are marked as signal frames.
 */
begin switches_stacks
	.cfi_startproc
	.cfi_signal_frame
	lea parent(%rip), %rax
	mov %rsp, 8(%rax)
	lea other_stack_end-16(%rip), %rsp
	mov %rax, (%rsp)
	.cfi_escape 0x0f, 8, 0x77, 0, 0x06, 0x23, 8, 0x06, 0x23, 8 /* CFA = *(*%rsp + 8) + 8 */
	call switches_back
	mov parent+8(%rip), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
end switches_stacks

begin switches_back
	.cfi_startproc
	.cfi_signal_frame
	mov parent+8(%rip), %rax
	mov %rsp, -24(%rax)
	lea -24(%rax), %rsp
	.cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8 /* CFA = *%rsp + 8 */
	burn_and_call
	mov (%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
end switches_back

/* It sets up a frame, and then has a zero in %rbp and a stack of unknown size. */
begin zero_in_rbp
	push %rbp
	mov %rsp, %rbp
	xor %ebp, %ebp
	sub %rbp, %rsp
	burn_and_call
	pop %rbp
	ret
end zero_in_rbp

	.bss
	.balign 16
parent:
	.skip 4096
other_stack_end:
