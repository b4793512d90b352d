#include "runtime/python/names.h"

#include <stdio.h>

#include "base/text.h"
#include "bpf/runtime/python_layout.h"
#include "runtime/python/lines.h"
#include "runtime/script_frame.h"
#include "runtime/wide_text.h"

#define TEXT_ROOM WIDE_TEXT_ROOM(PYTHON_MAX_TEXT)

uint32_t python_add_location(const struct runtime_host *host, struct catalog *catalog,
			     const struct runtime_item *frame, struct runtime_note note)
{
	struct cursor rest = cursor_over(note.bytes, note.size);
	const void *head = cursor_take(&rest, sizeof(struct python_note));
	char qualified[TEXT_ROOM], file[TEXT_ROOM], name[2 * TEXT_ROOM + 4],
		full_name[sizeof(name)];
	struct python_layout layout;
	struct python_note code;

	if (!head)
		return 0;
	memcpy(&code, head, sizeof(code));
	memcpy(&layout, host->setup.layout, sizeof(layout));
	if (!wide_text_to_utf8(cursor_slice(&rest, code.name_size), code.name_width, qualified,
			       sizeof(qualified)) ||
	    !wide_text_to_utf8(cursor_slice(&rest, code.file_size), code.file_width, file,
			       sizeof(file)))
		return 0;
	/* From 3.13 a dummy frame checks what __init__ returns. Tracebacks leave it out too. */
	if (strcmp(qualified, "__init__") == 0 && strcmp(file, qualified) == 0)
		return FRAME_HIDDEN;
	snprintf(name, sizeof(name), "%s (%s)", qualified, text_file_name(file));
	snprintf(full_name, sizeof(full_name), "%s (%s)", qualified, file);

	const uint32_t line =
		frame->position == POSITION_UNKNOWN
			? (uint32_t)MAX(code.first_line, 0)
			: python_find_line(layout.minor, rest, code.first_line, frame->position);

	return script_frame_add(catalog, host->runtime,
				&(struct script_function){ name, full_name, file, line }, 1);
}
