/* Runs a Python script from a program of its own, through libpython. */
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	int (*run)(int, char **) =
		library ? (int (*)(int, char **))dlsym(library, "Py_BytesMain") : NULL;

	if (!run)
		return EXIT_FAILURE;
	argv[1] = argv[0];
	return run(argc - 1, argv + 1) != 0;
}
