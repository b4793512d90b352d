/*
 * For LD_PRELOAD. It numbers the places that allocate, by their callers, in the order of their
 * first use. The first allocation at place FAIL_PLACE fails. Each place is logged as a line of the
 * file PLACE_LOG, as offsets for addr2line. A library whose path holds SPARE is left alone.
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CALLERS 6 /* two of ours, and enough to see past a container's own functions */
#define MAX_PLACES 8192

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static uintptr_t places[MAX_PLACES];
static long place_count, failing_place = -1;
static int log_fd = -1;
static pid_t owner;
static _Thread_local __attribute__((tls_model("initial-exec"))) bool is_watching;

__attribute__((constructor)) static void start(void)
{
	void *unused;

	if (getenv("FAIL_PLACE"))
		failing_place = strtol(getenv("FAIL_PLACE"), NULL, 10);
	if (getenv("PLACE_LOG"))
		log_fd = open(getenv("PLACE_LOG"), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	unsetenv("LD_PRELOAD"); /* spares the profiled command */
	backtrace(&unused, 1);	/* loads libgcc, which allocates */
	owner = getpid();
	is_watching = true;
}

static bool is_new(uintptr_t place)
{
	for (long i = 0; i < place_count; i++)
		if (places[i] == place)
			return false;
	return place_count < MAX_PLACES;
}

static bool is_spared(const void *caller)
{
	Dl_info library;

	return getenv("SPARE") && dladdr(caller, &library) &&
	       strstr(library.dli_fname, getenv("SPARE"));
}

static void log_place(void *const callers[CALLERS])
{
	Dl_info library;

	for (int i = 2; i < CALLERS && dladdr(callers[i], &library); i++)
		dprintf(log_fd, "%s+%#tx ", basename(library.dli_fname),
			(char *)callers[i] - (char *)library.dli_fbase);
	dprintf(log_fd, "\n");
}

__attribute__((noinline)) static bool should_fail(void)
{
	void *callers[CALLERS] = { NULL };
	uintptr_t place = 0;
	bool fails = false;

	if (!is_watching)
		return false;
	is_watching = false;
	backtrace(callers, CALLERS);
	for (int i = 0; i < CALLERS; i++)
		place = place * 1000003 + (uintptr_t)callers[i];
	if (is_new(place) && getpid() == owner && !is_spared(callers[2])) {
		log_place(callers);
		fails = place_count == failing_place;
		places[place_count++] = place;
	}
	is_watching = place_count <= failing_place || failing_place < 0;
	if (fails)
		errno = ENOMEM;
	return fails;
}

void *malloc(size_t size)
{
	return should_fail() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return should_fail() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return size && should_fail() ? NULL : __libc_realloc(ptr, size);
}
