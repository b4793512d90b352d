/* Waits in each of several ways, in a function of its own, and is woken by threads with known
 * names. */
#include <netinet/in.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#define APART __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define ROUNDS 4

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];

static APART void take_nap(void)
{
	usleep(20000);
}

static void *write_byte(void *name)
{
	prctl(PR_SET_NAME, name);
	take_nap();
	return (void *)write(ends[1], "x", 1);
}

static APART void wait_for_pipe(void)
{
	read(ends[0], &(char){ 0 }, 1);
}

static APART void wait_for_packet(void)
{
	recv(ends[0], &(char){ 0 }, 1, 0);
}

static APART void *wait_for_mutex(void *unused)
{
	pthread_mutex_lock(&mutex);
	return unused;
}

static void be_woken(void (*wait)(void), char *waker)
{
	for (int round = 0; round < ROUNDS; round++) {
		pthread_t thread;

		pthread_create(&thread, NULL, write_byte, waker);
		wait();
		pthread_join(thread, NULL);
	}
}

static int connect_over_loopback(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	const int listener = socket(AF_INET, SOCK_STREAM, 0);

	ends[1] = socket(AF_INET, SOCK_STREAM, 0);
	return bind(listener, &address, size) || listen(listener, 1) ||
	       getsockname(listener, &address, &size) || connect(ends[1], &address, size) ||
	       (ends[0] = accept(listener, NULL, NULL)) < 0;
}

int main(void)
{
	pthread_t thread;

	if (pipe(ends))
		return 1;
	be_woken(wait_for_pipe, "pool-worker");
	if (connect_over_loopback())
		return 1;
	be_woken(wait_for_packet, "sender");
	pthread_mutex_lock(&mutex);
	pthread_create(&thread, NULL, wait_for_mutex, NULL);
	for (int round = 0; round < ROUNDS; round++)
		take_nap();
	pthread_mutex_unlock(&mutex);
	return pthread_join(thread, NULL);
}
