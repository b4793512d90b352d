#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/scope.h"
#include "perf/perf_record.h"
#include "store/perf_reader.h"

#define KERNEL_IP UINT64_C(0xffffffff81000010)
#define PID_AND_TID (UINT64_C(8) << 32 | 7)

struct built_record {
	struct perf_event_header header;
	uint64_t words[64];
};

#define RECORD(type, misc, ...)                                                           \
	(&(struct built_record){ { type, misc, 8 + sizeof((uint64_t[]){ __VA_ARGS__ }) }, \
				 { __VA_ARGS__ } }                                        \
		  .header)

static enum perf_record_kind parse(const struct perf_event_attr *attr,
				   const struct perf_event_header *header,
				   struct perf_record *record)
{
	struct perf_layout layout;

	perf_layout_init(&layout, attr, 3);
	return perf_record_parse(&layout, header, record);
}

/* In the kernel's order. */
static const struct {
	uint64_t bit;
	size_t count;
	uint64_t words[5];
} fields[] = {
	{ PERF_SAMPLE_IDENTIFIER, 1, { 99 } },
	{ PERF_SAMPLE_IP, 1, { 0x1000 } },
	{ PERF_SAMPLE_TID, 1, { PID_AND_TID } },
	{ PERF_SAMPLE_TIME, 1, { 5000 } },
	{ PERF_SAMPLE_ADDR, 1, { 1 } },
	{ PERF_SAMPLE_ID, 1, { 99 } },
	{ PERF_SAMPLE_STREAM_ID, 1, { 2 } },
	{ PERF_SAMPLE_CPU, 1, { 6 } },
	{ PERF_SAMPLE_PERIOD, 1, { 250 } },
	{ PERF_SAMPLE_READ, 3, { 11, 12, 99 } },
	{ PERF_SAMPLE_CALLCHAIN, 4, { 3, PERF_CONTEXT_USER, 0x1000, 0x2000 } },
	{ PERF_SAMPLE_RAW, 2, { 12, 0 } },
	{ PERF_SAMPLE_BRANCH_STACK, 5, { 1, 31, 0x1ffb, 0xff0, 0 } },
};

static void check_fields(uint64_t has, const struct perf_record *record, uint64_t id)
{
	const struct raw_sample *sample = &record->event.sample;

	assert_int_equal(id, has & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER) ? 99 : 0);
	assert_int_equal(record->event.tid, has & PERF_SAMPLE_TID ? 8 : 0);
	assert_int_equal(record->event.time, has & PERF_SAMPLE_TIME ? 5000 : 0);
	assert_int_equal(sample->cpu, has & PERF_SAMPLE_CPU ? 6 : CPU_UNKNOWN);
	assert_int_equal(sample->period, has & PERF_SAMPLE_PERIOD ? 250 : 1000);
	assert_int_equal(sample->user_ip,
			 has & (PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN) ? 0x1000 : 0);
	assert_int_equal(sample->chain.count, has & PERF_SAMPLE_CALLCHAIN ? 2 : 0);
	assert_int_equal(sample->branch_count ? sample->branches[0].target : 0,
			 has & PERF_SAMPLE_BRANCH_STACK ? 0xff0 : 0);
}

static void every_combination_of_fields_parses(void **state)
{
	(void)state;
	for (unsigned choice = 0; choice < 1U << COUNT_OF(fields); choice++) {
		struct perf_event_attr attr = {
			.sample_period = 1000,
			.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_ID,
			.branch_sample_type =
				PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_HW_INDEX
		};
		struct built_record built = { { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 8 } };
		struct perf_layout layout;
		struct perf_record record;

		for (size_t i = 0; i < COUNT_OF(fields); i++) {
			if (!(choice >> i & 1))
				continue;
			attr.sample_type |= fields[i].bit;
			memcpy((char *)&built + built.header.size, fields[i].words,
			       8 * fields[i].count);
			built.header.size += 8 * fields[i].count;
		}
		perf_layout_init(&layout, &attr, 3);
		assert_int_equal(perf_record_parse(&layout, &built.header, &record),
				 PERF_YIELDS_EVENT);
		check_fields(attr.sample_type, &record, perf_record_id(&layout, &built.header));
		built.header.size -= 8;
		assert_int_equal(perf_record_parse(&layout, &built.header, &record),
				 PERF_IS_MALFORMED);
	}
}

