#include "symbol/elf_names.h"

#include "symbol/dwarf_lookup.h"
#include "symbol/go_lookup.h"
#include "unwind/x86/roots.h"

/* Offers frames whose last is the real function. Its symbol wins over its name in the DWARF. */
static void offer(struct open_module *module, const struct query *query,
		  const struct dwarf_answer *answer)
{
	const bool has_exact_address =
		catalog_location(module->catalog, query->location)->precision != IN_FUNCTION;
	struct source_frame *function = &answer->frames[answer->frame_count - 1];
	struct finding finding = { .quality = NAMED_BY_DEBUG_INFO,
				   .module = query->module,
				   .address = query->address + module->shift,
				   .frames = has_exact_address ? answer->frames : function,
				   .frame_count = has_exact_address ? answer->frame_count : 1 };
	const char *symbol = open_module_function(module, query->address, &finding.function_start);

	/* No new file tells this, so a recording that left the function unnamed stays as it is. */
	if (!symbol && !function->source_name && module->binary &&
	    !catalog_naming(module->catalog, query->location))
		symbol =
			root_name_start_up(module->binary, query->address, &finding.function_start);
	if (symbol)
		function->symbol = symbol;
	if (!finding.function_start)
		finding.function_start = answer->function_start;
	if (finding.function_start)
		finding.function_start += module->shift;
	if (!has_exact_address)
		*function = (struct source_frame){ function->symbol, function->source_name };
	if (!function->symbol && !function->source_name)
		finding.quality = NAMED_BY_ADDRESS;
	else if (answer->is_partial)
		finding.quality = NAMED_BY_SYMBOL;
	finding_offer(&finding, module->catalog, query->location);
}

static void take_answer(void *module, const struct query *query, const struct dwarf_answer *answer)
{
	offer(module, query, answer);
}

/* Returns whether the DWARF has told all that it ever could. */
static bool offer_dwarf(struct open_module *module, struct query_batch queries)
{
	struct dwarf_request request = { .binary_path = module->path,
					 .places = module->places,
					 .server = module->server,
					 .queries = queries,
					 .take = take_answer,
					 .context = module };

	request.image = open_module_dwarf(module, &request.image_path);
	if (!request.image || !queries.count)
		return false;

	const enum dwarf_outcome outcome = dwarf_lookup(&request);

	open_module_check(module);
	if (outcome == DWARF_LACKED_FILES)
		open_module_warn(module, request.image_path,
				 "needs a .dwo or dwz file that is missing");
	else if (outcome == DWARF_WAS_DAMAGED)
		open_module_warn(module, request.image_path, "has damaged debug information");
	else if (outcome == DWARF_NEEDED_MEMORY)
		open_module_warn(module, request.image_path, "needs more memory than there is");
	return outcome == DWARF_WAS_WHOLE;
}

/* Go's table is far quicker to read than its DWARF. Returns the queries that it cannot answer. */
static struct query_batch offer_go_lines(struct open_module *module, struct query_batch queries)
{
	const uint64_t data = go_table_find_function_data(&module->go_table, module->binary);
	struct source_frame frames[SOURCE_FRAMES_MAX];
	struct query_batch rest = { queries.items, 0 };

	array_for_each(query, &queries) {
		const size_t count =
			go_lookup(&module->go_table, module->binary, data, query->address, frames);

		if (count)
			offer(module, query, &(struct dwarf_answer){ frames, count });
		else
			rest.items[rest.count++] = *query;
	}
	return rest;
}

void elf_names_offer(struct open_module *module, struct query_batch queries,
		     enum naming_quality wanted)
{
	if (wanted == NAMED_BY_DEBUG_INFO && module->has_go_table)
		queries = offer_go_lines(module, queries);

	/* What whole DWARF leaves out, such as the PLT, need never be looked up again. */
	const bool is_final = wanted == NAMED_BY_DEBUG_INFO && offer_dwarf(module, queries);

	array_for_each(query, &queries) {
		struct source_frame function = { 0 };

		offer(module, query,
		      &(struct dwarf_answer){ &function, 1, .is_partial = !is_final });
	}
	open_module_check(module);
}
