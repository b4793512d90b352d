#include "unwind/code.h"

#include "base/log.h"
#include "binary/symbol_table.h"
#include "unwind/bare_code.h"
#include "unwind/rule_cache.h"
#include "unwind/x86/audit.h"

/* This little code is read at once, which costs less than the copied stacks of a wait. */
#define MAX_READ_IN_ADVANCE (64 << 10)

struct code_entry {
	uint32_t binary_id;
	struct code *code;
};

void code_store_init(struct code_store *store, const struct rule_advisor *advisor)
{
	*store = (struct code_store){ TABLE_OF(struct code_entry, binary_id), advisor };
}

static void code_free(struct code *code)
{
	if (code->rules.amended.count)
		rule_cache_put(&code->rules, code->binary->image);
	if (code->binary->image)
		array_deinit(image_found_functions(code->binary->image));
	rule_table_deinit(&code->rules);
	function_bounds_deinit(&code->bounds);
	table_deinit(&code->audited);
	table_deinit(&code->call_fits);
	binary_drop(code->binary);
	free(code);
}

void code_store_deinit(struct code_store *store)
{
	table_for_each(struct code_entry, entry, &store->codes)
		code_free(entry->code);
	table_deinit(&store->codes);
}

struct code *code_store_get(struct code_store *store, struct binary *binary)
{
	struct code_entry *entry = table_find(&store->codes, &binary->id);

	if (entry) {
		binary_drop(binary);
		entry->code->was_idle = false;
		return entry->code;
	}

	struct code *code = calloc(1, sizeof(*code));

	entry = code ? table_add(&store->codes, &binary->id, NULL) : NULL;
	if (!entry) {
		free(code);
		binary_drop(binary);
		return NULL;
	}
	code->binary = binary;
	code->advisor = store->advisor;
	code->audited = TABLE_OF(struct address_range, start);
	return entry->code = code;
}

void code_store_trim(struct code_store *store, void (*freeing)(void *context, const struct code *),
		     void *context)
{
	for (uint32_t i = store->codes.count; i-- > 0;) {
		struct code_entry *entry = table_at(&store->codes, i);
		struct code *code = entry->code;

		if (code->users || !code->was_idle) {
			code->was_idle = !code->users;
			continue;
		}
		if (freeing)
			freeing(context, code);
		table_remove(&store->codes, entry);
		code_free(code);
	}
}

void code_store_forget_modules(struct code_store *store)
{
	table_for_each(struct code_entry, entry, &store->codes)
		entry->code->module = 0;
}

uint32_t code_module(struct code *code, struct catalog *catalog)
{
	if (!code->module)
		code->module = binary_add_module(code->binary, catalog);
	return code->module;
}

static bool read_bare_code(struct code *code, uint64_t address)
{
	return bare_code_read(&code->rules, code->binary->image, code->advisor, address);
}

static const struct function_bounds *stated_bounds(struct code *code)
{
	if (!code->has_bounds && code->binary->image &&
	    !function_bounds_init(&code->bounds, code->binary->image))
		function_bounds_deinit(&code->bounds);
	code->has_bounds = true;
	return &code->bounds;
}

/* Without the memory to note it, a function is merely audited again. */
static void audit(struct code *code, struct address_range function)
{
	bool is_new = true;

	table_add(&code->audited, &function.start, &is_new);
	if (is_new)
		audit_function(&code->rules, code->binary->image, function);
}

static void read_in_advance(struct code *code)
{
	if (code->rules.bare_size && code->rules.bare_size <= MAX_READ_IN_ADVANCE)
		read_bare_code(code, 0);
	if (code->rules.words &&
	    code->rules.code.end - code->rules.code.start <= MAX_READ_IN_ADVANCE)
		array_for_each(function, &stated_bounds(code)->ranges)
			audit(code, *function);
}

const struct rule_table *code_rules(struct code *code)
{
	if (code->has_rules)
		return &code->rules;
	code->has_rules = true;
	if (code->binary->image &&
	    !rule_cache_get(&code->rules, code->binary->image, code->advisor)) {
		rule_table_deinit(&code->rules);
		log_notice("out of memory for the unwind rules of %s", code->binary->path);
	}
	read_in_advance(code);
	return &code->rules;
}

void code_prepare(struct code *code)
{
	if (code_rules(code)->bare_size &&
	    bare_code_is_read_at_once(&code->rules, code->binary->image))
		read_bare_code(code, 0);
	stated_bounds(code);
}

struct rule code_rule(struct code *code, uint64_t address)
{
	if (code->binary->kind == MODULE_JIT)
		return (struct rule){ .kind = RULE_JIT };

	const struct rule_table *rules = code_rules(code);

	if (!rules->words)
		return (struct rule){ .kind = RULE_NO_BINARY };

	struct rule rule = rule_table_find(rules, address);

	if (rule.kind == RULE_PENDING && read_bare_code(code, address))
		rule = rule_table_find(rules, address);
	if (rule.kind == RULE_PENDING)
		rule.kind = RULE_NONE;
	return rule;
}

static const struct image_symbol *nearest_symbol(const struct code *code, uint64_t address)
{
	const struct image_symbol *symbols = NULL;
	const size_t count = code->binary->image ? image_symbols(code->binary->image, &symbols) : 0;

	return symbol_before(symbols, count, address);
}

struct rule code_true_rule(struct code *code, uint64_t address)
{
	const struct rule rule = code_rule(code, address);
	const struct address_range *function =
		rule.origin == ORIGIN_UNWIND_DATA &&
				(rule.base_register == DWARF_RSP || rule.base_register == DWARF_RBP)
			? function_bounds_find(stated_bounds(code), address)
			: NULL;

	if (!function)
		return rule;
	audit(code, *function);
	return code_rule(code, address);
}

struct address_range code_function(struct code *code, uint64_t address)
{
	const struct address_range *range = function_bounds_find(stated_bounds(code), address);

	if (range)
		return *range;

	const struct image_symbol *symbol = nearest_symbol(code, address);

	if (symbol && address < symbol->end)
		return (struct address_range){ symbol->start, symbol->end };
	if (!code->binary->image)
		return (struct address_range){ 0 };
	code_rule(code, address);
	range = range_list_find(image_found_functions(code->binary->image), address);
	return range ? *range : (struct address_range){ 0 };
}

const char *code_symbol_at(const struct code *code, uint64_t address)
{
	const struct image_symbol *symbol = nearest_symbol(code, address);

	return symbol && symbol->start == address ? symbol->name : NULL;
}
