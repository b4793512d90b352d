#include "output/firefox_tables.h"

#include "base/scope.h"

#define RESOURCE_UNKNOWN 0
#define NONE (-1)

enum category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_MISSING,
	CATEGORY_OFF_CPU,
	CATEGORY_COUNT
};

/* The rows of these tables are those of the thread's stackTable and funcTable. */
struct stack_row {
	uint32_t node;

	int32_t prefix, function;
};

struct function_row {
	uint32_t label;

	int32_t resource;
};

struct tables {
	struct json_stream *stream;
	const struct view *view;
	struct table stacks, functions, libraries;
	struct view_path path;
};

static void tables_deinit(struct tables *tables)
{
	table_deinit(&tables->stacks);
	table_deinit(&tables->functions);
	table_deinit(&tables->libraries);
	view_path_deinit(&tables->path);
}

/* Returns the key's row. */
static int32_t add_row(struct tables *tables, struct table *table, const void *row)
{
	bool added;
	void *entry = table_add(table, row, &added);

	if (!entry) {
		tables->stream->out_of_memory = true;
		return NONE;
	}
	if (added)
		memcpy(entry, row, table->entry_size);
	return table_index(table, entry);
}

static int32_t add_function(struct tables *tables, uint32_t label)
{
	const char *library = view_label(tables->view, label)->library;
	const struct function_row row = { label,
					  *library ? add_row(tables, &tables->libraries, &library)
						   : NONE };

	return add_row(tables, &tables->functions, &row);
}

static int32_t add_stack(struct tables *tables, uint32_t node)
{
	const struct view *view = tables->view;
	const struct stack_row *known = NULL;

	tables->path.nodes.count = 0;
	for (; node && view_node_label(view, node)->kind != LABEL_GROUP;
	     node = view_node(view, node)->parent) {
		known = table_find(&tables->stacks, &node);
		if (known)
			break;
		if (!array_push(&tables->path.nodes, node))
			tables->stream->out_of_memory = true;
	}

	int32_t prefix = known ? (int32_t)table_index(&tables->stacks, known) : NONE;

	for (size_t i = tables->path.nodes.count; i--;) {
		node = tables->path.nodes.items[i];
		prefix = add_row(
			tables, &tables->stacks,
			&(struct stack_row){ node, prefix,
					     add_function(tables, view_node(view, node)->label) });
	}
	return prefix;
}

static enum category category_of(const struct label *label)
{
	static const enum category categories[LABEL_KIND_COUNT] = {
		[LABEL_USER] = CATEGORY_USER,
		[LABEL_KERNEL] = CATEGORY_KERNEL,
		[LABEL_MARK] = CATEGORY_MISSING,
		[LABEL_STATE] = CATEGORY_OFF_CPU,
	};

	return categories[label->kind];
}

/* Writes a table's column, whose cell `row` is what fprintf makes of the remaining arguments. */
#define write_column(file, name, length, ...)                 \
	do {                                                  \
		fprintf(file, ", \"%s\": [", name);           \
		for (size_t row = 0; row < (length); row++) { \
			fputs_unlocked(row ? "," : "", file); \
			fprintf(file, __VA_ARGS__);           \
		}                                             \
		fputc(']', file);                             \
	} while (0)

static void write_constant(FILE *file, const char *name, size_t length, const char *value)
{
	write_column(file, name, length, "%s", value);
}

static void open_table(FILE *file, const char *name, size_t length)
{
	fprintf(file, ",\n\"%s\": {\"length\": %zu", name, length);
}

static const char *index_or_null(int32_t index, char text[sizeof("2147483647")])
{
	if (index < 0)
		return "null";
	snprintf(text, sizeof("2147483647"), "%d", index);
	return text;
}

static void write_samples(struct tables *tables, const struct firefox_moment *moments, size_t count)
{
	FILE *file = tables->stream->file;
	const enum weight_unit unit = tables->view->unit;
	const bool is_time = unit == WEIGHT_IN_MICROSECONDS || unit == WEIGHT_IN_NANOSECONDS;
	char text[sizeof("2147483647")];

	open_table(file, "samples", count);
	fprintf(file, ", \"weightType\": \"%s\"", is_time ? "tracing-ms" : "samples");
	write_column(file, "stack", count, "%s",
		     index_or_null(add_stack(tables, moments[row].node), text));
	write_column(file, "time", count, "%.6f", milliseconds(moments[row].time));
	write_column(file, "weight", count, "%.15g",
		     is_time ? milliseconds(moments[row].weight) : (double)moments[row].weight);
	fputc('}', file);
}

