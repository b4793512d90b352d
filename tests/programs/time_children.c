/* time_children ROUNDS PROGRAM...: runs them in turn, and prints each one's microseconds of CPU. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_PROGRAMS 8

int main(int argc, char **argv)
{
	const int nowhere = open("/dev/null", O_WRONLY), output = dup(STDOUT_FILENO);
	long used[MAX_PROGRAMS] = { 0 };

	if (argc < 3 || argc - 2 > MAX_PROGRAMS || dup2(nowhere, STDOUT_FILENO) < 0)
		return 2;
	for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
		for (int i = 2; i < argc; i++) {
			struct rusage usage;

			if (fork() == 0)
				_exit(execl(argv[i], argv[i], NULL));
			wait3(NULL, 0, &usage);
			used[i - 2] += (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
				       usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
		}
	}
	for (int i = 2; i < argc; i++)
		dprintf(output, "%ld\n", used[i - 2]);
	return 0;
}
