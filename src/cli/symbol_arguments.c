#include "cli/symbol_arguments.h"

#include <string.h>
#include <sys/stat.h>

#include "cli/command.h"
#include "cli/word_list.h"

enum {
	OPTION_DEBUG_DIR = 0x300,
	OPTION_SYSROOT,
	OPTION_NO_DEBUGINFOD,
	OPTION_NO_INLINE,
	OPTION_LINES,
	OPTION_FULL_NAMES,
	OPTION_FRAMES,
};

static const struct argp_option search_options[] = {
	{ "debug-dir", OPTION_DEBUG_DIR, "DIR", 0, "Look for debug files here too (repeatable)" },
	{ "sysroot", OPTION_SYSROOT, "DIR", 0, "Look for binaries under this root" },
	{ "no-debuginfod", OPTION_NO_DEBUGINFOD, NULL, 0, "Ignore DEBUGINFOD_URLS" },
	{ 0 },
};

static const struct argp_option detail_options[] = {
	{ "no-inline", OPTION_NO_INLINE, NULL, 0, "Leave out inlined functions" },
	{ "lines", OPTION_LINES, NULL, 0, "Tell frames apart by their source line" },
	{ "full-names", OPTION_FULL_NAMES, NULL, 0, "Show parameters and template arguments" },
	{ "frames", OPTION_FRAMES, "all|mixed|script|native", 0,
	  "Beside Python, Java or JavaScript: every native frame, none of the interpreter's own, none at all, or only those" },
	{ 0 },
};

static const char *checked_folder(const struct argp_state *state, const char *path)
{
	struct stat status;
	const int code = stat(path, &status) < 0 ? errno : 0;

	if (code || !S_ISDIR(status.st_mode))
		command_refuse(state, "cannot search %s: %s", path,
			       strerror(code ? code : ENOTDIR));
	return path;
}

static error_t add_debug_dir(struct symbol_arguments *arguments, const char *path)
{
	if (!array_push(&arguments->debug_dirs, path) || !array_reserve(&arguments->debug_dirs, 1))
		return ENOMEM;
	arguments->debug_dirs.items[arguments->debug_dirs.count] = NULL;
	arguments->options.debug_dirs = arguments->debug_dirs.items;
	return 0;
}

static error_t parse_search(int key, char *text, struct argp_state *state)
{
	struct symbol_arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		arguments->options.use_debuginfod = true;
		return 0;
	case OPTION_DEBUG_DIR:
		return add_debug_dir(arguments, checked_folder(state, text));
	case OPTION_SYSROOT:
		arguments->options.sysroot = checked_folder(state, text);
		return 0;
	case OPTION_NO_DEBUGINFOD:
		arguments->options.use_debuginfod = false;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static error_t parse_detail(int key, char *text, struct argp_state *state)
{
	struct symbol_arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = arguments;
		return 0;
	case OPTION_NO_INLINE:
		arguments->display.no_inline = true;
		return 0;
	case OPTION_LINES:
		arguments->display.lines = true;
		return 0;
	case OPTION_FULL_NAMES:
		arguments->display.full_names = true;
		return 0;
	case OPTION_FRAMES:
		arguments->display.frame_set =
			FRAME_SET_ALL + word_index(frame_set_names, text, strlen(text));
		if (!arguments->display.frame_set)
			argp_error(state, "--frames takes all, mixed, script or native, not \"%s\"",
				   text);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp symbol_search_argp = { search_options, parse_search };

static const struct argp_child children[] = { { &symbol_search_argp }, { 0 } };

const struct argp symbol_argp = { detail_options, parse_detail, .children = children };

void symbol_arguments_apply(const struct symbol_arguments *arguments,
			    struct display_options *display)
{
	display->no_inline = arguments->display.no_inline;
	display->lines = arguments->display.lines;
	display->full_names = arguments->display.full_names;
	display->frame_set = arguments->display.frame_set;
}

void symbol_arguments_deinit(struct symbol_arguments *arguments)
{
	array_deinit(&arguments->debug_dirs);
}
