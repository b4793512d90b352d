// Works after catching exceptions, each of which leaves up to 45 dead entries in the LBR.
#include <stdexcept>

static volatile long sink;

__attribute__((noinline)) void work()
{
	for (int i = 0; i < 20000; i++)
		sink = sink + 1;
}

__attribute__((noinline)) void descend(int depth)
{
	if (!depth)
		throw std::runtime_error("bottom");
	descend(depth - 1);
	sink = sink + 1;
}

__attribute__((noinline)) void catcher(int depth)
{
	try {
		descend(depth);
	} catch (const std::exception &) {
		work();
	}
	work();
	sink = sink + 1;
}

__attribute__((noinline)) void outer(int depth)
{
	catcher(depth);
	work();
	sink = sink + 1;
}

int main()
{
	for (int depth = 0; depth < 45; depth++) {
		outer(depth);
		work();
	}
}
