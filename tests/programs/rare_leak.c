/* Usage: rare_leak ROUNDS. Two threads free each other's blocks, and leak 1% of their bytes. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static void *_Atomic slots[64], *_Atomic last_leak;

APART static void leaks(void)
{
	last_leak = malloc(48);
}

APART static void passes_on(long round)
{
	free(atomic_exchange(&slots[round % 64], malloc(16 + round % 900)));
}

static void *work(void *rounds)
{
	usleep(50000);
	for (long round = 0; round < *(long *)rounds; round++) {
		passes_on(round);
		if (round % 10 == 0)
			leaks();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? atol(argv[1]) : 0;
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, work, &rounds);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
