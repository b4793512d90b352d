/* Collects the rules of address ranges from several producers, on their way into a table. */
#pragma once

#include "unwind/rule_table.h"

struct rule_row {
	uint32_t start, end; /* from the start of `code` */
	uint32_t rule;	     /* its index in `rules` */
};

struct rule_rows {
	struct address_range code;
	ARRAY(struct rule_row) rows;
	struct table rules;
	bool out_of_memory;
};

/* An empty collection for a table that spans `code`. Its rule 0 is RULE_NONE. */
struct rule_rows rule_rows_over(struct address_range code);
void rule_rows_deinit(struct rule_rows *rows);

/* Ranges outside the code are ignored. */
void rule_rows_add(struct rule_rows *rows, struct address_range range, const struct rule *rule);

/* Adds flags to the rules of the rows from index `first` on. */
void rule_rows_add_flags(struct rule_rows *rows, size_t first, uint16_t flags);

/* Puts a rule over part of the rows from index `first` on. */
void rule_rows_replace(struct rule_rows *rows, size_t first, struct address_range range,
		       const struct rule *rule);

/* Orders the rows by address. Where two overlap, the one that starts first wins. */
void rule_rows_sort(struct rule_rows *rows);

/* Sorts the rows, and appends the parts of the ranges, which are in order, that no row covers. */
void rule_rows_list_gaps(struct rule_rows *rows, const struct address_range *ranges, size_t count,
			 range_list *gaps);

static inline bool rule_uses_frame_pointer(const struct rule *rule)
{
	return rule->kind == RULE_OFFSET && rule->base_register == DWARF_RBP &&
	       rule->offset == 16 && rule->saved_rbp == -16;
}
