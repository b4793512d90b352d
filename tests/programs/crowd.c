/* crowd threads|processes COUNT: each works for a moment, and all are alive together. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int gate[2], done[2];

static void *member(void *unused)
{
	char byte = 0;

	for (int i = 0; i < 1000000; i++)
		__asm__ volatile("");
	if (write(done[1], &byte, 1) != 1 || read(gate[0], &byte, 1) != 1)
		exit(1);
	return unused;
}

static int start_process(void)
{
	const pid_t child = fork();

	if (child == 0)
		_exit(member(NULL) != NULL);
	return child < 0;
}

int main(int argc, char **argv)
{
	if (argc != 3 || pipe(gate) || pipe(done))
		return 2;

	const long count = strtol(argv[2], NULL, 10);
	const int wants_threads = strcmp(argv[1], "threads") == 0;
	pthread_t thread;
	char byte = 0;
	int failed = 0;

	for (long i = 0; i < count && !failed; i++)
		failed = (wants_threads ? pthread_create(&thread, NULL, member, NULL)
					: start_process()) ||
			 read(done[0], &byte, 1) != 1;
	for (long i = 0; i < count; i++)
		failed |= write(gate[1], &byte, 1) != 1;
	while (wait(NULL) > 0)
		continue;
	return failed;
}
