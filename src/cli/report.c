#include "cli/command.h"
#include "cli/loading.h"
#include "cli/view_arguments.h"

#define DEFAULT_MIN_PERCENT 0.5
#define OPTION_MIN_PERCENT 0x600
#define OPTION_COMPACT 0x6f0
#define OPTION_BINARY 0x6f1

struct report_arguments {
	ARRAY(const char *) files;
	struct view_arguments view;
};

static const struct argp_option options[] = {
	{ "min-percent", OPTION_MIN_PERCENT, "P", 0, "Leave lighter nodes out of a tree (0.5)" },
	{ "compact", OPTION_COMPACT, NULL, 0,
	  "Keep pprof within what Pyroscope takes: 16,000 samples and 4 MB" },
	{ "binary", OPTION_BINARY, "PATH", 0,
	  "The program or library that bolt and llvm describe" },
	{ 0 },
};

static const char help[] =
	"Show recordings, perf.data files or folded text, merged. FILE is " DEFAULT_RECORDING
	" by default, and - is standard input.\n\n"
	"Formats: text, tree, folded, json, svg, html, pprof, firefox; and for a recording with "
	"branches: branches, bolt, llvm.\v"
	"Examples:\n"
	"  lbrstack report\n"
	"  lbrstack report -o flame.html\n"
	"  lbrstack report --format tree --invert --function malloc perf.data\n"
	"  lbrstack report --group-by host -o fleet.svg *.data";

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct report_arguments *arguments = state->input;
	struct report_options *report = &arguments->view.output.options;
	char *end;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->view;
		report->min_percent = DEFAULT_MIN_PERCENT;
		return 0;
	case OPTION_MIN_PERCENT:
		report->min_percent = strtod(text, &end);
		if (end == text || *end ||
		    !(report->min_percent >= 0 && report->min_percent <= 100))
			argp_error(state, "--min-percent takes a number from 0 to 100, not \"%s\"",
				   text);
		return 0;
	case OPTION_COMPACT:
		report->compact = (struct pprof_limits)COMPACT_LIMITS;
		return 0;
	case OPTION_BINARY:
		report->binary = text;
		return 0;
	case ARGP_KEY_ARG:
		return array_push(&arguments->files, text) ? 0 : ENOMEM;
	case ARGP_KEY_NO_ARGS:
		return array_push(&arguments->files, DEFAULT_RECORDING) ? 0 : ENOMEM;
	case ARGP_KEY_END:
		if (report->compact.samples && report->format != FORMAT_PPROF)
			argp_error(state, "--compact is for --format pprof");
		if (report->binary && report->format != FORMAT_BOLT &&
		    report->format != FORMAT_LLVM)
			argp_error(state, "--binary is for --format bolt and --format llvm");
		output_arguments_spare(state, &arguments->view.output, &report->binary,
				       !!report->binary);
		output_arguments_spare(state, &arguments->view.output, arguments->files.items,
				       arguments->files.count);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static void report_arguments_deinit(struct report_arguments *arguments)
{
	array_deinit(&arguments->files);
	view_arguments_deinit(&arguments->view);
}

/* Text begins with the summary. */
static bool has_shown_summary(const struct output_arguments *output)
{
	const enum report_format format = output->options.format;

	return (format == FORMAT_TEXT || format == FORMAT_TREE || format == FORMAT_BRANCHES) &&
	       strcmp(output->path, "-") == 0 && streams_have_one_reader();
}

static int run_report(struct report_arguments *arguments, struct error *err)
{
	struct report_options *report = &arguments->view.output.options;
	AUTO(output_file_release) struct output_file *file = NULL;
	AUTO(loaded_profile_deinit)
	struct loaded_profile loaded = { .keeps_moments = report->format == FORMAT_FIREFOX,
					 .timeline = report_timeline(report) };

	if (output_arguments_open(&arguments->view.output, &file, err) ||
	    session_open_files(arguments->files.items, arguments->files.count,
			       &arguments->view.symbols.options, &loaded.session, err) ||
	    load_profile(&loaded, &report->view.filter, err))
		return err->code;
	report->images = session_images(loaded.session);
	if (report_write(output_file_stream(file), session_catalog(loaded.session), &loaded.profile,
			 report, err) ||
	    output_file_finish(file, err))
		return err->code;
	if (!has_shown_summary(&arguments->view.output))
		session_log_summary(loaded.session);
	return 0;
}

int command_report(int argc, char **argv)
{
	static const struct argp_child children[] = { { &view_argp }, { 0 } };
	const struct argp argp = { options, parse_option, "[FILE...]", help, children };
	AUTO(report_arguments_deinit)
	struct report_arguments arguments = { .view.output.formats = FORMAT_BIT(FORMAT_COUNT) - 1 };
	struct error err;

	if (argp_parse(&argp, argc, argv, 0, NULL, &arguments) ? error_no_memory(&err)
							       : run_report(&arguments, &err))
		return command_fail(&err);
	return EXIT_SUCCESS;
}
