/* A frameless function follows one that keeps rbp and ends in a call. None has unwind data. */
#define FUNCTION(name) .p2align 4; .globl name; .type name, @function; name:
#define END(name) .size name, . - name

	.text
FUNCTION(never_returns)
	push %rbp
	mov %rsp, %rbp
	call abort@PLT
END(never_returns)

FUNCTION(frameless)
	mov $1000000000, %ecx
1:	dec %ecx
	jnz 1b
	jmp finish
END(frameless)

FUNCTION(middle)
	push %rbp
	mov %rsp, %rbp
	call *%rdi
	pop %rbp
	ret
END(middle)

FUNCTION(main)
	push %rbp
	mov %rsp, %rbp
	lea frameless(%rip), %rdi
	lea middle(%rip), %rax
	call *%rax
	pop %rbp
	ret
END(main)

FUNCTION(finish)
	xor %eax, %eax
	ret
END(finish)

	.section .note.GNU-stack, ""
