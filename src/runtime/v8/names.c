#include "runtime/v8/names.h"

#include <stdio.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/script_frame.h"
#include "runtime/v8/frame_states.h"
#include "runtime/v8/lines.h"
#include "runtime/v8/positions.h"
#include "runtime/wide_text.h"

#define TEXT_ROOM WIDE_TEXT_ROOM(V8_MAX_TEXT)

/* A function in a note. Each cursor starts at a text. */
struct noted_function {
	struct v8_function_note head;
	struct cursor name, script;
};

struct function_texts {
	char script[TEXT_ROOM];
	char name[2 * TEXT_ROOM + 4], full_name[2 * TEXT_ROOM + 4];
};

static struct cursor take_piece(struct cursor *note, unsigned *width)
{
	const uint16_t size = cursor_uint(note, sizeof(size));

	*width = cursor_uint(note, sizeof(uint16_t));
	return cursor_slice(note, size);
}

static struct cursor skip_text(struct cursor *note)
{
	const struct cursor start = *note;

	for (unsigned width = 1; width;)
		take_piece(note, &width);
	return start;
}

/* What does not fit is left out. */
static void join_pieces(struct cursor pieces, char text[TEXT_ROOM])
{
	unsigned width;
	size_t used = 0;

	text[0] = '\0';
	for (struct cursor piece = take_piece(&pieces, &width);
	     wide_text_to_utf8(piece, width, text + used, TEXT_ROOM - used);
	     piece = take_piece(&pieces, &width))
		used = strlen(text);
}

static bool find_function(struct cursor functions, uint32_t index, struct noted_function *function)
{
	for (uint64_t i = 0; i <= index; i++) {
		const uint64_t script_before = i ? function->head.script : 1;
		const void *head = cursor_take(&functions, sizeof(function->head));

		if (!head)
			return false;
		memcpy(&function->head, head, sizeof(function->head));
		function->name = skip_text(&functions);
		if (!i || function->head.script != script_before)
			function->script = skip_text(&functions);
	}
	return !functions.failed;
}

static struct script_function spell(const struct noted_function *function,
				    struct function_texts *texts)
{
	char own[TEXT_ROOM];

	join_pieces(function->name, own);
	join_pieces(function->script, texts->script);

	const char *name = own[0] ? own : "(anonymous)";
	const char *path = texts->script + (text_starts_with(texts->script, "file:///") ? 7 : 0);
	const char *shown = path[0] ? path : function->head.script ? "<eval>" : "<native>";

	/* Many of Node's own modules end in the same word. */
	snprintf(texts->name, sizeof(texts->name), "%s (%s)", name,
		 text_starts_with(shown, "node:") ? shown : text_file_name(shown));
	snprintf(texts->full_name, sizeof(texts->full_name), "%s (%s)", name, shown);
	return (struct script_function){ texts->name, texts->full_name, shown };
}

/* Leaves `note` at the functions. */
static void find_calls(const struct v8_layout *layout, struct cursor *note, uint32_t position,
		       struct v8_calls *calls)
{
	struct v8_note head = { 0 };
	const void *bytes = cursor_take(note, sizeof(head));

	if (bytes)
		memcpy(&head, bytes, sizeof(head));

	const struct cursor inlinings = cursor_slice(note, head.inlinings_size);
	const struct cursor table = cursor_slice(note, head.table_size);
	const struct v8_positions positions = { table, inlinings,
						1 + layout->has_two_position_flags };

	if (head.state_start == POSITION_UNKNOWN)
		v8_calls_by_position(&positions, position, calls);
	else
		v8_calls_by_state(table, head.state_start, head.inlined_count, calls);
}

uint32_t v8_add_location(const struct runtime_host *host, struct catalog *catalog,
			 const struct runtime_item *frame, struct runtime_note note)
{
	struct cursor rest = cursor_over(note.bytes, note.size);
	struct script_function functions[V8_MAX_CALLS];
	struct v8_layout layout;
	struct v8_calls calls;

	memcpy(&layout, host->setup.layout, sizeof(layout));
	find_calls(&layout, &rest, frame->position, &calls);

	AUTO_FREE struct function_texts *texts =
		calls.count ? malloc(calls.count * sizeof(*texts)) : NULL;

	if (!texts)
		return 0;
	for (uint32_t i = 0; i < calls.count; i++) {
		const struct v8_call call = calls.items[i];
		struct noted_function function = { 0 };

		if (!find_function(rest, call.function, &function))
			return 0;
		functions[i] = spell(&function, &texts[i]);
		functions[i].line = v8_find_line(
			host, &function.head,
			call.offset == POSITION_UNKNOWN ? function.head.start : call.offset);
	}
	return script_frame_add(catalog, host->runtime, functions, calls.count);
}
