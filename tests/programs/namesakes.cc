// Calls each function ten times, under a name that no one symbol has as it is written.
#define APART __attribute__((noinline))

static volatile int sink;

namespace shapes
{
struct Pen {
	static APART void draw(int width)
	{
		sink = width;
	}
	static APART void draw(double width)
	{
		sink = static_cast<int>(width);
	}
};
} // namespace shapes

extern "C" {
static APART int cloned(int value, int always_three)
{
	sink = value + always_three;
	return value * always_three;
}

static void fast(void)
{
	sink = 1;
}

static void slow(void)
{
	sink = 2;
}

static APART long bystander(void)
{
	long value;

	__asm__ volatile("movabs $0x1122334455667788, %0" : "=a"(value));
	return value;
}

static void (*choose(void))(void)
{
	// No variant, though it lies in code. A breakpoint there would change the constant.
	__asm__ volatile("" : : "r"(reinterpret_cast<const char *>(bystander) + 6));
	return sink ? slow : fast;
}

void chosen(void) __attribute__((ifunc("choose")));
}

int main()
{
	for (int i = 0; i < 10; i++) {
		shapes::Pen::draw(sink);
		shapes::Pen::draw(1.0 * sink);
		cloned(sink, 3);
		chosen();
	}
	return bystander() != 0x1122334455667788;
}
