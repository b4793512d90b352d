/* Usage: wander CPU_SECONDS. Takes 200 random turns at a time, so that no two stacks are alike. */
#include <stdlib.h>
#include <time.h>

#define DEPTH 200

static volatile long sink;
static unsigned long long state = 1;

static void left(int depth);
static void right(int depth);

__attribute__((noinline)) static void arrive(int depth)
{
	for (int i = depth; i < 30000; i++)
		sink++;
}

static void (*next_turn(int depth))(int)
{
	state = state * 6364136223846793005 + 1442695040888963407;
	if (depth == DEPTH)
		return arrive;
	return state >> 63 ? left : right;
}

__attribute__((noinline)) static void left(int depth)
{
	next_turn(depth)(depth + 1);
	sink++;
}

__attribute__((noinline)) static void right(int depth)
{
	next_turn(depth)(depth + 1);
	sink--;
}

int main(int argc, char **argv)
{
	const double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

	while ((double)clock() < seconds * CLOCKS_PER_SEC)
		next_turn(0)(1);
	return 0;
}