static void registers_come_in_dwarf_order_with_the_stack(void **state)
{
	const struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = 0x8003ca
	}; /* bx dx bp sp ip flags r15 */
	struct perf_record record;
	const struct raw_sample *sample = &record.event.sample;

	(void)state;
	parse(&attr,
	      RECORD(PERF_RECORD_SAMPLE, 0, PERF_SAMPLE_REGS_ABI_64, 103, 101, 106, 107, 116, 0,
		     115, 16, 42, 0, 8),
	      &record);
	assert_int_equal(sample->known_registers, 0x180ca);
	for (int number = 0; number < REGISTER_COUNT; number++)
		assert_int_equal(sample->registers[number],
				 sample->known_registers >> number & 1 ? 100 + number : 0);
	assert_int_equal(sample->form, USER_STACK_COPIED);
	assert_int_equal(sample->memory_address, 107);
	assert_int_equal(sample->memory_size, 8);

	parse(&attr,
	      RECORD(PERF_RECORD_SAMPLE, 0, PERF_SAMPLE_REGS_ABI_32, 3, 1, 6, 7, 116, 0, 0, 8, 42,
		     8),
	      &record);
	assert_true(sample->is_foreign && sample->form == USER_STACK_LISTED &&
		    sample->user_ip == 116);
}

static void simd_registers_before_the_stack_are_skipped(void **state)
{
	const struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_REGS_USER |
							     PERF_SAMPLE_STACK_USER,
					      .sample_regs_user = 0x180 }; /* sp ip */
	const uint64_t abi = PERF_SAMPLE_REGS_ABI_64 | 4;
	struct perf_record record;
	const struct raw_sample *sample = &record.event.sample;

	(void)state;
	/* Two vectors of two words, and one mask. */
	parse(&attr,
	      RECORD(PERF_RECORD_SAMPLE, 0, abi, 107, 116, 2, 2, 1, 1, 9, 9, 9, 9, 9, 8, 42, 8),
	      &record);
	assert_true(sample->form == USER_STACK_COPIED && !sample->is_foreign);
	assert_int_equal(sample->memory_size, 8);
	assert_int_equal(
		parse(&attr,
		      RECORD(PERF_RECORD_SAMPLE, 0, abi, 107, 116, 2, 1ULL << 63, 0, 0, 8, 42, 8),
		      &record),
		PERF_IS_MALFORMED);
}

static void a_precise_address_stays_apart_from_the_stack(void **state)
{
	const struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN,
					      .precise_ip = 2 };
	struct perf_record record;

	(void)state;
	parse(&attr,
	      RECORD(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, KERNEL_IP, 2, PERF_CONTEXT_USER,
		     0x1000),
	      &record);
	assert_int_equal(record.event.sample.precise_address, KERNEL_IP);
	assert_int_equal(record.event.sample.user_ip, 0x1000);
	assert_int_equal(record.event.sample.kernel.count, 0);
}

static void a_missing_user_stack_is_told_from_an_unrecorded_one(void **state)
{
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_CALLCHAIN };
	const struct perf_event_header *header = RECORD(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
							2, PERF_CONTEXT_KERNEL, KERNEL_IP);
	struct perf_record record;

	(void)state;
	parse(&attr, header, &record);
	assert_int_equal(record.event.sample.form, USER_STACK_NONE);
	attr.exclude_callchain_user = true;
	parse(&attr, header, &record);
	assert_int_equal(record.event.sample.form, USER_STACK_LISTED);
}

