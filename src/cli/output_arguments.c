#include "cli/output_arguments.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/word_list.h"
#include "output/text_report.h"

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
	[FORMAT_PPROF] = "pprof", [FORMAT_FIREFOX] = "firefox", [FORMAT_BRANCHES] = "branches",
	[FORMAT_BOLT] = "bolt",	  [FORMAT_LLVM] = "llvm",	[FORMAT_COUNT] = NULL,
};

static bool has_suffix(const char *path, const char *suffix)
{
	const size_t length = strlen(path), suffix_length = strlen(suffix);

	return length >= suffix_length && strcasecmp(path + length - suffix_length, suffix) == 0;
}

/* The name of the format that a path asks for, which may be one that nothing writes. */
static const char *format_of_path(const char *path)
{
	static const char *const foreign[] = { ".data", ".csv", ".gz", ".jpg",
					       ".pdf",	".png", ".zst" };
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

	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (has_suffix(path, suffixes[i].suffix))
			return format_names[suffixes[i].format];
	for (size_t i = 0; i < COUNT_OF(foreign); i++)
		if (has_suffix(path, foreign[i]))
			return foreign[i];
	return format_names[FORMAT_TEXT];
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
	for (size_t i = 0; i < FORMAT_COUNT; i++)
		if (arguments->formats & FORMAT_BIT(i))
			text_append(known, sizeof(known), "%s%s", *known ? ", " : "",
				    format_names[i]);
	argp_error(state, "cannot write the format \"%s\"; choose from: %s", name, known);
}

size_t parse_limit(const struct argp_state *state, const char *text)
{
	char *end;
	const unsigned long limit = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || limit > UINT32_MAX)
		argp_error(state, "--limit takes a number of rows, not \"%s\"", text);
	return limit;
}

static error_t parse_output(int key, char *text, struct argp_state *state)
{
	struct output_arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		arguments->path = "-";
		arguments->options.limit = DEFAULT_TEXT_LIMIT;
		return 0;
	case OPTION_FORMAT:
		choose_format(state, text);
		return 0;
	case 'o':
		arguments->path = text;
		return 0;
	case OPTION_LIMIT:
		arguments->options.limit = parse_limit(state, text);
		return 0;
	case ARGP_KEY_END:
		if (!arguments->has_format)
			choose_format(state, format_of_path(arguments->path));
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp output_argp = { output_options, parse_output };

void output_arguments_spare(const struct argp_state *state,
			    const struct output_arguments *arguments, const char *const *inputs,
			    size_t count)
{
	struct stat output, input;

	if (strcmp(arguments->path, "-") == 0 || stat(arguments->path, &output) < 0 ||
	    !S_ISREG(output.st_mode))
		return;
	for (size_t i = 0; i < count; i++)
		if (stat(inputs[i], &input) == 0 && input.st_dev == output.st_dev &&
		    input.st_ino == output.st_ino)
			command_refuse(state,
				       "-o would replace %s, which is an input; name another file",
				       inputs[i]);
}

int output_arguments_open(const struct output_arguments *arguments, struct output_file **file,
			  struct error *err)
{
	return output_file_open(
		arguments->path,
		arguments->options.format == FORMAT_PPROF ? OUTPUT_BINARY : OUTPUT_TEXT, file, err);
}

bool streams_have_one_reader(void)
{
	struct stat output, log;

	if (fstat(STDOUT_FILENO, &output) != 0 || fstat(STDERR_FILENO, &log) != 0)
		return false;
	/* At a terminal, a pipe most often leads to a pager or to head. */
	return (output.st_dev == log.st_dev && output.st_ino == log.st_ino) ||
	       (isatty(STDERR_FILENO) && S_ISFIFO(output.st_mode));
}
