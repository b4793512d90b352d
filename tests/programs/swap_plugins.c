/*
 * swap_plugins HOW SECONDS: runs work_a of ./a.so under caller_a and work_b of ./b.so under
 * caller_b, in turn and at one address. HOW is "load", or "replace" or "rewrite" to copy each to
 * one path first. With "-dated" after those, all copies get the same date.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef WORK
void WORK(int turns);

void WORK(int turns)
{
	for (volatile int i = 0; i < turns; i++)
		;
}
#else
static const char *how;

static const char *install(const char *source)
{
	if (strcmp(how, "load") == 0)
		return source;
	if (strstr(how, "replace"))
		unlink("plugin.so");

	const int from = open(source, O_RDONLY), to = open("plugin.so", O_WRONLY | O_CREAT, 0755);

	if (sendfile(to, from, NULL, 1 << 20) <= 0)
		exit(2);
	if (strstr(how, "dated"))
		futimens(to, (struct timespec[]){ { 1, 0 }, { 1, 0 } });
	close(from);
	close(to);
	return "./plugin.so";
}

#define CALLER(x)                                                        \
	static __attribute__((noipa)) void caller_##x(int turns)         \
	{                                                                \
		void *plugin = dlopen(install("./" #x ".so"), RTLD_NOW); \
                                                                         \
		((void (*)(int))dlsym(plugin, "work_" #x))(turns);       \
		dlclose(plugin);                                         \
	}

CALLER(a)
CALLER(b)

int main(int argc, char **argv)
{
	how = argv[1];

	/* A copy lives for a fraction of a millisecond, or for tens of them. */
	const int most = strcmp(how, "load") == 0 ? 1 : 12;

	puts("ready");
	fflush(stdout);
	for (int i = 0; (double)clock() < strtod(argv[argc - 1], NULL) * CLOCKS_PER_SEC; i++) {
		caller_a(30000 << i % most);
		caller_b(30000 << i * 5 % most);
	}
	return 0;
}
#endif
