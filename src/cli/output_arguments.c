#include "cli/output_arguments.h"

#include <ctype.h>

#include "cli/word_list.h"

#define DEFAULT_LIMIT 30

enum {
	OPTION_FORMAT = 0x500,
	OPTION_LIMIT,
};

static const struct argp_option output_options[] = {
	{ "format", OPTION_FORMAT, "FORMAT", 0,
	  "The format; by default the name given to -o picks it, or else it is text" },
	{ "output", 'o', "OUT", 0, "Write to this file instead of standard output" },
	{ "limit", OPTION_LIMIT, "N", 0, "Rows of functions in text (30); 0 lists all" },
	{ 0 },
};

static const char *const format_names[] = {
	[FORMAT_TEXT] = "text",	  [FORMAT_TREE] = "tree",	[FORMAT_FOLDED] = "folded",
	[FORMAT_JSON] = "json",	  [FORMAT_SVG] = "svg",		[FORMAT_HTML] = "html",
	[FORMAT_PPROF] = "pprof", [FORMAT_FIREFOX] = "firefox", [FORMAT_COUNT] = NULL,
};

static enum report_format format_of_path(const char *path)
{
	static const struct {
		const char *suffix;
		enum report_format format;
	} suffixes[] = {
		{ ".tree", FORMAT_TREE },	 { ".folded", FORMAT_FOLDED },
		{ ".collapsed", FORMAT_FOLDED }, { ".firefox.json", FORMAT_FIREFOX },
		{ ".firefox", FORMAT_FIREFOX },	 { ".json", FORMAT_JSON },
		{ ".svg", FORMAT_SVG },		 { ".html", FORMAT_HTML },
		{ ".htm", FORMAT_HTML },	 { ".pprof", FORMAT_PPROF },
		{ ".pprof.gz", FORMAT_PPROF },	 { ".pb.gz", FORMAT_PPROF },
		{ ".pb", FORMAT_PPROF },
	};
	const size_t length = strlen(path);

	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		const size_t suffix_length = strlen(suffixes[i].suffix);

		if (length >= suffix_length &&
		    strcasecmp(path + length - suffix_length, suffixes[i].suffix) == 0)
			return suffixes[i].format;
	}
	return FORMAT_TEXT;
}

static void choose_format(const struct argp_state *state, const char *name)
{
	struct output_arguments *arguments = state->input;
	const int format = word_index(format_names, name, strlen(name));
	char known[128] = "";

	arguments->has_format = true;
	arguments->options.format = format;
	if (format >= 0 && arguments->formats & FORMAT_BIT(format))
		return;
	for (size_t i = 0, used = 0; i < FORMAT_COUNT; i++)
		if (arguments->formats & FORMAT_BIT(i))
			used += snprintf(known + used, sizeof(known) - used, "%s%s",
					 used ? ", " : "", format_names[i]);
	argp_error(state, "cannot write the format \"%s\"; choose from: %s", name, known);
}

static error_t parse_output(int key, char *text, struct argp_state *state)
{
	struct output_arguments *arguments = state->input;
	char *end;

	switch (key) {
	case ARGP_KEY_INIT:
		arguments->path = "-";
		arguments->options.limit = DEFAULT_LIMIT;
		return 0;
	case OPTION_FORMAT:
		choose_format(state, text);
		return 0;
	case 'o':
		arguments->path = text;
		return 0;
	case OPTION_LIMIT:
		arguments->options.limit = strtoul(text, &end, 10);
		if (!isdigit((unsigned char)*text) || *end || arguments->options.limit > UINT32_MAX)
			argp_error(state, "--limit takes a number of rows, not \"%s\"", text);
		return 0;
	case ARGP_KEY_END:
		if (!arguments->has_format)
			choose_format(state, format_names[format_of_path(arguments->path)]);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp output_argp = { output_options, parse_output };

int output_arguments_open(const struct output_arguments *arguments, struct output_file **file,
			  struct error *err)
{
	return output_file_open(
		arguments->path,
		arguments->options.format == FORMAT_PPROF ? OUTPUT_BINARY : OUTPUT_TEXT, file, err);
}