static void other_records_take_their_time_from_the_trailer(void **state)
{
	const struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
							     PERF_SAMPLE_CPU,
					      .sample_id_all = true };
	struct perf_record record;

	(void)state;
	assert_int_equal(
		parse(&attr, RECORD(PERF_RECORD_LOST, 0, 99, 4, PID_AND_TID, 5000, 6), &record),
		PERF_YIELDS_EVENT);
	assert_true(record.event.kind == EVENT_LOST && record.event.lost.count == 4);
	assert_int_equal(record.event.lost.kind, LOSS_SIDEBAND);
	assert_int_equal(record.event.time, 5000);
	assert_int_equal(
		parse(&attr,
		      RECORD(PERF_RECORD_MMAP, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA,
			     PID_AND_TID, 0x1000, 0x1000, 0, '/', PID_AND_TID, 5000, 6),
		      &record),
		PERF_YIELDS_NOTHING);
}

struct lbr_listing {
	FILE *perf_script;
	unsigned depths[PERF_MAX_BRANCHES + 1];
};

static int compare_with_perf(void *context, const struct event *event, struct error *err)
{
	struct lbr_listing *listing = context;
	char line[4096], *rest;

	(void)err;
	if (event->kind != EVENT_SAMPLE)
		return 0;
	assert_non_null(fgets(line, sizeof(line), listing->perf_script));
	assert_int_equal(strtoul(line, &rest, 10), event->tid);
	for (uint32_t i = 0; i < event->sample.branch_count; i++) {
		assert_int_equal(strtoull(rest, &rest, 16), event->sample.branches[i].call_site);
		assert_int_equal(strtoull(rest + 1, &rest, 16), event->sample.branches[i].target);
		rest += strcspn(rest, " ");
	}
	assert_null(strchr(rest, '/'));
	listing->depths[event->sample.branch_count]++;
	return 0;
}

static void check_public_file(const char *name, const unsigned depths[8])
{
	char path[4096], command[sizeof(path) + 64];
	struct perf_reader *reader = NULL;
	struct run run = { 0 };
	struct input input;
	struct error err;

	snprintf(path, sizeof(path), "%s/%s", getenv("LBRSTACK_PERF_DATA") ?: "../shared/perf-data",
		 name);
	if (access(path, R_OK) != 0)
		skip();
	snprintf(command, sizeof(command), "perf script --force -F tid,brstack -i '%s' 2>/dev/null",
		 path);

	struct lbr_listing listing = { popen(command, "r") }; /* NOLINT(cert-env33-c) */
	struct catalog *catalog = catalog_new();

	assert_int_equal(input_open(&input, path, &err), 0);
	assert_int_equal(perf_reader_open(&input, catalog, &run, &reader, &err), 0);
	while (perf_reader_read(reader, &(struct event_sink){ compare_with_perf, &listing }, &err) >
	       0)
		continue;
	assert_int_equal(fgetc(listing.perf_script), EOF);
	assert_int_equal(pclose(listing.perf_script), 0);
	assert_memory_equal(listing.depths, depths, 8 * sizeof(*depths));
	perf_reader_free(reader);
	input_close(&input);
	catalog_free(catalog);
}

static void lbr_entries_from_silicon_equal_those_that_perf_reads(void **state)
{
	(void)state;
	check_public_file("lbrcs-vector-pebs-5.4.data", (unsigned[8]){ 8, 0, 3, 9, 9 });
	check_public_file("lbrcs-demo-nopebs-5.3.data", (unsigned[8]){ 2, 0, 0, 2, 4, 2, 7, 8 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_combination_of_fields_parses),
		cmocka_unit_test(simd_registers_before_the_stack_are_skipped),
		cmocka_unit_test(registers_come_in_dwarf_order_with_the_stack),
		cmocka_unit_test(a_precise_address_stays_apart_from_the_stack),
		cmocka_unit_test(a_missing_user_stack_is_told_from_an_unrecorded_one),
		cmocka_unit_test(other_records_take_their_time_from_the_trailer),
		cmocka_unit_test(lbr_entries_from_silicon_equal_those_that_perf_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
