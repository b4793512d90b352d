// Leaves frames once in each way but a return, in few enough instructions to step through them all.
#include <csetjmp>
#include <csignal>
#include <pthread.h>
#include <ucontext.h>

#define APART __attribute__((noipa))

static volatile int sink;
static sigjmp_buf out_of_handler;
static ucontext_t home, away;
static char signal_stack[1 << 16], coroutine_stack[1 << 16];

struct Cleanup {
	APART ~Cleanup()
	{
		sink = 1;
	}
};

static APART void thrower()
{
	const Cleanup cleanup;

	throw 1;
}

static void *catcher(void *unused)
{
	try {
		thrower();
	} catch (int) {
		sink = 2;
	}
	return unused;
}

static void handler(int)
{
	siglongjmp(out_of_handler, 1); // NOLINT(bugprone-signal-handler,cert-err52-cpp)
}

static APART void jump_out_of_handler()
{
	const stack_t stack = { signal_stack, 0, sizeof(signal_stack) };
	struct sigaction action = {};

	action.sa_handler = handler;
	action.sa_flags = SA_ONSTACK;
	sigaltstack(&stack, nullptr);
	sigaction(SIGUSR1, &action, nullptr);
	if (!sigsetjmp(out_of_handler, 1))
		raise(SIGUSR1);
}

static void coroutine()
{
	swapcontext(&away, &home);
	sink = 3;
}

static APART void take_turns()
{
	getcontext(&away);
	away.uc_stack = { coroutine_stack, 0, sizeof(coroutine_stack) };
	away.uc_link = &home;
	makecontext(&away, coroutine, 0);
	swapcontext(&home, &away);
	swapcontext(&home, &away);
	sink = 4;
}

int main()
{
	pthread_t thread;

	jump_out_of_handler();
	take_turns();
	pthread_create(&thread, nullptr, catcher, nullptr);
	return pthread_join(thread, nullptr);
}
