/* Spins in one thread and sleeps in another, for SECONDS. Its greeting would clear a screen. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))

static volatile unsigned long sink;

static inline __attribute__((always_inline)) unsigned long scramble(unsigned long value)
{
	return value * value % 1000003 + 7;
}

static APART void crunch(int steps)
{
	for (int i = 0; i < steps; i++)
		sink = scramble(sink);
}

static APART void heavy_caller(void)
{
	crunch(300000);
	sink++;
}

static APART void light_caller(void)
{
	crunch(100000);
	sink++;
}

static APART void *doze(void *unused)
{
	pthread_setname_np(pthread_self(), "dozer");
	while (usleep(2000) == 0)
		for (int i = 0; i < 50000; i++)
			sink++;
	return unused;
}

int main(int argc, char **argv)
{
	const time_t end = time(NULL) + (argc > 1 ? atoi(argv[1]) : 60);
	pthread_t thread;

	printf("\033[2Jhello from %d\n", getpid());
	fflush(stdout);
	pthread_create(&thread, NULL, doze, NULL);
	while (time(NULL) < end) {
		heavy_caller();
		light_caller();
	}
	return 3;
}
