/* Frames as assembly and compilers make them, each with true unwind data to hold the analysis against. */
#define BEGIN(name) .p2align 4; name: .cfi_startproc
#define END .cfi_endproc
#define PUSH(reg) push reg; .cfi_adjust_cfa_offset 8; .cfi_rel_offset reg, 0
#define POP(reg) pop reg; .cfi_adjust_cfa_offset -8; .cfi_restore reg
#define LOWER(size) sub $size, %rsp; .cfi_adjust_cfa_offset size
#define RAISE(size) add $size, %rsp; .cfi_adjust_cfa_offset -size
/* CFA = *(rsp + offset) + addend, with both below 64. */
#define CFA_IS_STORED(offset, addend) .cfi_escape 0x0f, 5, 0x77, offset, 0x06, 0x23, addend

	.text
/* x86inc.asm keeps the old rsp in the function's last register. */
BEGIN(aligns_by_register)
	PUSH(%rbx)
	PUSH(%rbp)
	mov %rsp, %r11
	and $-32, %rsp
	.cfi_def_cfa %r11, 24
	sub $64, %rsp
1:	dec %edi
	jnz 1b
	mov %r11, %rsp
	.cfi_def_cfa %rsp, 24
	POP(%rbp)
	POP(%rbx)
	ret
END

/* Or above its locals, if it needs the register. */
BEGIN(aligns_by_slot)
	PUSH(%rbx)
	mov %rsp, %rax
	and $-64, %rsp
	.cfi_def_cfa %rax, 16
	sub $64, %rsp
	mov %rax, 48(%rsp)
	CFA_IS_STORED(48, 16)
	xor %eax, %eax
	call aligns_by_register
	mov 48(%rsp), %rsp
	.cfi_def_cfa %rsp, 16
	POP(%rbx)
	ret
END

/* OpenBLAS saves with mov, and keeps the old rsp in rbx. */
BEGIN(aligns_to_a_page)
	LOWER(96)
	mov %rbx, (%rsp)
	.cfi_rel_offset %rbx, 0
	mov %rbp, 8(%rsp)
	.cfi_rel_offset %rbp, 8
	mov %rsp, %rbx
	sub $28672, %rsp
	.cfi_adjust_cfa_offset 28672
	and $-4096, %rsp
	.cfi_def_cfa %rbx, 104
	xor %ebp, %ebp
	mov %rbx, %rsp
	.cfi_def_cfa %rsp, 104
	mov (%rsp), %rbx
	mov 8(%rsp), %rbp
	RAISE(96)
	ret
END

BEGIN(probes_the_stack)
	lea -0x8000(%rsp), %r11
	.cfi_def_cfa %r11, 0x8008
1:	sub $0x1000, %rsp
	orq $0, (%rsp)
	cmp %r11, %rsp
	jne 1b
	.cfi_def_cfa_register %rsp
	RAISE(0x8000)
	ret
END

BEGIN(allocates_in_a_loop)
	PUSH(%rbp)
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
1:	sub %rdi, %rsp
	call probes_the_stack
	test %eax, %eax
	jnz 1b
	leave
	.cfi_def_cfa %rsp, 8
	ret
END

BEGIN(switches)
	PUSH(%rbx)
	cmp $2, %edi
	ja cold_part
	lea table(%rip), %rdx
	movslq (%rdx, %rdi, 4), %rax
	add %rdx, %rax
	jmp *%rax
dead_end:
	call dies
tail_call:
	.cfi_remember_state
	POP(%rbx)
	jmp aligns_by_slot
	.cfi_restore_state
done:	POP(%rbx)
	ret
END

/* The next function follows at once, and nothing names it. */
	.p2align 4
	.fill 10, 1, 0x90
dies:	.cfi_startproc
	PUSH(%rbx)
	call unknown_and_fatal@PLT
END
BEGIN(only_pointed_at)
	LOWER(40)
	RAISE(40)
	ret
END

BEGIN(retpoline)
	call 2f
	.cfi_adjust_cfa_offset 8
1:	pause
	lfence
	jmp 1b
2:	mov %r11, (%rsp)
	ret
END

BEGIN(calls_all)
	PUSH(%rbx)
	call retpoline
	call switches
	POP(%rbx)
	ret
END

	.section .text.unlikely, "ax"
cold_part:
	.cfi_startproc
	.cfi_def_cfa_offset 16
	xor %eax, %eax
	jmp done
END

	.section .rodata
table:	.long dead_end - table, tail_call - table, done - table

	.section .note.GNU-stack, "", @progbits
