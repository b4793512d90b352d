/* What a page lists. Searching, filtering, sorting and moving work on rows, whatever the page. */
#pragma once

#include "analysis/view.h"
#include "base/string_pool.h"
#include "tui/canvas.h"

enum row_kind {
	ROW_PLAIN,
	ROW_LEAF, /* these three are nodes of a tree */
	ROW_OPEN,
	ROW_CLOSED,
	ROW_HEADING, /* it has no weights, and cannot be selected */
};

/* The strings last until the rows or the view are made again. */
struct row {
	uint64_t key; /* the same after an update, so that the selection can follow the row */
	uint64_t self, total;
	uint64_t offset; /* in a flame graph: the weight to its left */
	const char *name;
	const char *place; /* a library, a pid or an address */
	uint32_t label;	   /* in the view, or 0 */
	uint32_t id;	   /* the page's own */
	uint32_t depth;
	uint8_t kind, style;
};

enum row_order {
	ORDER_NONE,
	ORDER_SELF,
	ORDER_TOTAL,
	ORDER_NAME,
	ORDER_PLACE,
};

struct rows {
	ARRAY(struct row) list;
	struct string_pool strings;
	int place_width; /* of the longest place, in bytes */
	bool hides_self;
	bool out_of_memory; /* so that a page can add many rows and check once */
};

void rows_clear(struct rows *rows);
void rows_deinit(struct rows *rows);

void rows_add(struct rows *rows, struct row row);
void rows_add_heading(struct rows *rows, const char *text);

/* A string that lasts as long as the rows. */
const char *rows_print(struct rows *rows, const char *format, ...) PRINTF_LIKE(2);

/* Sorts the rows from index `first` on. */
void rows_sort(struct rows *rows, size_t first, enum row_order order);
int row_compare(const struct row *a, const struct row *b, enum row_order order);

/* Drops the rows that do not match, headings apart. */
void rows_filter(struct rows *rows, const char *text);

/* Whether its name or place holds the text, in either case. Nothing matches "". */
bool row_matches(const struct row *row, const char *text);

uint64_t label_key(const struct label *label);
struct row row_of_label(const struct view *view, uint32_t label, uint64_t self, uint64_t total);
