/* Awkward symbols, for any architecture. Each stretch of code is 16 bytes long. */
#define CODE .fill 16, 1, 0
#define FUNCTION(name) .type name, %function; name:
#define END(name) .size name, . - name

	.text
	.globl outer, sizeless, with_cfi, shares_cfi, __write, __libc_write
	.weak write

FUNCTION(outer)
	CODE
FUNCTION(inner)
	CODE
END(inner)
label_in_outer:
	CODE
FUNCTION(overlapping)
	CODE
END(outer)
	CODE
END(overlapping)
	CODE

FUNCTION(sizeless)
	CODE
bare_label:
	CODE

FUNCTION(with_cfi)
	.cfi_startproc
	CODE
loop_in_cfi:
	CODE
FUNCTION(shares_cfi)
	CODE
	.cfi_endproc
	CODE

FUNCTION(__GI___libc_write)
FUNCTION(__libc_write)
FUNCTION(__write)
FUNCTION(write)
FUNCTION(w)
	CODE
END(__GI___libc_write)
END(__libc_write)
END(__write)
END(write)
END(w)

	.type table, %object
table:
	CODE
END(table)
"$x.1":
	CODE

FUNCTION(too_long)
	CODE
	.size too_long, 0x100000

	.section .note.GNU-stack, "", %progbits