static void write_stacks(struct tables *tables)
{
	FILE *file = tables->stream->file;
	const struct stack_row *stacks = (const void *)tables->stacks.entries;
	const size_t count = tables->stacks.count;
	char text[sizeof("2147483647")];

	open_table(file, "stackTable", count);
	write_column(file, "prefix", count, "%s", index_or_null(stacks[row].prefix, text));
	write_column(file, "frame", count, "%d", stacks[row].function);
	write_column(file, "category", count, "%d",
		     category_of(view_node_label(tables->view, stacks[row].node)));
	write_constant(file, "subcategory", count, "0");
	fputc('}', file);
}

/* Each function has one frame, and its name is the string of the same index. */
static void write_functions(struct tables *tables)
{
	FILE *file = tables->stream->file;
	const struct function_row *functions = (const void *)tables->functions.entries;
	const size_t count = tables->functions.count;

	open_table(file, "frameTable", count);
	write_column(file, "func", count, "%zu", row);
	write_column(file, "category", count, "%d",
		     category_of(view_label(tables->view, functions[row].label)));
	write_constant(file, "subcategory", count, "0");
	write_constant(file, "address", count, "-1");
	write_constant(file, "inlineDepth", count, "0");
	write_constant(file, "innerWindowID", count, "0");
	write_constant(file, "nativeSymbol", count, "null");
	write_constant(file, "implementation", count, "null");
	write_constant(file, "line", count, "null");
	write_constant(file, "column", count, "null");
	fputc('}', file);
	open_table(file, "funcTable", count);
	write_column(file, "name", count, "%zu", row);
	write_column(file, "resource", count, "%d", functions[row].resource);
	write_constant(file, "isJS", count, "false");
	write_constant(file, "relevantForJS", count, "false");
	write_constant(file, "fileName", count, "null");
	write_constant(file, "lineNumber", count, "null");
	write_constant(file, "columnNumber", count, "null");
	fputc('}', file);
}

/* The libraries' names follow the functions' among the strings. */
static void write_libraries_and_strings(struct tables *tables)
{
	FILE *file = tables->stream->file;
	const size_t count = tables->libraries.count;
	json_t *strings = json_array();

	open_table(file, "resourceTable", count);
	write_column(file, "name", count, "%zu", tables->functions.count + row);
	write_column(file, "type", count, "%d", RESOURCE_UNKNOWN);
	write_constant(file, "lib", count, "null");
	write_constant(file, "host", count, "null");
	fputs("},\n\"stringArray\": ", file);
	table_for_each(struct function_row, function, &tables->functions)
		strings = json_append(
			strings, json_printable(view_label(tables->view, function->label)->name));
	table_for_each(const char *, library, &tables->libraries)
		strings = json_append(strings, json_printable(*library));
	json_stream_value(tables->stream, strings);
}

void firefox_write_tables(struct json_stream *stream, const struct view *view,
			  const struct firefox_moment *moments, size_t count)
{
	AUTO(tables_deinit)
	struct tables tables = {
		.stream = stream,
		.view = view,
		.stacks = TABLE_OF(struct stack_row, node),
		.functions = TABLE_OF(struct function_row, label),
		.libraries = { sizeof(const char *), sizeof(const char *) },
	};

	/* Each fills the table that the next one writes. */
	write_samples(&tables, moments, count);
	write_stacks(&tables);
	write_functions(&tables);
	write_libraries_and_strings(&tables);
}

json_t *firefox_categories(void)
{
	static const char *const categories[CATEGORY_COUNT][2] = {
		[CATEGORY_OTHER] = { "Other", "grey" },
		[CATEGORY_USER] = { "User", "yellow" },
		[CATEGORY_KERNEL] = { "Kernel", "orange" },
		[CATEGORY_MISSING] = { "Missing frames", "red" },
		[CATEGORY_OFF_CPU] = { "Off CPU", "blue" },
	};
	json_t *list = json_array();

	for (int i = 0; i < CATEGORY_COUNT; i++)
		list = json_append(list,
				   json_pack("{ss ss s[s]}", "name", categories[i][0], "color",
					     categories[i][1], "subcategories", "Other"));
	return list;
}
