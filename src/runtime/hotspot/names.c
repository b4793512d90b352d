#include "runtime/hotspot/names.h"

#include <stdio.h>
#include <string.h>

#include "base/scope.h"
#include "bpf/runtime/hotspot_layout.h"
#include "runtime/script_frame.h"
#include "runtime/wide_text.h"

#define TEXT_ROOM WIDE_TEXT_ROOM(JAVA_MAX_TEXT)
#define LONG_LINE_STEP 0xff
#define CALL_STUB "call_stub"

struct method_texts {
	char name[2 * TEXT_ROOM], file[2 * TEXT_ROOM];
};

/* Class files hold UTF-16, with each of its units encoded as in UTF-8. */
static uint32_t read_unit(struct cursor *text)
{
	const uint32_t first = cursor_u8(text);
	const unsigned more = first >= 0xe0 ? 2 : first >= 0xc0;
	uint32_t unit = more ? first & (0x3f >> more) : first;

	for (unsigned i = 0; i < more; i++)
		unit = unit << 6 | (cursor_u8(text) & 0x3f);
	return unit;
}

static bool read_text(struct cursor text, char out[TEXT_ROOM])
{
	uint32_t points[JAVA_MAX_TEXT];
	size_t count = 0;

	while (text.left && count < COUNT_OF(points)) {
		const uint32_t unit = read_unit(&text);

		if (count && points[count - 1] >> 10 == 0xd800 >> 10 && unit >> 10 == 0xdc00 >> 10)
			points[count - 1] =
				0x10000 + ((points[count - 1] & 0x3ff) << 10) + (unit & 0x3ff);
		else
			points[count++] = unit;
	}
	return wide_text_to_utf8(cursor_over(points, count * sizeof(*points)), sizeof(*points), out,
				 TEXT_ROOM);
}

/* HotSpot's UNSIGNED5 form, with the sign in the lowest bit. */
static uint32_t read_signed(struct cursor *table, unsigned excluded_bytes)
{
	uint32_t number = 0, byte = UINT8_MAX;

	for (unsigned i = 0; i < 5 && byte >= 192; i++) {
		byte = cursor_u8(table);
		number += (byte - excluded_bytes) << 6 * i;
	}
	return number >> 1 ^ -(number & 1);
}

/* The table is steps of position and line, in no order. The nearest before `position` counts. */
static uint32_t find_line(struct cursor table, unsigned excluded_bytes, uint32_t position)
{
	uint32_t at = 0, line = 0, best_at = 0, best_line = 0;

	for (uint8_t step; (step = cursor_u8(&table));) {
		at += step == LONG_LINE_STEP ? read_signed(&table, excluded_bytes) : step >> 3;
		line += step == LONG_LINE_STEP ? read_signed(&table, excluded_bytes) : step & 7;
		if (!table.failed && at <= position && (at > best_at || !best_line)) {
			best_at = at;
			best_line = line;
		}
	}
	return best_line;
}

/* A generated class has a serial number or an address in its name, which differs in each run. */
static void tidy_class_name(char *name)
{
	char *lambda = strstr(name, "$$Lambda"), *address = strstr(name, "+0x");

	if (lambda)
		lambda[strlen("$$Lambda")] = '\0';
	else if (address)
		*address = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
}

/* Takes one method off the note. A source file lies in the folder of its package. */
static bool read_method(struct cursor *rest, const struct java_layout *layout, uint32_t position,
			struct method_texts *texts, struct script_function *function)
{
	const void *head = cursor_take(rest, sizeof(struct java_note));
	char class[TEXT_ROOM], name[TEXT_ROOM], file[TEXT_ROOM];
	struct java_note note;

	if (!head)
		return false;
	memcpy(&note, head, sizeof(note));
	*function = (struct script_function){ texts->name, texts->name };
	if (!note.class_size) {
		const struct cursor stub = note.name_size
						   ? cursor_slice(rest, note.name_size)
						   : cursor_over(CALL_STUB, sizeof(CALL_STUB));

		snprintf(texts->name, sizeof(texts->name), "%.*s (JVM stub)", (int)stub.left,
			 stub.at);
		return !rest->failed;
	}
	if (!read_text(cursor_slice(rest, note.class_size), class) ||
	    !read_text(cursor_slice(rest, note.name_size), name) ||
	    !read_text(cursor_slice(rest, note.file_size), file))
		return false;

	const char *slash = strrchr(class, '/');

	snprintf(texts->file, sizeof(texts->file), "%.*s%s", slash ? (int)(slash + 1 - class) : 0,
		 class, file);
	tidy_class_name(class);
	snprintf(texts->name, sizeof(texts->name), "%s.%s", class, name);
	function->is_approximate =
		position == JAVA_POSITION_INTERRUPTED && !layout->records_all_code;
	position = note.position == POSITION_UNKNOWN ? position : note.position;
	function->file = file[0] ? texts->file : NULL;
	function->line = find_line(cursor_slice(rest, note.lines_size), layout->excluded_bytes,
				   position >= JAVA_POSITION_INTERRUPTED ? 0 : position);
	cursor_take(rest, rest->left % 4);
	return !rest->failed;
}

uint32_t java_add_location(const struct runtime_host *host, struct catalog *catalog,
			   const struct runtime_item *frame, struct runtime_note note)
{
	struct cursor rest = cursor_over(note.bytes, note.size);
	AUTO_FREE struct method_texts *texts = malloc(JAVA_MAX_INLINE_DEPTH * sizeof(*texts));
	struct script_function functions[JAVA_MAX_INLINE_DEPTH];
	struct java_layout layout;
	size_t count = 0;

	memcpy(&layout, host->setup.layout, sizeof(layout));
	for (; texts && rest.left && count < JAVA_MAX_INLINE_DEPTH; count++)
		if (!read_method(&rest, &layout, frame->position, &texts[count], &functions[count]))
			return 0;
	return count ? script_frame_add(catalog, host->runtime, functions, count) : 0;
}
