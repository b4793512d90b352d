#include "tui/rows.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/hash.h"

void rows_clear(struct rows *rows)
{
	rows->list.count = 0;
	rows->place_width = 0;
	rows->hides_self = false;
	string_pool_deinit(&rows->strings);
	rows->out_of_memory = !string_pool_init(&rows->strings);
}

void rows_deinit(struct rows *rows)
{
	array_deinit(&rows->list);
	string_pool_deinit(&rows->strings);
}

void rows_add(struct rows *rows, struct row row)
{
	row.place = row.place ? row.place : "";
	rows->place_width = MAX(rows->place_width, (int)strlen(row.place));
	if (!array_push(&rows->list, row))
		rows->out_of_memory = true;
}

void rows_add_heading(struct rows *rows, const char *text)
{
	rows_add(rows, (struct row){ .name = text, .kind = ROW_HEADING, .style = STYLE_CAPTION });
}

const char *rows_print(struct rows *rows, const char *format, ...)
{
	char text[1024];
	va_list arguments;
	uint32_t id;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (!rows->out_of_memory && string_pool_add(&rows->strings, text, strlen(text), &id))
		return rows->strings.strings.items[id];
	rows->out_of_memory = true;
	return "";
}

int row_compare(const struct row *a, const struct row *b, enum row_order order)
{
	int result = 0;

	if (order == ORDER_NAME)
		result = strcasecmp(a->name, b->name);
	else if (order == ORDER_PLACE)
		result = strverscmp(a->place, b->place);
	else if (order == ORDER_TOTAL)
		result = COMPARE(b->total, a->total);
	if (result)
		return result;
	if (a->self != b->self)
		return COMPARE(b->self, a->self);
	return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->key, b->key);
}

static int compare_in_order(const void *left, const void *right, void *order)
{
	return row_compare(left, right, *(const enum row_order *)order);
}

void rows_sort(struct rows *rows, size_t first, enum row_order order)
{
	if (first < rows->list.count)
		qsort_r(rows->list.items + first, rows->list.count - first, sizeof(struct row),
			compare_in_order, &order);
}

void rows_filter(struct rows *rows, const char *text)
{
	size_t kept = 0;

	if (!*text)
		return;
	array_for_each(row, &rows->list)
		if (row->kind == ROW_HEADING || row_matches(row, text))
			rows->list.items[kept++] = *row;
	rows->list.count = kept;
}

bool row_matches(const struct row *row, const char *text)
{
	return *text && row->kind != ROW_HEADING &&
	       (strcasestr(row->name, text) || strcasestr(row->place, text));
}

uint64_t label_key(const struct label *label)
{
	return hash_bytes(label->name, strlen(label->name)) +
	       3 * hash_bytes(label->library, strlen(label->library));
}

struct row row_of_label(const struct view *view, uint32_t label, uint64_t self, uint64_t total)
{
	static const uint8_t styles[] = {
		[LABEL_ROOT] = STYLE_CAPTION, [LABEL_GROUP] = STYLE_CAPTION,
		[LABEL_USER] = STYLE_PLAIN,   [LABEL_KERNEL] = STYLE_KERNEL,
		[LABEL_MARK] = STYLE_BAD,     [LABEL_STATE] = STYLE_CAPTION,
	};
	const struct label *shown = view_label(view, label);

	return (struct row){
		.key = label_key(shown),
		.self = self,
		.total = total,
		.name = shown->name,
		.place = shown->library,
		.label = label,
		.style = styles[shown->kind],
	};
}
