/* Takes the input for an expression, for .eh_frame, and for .debug_frame. */
#include "tests/fuzz/fuzzer.h"
#include "unwind/cfi.h"
#include "unwind/cfi_expression.h"

#define SECTION_ADDRESS 0x100000
#define CODE_END 0x200000

static void add_fde(void *rows, const struct fde *fde)
{
	cfi_add_rows(fde, rows);
}

static void inspect_rule(const struct rule *rule)
{
	require(rule->kind <= RULE_UNSUPPORTED);
	require((rule->kind != RULE_OFFSET && rule->kind != RULE_LOAD) ||
		rule->base_register < GENERAL_REGISTERS);
}

static void read_section(const struct image_section *section, bool is_eh_frame)
{
	struct rule_rows rows = { .code = { 0, CODE_END },
				  .rules = TABLE_OF(struct rule, saved_rbx) };
	uint32_t covered = 0;

	fde_visit_section(section, is_eh_frame, add_fde, &rows);
	rule_rows_sort(&rows);
	array_for_each(row, &rows.rows) {
		require(covered <= row->start && row->start < row->end && row->end <= CODE_END);
		require(row->rule < rows.rules.count);
		inspect_rule(table_at(&rows.rules, row->rule));
		covered = row->end;
	}
	array_deinit(&rows.rows);
	table_deinit(&rows.rules);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct image_section section = { data, size, SECTION_ADDRESS };
	struct rule rule = { 0 };
	int64_t offset;

	cfi_reduce_cfa(cursor_over(data, size), &rule);
	inspect_rule(&rule);
	cfi_reduce_save_address(cursor_over(data, size), &offset);
	read_section(&section, true);
	read_section(&section, false);
	return 0;
}
