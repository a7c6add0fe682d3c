/* Code whose registers or unwind data would lead a walk astray, or round in circles. */
#include "routines.inc"

/* The frame record names itself as its caller. */
begin frame_loop
	push %rbp
	mov %rsp, %rbp
	xor %eax, %eax
	sub %rax, %rsp /* so that the instructions do not tell the frame's size */
	lea 2f(%rip), %rax
	push %rax
	push %rax
	mov %rsp, (%rsp)
	mov %rsp, %rbp
	burn_and_call
2:	lea 16(%rsp), %rbp
	leave
	ret
end frame_loop

/* By its CFI it returns to where it is, with the same stack pointer. */
begin cfi_loop
	.cfi_startproc
	lea 2f(%rip), %rax
	push %rax
	.cfi_def_cfa_offset 0
	.cfi_offset %rip, 0
	burn_and_call
2:	pop %rax
	ret
	.cfi_endproc
end cfi_loop

/* `register` holds `value` while the CFI says that the frame is found through it. */
.macro wild name, register, value
begin \name
	.cfi_startproc
	mov \register, %rdx
	movabs $\value, \register
	.cfi_def_cfa \register, 16
	burn
	mov %rdx, \register
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
end \name
.endm

	wild null_sp, %rsp, 0
	wild unmapped_sp, %rsp, 0x123456789001
	wild kernel_sp, %rsp, 0xffffffff81000000
	wild wrapping_sp, %rsp, 0xfffffffffffffff8
	wild unmapped_fp, %rbp, 0x7ffffffff800
