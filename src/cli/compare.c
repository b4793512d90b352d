#include "report/compare.h"
#include "cli/capture_arguments.h"
#include "cli/command.h"
#include "cli/filter_arguments.h"
#include "cli/loading.h"
#include "cli/output_arguments.h"
#include "cli/symbol_arguments.h"

struct compare_arguments {
	struct capture_arguments capture;
	struct output_arguments output;
	struct symbol_arguments symbols;
};

static const struct argp_child children[] = {
	{ &capture_argp },
	{ &output_argp, 0, "Output:", 10 },
	{ &filter_argp, 0, "Filters:", 11 },
	{ &symbol_search_argp, 0, "Names:", 12 },
	{ 0 },
};

static const char help[] =
	"Show what LBR alone, frame pointers alone and CFI alone give for the same samples, beside the merged stack, and which functions break frame-pointer walks. "
	"FILE comes from `lbrstack record --compare`, or from perf.\n\n"
	"Formats: text, json.\v"
	"Examples:\n"
	"  lbrstack compare -- python3 script.py\n"
	"  lbrstack compare -p 1234 -d 5\n"
	"  lbrstack record --compare -- make && lbrstack compare lbrstack.data";

static void check_arguments(const struct argp_state *state,
			    const struct compare_arguments *arguments)
{
	const struct capture_arguments *capture = &arguments->capture;

	if (capture->files.count && (capture->has_target || capture->has_capture_option))
		argp_error(
			state,
			"a file cannot go with a target or with options for capture; a command goes after --");
	if (!capture->files.count && !capture->has_target)
		argp_error(state, "name a target, such as -- COMMAND or -p PID, or a file");
	if (arguments->output.options.view.filter.frames == FRAMES_KERNEL)
		argp_error(state, "only user stacks are compared, so --kernel would leave nothing");
	output_arguments_spare(state, &arguments->output, capture->files.items,
			       capture->files.count);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct compare_arguments *arguments = state->input;

	(void)text;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->capture;
		state->child_inputs[1] = &arguments->output;
		state->child_inputs[2] = &arguments->output.options.view.filter;
		state->child_inputs[3] = &arguments->symbols;
		return 0;
	case ARGP_KEY_END:
		check_arguments(state, arguments);
		arguments->capture.options.lone_stacks = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static void compare_arguments_deinit(struct compare_arguments *arguments)
{
	capture_arguments_deinit(&arguments->capture);
	filter_deinit(&arguments->output.options.view.filter);
	symbol_arguments_deinit(&arguments->symbols);
}

static int load(const struct compare_arguments *arguments, struct loaded_profile *loaded,
		struct error *err)
{
	const struct capture_arguments *capture = &arguments->capture;
	const struct symbolizer_options *symbols = &arguments->symbols.options;
	const struct filter *filter = &arguments->output.options.view.filter;

	if (capture->files.count) {
		if (session_open_files(capture->files.items, capture->files.count, symbols,
				       &loaded->session, err))
			return err->code;
		session_keep_lone_stacks(loaded->session);
		return load_profile(loaded, filter, err);
	}
	/* The command's own output would spoil the json. The output file has its own descriptor. */
	if (arguments->output.options.format == FORMAT_JSON &&
	    strcmp(arguments->output.path, "-") == 0)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (session_open_live(&capture->options, symbols, &loaded->session, err))
		return err->code;
	stop_session_on_signals(loaded->session);
	loaded->runs_command = capture->options.target.command;

	const int status = load_profile(loaded, filter, err);

	stop_session_on_signals(NULL);
	return status;
}

static int run_compare(const struct compare_arguments *arguments, struct error *err)
{
	AUTO(output_file_release) struct output_file *file = NULL;
	AUTO(loaded_profile_deinit) struct loaded_profile loaded = { 0 };

	if (output_arguments_open(&arguments->output, &file, err) ||
	    load(arguments, &loaded, err) ||
	    compare_write(output_file_stream(file), loaded.session, &loaded.profile,
			  &arguments->output.options, err) ||
	    output_file_finish(file, err))
		return err->code;
	command_sum_up(loaded.session);
	return 0;
}

int command_compare(int argc, char **argv)
{
	const struct argp argp = { NULL, parse_option, "TARGET\nFILE...", help, children };
	AUTO(compare_arguments_deinit)
	struct compare_arguments arguments = { .output.formats = COMPARE_FORMATS };
	struct error err;

	if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments)
		    ? error_no_memory(&err)
		    : run_compare(&arguments, &err))
		return command_fail(&err);
	return EXIT_SUCCESS;
}
