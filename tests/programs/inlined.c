/* Spins for SECONDS in inner, inlined in middle, inlined in the local function outer. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inner(unsigned long count)
{
	for (unsigned long i = 0; i < count; i++)
		sink += i * i; /* the hot line */
}

static inline __attribute__((always_inline)) void middle(unsigned long count)
{
	inner(count); /* calls inner */
	sink++;
}

static __attribute__((noinline)) void outer(unsigned long count)
{
	middle(count); /* calls middle */
	sink++;
}

int main(int argc, char **argv)
{
	const double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.2;

	while ((double)clock() < seconds * CLOCKS_PER_SEC)
		outer(500000UL + argc); /* calls outer */
	return 0;
}
