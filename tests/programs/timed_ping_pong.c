/*
 * Two threads on one CPU trade a byte through pipes, 30 frames deep. For each number on standard
 * input they make that many round trips, and print the nanoseconds that one took.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int there[2], back[2];

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void serve(void)
{
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		const long count = strtol(line, NULL, 10);
		const double start = now();

		for (long i = 0; i < count; i++)
			if (write(there[1], line, 1) != 1 || read(back[0], line, 1) != 1)
				exit(1);
		printf("%f\n", (now() - start) / (double)count);
		fflush(stdout);
	}
}

static void answer(void)
{
	for (char byte; read(there[0], &byte, 1) == 1;)
		if (write(back[1], &byte, 1) != 1)
			exit(1);
}

__attribute__((noinline)) static void descend(int depth, void (*player)(void))
{
	if (depth)
		descend(depth - 1, player);
	else
		player();
	__asm__ volatile(""); /* no tail call */
}

static void *partner(void *unused)
{
	descend(25, answer);
	return unused;
}

int main(void)
{
	cpu_set_t cpus = { 0 };
	pthread_t thread;

	CPU_SET(sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) || pipe(there) || pipe(back) ||
	    pthread_create(&thread, NULL, partner, NULL))
		return 1;
	descend(24, serve);
}
