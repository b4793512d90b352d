#include "symbol/jitdump.h"

#include "base/cursor.h"

#define MAGIC 0x4a695444
#define FILE_HEADER_SIZE 40
#define RECORD_HEADER_SIZE 16
#define FLAG_COUNTS_CYCLES 1

/* Enough for any name. The rest of a long record is code. */
#define RECORD_PREFIX_SIZE 8192

enum record_type {
	RECORD_LOAD,
	RECORD_MOVE,
};

/* These return the size of what they have read, or 0 if it is unfinished or damaged. */
static uint32_t parse_header(struct jitdump_parser *parser, struct cursor header)
{
	const uint32_t magic = cursor_u32(&header), version = cursor_u32(&header);
	const uint32_t size = cursor_u32(&header);

	cursor_take(&header, 3 * sizeof(uint32_t) + sizeof(uint64_t)); /* machine, pid, time */
	parser->counts_cycles = cursor_u64(&header) & FLAG_COUNTS_CYCLES;
	if (header.failed)
		return 0;
	parser->has_header = magic == MAGIC && version && size >= FILE_HEADER_SIZE;
	parser->is_damaged = !parser->has_header;
	return parser->has_header ? size : 0;
}

static void parse_load(struct cursor *body, uint64_t time, struct jit_code *code)
{
	const uint64_t start = cursor_u64(body), size = cursor_u64(body);

	cursor_take(body, sizeof(uint64_t)); /* its serial number */
	if (!body->failed)
		jit_code_add(code, start, size, time, (const char *)body->at, body->left);
}

static void parse_move(struct cursor *body, uint64_t time, struct jit_code *code)
{
	const uint64_t old_start = cursor_u64(body), start = cursor_u64(body);
	const uint64_t size = cursor_u64(body);
	const struct jit_function *moved = jit_code_find(code, old_start, UINT64_MAX);

	if (body->failed || !moved || moved->start != old_start)
		return;

	/* Adding may move the names. */
	char *name = strdup(jit_function_name(code, moved));

	if (name)
		jit_code_add(code, start, size, time, name, strlen(name));
	else
		code->out_of_memory = true;
	free(name);
}

static uint32_t parse_record(struct jitdump_parser *parser, struct cursor record,
			     struct jit_code *code)
{
	const uint32_t type = cursor_u32(&record), size = cursor_u32(&record);
	const uint64_t own_time = cursor_u64(&record);
	const uint64_t time = parser->counts_cycles ? parser->time : own_time;

	if (record.failed)
		return 0;
	if (size < RECORD_HEADER_SIZE) {
		parser->is_damaged = true;
		return 0;
	}

	struct cursor body =
		cursor_slice(&record, MIN(size - RECORD_HEADER_SIZE, RECORD_PREFIX_SIZE));

	if (record.failed)
		return 0;
	cursor_take(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* pid, tid, vma */
	if (type == RECORD_LOAD)
		parse_load(&body, time, code);
	else if (type == RECORD_MOVE)
		parse_move(&body, time, code);
	return size;
}

uint64_t jitdump_parse(struct jitdump_parser *parser, const void *bytes, size_t size,
		       struct jit_code *code)
{
	uint64_t used = 0;

	for (uint32_t step = 1; step && used < size && !parser->is_damaged; used += step) {
		const struct cursor rest = cursor_over((const uint8_t *)bytes + used, size - used);

		step = parser->has_header ? parse_record(parser, rest, code)
					  : parse_header(parser, rest);
	}
	return used;
}
