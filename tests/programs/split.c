/* Has functions that compilers split into parts, and one true tail call. Nothing recurses. */
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void inner(int turns)
{
	for (int i = 0; i < turns; i++)
		sink = sink & 1 ? sink + 3 : sink * 5 + 1;
}

__attribute__((noinline)) static void forward(int turns)
{
	sink++;
	inner(turns);
}

__attribute__((noinline)) static void outer(int turns)
{
	for (int i = 0; i < turns; i++) {
		inner(1000 + i);
		forward(1000 + i);
		sink++;
	}
}

int main(int argc, char **argv)
{
	(void)argv;
	while (clock() < CLOCKS_PER_SEC / 4)
		outer(500 * argc);
	return 0;
}
