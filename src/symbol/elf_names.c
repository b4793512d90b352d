#include "symbol/elf_names.h"

#include "symbol/finding.h"

void elf_names_offer(struct open_module *module, struct query_batch queries,
		     enum naming_quality wanted)
{
	(void)wanted;
	array_for_each(query, &queries) {
		struct source_frame frame = { 0 };
		struct finding finding = { 0, query->module, query->address, 0, &frame, 1 };

		frame.symbol =
			open_module_function(module, query->address, &finding.function_start);
		finding.quality = frame.symbol ? NAMED_BY_SYMBOL : NAMED_BY_ADDRESS;
		finding_offer(&finding, module->catalog, query->location);
	}
	open_module_warn(module, NULL);
}
