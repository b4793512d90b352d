#include <ctype.h>

#include "base/clock.h"
#include "cli/capture_arguments.h"
#include "cli/command.h"
#include "cli/symbol_arguments.h"
#include "session/recorder.h"

enum {
	OPTION_COMPARE = 0x200,
	OPTION_ROTATE,
	OPTION_KEEP,
	OPTION_NO_DEBUG_INFO,
};

struct record_arguments {
	struct capture_arguments capture;
	struct symbol_arguments symbols;
	struct recorder_options recorder;
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "Output:", 10 },
	{ "output", 'o', "FILE", 0,
	  "The recording (" DEFAULT_RECORDING "); an existing one is kept as FILE.old" },
	{ "compare", OPTION_COMPARE, NULL, 0,
	  "Also keep what each method gives alone, for `lbrstack compare`" },
	{ "rotate", OPTION_ROTATE, "DURATION", 0, "Start a new file of a series this often" },
	{ "keep", OPTION_KEEP, "N", 0, "Keep only the series' N newest finished files" },
	{ "no-debug-info", OPTION_NO_DEBUG_INFO, NULL, 0,
	  "Store symbols only; the report then looks up lines and inlines" },
	{ 0 },
};

static const char help[] = "Record stacks to a file.\v"
			   "Examples:\n"
			   "  lbrstack record -- make -j8\n"
			   "  lbrstack record -p 1234 -d 30 -o server.data\n"
			   "  lbrstack record --off-cpu -- nvim\n"
			   "  lbrstack record --probe uprobe:libc:malloc -p 1234\n"
			   "  lbrstack record -a -F 19 --rotate 10m --keep 144";

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct record_arguments *arguments = state->input;
	struct recorder_options *recorder = &arguments->recorder;
	char *end;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->capture;
		state->child_inputs[1] = &arguments->symbols;
		return 0;
	case 'o':
		recorder->path = text;
		return 0;
	case OPTION_COMPARE:
		arguments->capture.options.lone_stacks = true;
		return 0;
	case OPTION_ROTATE:
		if (!parse_duration(text, NS_PER_SECOND, &recorder->rotate) ||
		    recorder->rotate < 100 * NS_PER_MS)
			argp_failure(state, EXIT_USAGE, 0,
				     "--rotate takes 100ms or more, not \"%s\"", text);
		return 0;
	case OPTION_KEEP:
		recorder->keep = MIN(strtoul(text, &end, 10), UINT32_MAX);
		if (!isdigit((unsigned char)*text) || *end || !recorder->keep)
			argp_failure(state, EXIT_USAGE, 0,
				     "--keep takes a number of files, not \"%s\"", text);
		return 0;
	case OPTION_NO_DEBUG_INFO:
		recorder->no_debug_info = true;
		return 0;
	case ARGP_KEY_SUCCESS:
		if (recorder->keep && !recorder->rotate)
			argp_failure(state, EXIT_USAGE, 0, "--keep needs --rotate");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

/* Returns the command's exit status, or a negative errno. */
static int record(const struct record_arguments *arguments, struct error *err)
{
	AUTO(recorder_release) struct recorder *recorder = NULL;
	AUTO(session_release) struct session *session = NULL;

	if (recorder_new(&arguments->recorder, &recorder, err) < 0 ||
	    session_open_live(&arguments->capture.options, &arguments->symbols.options, &session,
			      err) < 0)
		return err->code;
	stop_session_on_signals(session);

	const int result = recorder_run(recorder, session, err);

	stop_session_on_signals(NULL);
	if (result < 0)
		return result;
	session_log_summary(session);
	return session_command_status(session);
}

int command_record(int argc, char **argv)
{
	static const struct argp_child children[] = { { &capture_argp },
						      { &symbol_search_argp, 0, "Names:", 13 },
						      { 0 } };
	const struct argp argp = { options, parse_option, "TARGET", help, children };
	struct record_arguments arguments = { .capture.takes_no_files = true,
					      .recorder.path = DEFAULT_RECORDING };
	struct error err;
	const int result = argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments)
				   ? error_no_memory(&err)
				   : record(&arguments, &err);

	capture_arguments_deinit(&arguments.capture);
	symbol_arguments_deinit(&arguments.symbols);
	return result < 0 ? command_fail(&err) : result;
}
