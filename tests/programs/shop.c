/*
 * A service for the walk-throughs in the docs, and for the tests of diffs and timelines.
 *
 *   shop batch ORDERS PERCENT   handles orders; add_tax, a fifth of the work, takes PERCENT more
 *   shop serve SECONDS          handles 100 orders a second; half-way, rebuild_index stalls it 200
 * ms shop fork                   three child processes take turns at a lock, while their parent
 * idles
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa, optimize("no-optimize-sibling-calls")))

/* A macro, so that the time is each caller's own, with debug information too. */
#define work(steps)                                                                      \
	for (unsigned long value = 1, left = (steps); left--; value = value * value + 3) \
	__asm__ volatile("" : "+r"(value))

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static APART void parse_order(void)
{
	work(30000);
}

static APART void find_price(void)
{
	work(35000);
}

static APART void add_tax(int percent)
{
	work(200L * (100 + percent));
}

static APART void write_receipt(void)
{
	work(15000);
}

static APART void handle_order(int percent)
{
	parse_order();
	find_price();
	add_tax(percent);
	write_receipt();
}

static APART void rebuild_index(void)
{
	for (const double end = cpu_seconds() + 0.2; cpu_seconds() < end;)
		work(100000);
}

static APART void serve(int orders)
{
	for (int order = 0; order < orders; order++) {
		handle_order(0);
		if (order == orders / 2)
			rebuild_index();
		usleep(10000);
	}
}

static APART void reserve_stock(int stock)
{
	flock(stock, LOCK_EX);
}

static APART void ask_bank(void)
{
	usleep(5000);
}

static APART void take_orders(void)
{
	for (const int stock = open("/proc/self/exe", O_RDONLY);;) {
		reserve_stock(stock);
		ask_bank();
		flock(stock, LOCK_UN);
		usleep(100);
	}
}

static APART void start_workers(void)
{
	for (int i = 0; i < 3; i++) {
		if (fork())
			continue;
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, "shop-worker");
		take_orders();
	}
	puts("ready");
	fflush(stdout);
	pause();
}

int main(int argc, char **argv)
{
	if (argc == 4 && strcmp(argv[1], "batch") == 0)
		for (int order = atoi(argv[2]); order > 0; order--)
			handle_order(atoi(argv[3]));
	else if (argc == 3 && strcmp(argv[1], "serve") == 0)
		serve(100 * atoi(argv[2]));
	else
		start_workers();
	return 0;
}
