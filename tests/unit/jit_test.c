#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/scope.h"
#include "symbol/jitdump.h"
#include "symbol/perf_map.h"

#define LATEST UINT64_MAX

static const char *name_at(const struct jit_code *code, uint64_t address, uint64_t time)
{
	const struct jit_function *function = jit_code_find(code, address, time);

	return function ? jit_function_name(code, function) : "none";
}

static uint64_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return *seed >> 33;
}

static void finds_what_a_plain_search_finds(void **state)
{
	AUTO(jit_code_deinit) struct jit_code code;
	uint64_t seed = 1;

	(void)state;
	jit_code_init(&code);
	for (uint64_t time = 0; time < 2000; time++) {
		const uint64_t size_limit = UINT64_C(1) << next_random(&seed) % 18;
		const uint64_t size = 1 + next_random(&seed) % size_limit;

		jit_code_add(&code, next_random(&seed) % (1 << 22), size, time, "f", 1);
	}
	for (int i = 0; i < 5000; i++) {
		const uint64_t address = next_random(&seed) % (1 << 22);
		const uint64_t time = next_random(&seed) % 2000;
		const struct jit_function *expected = NULL;

		array_for_each(function, &code.functions)
			if (function->start <= address && address < function->end &&
			    (!expected || function->time <= time))
				expected = function;
		assert_ptr_equal(jit_code_find(&code, address, time), expected);
	}
}

static void reads_perf_maps_as_runtimes_write_them(void **state)
{
	static const char text[] = "\xef\xbb\xbf"
				   "1000 10 first\r\n"
				   "0x2000\t0X10  JS:*with spaces /a.js:1\n"
				   "\n"
				   "3000 20 old\n"
				   "3000 10 new\n"
				   "4000 0 empty\n"
				   "5000 10\n"
				   "-1 10 negative\n"
				   "fffffffffffffff0 20 wraps\n"
				   "6000 10 unfinis";
	AUTO(jit_code_deinit) struct jit_code code;
	struct perf_map_parser parser = { 0 };

	(void)state;
	jit_code_init(&code);
	assert_string_equal(text + perf_map_parse(&parser, text, strlen(text), &code),
			    "6000 10 unfinis");
	assert_string_equal(name_at(&code, 0x100f, LATEST), "first");
	assert_string_equal(name_at(&code, 0x1010, LATEST), "none");
	assert_string_equal(name_at(&code, 0x2000, LATEST), "JS:*with spaces /a.js:1");
	assert_string_equal(name_at(&code, 0x3000, LATEST), "new");
	assert_int_equal(code.functions.count, 4);
	assert_int_equal(parser.bad_line_count, 2);
}

static void skips_an_endless_line(void **state)
{
	static const char rest[] = "1 1 still that line\n2 1 next\n";
	const size_t size = 100000;
	AUTO(jit_code_deinit) struct jit_code code;
	AUTO_FREE char *zeros = calloc(size, 1);
	struct perf_map_parser parser = { 0 };

	(void)state;
	jit_code_init(&code);
	assert_int_equal(perf_map_parse(&parser, zeros, size, &code), size);
	perf_map_parse(&parser, rest, strlen(rest), &code);
	assert_string_equal(name_at(&code, 1, LATEST), "none");
	assert_string_equal(name_at(&code, 2, LATEST), "next");
}

struct record_header {
	uint32_t type, size;
	uint64_t time;
};

struct load {
	struct record_header header;
	uint64_t thread, vma, start, size, serial;
	char name[8], code[16];
};

struct move {
	struct record_header header;
	uint64_t thread, vma, old_start, start, size, serial;
};

static const struct {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
	struct load first;
	struct record_header unknown;
	struct move move;
	struct load second;
} dump = {
	.magic = 0x4a695444,
	.version = 1,
	.size = 40,
	.first = { { 0, sizeof(struct load), 100 }, .start = 0x1000, .size = 16, .name = "first" },
	.unknown = { 99, sizeof(struct record_header) },
	.move = { { 1, sizeof(struct move), 200 },
		  .old_start = 0x1000,
		  .start = 0x2000,
		  .size = 16 },
	.second = { { 0, sizeof(struct load), 300 },
		    .start = 0x1000,
		    .size = 16,
		    .name = "second" },
};

static void reads_a_jitdump_however_it_is_cut_into_pieces(void **state)
{
	(void)state;
	for (size_t cut = 0; cut <= sizeof(dump); cut++) {
		AUTO(jit_code_deinit) struct jit_code code;
		struct jitdump_parser parser = { 0 };

		jit_code_init(&code);

		const uint64_t used = jitdump_parse(&parser, &dump, cut, &code);

		jitdump_parse(&parser, (const char *)&dump + used, sizeof(dump) - used, &code);
		assert_false(parser.is_damaged);
		assert_string_equal(name_at(&code, 0x1008, 50), "first");
		assert_string_equal(name_at(&code, 0x1008, 299), "first");
		assert_string_equal(name_at(&code, 0x1008, 300), "second");
		assert_string_equal(name_at(&code, 0x2008, 300), "first");
	}
}

static void keeps_what_came_before_the_damage(void **state)
{
	AUTO(jit_code_deinit) struct jit_code code;
	struct jitdump_parser parser = { 0 };
	uint8_t bytes[sizeof(dump)];

	(void)state;
	jit_code_init(&code);
	memcpy(bytes, &dump, sizeof(dump));
	bytes[offsetof(__typeof__(dump), unknown.size)] = 0;
	jitdump_parse(&parser, bytes, sizeof(bytes), &code);
	assert_true(parser.is_damaged);
	assert_string_equal(name_at(&code, 0x1008, LATEST), "first");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_what_a_plain_search_finds),
		cmocka_unit_test(reads_perf_maps_as_runtimes_write_them),
		cmocka_unit_test(skips_an_endless_line),
		cmocka_unit_test(reads_a_jitdump_however_it_is_cut_into_pieces),
		cmocka_unit_test(keeps_what_came_before_the_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
