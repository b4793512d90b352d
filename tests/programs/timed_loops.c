/*
 * For each line "KIND COUNT" on standard input it makes that many calls, 30 frames deep, and prints
 * the nanoseconds that one took. The kinds are allocate, leaf, guard, wrapper, syscall and lock.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Sizes are 16 to 1,024 bytes, and each block outlives the next 63. */
static long allocate(long turn)
{
	static void *volatile blocks[64];

	free(blocks[turn % 64]);
	blocks[turn % 64] = malloc(16 << turn % 7);
	return 0;
}

/*
 * The kernel emulates a probed push or jump, and single-steps all else. So a probe's cost depends
 * on the function's shape. A leaf has neither.
 */
APART long leaf(long turn)
{
	return 3 * turn + 1;
}

/* Its slow path branches off. */
APART long guard(long turn)
{
	static long total;

	if (turn < 0)
		usleep(20000);
	return total += turn;
}

/* It begins with a push, and has no jump between its last call and its return. */
APART long wrapper(long turn)
{
	return leaf(turn) + turn;
}

static long enter_kernel(long turn)
{
	return getppid() + turn;
}

/* On one CPU, the yield makes the other thread run into the lock. */
static long contend(long turn)
{
	pthread_mutex_lock(&mutex);
	sched_yield();
	pthread_mutex_unlock(&mutex);
	sched_yield();
	return turn;
}

struct job {
	long (*step)(long);
	long count;
};

APART static void descend(int depth, const struct job *job)
{
	if (depth)
		descend(depth - 1, job);
	else
		for (long turn = 0; turn < job->count; turn++)
			job->step(turn);
	__asm__ volatile(""); /* no tail call */
}

static void *work(void *job)
{
	descend(24, job);
	return NULL;
}

int main(void)
{
	static const char *const kinds[] = { "allocate", "leaf",    "guard",
					     "wrapper",	 "syscall", "lock" };
	long (*const steps[])(long) = { allocate, leaf, guard, wrapper, enter_kernel, contend };
	cpu_set_t cpus = { 0 };
	struct job job = { 0 };

	CPU_SET(sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		return 1;
	for (char line[64]; fgets(line, sizeof(line), stdin);) {
		const double start = now();
		pthread_t rival;

		for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
			if (strncmp(line, kinds[i], strlen(kinds[i])) == 0)
				job = (struct job){ steps[i],
						    strtol(line + strlen(kinds[i]), NULL, 10) };
		if (!job.step || (job.step == contend && pthread_create(&rival, NULL, work, &job)))
			return 1;
		work(&job);
		if (job.step == contend)
			pthread_join(rival, NULL);
		printf("%f\n", (now() - start) / (double)job.count);
		fflush(stdout);
	}
}
