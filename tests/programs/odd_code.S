/* Code that misleads a reader of instructions. A label's name says whether it may be probed. */
	.text
	.globl main
	.type main, @function
main:	.cfi_startproc
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
safe_call:
	call tricks
	.set unsafe_last_byte, . - 1
safe_after_call:
	call choose
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size main, . - main

	.type tricks, @function
tricks:	.cfi_startproc
	mov unsafe_data(%rip), %eax
	jmp safe_after_data
unsafe_data:
	.long 0x90909090
	.byte 0xb8 /* read as code, it swallows the next four bytes */
safe_after_data:
	xor $0x90909090, %eax
	.set unsafe_operand, . - 1
	call 1f
unsafe_string:
	.ascii "PPP"
1:	pop %rdx
	jnz unsafe_behind_prefix
	lock
unsafe_behind_prefix:
	orl $0, -8(%rsp)
	ret
	.cfi_endproc
	.size tricks, . - tricks

	.type choose, @function
choose:	.cfi_startproc
	jmp *cases(%rip)
safe_case:
	add $0, %eax
	.set unsafe_in_case, . - 1
	ret
	.cfi_endproc
	.size choose, . - choose

unsafe_in_no_function = . + 1
	.long 0x90909090

	.data
cases:	.quad safe_case
	.section .note.GNU-stack, "", @progbits
