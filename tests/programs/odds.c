/*
 * Usage: odds ROUNDS. Its branches have known odds, which the comments on their lines give.
 * With -DLIBRARY it is all but main, and with -DHOST only main.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

uint64_t play(long rounds);

#ifndef HOST
#define KEPT __attribute__((noinline)) static
/* Keeps a compiler from merging, vectorizing or removing code, and a call from being a jump. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

/* Its multiples cover the range evenly, so that few samples give the odds. */
#define GOLDEN_STEP 0x9e3779b97f4a7c15

#define LEAF(name, factor)                 \
	KEPT uint64_t name(uint64_t value) \
	{                                  \
		OPAQUE(value);             \
		return value * (factor);   \
	}

LEAF(often, 3)
LEAF(sometimes, 5)
LEAF(seldom, 9)
LEAF(never, 11)
LEAF(usual_target, 17)
LEAF(rare_target, 33)

static uint64_t (*volatile targets[])(uint64_t) = { usual_target, usual_target, usual_target,
						    rare_target };
static volatile int trips = 6;
static volatile unsigned impossible = 100;

KEPT uint64_t choose(uint64_t value, unsigned percentile)
{
	if (percentile == impossible) /* odds: 0 */
		value = never(value) + 1;
	if (percentile < 60) /* odds: 60 */
		value = often(value) + 2;
	else if (percentile < 90) /* odds: 75 */
		value = sometimes(value) + 3;
	else
		value = seldom(value) + 4;
	OPAQUE(value);
	return value;
}

KEPT uint64_t repeat(uint64_t value)
{
	int left = trips;

	do {
		value = value * 7 + 1;
		OPAQUE(left);
	} while (--left);
	return value;
}

__attribute__((noinline)) uint64_t play(long rounds)
{
	uint64_t phase = 0, sum = 0;

	while (rounds--) {
		for (int i = 0; i < 3; i++) {
			phase += GOLDEN_STEP;
			sum += choose(sum, (phase >> 32) * 100 >> 32);
			sum += targets[phase >> 62](sum);
		}
		sum += repeat(sum);
	}
	return sum;
}
#endif

#ifndef LIBRARY
int main(int argc, char **argv)
{
	printf("%llu\n", (unsigned long long)play(argc > 1 ? atol(argv[1]) : 1000));
	return 0;
}
#endif
