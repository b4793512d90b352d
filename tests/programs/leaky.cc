// Usage: leaky ROUNDS. Several callers allocate, and one of them leaks.
// It prints each caller's name and the bytes that it asked for.
#include <cstdio>
#include <cstdlib>
#include <sys/mman.h>

#define APART extern "C" __attribute__((noipa))

APART size_t use(void *block, size_t size)
{
	*(volatile char *)block = 1;
	return size;
}

APART size_t leaks(int round)
{
	const size_t size = 500 + round % 7 * 100;

	use(malloc(size), size);
	return size;
}

APART size_t with_malloc(int round)
{
	const size_t size = 300 + round % 5 * 300;
	void *block = malloc(size);

	use(block, size);
	free(block);
	return size;
}

APART size_t with_realloc(int)
{
	void *block = calloc(10, 70);

	use(block, 700);
	block = realloc(block, 5000);
	use(block, 5000);
	free(block);
	return 5700;
}

APART size_t with_new(int)
{
	char *block = new char[900];

	use(block, 900);
	delete[] block;
	return 900;
}

APART size_t with_alignment(int)
{
	void *block = NULL, *other = aligned_alloc(256, 1024);

	if (posix_memalign(&block, 64, 2000))
		abort();
	use(block, use(other, 0));
	free(block);
	free(other);
	return 3024;
}

// The C library gets so large a block by mmap, which must not count as well.
APART size_t with_large_block(int)
{
	void *block = malloc(40 << 20);

	use(block, 0);
	free(block);
	return 40 << 20;
}

APART size_t with_mmap(int)
{
	void *block = mmap(NULL, 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	use(block, 0);
	munmap(block, 65536);
	return 65536;
}

int main(int, char **argv)
{
#define CALLER(name, one_in)           \
	{                              \
#name, name, one_in, 0 \
	}
	struct {
		const char *name;
		size_t (*call)(int);
		int one_in;
		size_t bytes;
	} callers[] = { CALLER(leaks, 1),	    CALLER(with_malloc, 1),
			CALLER(with_realloc, 4),    CALLER(with_new, 1),
			CALLER(with_alignment, 10), CALLER(with_large_block, 100000),
			CALLER(with_mmap, 500) };

	for (int round = 0, rounds = atoi(argv[1]); round < rounds; round++)
		for (auto &caller : callers)
			if (round % caller.one_in == 0)
				caller.bytes += caller.call(round);
	for (auto &caller : callers)
		printf("%s %zu\n", caller.name, caller.bytes);
}
