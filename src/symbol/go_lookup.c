/* The layouts are those of inlinedCall in the Go runtime, since 1.18. */
#include "symbol/go_lookup.h"

#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define NO_FUNCDATA UINT32_MAX

struct inlined_call {
	const char *name;
	uint64_t call_address; /* of an instruction whose line is that of the call */
};

/* -1 if the steps do not reach the address. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t offset, uint64_t address)
{
	struct go_steps steps = go_table_steps(table, function, offset);

	while (go_steps_next(&steps))
		if (address < steps.end)
			return steps.value;
	return -1;
}

static uint32_t extra_at(const struct go_function *function, uint64_t index)
{
	struct cursor extras = function->extras;

	cursor_take(&extras, index * sizeof(uint32_t));
	return cursor_u32(&extras);
}

static bool read_call(const struct go_table *table, struct image *image,
		      const struct go_function *function, uint64_t tree, int32_t index,
		      struct inlined_call *call)
{
	const bool is_compact = table->version >= 20;
	const size_t size = (is_compact ? 4 : 5) * sizeof(uint32_t);
	uint32_t fields[5];

	if (image_read(image, tree + index * size, fields, size) != size)
		return false;

	const uint32_t name = fields[is_compact ? 1 : 3];

	call->name = go_table_name(table, name);
	call->call_address = function->start + fields[is_compact ? 2 : 4];

	/* A later release may move the tree. Other data would hardly pass these checks. */
	return name && *call->name && !call->name[-1] && call->call_address < function->end;
}

size_t go_lookup(const struct go_table *table, struct image *image, uint64_t function_data,
		 uint64_t address, struct source_frame frames[SOURCE_FRAMES_MAX])
{
	struct go_function function;
	struct inlined_call call;

	if (!function_data || !go_table_find(table, address, &function))
		return 0;

	const uint32_t indexes = function.pcdata_count > PCDATA_INLINE_INDEX
					 ? extra_at(&function, PCDATA_INLINE_INDEX)
					 : 0;
	const uint32_t tree = function.funcdata_count > FUNCDATA_INLINE_TREE
				      ? extra_at(&function, (uint64_t)function.pcdata_count +
								    FUNCDATA_INLINE_TREE)
				      : NO_FUNCDATA;

	for (size_t count = 0; count < SOURCE_FRAMES_MAX; address = call.call_address) {
		const int32_t index = value_at(table, &function, indexes, address);
		const int32_t file = value_at(table, &function, function.files_offset, address);
		const int32_t line = value_at(table, &function, function.lines_offset, address);
		struct source_frame *frame = &frames[count++];

		*frame = (struct source_frame){ function.name };
		if (file >= 0 && line >= 0) {
			frame->file = go_table_file(table, &function, file);
			frame->line = line;
		}
		if (index < 0 || tree == NO_FUNCDATA)
			return count;
		if (!read_call(table, image, &function, function_data + tree, index, &call))
			break;
		frame->symbol = call.name;
	}
	return 0;
}
