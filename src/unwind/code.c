#include "unwind/code.h"

#include "base/log.h"
#include "binary/symbol_table.h"
#include "unwind/rule_cache.h"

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
	rule_table_deinit(&code->rules);
	function_bounds_deinit(&code->bounds);
	prologues_deinit(&code->prologues);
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

const struct rule_table *code_rules(struct code *code)
{
	if (!code->has_rules && code->binary->image &&
	    !rule_cache_get(&code->rules, code->binary->image, code->advisor)) {
		rule_table_deinit(&code->rules);
		log_notice("out of memory for the unwind rules of %s", code->binary->path);
	}
	code->has_rules = true;
	return &code->rules;
}

struct rule code_rule(struct code *code, uint64_t address)
{
	if (code->binary->kind == MODULE_JIT)
		return (struct rule){ .kind = RULE_JIT };

	const struct rule_table *rules = code_rules(code);

	if (!rules->words)
		return (struct rule){ .kind = RULE_NO_BINARY };
	return rule_table_find(rules, address);
}

static const struct image_symbol *nearest_symbol(const struct code *code, uint64_t address)
{
	const struct image_symbol *symbols = NULL;
	const size_t count = code->binary->image ? image_symbols(code->binary->image, &symbols) : 0;

	return symbol_before(symbols, count, address);
}

struct address_range code_function(struct code *code, uint64_t address)
{
	if (!code->has_bounds && code->binary->image &&
	    !function_bounds_init(&code->bounds, code->binary->image))
		function_bounds_deinit(&code->bounds);
	code->has_bounds = true;

	const struct address_range *range = function_bounds_find(&code->bounds, address);

	if (range)
		return *range;

	const struct image_symbol *symbol = nearest_symbol(code, address);

	if (symbol && address < symbol->end)
		return (struct address_range){ symbol->start, symbol->end };
	return (struct address_range){ 0 };
}

bool code_has_built_frame(struct code *code, uint64_t address, bool is_call)
{
	return code->binary->image && code_rule(code, address).kind == RULE_NONE &&
	       prologues_find_frame(&code->prologues, code->binary->image,
				    code_function(code, address).start, address, is_call);
}

const char *code_symbol_at(const struct code *code, uint64_t address)
{
	const struct image_symbol *symbol = nearest_symbol(code, address);

	return symbol && symbol->start == address ? symbol->name : NULL;
}
