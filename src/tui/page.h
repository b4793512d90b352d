/* One tab of top. Most are tables, and only say how to make their rows. */
#pragma once

#include "tui/key.h"
#include "tui/rows.h"

#define MAX_ORDERS 4

enum page_id {
	PAGE_FUNCTIONS,
	PAGE_CALLS,
	PAGE_TREE,
	PAGE_FLAME,
	PAGE_THREADS,
	PAGE_CODE,
	PAGE_LOG,
	PAGE_LIBRARIES,
	PAGE_HELP, /* it has no tab */
	PAGE_COUNT
};

#define TAB_COUNT PAGE_HELP

struct screen;

struct page {
	const char *title;
	/* A table leaves out the weights if it has no `self_heading`, and likewise the place. */
	const char *self_heading, *place_heading, *name_heading;
	enum row_order orders[MAX_ORDERS + 1]; /* the first is the default */
	bool filters_stacks;		       /* rather than rows */

	/* Adds to the screen's rows, which are empty. */
	int (*build)(struct screen *screen, struct error *err);
	/* Sees each key first, and says whether it took it. May be NULL. */
	bool (*press)(struct screen *screen, struct key key);
	/* Draws the headings and the body. NULL draws a table. */
	void (*draw)(const struct screen *screen, struct canvas *canvas);
};

extern const struct page functions_page, calls_page, tree_page, flame_page, threads_page, code_page,
	log_page, libraries_page, help_page;
extern const struct page *const all_pages[PAGE_COUNT];
