/* Loads, runs and unloads each library in turn, and prints where its `run` was. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void *run = library ? dlsym(library, "run") : NULL;

		if (!run)
			return 1;
		printf("%p\n", run);
		((void (*)(void))run)();
		dlclose(library);
	}
	return 0;
}
