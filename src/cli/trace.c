#include <signal.h>

#include "base/text.h"
#include "capture/command.h"
#include "cli/capture_arguments.h"
#include "cli/command.h"
#include "cli/filter_arguments.h"
#include "cli/symbol_arguments.h"
#include "report/trace.h"

enum {
	OPTION_INLINE = 0x200,
	OPTION_CLOCK,
};

struct trace_arguments {
	struct capture_arguments capture;
	struct symbol_arguments symbols;
	struct filter filter;
	bool wants_inlines, wants_clock;
};

static const struct argp_option options[] = {
	{ "inline", OPTION_INLINE, NULL, 0, "Read debug information and show inlined functions" },
	{ "clock", OPTION_CLOCK, NULL, 0, "Show the time of day, and not seconds since the start" },
	{ 0 },
};

static const char help[] =
	"Print each event as it happens, or from files: time, thread, event and stack. A sleep is printed when it ends.\v"
	"Examples:\n"
	"  lbrstack trace --probe syscall:fsync -p 1234\n"
	"  lbrstack trace --probe uprobe:libc:getaddrinfo -a\n"
	"  lbrstack trace --probe syscall:fsync --slower-than 10ms -a\n"
	"  lbrstack trace --off-cpu --min-sleep 50ms -- ./server\n"
	"  lbrstack trace --time 37.4-37.6 --thread worker lbrstack.data";

/* A command needs no "--" before it, so a word is a file only if it could not be run. */
static bool names_file(const struct argp_state *state, const struct capture_arguments *capture,
		       const char *word)
{
	char program[PATH_MAX];

	if (state->quoted)
		return false;
	if (capture->files.count || strcmp(word, "-") == 0 || text_ends_with(word, ".data"))
		return true;
	return !capture->has_capture_option && !capture->has_target && access(word, F_OK) == 0 &&
	       find_program(word, program) < 0;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct trace_arguments *arguments = state->input;
	struct capture_arguments *capture = &arguments->capture;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->capture;
		state->child_inputs[1] = &arguments->filter;
		state->child_inputs[2] = &arguments->symbols;
		return 0;
	case ARGP_KEY_ARG:
		if (!names_file(state, capture, text))
			return ARGP_ERR_UNKNOWN;
		return array_push(&capture->files, text) ? 0 : ENOMEM;
	case ARGP_KEY_SUCCESS:
		if (capture->files.count && (capture->has_target || capture->has_capture_option))
			command_refuse(
				state,
				"\"%s\" is a file, which takes no target or capture option; filter it with --process, --only-cpu or --only-event",
				capture->files.items[0]);
		if (capture->options.sleeps.period)
			command_refuse(
				state,
				"trace shows each sleep's true length, so --sample-sleeps does not apply; try --min-sleep");
		return 0;
	case OPTION_CLOCK:
		arguments->wants_clock = true;
		return 0;
	case OPTION_INLINE:
		arguments->wants_inlines = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

/* Returns the command's exit status, or a negative errno. */
static int trace(const struct trace_arguments *arguments, struct error *err)
{
	const struct display_options *display = &arguments->symbols.display;
	const struct capture_arguments *capture = &arguments->capture;
	const struct symbolizer_options *symbols = &arguments->symbols.options;
	const struct trace_options chosen = {
		.format = { .lines = display->lines,
			    .no_inline = display->no_inline || !arguments->wants_inlines,
			    .full_names = display->full_names,
			    .shows_clock = arguments->wants_clock,
			    .frames = arguments->filter.frames,
			    .frame_set = display->frame_set ?: FRAME_SET_MIXED },
		.filter = &arguments->filter,
		.is_live = !capture->files.count,
	};
	AUTO(session_release) struct session *session = NULL;

	if (chosen.is_live ? session_open_live(&capture->options, symbols, &session, err)
			   : session_open_files(capture->files.items, capture->files.count, symbols,
						&session, err))
		return err->code;
	/* A reader such as head ends the run, in good order. */
	signal(SIGPIPE, SIG_IGN);
	stop_session_on_signals(session);

	const int result = trace_run(session, stdout, &chosen, err);

	stop_session_on_signals(NULL);
	if (result < 0)
		return result;
	session_log_summary(session);
	return session_command_status(session);
}

int command_trace(int argc, char **argv)
{
	static const struct argp_child children[] = { { &capture_argp, 0, NULL, 1 },
						      { &filter_argp, 0, "Filters:", 11 },
						      { &symbol_argp, 0, "Names:", 13 },
						      { 0 } };
	const struct argp argp = { options, parse_option, "TARGET\nFILE...", help, children };
	struct trace_arguments arguments = { .capture = { .options = { .is_urgent = true,
								       .reads_values = true },
							  .takes_no_files = true } };
	struct error err;
	const int result = argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments)
				   ? error_no_memory(&err)
				   : trace(&arguments, &err);

	capture_arguments_deinit(&arguments.capture);
	symbol_arguments_deinit(&arguments.symbols);
	filter_deinit(&arguments.filter);
	return result < 0 ? command_fail(&err) : result;
}
