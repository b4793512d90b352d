/* Spends its time in a function with no unwind data, and in one whose data is false. */
#include <time.h>

#define SPIN "sub $40, %rsp; mov $1000000, %ecx; 1: loop 1b; add $40, %rsp; ret\n"

void without_data(void);
void with_false_data(void);
__asm__(".pushsection .text\n"
	".type without_data, @function\n"
	"without_data: " SPIN ".size without_data, . - without_data\n"
	".type with_false_data, @function\n"
	"with_false_data: .cfi_startproc\n" SPIN ".cfi_endproc\n"
	".size with_false_data, . - with_false_data\n"
	".popsection");

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 2) {
		without_data();
		without_data();
		with_false_data();
	}
	return 0;
}
