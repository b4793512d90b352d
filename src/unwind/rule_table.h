/* The unwind rules of one binary, in the layout that bpf/walk/rule.h describes. */
#pragma once

#include "bpf/walk/rule.h"
#include "unwind/range_list.h"

#define RULE_WORDS (sizeof(struct rule) / sizeof(uint64_t))

struct rule_table {
	struct address_range code; /* what the directory spans */
	uint64_t *words;
	uint32_t word_count;
	uint32_t row_count, rule_count;
	uint32_t bare_size; /* of the code that was RULE_PENDING when the table was built; 0 once
			       all is read */
	struct address_range advised; /* the code whose rules come from its runtime */

	uint32_t correction_count; /* functions whose unwind data has proved false */
	bool has_edges; /* its bare code is known to be padded so that functions stand apart */
	size_t word_capacity;
	ARRAY(uint32_t) amended; /* each word of the directory that has changed, in that order */
};

struct rule_rows;

/* A tracing JIT's code has no prologues and no returns. */
struct trace_style {
	struct rule frame; /* at the head of a trace that the interpreter enters */
	size_t (*head_length)(const uint8_t *bytes, size_t size); /* 0 if no head is there */
};

/* What runtimes know of their own binaries, beyond unwind data. */
struct rule_advisor {
	/* Returns the addresses that it has covered. Unwind data for those is ignored. */
	struct address_range (*add_rows)(struct image *image, struct rule_rows *rows);
	/* Whether the function is to be walked by rbp, even if it builds no frame of its own. */
	bool (*keeps_frame_pointer)(const char *symbol);
	/* NULL unless an area of generated code holds a runtime's traces. */
	const struct trace_style *(*find_trace_style)(const uint8_t *bytes, size_t size);
	/* May replace the rows that a function's unwind data has just given, from `first_row` on.
	 */
	void (*mend_rows)(struct image *image, struct address_range function,
			  struct rule_rows *rows, size_t first_row);
};

/* The addresses that a table for the image covers. */
struct address_range rule_table_span(const struct image *image);

/* Damaged unwind data gives fewer rules. False when memory runs out. */
bool rule_table_build(struct rule_table *table, struct image *image,
		      const struct rule_advisor *advisor);
/* Makes a zeroed table of the rows. False when memory runs out. */
bool rule_table_lay_out(struct rule_table *table, struct rule_rows *rows);
void rule_table_deinit(struct rule_table *table);

/* RULE_UNMAPPED outside the binary's code. For a return address, pass that minus one. */
struct rule rule_table_find(const struct rule_table *table, uint64_t address);

/* The addresses around this one that have its rule, up to `reach` on each side. */
struct address_range rule_table_extent(const struct rule_table *table, uint64_t address,
				       uint64_t reach);

/* Appends the ranges that are RULE_PENDING. False when memory runs out. */
bool rule_table_list_pending(const struct rule_table *table, range_list *ranges);

/*
 * Puts the rows over the table's own. It only appends words and then points the directory at them,
 * so that BPF can go on reading its copy while that is updated. False when memory runs out.
 */
bool rule_table_amend(struct rule_table *table, struct rule_rows *rows);
