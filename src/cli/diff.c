#include "report/diff.h"
#include "cli/command.h"
#include "cli/loading.h"
#include "cli/view_arguments.h"

enum {
	OPTION_BEFORE = 0x600,
	OPTION_AFTER,
	OPTION_ABSOLUTE,
};

struct diff_arguments {
	ARRAY(const char *) files[SIDE_COUNT];
	enum side side; /* of the next file */
	bool has_side_option, is_absolute;
	struct view_arguments view;
};

static const struct argp_option options[] = {
	{ "before", OPTION_BEFORE, NULL, 0, "The files that follow are runs from before" },
	{ "after", OPTION_AFTER, NULL, 0, "The files that follow are runs from after" },
	{ "absolute", OPTION_ABSOLUTE, NULL, 0,
	  "Compare each function's time, and not its share of the run" },
	{ 0 },
};

static const char help[] =
	"Show how each function changed between two profiles, and whether that is beyond noise. It reads recordings, perf.data files and folded text.\n\n"
	"Formats: text, json, and svg or html for a differential flame graph.\v"
	"Examples:\n"
	"  lbrstack diff lbrstack.data.old lbrstack.data\n"
	"  lbrstack diff before.folded after.data -o diff.html\n"
	"  lbrstack diff --absolute --before old-*.data --after new-*.data";

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct diff_arguments *arguments = state->input;
	const size_t before = arguments->files[BEFORE].count, after = arguments->files[AFTER].count;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->view;
		return 0;
	case OPTION_BEFORE:
	case OPTION_AFTER:
		arguments->side = key == OPTION_BEFORE ? BEFORE : AFTER;
		arguments->has_side_option = true;
		return 0;
	case OPTION_ABSOLUTE:
		arguments->is_absolute = true;
		return 0;
	case ARGP_KEY_ARG:
		if (!arguments->has_side_option && after)
			argp_error(
				state,
				"to compare more than two files, part them with --before and --after");
		if (!arguments->has_side_option && before)
			arguments->side = AFTER;
		return array_push(&arguments->files[arguments->side], text) ? 0 : ENOMEM;
	case ARGP_KEY_END:
		if (!before || !after)
			argp_error(state, "name two profiles, BEFORE and AFTER");
		else if (!strcmp(arguments->files[BEFORE].items[0], "-") &&
			 !strcmp(arguments->files[AFTER].items[0], "-"))
			argp_error(state, "only one profile can come from standard input");
		for (int side = 0; side < SIDE_COUNT; side++)
			output_arguments_spare(state, &arguments->view.output,
					       arguments->files[side].items,
					       arguments->files[side].count);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static void diff_arguments_deinit(struct diff_arguments *arguments)
{
	array_deinit(&arguments->files[BEFORE]);
	array_deinit(&arguments->files[AFTER]);
	view_arguments_deinit(&arguments->view);
}

static int load_side(const struct diff_arguments *arguments, enum side side,
		     struct loaded_profile *loaded, struct error *err)
{
	if (session_open_files(arguments->files[side].items, arguments->files[side].count,
			       &arguments->view.symbols.options, &loaded->session, err))
		return err->code;
	return load_profile(loaded, &arguments->view.output.options.view.filter, err);
}

static int run_diff(const struct diff_arguments *arguments, struct error *err)
{
	AUTO(output_file_release) struct output_file *file = NULL;
	AUTO(loaded_profile_deinit) struct loaded_profile before = { .keeps_files_apart = true };
	AUTO(loaded_profile_deinit) struct loaded_profile after = { .keeps_files_apart = true };

	if (output_arguments_open(&arguments->view.output, &file, err) ||
	    load_side(arguments, BEFORE, &before, err) || load_side(arguments, AFTER, &after, err))
		return err->code;

	const struct diff_input inputs[] = {
		{ session_catalog(before.session), &before.profile },
		{ session_catalog(after.session), &after.profile },
	};

	if (diff_write(output_file_stream(file), inputs, &arguments->view.output.options,
		       arguments->is_absolute, err) ||
	    output_file_finish(file, err))
		return err->code;
	session_log_summary(before.session);
	session_log_summary(after.session);
	return 0;
}

int command_diff(int argc, char **argv)
{
	static const struct argp_child children[] = { { &view_argp }, { 0 } };
	const struct argp argp = { options, parse_option,
				   "BEFORE AFTER\n--before FILE... --after FILE...", help,
				   children };
	AUTO(diff_arguments_deinit)
	struct diff_arguments arguments = { .view.output.formats = DIFF_FORMATS };
	struct error err;

	if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments)
		    ? error_no_memory(&err)
		    : run_diff(&arguments, &err))
		return command_fail(&err);
	return EXIT_SUCCESS;
}
