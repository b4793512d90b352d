/* A library whose `run` calls the local function spin for a fifth of a second. -D renames that. */
#include <time.h>

/* It pushes the code well away from the start of the file. */
const char padding[10000] = { 1 };

static volatile unsigned long sink;

static __attribute__((noinline)) void spin(void)
{
	for (int i = 0; i < 1000000; i++)
		sink++;
}

void run(void)
{
	for (const clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
		spin();
}
