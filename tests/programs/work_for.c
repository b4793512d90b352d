/*
 * work_for CPU_MS WALL_MS: computes for the first time, and ends after the second. Its length is
 * the same however busy the machine is.
 */
#include <stdlib.h>
#include <time.h>

static long milliseconds(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	const long end = milliseconds(CLOCK_MONOTONIC) + strtol(argv[2], NULL, 10);

	while (milliseconds(CLOCK_PROCESS_CPUTIME_ID) < strtol(argv[1], NULL, 10))
		for (int i = 0; i < 1000000; i++)
			__asm__ volatile("");
	return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
			       &(struct timespec){ end / 1000, end % 1000 * 1000000 }, NULL);
}
