#include "resolve/frame_list.h"

struct code_address scope_find(const struct stack_scope *scope, uint64_t address)
{
	const struct mapping *mapping = process_find_mapping(scope->process, address);

	if (!mapping)
		return (struct code_address){ NULL, address };
	return (struct code_address){ mapping->code, mapping_module_address(mapping, address) };
}

uint32_t scope_add_location(const struct stack_scope *scope, struct code_address where,
			    enum location_precision precision)
{
	struct location location = { .address = where.address, .precision = precision };

	if (!where.code) {
		const uint32_t path = catalog_add_string(scope->catalog, "[unknown]");

		location.module = catalog_add_module(scope->catalog, &(struct module){ path });
		return catalog_add_location(scope->catalog, &location);
	}
	location.module = code_module(where.code, scope->catalog);
	if (where.code->binary->kind == MODULE_JIT)
		return scope->add_jit_location(scope->context, &location);
	return catalog_add_location(scope->catalog, &location);
}

struct rule process_find_rule(const void *context, uint64_t address)
{
	const struct mapping *mapping = process_find_mapping(context, address);

	if (!mapping)
		return (struct rule){ .kind = RULE_UNMAPPED };
	return code_true_rule(mapping->code, mapping_module_address(mapping, address));
}

uint32_t frame_list_intern(const struct frame_list *list, struct catalog *catalog)
{
	uint32_t stack = 0, left = list->count;

	while (left && stack != catalog->frames.count - 1) {
		const struct listed_frame *next = &list->frames[--left];

		stack = frame_source_is_mark(next->source)
				? catalog_add_mark(catalog, stack, next->source, next->reason)
				: catalog_add_frame(catalog, stack, next->location, next->source);
	}

	struct frame *branch = catalog_add_branch(catalog, left);

	if (!branch)
		return 0;
	for (struct frame last = branch[-1]; left--; *branch++ = last) {
		const struct listed_frame *next = &list->frames[left];

		last = frame_under(&last, (struct frame){ stack++, next->location, next->source,
							  next->reason });
	}
	return stack;
}
