/* sleepy MODE [NUMBER]: waits and calls whose lengths and counts it knows, and prints. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noipa))

static volatile long sink;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static long microseconds(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static APART void work(long duration)
{
	const long end = microseconds(CLOCK_THREAD_CPUTIME_ID) + duration;

	while (microseconds(CLOCK_THREAD_CPUTIME_ID) < end)
		for (int i = 0; i < 20000; i++)
			__asm__ volatile("");
}

static APART long nap(int poller, int milliseconds)
{
	const long start = microseconds(CLOCK_MONOTONIC);
	struct epoll_event event;

	epoll_pwait(poller, &event, 1, milliseconds, NULL);
	return microseconds(CLOCK_MONOTONIC) - start;
}

/* Prints its name, its time in naps and its lifetime. */
static void *nap_and_work(void *name)
{
	const long start = microseconds(CLOCK_MONOTONIC);
	const int poller = epoll_create1(0);
	long asleep = 0;

	prctl(PR_SET_NAME, name);
	for (int i = 0; i < 25; i++) {
		asleep += nap(poller, 20);
		work(10000);
	}
	printf("%s %ld %ld\n", (const char *)name, asleep, microseconds(CLOCK_MONOTONIC) - start);
	return NULL;
}

static void run_naps(long unused)
{
	pthread_t first, second;

	(void)unused;
	pthread_create(&first, NULL, nap_and_work, "first");
	pthread_create(&second, NULL, nap_and_work, "second");
	pthread_join(first, NULL);
	pthread_join(second, NULL);
}

/* The time off the CPU. */
static long away(void)
{
	return microseconds(CLOCK_MONOTONIC) - microseconds(CLOCK_THREAD_CPUTIME_ID);
}

#define DEFINE_PAUSE(name)                    \
	static APART long name(long duration) \
	{                                     \
		const long start = away();    \
                                              \
		usleep(duration);             \
		return away() - start;        \
	}

DEFINE_PAUSE(blink)
DEFINE_PAUSE(doze)
DEFINE_PAUSE(slumber)

/* Prints the time in each kind of pause. They come in a rhythm, which sampling must not follow. */
static void pause_in_turn(long rounds)
{
	long blinks = 0, dozes = 0;

	for (long i = 0; i < rounds; i++) {
		blinks += blink(100);
		dozes += doze(400);
	}
	printf("blink %ld\ndoze %ld\nslumber %ld\n", blinks, dozes, slumber(300000));
}

static APART void *wait_for_lock(void *unused)
{
	prctl(PR_SET_NAME, "waiter");
	pthread_mutex_lock(&lock);
	return unused;
}

static APART void release_lock(void)
{
	pthread_mutex_unlock(&lock);
	sink++;
}

static void contend(long milliseconds)
{
	pthread_t waiter;

	pthread_mutex_lock(&lock);
	pthread_create(&waiter, NULL, wait_for_lock, NULL);
	usleep(1000 * milliseconds);
	release_lock();
	pthread_join(waiter, NULL);
}

APART void probed(void)
{
	DTRACE_PROBE(sleepy, marker);
	sink += getppid();
}

static APART void direct_caller(void)
{
	probed();
	sink++;
}

static void call_often(long count)
{
	for (long i = 0; i < count; i++)
		direct_caller();
}

static void call_in_two_processes(long count)
{
	const pid_t child = fork();

	call_often(count);
	if (child == 0)
		_exit(0);
	wait(NULL);
}

static void call_when_told(long count)
{
	if (getchar() != EOF)
		call_often(count);
}

/* Each bit of the path picks one of two callers, so every path is a stack of its own. */
static APART void turn(long path, int bits_left);

static APART void left(long path, int bits_left)
{
	turn(path, bits_left);
	sink++;
}

static APART void right(long path, int bits_left)
{
	turn(path, bits_left);
	sink--;
}

static void turn(long path, int bits_left)
{
	if (bits_left)
		(path & 1 ? left : right)(path >> 1, bits_left - 1);
	else
		usleep(1000 + (getppid() & 1));
}

#define PATHS_FOR_EACH_THREAD 24

static pthread_barrier_t all_alive;

static void *take_paths(void *index)
{
	pthread_barrier_wait(&all_alive);
	for (long i = 0; i < PATHS_FOR_EACH_THREAD; i++)
		turn((long)index * PATHS_FOR_EACH_THREAD + i, 15);
	return NULL;
}

/* Prints how often its threads have left the CPU. */
static void crowd(long count)
{
	pthread_t *threads = calloc(count, sizeof(*threads));

	pthread_barrier_init(&all_alive, NULL, count);
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, take_paths, (void *)i) != 0)
			exit(1);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);

	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	printf("%ld\n", usage.ru_nvcsw + usage.ru_nivcsw);
}

static void *work_as(void *name)
{
	prctl(PR_SET_NAME, name);
	work(300000);
	return NULL;
}

static void *start_later_thread(void *unused)
{
	pthread_t later;

	prctl(PR_SET_NAME, "present");
	if (getchar() == EOF || pthread_create(&later, NULL, work_as, "later") != 0)
		exit(1);
	work(300000);
	pthread_join(later, NULL);
	return unused;
}

static void work_when_told(long unused)
{
	pthread_t present;

	(void)unused;
	pthread_create(&present, NULL, start_later_thread, NULL);
	pthread_join(present, NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long);
	} modes[] = {
		{ "naps", run_naps },
		{ "pauses", pause_in_turn },
		{ "contend", contend },
		{ "calls", call_in_two_processes },
		{ "calls-when-told", call_when_told },
		{ "crowd", crowd },
		{ "work-when-told", work_when_told },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		modes[i].run(argc > 2 ? strtol(argv[2], NULL, 10) : 0);
		return 0;
	}
	return 2;
}
