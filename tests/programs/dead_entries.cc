/* Spins after an exception and after another thread's exit, which both leave entries in the LBR. */
#include <pthread.h>
#include <sched.h>

#define APART extern "C" __attribute__((noinline, noipa))

static volatile long sink;

static inline __attribute__((always_inline)) void burn(void)
{
	for (long i = 500000; i > 0; i--)
		__asm__ volatile("");
}

APART void spin_after_catch(void)
{
	burn();
}

APART void spin_after_exit(void)
{
	burn();
}

APART void doomed(int depth, bool throws)
{
	if (depth > 0)
		doomed(depth - 1, throws);
	else if (depth == 0 && throws)
		throw 1;
	else if (depth == 0)
		__asm__ volatile("mov $60, %eax; xor %edi, %edi; syscall");
	sink++;
}

APART void catcher(void)
{
	try {
		doomed(10, true);
	} catch (int) {
		sink++;
	}
	spin_after_catch();
	sink++;
}

APART void *exit_deep_down(void *unused)
{
	doomed(10, false);
	return unused;
}

APART void survivor(void)
{
	pthread_t thread;

	pthread_create(&thread, nullptr, exit_deep_down, nullptr);
	pthread_join(thread, nullptr);
	spin_after_exit();
	sink++;
}

int main()
{
	cpu_set_t one;

	/* The exiting thread must hand its CPU straight to the survivor. */
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	/* First, since a joined thread may finish its exit late, and spoil the LBR. */
	catcher();
	for (int i = 0; i < 4; i++)
		survivor();
	return 0;
}
