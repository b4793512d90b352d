#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "process/stub_areas.h"

/* Python 3.12's and 3.13's. Both have a call that ends at offset 6. */
#define FRAMELESS "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3"
#define FRAMED "\x55\x48\x89\xe5\xff\xd1\x5d\xc3"
#define IN_CALL 5

static uint8_t code[8192] __attribute__((aligned(4096)));

static void fill(const char *stub, size_t spacing)
{
	memset(code, 0, sizeof(code));
	for (size_t at = 0; at + spacing <= sizeof(code); at += spacing)
		strncpy((char *)code + at, stub, spacing);
}

static void note(stub_area_list *areas)
{
	stub_areas_note_mapping(
		areas, getpid(),
		(struct address_range){ (uintptr_t)code, (uintptr_t)code + sizeof(code) });
}

/* How far the CFA is above its register, or 0. */
static int height_at(const stub_area_list *areas, size_t offset)
{
	struct rule rule;

	return stub_areas_find_rule(areas, (uintptr_t)code + offset, &rule) ? rule.offset : 0;
}

static void each_stub_keeps_its_rules_once_the_code_is_gone(void **state)
{
	static const struct {
		const char *stub;
		size_t spacing;
	} cases[] = { { FRAMELESS, 11 }, { FRAMELESS, 16 }, { FRAMED, 16 }, { FRAMED, 272 } };
	stub_area_list areas = { 0 };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const size_t spacing = cases[i].spacing;

		fill(cases[i].stub, spacing);
		note(&areas);
		memset(code, 0, sizeof(code));
		for (size_t at = 0; at + spacing <= sizeof(code); at += spacing) {
			assert_int_equal(height_at(&areas, at), 8);
			assert_int_equal(height_at(&areas, at + IN_CALL), 16);
		}
		assert_int_equal(height_at(&areas, sizeof(code)), 0);
	}
	stub_areas_deinit(&areas);
}

static void other_code_in_their_place_has_no_rules(void **state)
{
	stub_area_list areas = { 0 };

	(void)state;
	fill(FRAMELESS, 16);
	note(&areas);
	code[4096 + 3] = 0x18;
	note(&areas);
	assert_int_equal(height_at(&areas, 4096 + IN_CALL), 0);
	memset(code, 0, sizeof(code));
	note(&areas);
	assert_int_equal(height_at(&areas, IN_CALL), 0);
	stub_areas_deinit(&areas);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_stub_keeps_its_rules_once_the_code_is_gone),
		cmocka_unit_test(other_code_in_their_place_has_no_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
