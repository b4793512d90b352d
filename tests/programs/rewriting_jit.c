/* Runs frameless generated code, and then other code with a smaller frame in the same place. */
#include <string.h>
#include <sys/mman.h>
#include <time.h>

typedef void generated(unsigned long turns);

static void generate(unsigned char *area, unsigned char frame_size)
{
	const unsigned char code[] = {
		0x53, 0x55,			    /* push %rbx; push %rbp */
		0x48, 0x83, 0xec, frame_size,	    /* sub $frame_size, %rsp */
		0x31, 0xed,			    /* xor %ebp, %ebp */
		0x48, 0xff, 0xcf, 0x75,	      0xfb, /* 1: dec %rdi; jnz 1b */
		0x48, 0x83, 0xc4, frame_size,	    /* add $frame_size, %rsp */
		0x5d, 0x5b, 0xc3,		    /* pop %rbp; pop %rbx; ret */
	};

	memcpy(area, code, sizeof(code));
}

__attribute__((noipa)) static void run(generated *code, clock_t until)
{
	while (clock() < until)
		code(2000000);
}

int main(void)
{
	unsigned char *area = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	generate(area, 24);
	run((generated *)area, CLOCKS_PER_SEC / 2);
	generate(area, 8);
	run((generated *)area, CLOCKS_PER_SEC);
	return 0;
}
