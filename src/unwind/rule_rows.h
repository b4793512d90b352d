/* Collects the rules of address ranges from several producers, on their way into a table. */
#pragma once

#include "unwind/rule_table.h"

struct rule_row {
	uint32_t start, end; /* from the start of `code` */
	uint32_t rule;	     /* its index in `rules` */
};

struct rule_rows {
	struct address_range code;
	const struct rule_advisor *advisor;
	ARRAY(struct rule_row) rows;
	struct table rules;
	bool out_of_memory;
};

/* Ranges outside the code are ignored. */
void rule_rows_add(struct rule_rows *rows, struct address_range range, const struct rule *rule);

/* Adds flags to the rules of the rows from index `first` on. */
void rule_rows_add_flags(struct rule_rows *rows, size_t first, uint16_t flags);

/* Puts a rule over part of the rows from index `first` on. */
void rule_rows_replace(struct rule_rows *rows, size_t first, struct address_range range,
		       const struct rule *rule);

/* Orders the rows by address. Where two overlap, the one that starts first wins. */
void rule_rows_sort(struct rule_rows *rows);

static inline bool rule_uses_frame_pointer(const struct rule *rule)
{
	return rule->kind == RULE_OFFSET && rule->base_register == DWARF_RBP &&
	       rule->offset == 16 && rule->saved_rbp == -16;
}
