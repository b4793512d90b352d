/* A table of lines as Zig writes it: with padding, and with lengths that take two bytes. */
	.text
	.globl main
	.type main, @function
main:	xor %eax, %eax
	ret
.Lend:	.size main, . - main

	.section .debug_abbrev
.Labbrev:
	.byte 1, 0x11, 0, 0x10, 0x17, 0x11, 1, 0x12, 1, 0, 0, 0 /* a unit: lines, start and end */

	.section .debug_info
	.long 2f - 1f
1:	.short 4
	.long .Labbrev
	.byte 8, 1
	.long .Llines
	.quad main, .Lend
2:
	.section .debug_line
.Llines:
	.long 3f - 1f
1:	.short 4
	.long 2f - . - 4
	.byte 1, 1, 1, -5, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0
	.asciz "/work.zig"
	.byte 0, 0, 0, 0
2:	.byte 0, 0x89, 0, 2 /* set the address */
	.quad main
	.byte 3, 4, 1 /* line 5 */
	.byte 0
	.uleb128 301
	.fill 301, 1, 0
	.byte 2, 2, 3, 4, 1 /* two bytes on, line 9 */
	.byte 2, 1, 0, 1, 1
3:
	.section .note.GNU-stack, "", @progbits
