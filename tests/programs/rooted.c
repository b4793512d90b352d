/*
 * rooted WHERE: spins below `outer`, in "main", in a "thread", in a "context", on a stack made as
 * boost.context makes a "fiber", or after its code was moved by "mremap" or "mmap" to anonymous
 * pages.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static uintptr_t stack[8192] __attribute__((aligned(16)));
static double seconds = 0.2;

static APART void spin(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

static APART void *outer(void *unused)
{
	while ((double)clock() < seconds * CLOCKS_PER_SEC)
		spin();
	return unused;
}

void start_fiber(void *(*body)(void *), void *top);
__asm__(".pushsection .text\n"
	"start_fiber: mov %rsi, %rsp; lea 1f(%rip), %rbp; push %rbp; jmp *%rdi\n"
	"1: xor %rdi, %rdi; call _exit@PLT; hlt\n"
	".popsection");

static void run_context(void)
{
#ifdef __GLIBC__
	static ucontext_t home, away;

	getcontext(&away);
	away.uc_stack = (stack_t){ stack, 0, sizeof(stack) };
	away.uc_link = &home;
	makecontext(&away, (void (*)(void))outer, 0);
	swapcontext(&home, &away);
#endif
}

/* Runs from a copy of itself, while the program's code is away. */
typedef void replacer(char *text, size_t size, const char *copy, __typeof__(mmap) map,
		      __typeof__(memcpy) fill, __typeof__(mprotect) protect);

static APART void replace(char *text, size_t size, const char *copy, __typeof__(mmap) map,
			  __typeof__(memcpy) fill, __typeof__(mprotect) protect)
{
	map(text, size, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	fill(text, copy, size);
	protect(text, size, PROT_READ | PROT_EXEC);
}

static void move_text(const char *how)
{
	extern char etext[];
	const uintptr_t start = (uintptr_t)spin & ~4095UL;
	const size_t size = ((uintptr_t)etext - start + 4095) & ~4095UL;
	char *text = (char *)start; /* NOLINT(performance-no-int-to-ptr) */
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, text, size);
	if (strcmp(how, "mremap") == 0)
		mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text);
	else
		((replacer *)(copy + ((char *)replace - text)))(text, size, copy, mmap, memcpy,
								mprotect);
	puts("moved");
	fflush(stdout);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	seconds = argc > 2 ? strtod(argv[2], NULL) : seconds;
	if (argv[1][0] == 'm' && argv[1][1] != 'a')
		move_text(argv[1]);
	if (strcmp(argv[1], "thread") == 0 && pthread_create(&thread, NULL, outer, NULL) == 0)
		pthread_join(thread, NULL);
	else if (strcmp(argv[1], "context") == 0)
		run_context();
	else if (strcmp(argv[1], "fiber") == 0)
		start_fiber(outer, &stack[8000]);
	else
		outer(NULL);
	return 0;
}
