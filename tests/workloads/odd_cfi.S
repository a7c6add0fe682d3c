/* Correct code with unusual unwind data, or none. */
#include "routines.inc"

.macro cfa_in name, register
begin \name
	.cfi_startproc
	push \register
	.cfi_def_cfa_offset 16
	.cfi_offset \register, -16
	mov %rsp, \register
	.cfi_def_cfa_register \register
	sub $200, %rsp
	and $-64, %rsp
	burn_and_call
	mov \register, %rsp
	.cfi_def_cfa_register %rsp
	pop \register
	.cfi_def_cfa_offset 8
	.cfi_restore \register
	ret
	.cfi_endproc
end \name
.endm

	cfa_in cfa_in_rbx, %rbx
	cfa_in cfa_in_r12, %r12

/* As in OpenSSL. */
begin cfa_in_memory
	.cfi_startproc
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	sub $200, %rsp
	and $-64, %rsp
	mov %rax, 24(%rsp)
	.cfi_escape 0x0f, 5, 0x77, 24, 0x06, 0x23, 8 /* CFA = *(%rsp + 24) + 8 */
	burn_and_call
	mov 24(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
end cfa_in_memory

begin remembered_state
	.cfi_startproc
	sub $40, %rsp
	.cfi_def_cfa_offset 48
	jmp 2f
	.cfi_remember_state
3:	add $40, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_restore_state
2:	burn_and_call
	jmp 3b
	.cfi_endproc
end remembered_state

begin return_in_register
	.cfi_startproc
	pop %rdx
	.cfi_def_cfa_offset 0
	.cfi_register %rip, %rdx
	burn
	push %rdx
	.cfi_def_cfa_offset 8
	.cfi_offset %rip, -8
	ret
	.cfi_endproc
end return_in_register

/* Never runs. The frames below are full of what look like return addresses into it. */
begin decoy
	.cfi_startproc
	call *%rdi
.Lin_decoy:
	ret
	.cfi_endproc
end decoy

.macro push_decoys
	lea .Lin_decoy(%rip), %rax
	push %rax
	push %rax
	push %rax
.endm

begin odd_expression
	.cfi_startproc
	.cfi_escape 0x0f, 6, 0x77, 0, 0x08, 32, 0x1f, 0x1c /* CFA = %rsp - -32 */
	push_decoys
	burn_and_call
	add $24, %rsp
	ret
	.cfi_endproc
end odd_expression

/* %rbp is still the caller's, so to follow it would skip the caller. */
begin no_cfi
	push_decoys
	burn_and_call
	add $24, %rsp
	ret
end no_cfi

/* Nothing but a value in a register says how large the frame is. */
begin no_cfi_nor_size
	push_decoys
	mov $16, %eax
	sub %rax, %rsp
	burn_and_call
	add $40, %rsp
	ret
end no_cfi_nor_size

begin only_frame_pointer
	push %rbp
	mov %rsp, %rbp
	push_decoys
	push %rax
	burn_and_call
	leave
	ret
end only_frame_pointer
