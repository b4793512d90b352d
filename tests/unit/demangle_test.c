#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "symbol/demangle.h"

static void gives_short_and_full_names(void **state)
{
	static const char *const cases[][3] = {
		{ "_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back",
		  "std::vector<int, std::allocator<int> >::push_back(int const&)" },
		{ "_Z3maxIiET_S0_S0_", "max", "int max<int>(int, int)" },
		{ "_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work",
		  "(anonymous namespace)::work()" },
		{ "_ZZNK1A3runEiENKUlcE_clEc", "A::run::{lambda#1}::operator()",
		  "A::run(int) const::{lambda(char)#1}::operator()(char) const" },
		{ "_Z4nameB5cxx11v", "name", "name[abi:cxx11]()" },
		{ "_Znwm@plt", "operator new@plt", "operator new(unsigned long)@plt" },
		{ "_Z4workv.cold", "work", "work() [clone .cold]" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write",
		  "core::fmt::write" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write",
		  "core::fmt::write" },
		{ "_RINvC3app3runmE", "app::run", "app::run::<u32>" },
		{ "_D4work7Counter4spinMxFiZv", "work.Counter.spin",
		  "work.Counter.spin(int) const" },
		{ "_D4work5outerFZv.part.0@plt", "work.outer@plt", "work.outer()@plt" },
		{ "_D3std5range10primitives__T4saveTuZQiFNaNbNdNiNfNkMANguZQf",
		  "std.range.primitives.save",
		  "std.range.primitives.save!(wchar).save(scope return inout(wchar)[])" },
		{ "_DTi16_D3app3Job3runMFZv", "app.Job.run", "app.Job.run()" },
		{ "_Dmain", "D main", "D main" },
	};
	struct demangled names;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_true(demangle(cases[i][0], &names));
		assert_string_equal(names.name, cases[i][1]);
		assert_string_equal(names.full_name, cases[i][2]);
	}
}

static void shortening_keeps_operators_and_paths(void **state)
{
	static const char *const cases[][2] = {
		{ "std::operator<< <char>", "std::operator<<" },
		{ "A<int>::operator<", "A::operator<" },
		{ "operator< <int>", "operator<" },
		{ "operator-<int*, B<int> >", "operator-" },
		{ "A<B<int> >::operator->", "A::operator->" },
		{ "A<&B::operator> >::operator()<int>", "A::operator()" },
		{ "A<((1)>(2)), (1)<(2), (1)>=(2)>::f", "A::f" },
		{ "A::operator new[]", "A::operator new[]" },
		{ "cooperator<int>::run", "cooperator::run" },
		{ "A<cooperator<int> >::run", "A::run" },
		{ "<Vec<T,A> as Drop>::drop", "<Vec as Drop>::drop" },
		{ "core::slice::<impl [T]>::sort", "core::slice::<impl [T]>::sort" },
		{ "drop_in_place<Box<dyn Fn() -> u8>>::{{closure}}", "drop_in_place::{{closure}}" },
		{ "unbalanced<<", "unbalanced" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char name[128];

		snprintf(name, sizeof(name), "%s", cases[i][0]);
		name_shorten(name);
		assert_string_equal(name, cases[i][1]);
	}
}

static void leaves_other_symbols_alone(void **state)
{
	static const char *const symbols[] = { "", "main", "i", "_Z", "_ZN3fooE!", "_Reset" };
	struct demangled names;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(symbols); i++)
		assert_false(demangle(symbols[i], &names));
}

/* Each parameter is a pair of the one before, so the name would take terabytes. */
static void cuts_a_name_that_grows_exponentially(void **state)
{
	char symbol[1024] = "_Z1f1PIiiE";
	struct demangled names;

	(void)state;
	for (const char *last = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++)
		snprintf(strchr(symbol, '\0'), 16, "S_IS%c_S%c_E", *last, *last);
	assert_true(demangle(symbol, &names));
	assert_string_equal(names.name, "f");
	assert_true(text_ends_with(names.full_name, "..."));
}

static void leaves_a_d_symbol_that_would_grow_exponentially(void **state)
{
	/* Each parameter is an associative array from the one before to the one before. */
	char symbol[1024] = "_D1fFHAiAi";
	struct demangled names;

	(void)state;
	for (int count = 1; count <= 60; count++) {
		snprintf(strchr(symbol, '\0'), 16, "HQgQiZv");
		if (count == 2 || count == 60)
			assert_int_equal(demangle(symbol, &names), count == 2);
		*strrchr(symbol, 'Z') = '\0';
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gives_short_and_full_names),
		cmocka_unit_test(shortening_keeps_operators_and_paths),
		cmocka_unit_test(leaves_other_symbols_alone),
		cmocka_unit_test(cuts_a_name_that_grows_exponentially),
		cmocka_unit_test(leaves_a_d_symbol_that_would_grow_exponentially),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
