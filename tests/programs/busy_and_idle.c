/*
 * Spins in one thread and sleeps in another, for SECONDS. The first wakes the second, so that their
 * shares are the same under any load. Its greeting would clear a screen.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))

static volatile unsigned long sink;
static sem_t alarm_clock;

static inline __attribute__((always_inline)) unsigned long scramble(unsigned long value)
{
	return value * value % 1000003 + 7;
}

static APART void crunch(int steps)
{
	for (int i = 0; i < steps; i++)
		sink = scramble(sink);
}

/* To a profiler, it is in C++. */
static void finish_errand(void) __asm__("_ZN6chores6finishEv");

static APART void finish_errand(void)
{
	sink++;
}

static APART void heavy_errand(void)
{
	crunch(300000);
	finish_errand();
	sink++;
}

static APART void light_errand(void)
{
	crunch(100000);
	sink++;
}

static APART void *doze(void *unused)
{
	pthread_setname_np(pthread_self(), "dozer");
	while (sem_wait(&alarm_clock) == 0)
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
	sem_init(&alarm_clock, 0, 0);
	pthread_create(&thread, NULL, doze, NULL);
	while (time(NULL) < end) {
		heavy_errand();
		light_errand();
		sem_post(&alarm_clock);
	}
	return 3;
}
