// Usage: slow_calls CALLS. One call of each function in 1,000 sleeps, and comes from rare_caller.
// It builds as C too. It prints a sum that a harmed program would get wrong.
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __cplusplus
#define APART extern "C" __attribute__((noipa))
#else
#define APART __attribute__((noipa))
#endif

#define SLOW_MICROSECONDS 20000

static jmp_buf way_out;

APART void leave(void)
{
#ifdef __cplusplus
	throw 1;
#else
	longjmp(way_out, 1);
#endif
}

// One call in 100 is left without a return.
APART long serve(long number, int is_slow)
{
	if (is_slow)
		usleep(SLOW_MICROSECONDS);
	else if (number % 100 == 1)
		leave();
	return 3 * number;
}

// It ends by a jump into the C library.
APART void hand_on(int is_slow)
{
	if (is_slow)
		usleep(SLOW_MICROSECONDS);
}

APART long descend(int depth)
{
	if (!depth)
		return usleep(SLOW_MICROSECONDS);

	volatile long below = descend(depth - 1);

	return below + 1;
}

// Its first instruction is the head of a loop.
APART void count_down(volatile long *turns)
{
	while (--*turns)
		;
}

APART void *end_thread(void *is_ending)
{
	if (is_ending)
		pthread_exit(NULL);
	return NULL;
}

APART void never_returns(void)
{
	exit(0);
}

APART long rare_caller(long number)
{
	hand_on(1);
	return serve(number, 1) + 1;
}

APART long usual_caller(long number)
{
	hand_on(0);
#ifdef __cplusplus
	try {
		return serve(number, 0) + 1;
	} catch (int) {
		return 0;
	}
#else
	return setjmp(way_out) ? 0 : serve(number, 0) + 1;
#endif
}

int main(int argc, char **argv)
{
	const long calls = argc > 1 ? atol(argv[1]) : 0;
	long sum = descend(4);
	long turns = 1000;
	pthread_t thread;

	count_down(&turns);
	pthread_create(&thread, NULL, end_thread, &thread);
	pthread_join(thread, NULL);
	for (long i = 0; i < calls; i++)
		sum += i % 1000 == 999 ? rare_caller(i) : usual_caller(i);
	printf("%ld\n", sum);
	never_returns();
}
