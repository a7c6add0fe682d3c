/* Correct unwind data, of sizes that no compiler makes. */
#include "routines.inc"

.macro finish name
	push %rax
	.cfi_def_cfa_offset 16
	burn_and_call
	pop %rax
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
end \name
.endm

begin many_rows
	.cfi_startproc
	jmp 2f
	.rept 200000
	push %rax
	.cfi_def_cfa_offset 16
	pop %rax
	.cfi_def_cfa_offset 8
	.endr
2:	finish many_rows

begin many_states
	.cfi_startproc
	.rept 500000
	.cfi_remember_state
	.endr
	finish many_states
