#include "resolve/call_leaf.h"

#include "unwind/code.h"

uint32_t call_leaf_widen(struct catalog *catalog, const struct process *process, uint32_t stack)
{
	const struct frame leaf = *catalog_frame(catalog, stack);
	const struct location *location = catalog_location(catalog, leaf.location);

	if (!process || leaf.source != SOURCE_IP)
		return stack;
	array_for_each(mapping, &process->mappings) {
		if (mapping->code->module != location->module)
			continue;

		const struct location whole = {
			code_function(mapping->code, location->address).start, location->module,
			.precision = IN_FUNCTION
		};

		return whole.address
			       ? catalog_add_frame(catalog, leaf.caller,
						   catalog_add_location(catalog, &whole), SOURCE_IP)
			       : stack;
	}
	return stack;
}
