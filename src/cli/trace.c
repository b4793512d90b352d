#include <signal.h>

#include "cli/capture_arguments.h"
#include "cli/command.h"
#include "cli/symbol_arguments.h"
#include "report/trace.h"

#define OPTION_INLINE 0x200

struct trace_arguments {
	struct capture_arguments capture;
	struct symbol_arguments symbols;
	bool wants_inlines;
};

static const struct argp_option options[] = {
	{ "inline", OPTION_INLINE, NULL, 0, "Read debug information and show inlined functions" },
	{ 0 },
};

static const char help[] =
	"Print each event as it happens: time, thread, event and stack. A sleep is printed when it ends.\v"
	"Examples:\n"
	"  lbrstack trace --probe syscall:fsync -p 1234\n"
	"  lbrstack trace --probe uprobe:libc:getaddrinfo -a\n"
	"  lbrstack trace --off-cpu --min-sleep 50ms -- ./server";

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct trace_arguments *arguments = state->input;

	(void)text;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->capture;
		state->child_inputs[1] = &arguments->symbols;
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
	const struct trace_format format = { .lines = display->lines,
					     .no_inline = display->no_inline ||
							  !arguments->wants_inlines,
					     .full_names = display->full_names };
	AUTO(session_release) struct session *session = NULL;

	if (session_open_live(&arguments->capture.options, &arguments->symbols.options, &session,
			      err) < 0)
		return err->code;
	/* A reader such as head ends the run, in good order. */
	signal(SIGPIPE, SIG_IGN);
	stop_session_on_signals(session);

	const int result = trace_run(session, stdout, &format, err);

	stop_session_on_signals(NULL);
	if (result < 0)
		return result;
	session_log_summary(session);
	return session_command_status(session);
}

int command_trace(int argc, char **argv)
{
	static const struct argp_child children[] = { { &capture_argp, 0, NULL, 1 },
						      { &symbol_argp, 0, "Names:", 13 },
						      { 0 } };
	const struct argp argp = { options, parse_option, "TARGET", help, children };
	struct trace_arguments arguments = { .capture = { .options.is_urgent = true,
							  .takes_no_files = true } };
	struct error err;
	const int result = argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments)
				   ? error_no_memory(&err)
				   : trace(&arguments, &err);

	capture_arguments_deinit(&arguments.capture);
	symbol_arguments_deinit(&arguments.symbols);
	return result < 0 ? command_fail(&err) : result;
}
