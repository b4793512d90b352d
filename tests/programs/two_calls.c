/* Two system calls by turns, so that the registers that one saved are wrong for the next. */
#include <unistd.h>

#define ROUNDS 100000

static volatile long sum;

__attribute__((noinline)) static void ask_for_parent(void)
{
	sum += getppid();
}

__attribute__((noinline)) static void ask_for_user(void)
{
	sum += getuid();
}

int main(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		ask_for_parent();
		ask_for_user();
	}
	return 0;
}
