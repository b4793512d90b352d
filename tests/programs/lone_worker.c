/* The main thread exits. Then a worker prints a line and spins for a few seconds. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>

static volatile unsigned long sink;
static pthread_t main_thread;

static __attribute__((noinline)) void spin(void)
{
	for (int i = 0; i < 1000000; i++)
		sink++;
}

static void *worker(void *unused)
{
	pthread_join(main_thread, NULL);
	puts("alone");
	fflush(stdout);
	while (clock() < 30 * CLOCKS_PER_SEC)
		spin();
	return unused;
}

int main(void)
{
	pthread_t thread;

	main_thread = pthread_self();
	pthread_create(&thread, NULL, worker, NULL);
	pthread_exit(NULL);
}
