// Throws through templates, lambdas and destructors for SECONDS.
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace shop
{
static volatile unsigned long sink;

struct Receipt {
	__attribute__((noinline)) ~Receipt()
	{
		for (int i = 0; i < 1000; i++)
			sink = sink + i;
	}
};

template <typename Key> class Stock
{
      public:
	void add(const Key &key, int count)
	{
		counts[key] += count;
	}

	__attribute__((noinline)) int operator[](const Key &key) const
	{
		const Receipt receipt;
		const auto found = counts.find(key);

		if (found == counts.end())
			throw std::out_of_range("sold out");
		return found->second;
	}

      private:
	std::map<Key, int> counts;
};

namespace
{
inline __attribute__((always_inline)) std::string label(int number)
{
	std::ostringstream text;

	text << "item " << number;
	return text.str();
}
} // namespace

__attribute__((noinline)) int order(std::vector<int> numbers)
{
	Stock<std::string> stock;
	int missing = 0;

	std::sort(numbers.begin(), numbers.end(), [](int a, int b) { return a % 7 < b % 7; });
	stock.add(label(numbers[0]), 1);
	for (const int number : numbers) {
		try {
			sink = stock[label(number)];
		} catch (const std::out_of_range &) {
			missing++;
		}
	}
	return missing;
}
} // namespace shop

int main(int argc, char **argv)
{
	const double seconds = argc > 1 ? std::strtod(argv[1], nullptr) : 0.2;
	std::vector<int> numbers(100);
	int next = 0;

	std::generate(numbers.begin(), numbers.end(), [&next] { return next += 13; });
	while (static_cast<double>(std::clock()) < seconds * CLOCKS_PER_SEC)
		shop::sink = shop::order(numbers);
	return 0;
}
