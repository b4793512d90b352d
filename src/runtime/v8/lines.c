#include "runtime/v8/lines.h"

#include <string.h>

#include "base/cursor.h"
#include "base/scope.h"
#include "bpf/runtime/v8_string.h"

#define MAX_SOURCE_BYTES (64 << 20)
/* A program that keeps making scripts must not fill our memory. */
#define MAX_KEPT_SCRIPTS 16384

struct line_start {
	uint64_t offset;
};

struct script {
	uint64_t identity;
	uint64_t address; /* at which it was last looked for */
	bool is_read;
	int32_t first_line;
	ARRAY(struct line_start) later_lines;
};

struct lines {
	struct table scripts;
	struct runtime_pass *pass;
};

void *v8_lines_new(void)
{
	struct lines *lines = calloc(1, sizeof(*lines));

	if (lines)
		lines->scripts = TABLE_OF(struct script, identity);
	return lines;
}

static void forget_scripts(struct lines *lines)
{
	table_for_each(struct script, script, &lines->scripts)
		array_deinit(&script->later_lines);
	table_deinit(&lines->scripts);
}

void v8_lines_free(void *state)
{
	struct lines *lines = state;

	forget_scripts(lines);
	free(lines->pass);
	free(lines);
}

static bool list_lines(struct script *script, struct cursor source, unsigned width)
{
	script->later_lines.count = 0;
	for (uint32_t next = 1, before = 0; source.left >= width; next++) {
		const uint32_t character = cursor_uint(&source, width);

		if (character == '\n' && before == '\r')
			script->later_lines.count--;
		if ((character == '\n' || character == '\r' || (character | 1) == 0x2029) &&
		    !array_push(&script->later_lines, ((struct line_start){ next })))
			return false;
		before = character;
	}
	return true;
}

/* Returns its source, or 0 if the script is no longer there. */
static uint64_t find_source(struct runtime_pass *pass, const struct v8_function_note *function)
{
	return v8_read(pass, function->script, V8_SCRIPT_ID) == v8_layout(pass)->type.script &&
			       high_half(v8_member(pass, V8_SCRIPT_ID)) == function->script_id
		       ? v8_member(pass, V8_SCRIPT_SOURCE)
		       : 0;
}

/* The process runs on meanwhile, so the source has to be in the same place before and after. */
static bool read_script(struct runtime_pass *pass, const struct v8_function_note *function,
			struct script *script)
{
	struct v8_state *v8 = v8_state(pass);
	const uint64_t source = find_source(pass, function);

	script->first_line = (int32_t)high_half(v8_member(pass, V8_SCRIPT_FIRST_LINE));
	v8->pending_count = 0;
	/* Compiling a joined string has put all of its text into its first half. */
	if (!source || !(v8_open_string(pass, source) || v8_open_string(pass, v8->pending[1])))
		return false;

	const size_t size = (size_t)v8->text.length * v8->text.width;
	AUTO_FREE uint8_t *text = size <= MAX_SOURCE_BYTES ? malloc(size + 1) : NULL;

	return text && runtime_read(pass, text, size, v8->text.address) &&
	       find_source(pass, function) == source &&
	       list_lines(script, cursor_over(text, size), v8->text.width);
}

uint32_t v8_find_line(const struct runtime_host *host, const struct v8_function_note *function,
		      uint32_t offset)
{
	struct lines *lines = host->state;

	if (!lines || !function->script || offset == POSITION_UNKNOWN)
		return 0;
	if (lines->scripts.count >= MAX_KEPT_SCRIPTS)
		forget_scripts(lines);

	struct script *script = table_add(&lines->scripts, &function->script_identity, NULL);

	lines->pass = lines->pass ?: calloc(1, sizeof(*lines->pass));
	if (!script || !lines->pass)
		return 0;
	if (!script->is_read && script->address != function->script) {
		memcpy(lines->pass->runtime.layout, host->setup.layout, sizeof(host->setup.layout));
		lines->pass->record.head.tid = host->pid;
		script->address = function->script;
		script->is_read = read_script(lines->pass, function, script);
	}
	if (!script->is_read)
		return 0;

	const int64_t line =
		script->first_line + 1 +
		(int64_t)sorted_count_below(script->later_lines.items, script->later_lines.count,
					    offset, offset + 1);

	return MAX(line, 0);
}
