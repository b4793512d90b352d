/* More code without unwind data than lbrstack reads in advance. The linker puts it first. */
	.section .text.unlikely, "ax"
	.fill 40 << 20, 1, 0xc3
	.section .note.GNU-stack, ""
