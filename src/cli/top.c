#include "tui/top.h"
#include "base/clock.h"
#include "base/log.h"
#include "cli/capture_arguments.h"
#include "cli/command.h"
#include "cli/filter_arguments.h"
#include "cli/view_arguments.h"
#include "tui/terminal.h"

#define DEFAULT_LIMIT 20
#define DEFAULT_WINDOW (30 * NS_PER_SECOND)
#define MIN_INTERVAL (100 * NS_PER_MS)

enum {
	OPTION_BATCH = 0x700,
	OPTION_INTERVAL,
	OPTION_WINDOW,
	OPTION_LIMIT,
	OPTION_INLINE,
};

struct top_arguments {
	struct capture_arguments capture;
	struct symbol_arguments symbols;
	struct report_options shape;
	uint64_t interval, window;
	size_t limit;
	bool is_batch, has_window, wants_inlines;
};

static const struct argp_option options[] = {
	{ "batch", OPTION_BATCH, NULL, 0, "Print plain tables, as when the output is no terminal" },
	{ "interval", OPTION_INTERVAL, "DURATION", 0, "The time between updates (1s)" },
	{ "window", OPTION_WINDOW, "DURATION|all", 0,
	  "How far back to show (30s; with --batch, one interval)" },
	{ "limit", OPTION_LIMIT, "N", 0,
	  "With --batch, list at most N functions (20); 0 lists all" },
	{ "inline", OPTION_INLINE, NULL, 0,
	  "Read debug information and show inlined functions, as is done for files" },
	{ 0 },
};

static void check_arguments(const struct argp_state *state, struct top_arguments *arguments)
{
	struct capture_arguments *capture = &arguments->capture;

	if (capture->files.count && (capture->has_target || capture->has_capture_option))
		command_refuse(
			state,
			"\"%s\" would be read as a file; put -- before a command, and filter a file with --process, --only-cpu or --only-event",
			capture->files.items[0]);
	if (capture->files.count && arguments->has_window)
		argp_error(state, "--window is for a live target; --time chooses part of a file");
	if (!capture->files.count && !capture->has_target)
		capture->options.target.all = true;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct top_arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->capture;
		state->child_inputs[1] = &arguments->shape.view.filter;
		state->child_inputs[2] = &arguments->shape;
		state->child_inputs[3] = &arguments->symbols;
		return 0;
	case OPTION_BATCH:
		arguments->is_batch = true;
		return 0;
	case OPTION_INLINE:
		arguments->wants_inlines = true;
		return 0;
	case OPTION_INTERVAL:
		if (!parse_duration(text, NS_PER_SECOND, &arguments->interval) ||
		    arguments->interval < MIN_INTERVAL)
			argp_error(state, "--interval takes 100ms or more, not \"%s\"", text);
		return 0;
	case OPTION_WINDOW:
		arguments->has_window = true;
		arguments->window = 0;
		if (strcmp(text, "all") != 0 &&
		    (!parse_duration(text, NS_PER_SECOND, &arguments->window) ||
		     !arguments->window))
			argp_error(state,
				   "--window takes a duration such as 10s, or all, not \"%s\"",
				   text);
		return 0;
	case OPTION_LIMIT:
		arguments->limit = parse_limit(state, text);
		return 0;
	case ARGP_KEY_SUCCESS:
		check_arguments(state, arguments);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child children[] = {
	{ &capture_argp, 0, NULL, 1 },
	{ &filter_argp, 0, "Filters:", 11 },
	{ &shape_argp, 0, "Stacks:", 12 },
	{ &symbol_argp, 0, "Names:", 13 },
	{ 0 },
};

static const struct argp parser = {
	options,
	parse_option,
	"[TARGET]\nFILE...",
	"Shows where the time goes, live or from files. With no target it watches the whole machine. Press F1 for the keys.\v"
	"Examples:\n"
	"  lbrstack top                       every process\n"
	"  lbrstack top -p 1234 --wall        where one process runs and waits\n"
	"  lbrstack top lbrstack.data         browse a recording\n"
	"  lbrstack top --batch -- make -j8   a plain table each second",
	children,
};

static struct feed_options choose_feed(const struct top_arguments *arguments)
{
	struct feed_options feed = {
		.view = arguments->shape.view,
		.order = arguments->shape.order,
		.is_live = !arguments->capture.files.count,
		.interval = arguments->interval,
		.window = arguments->is_batch && !arguments->has_window ? 0 : arguments->window,
	};
	struct display_options *display = &feed.view.display;

	symbol_arguments_apply(&arguments->symbols, display);
	/* Reading a large program's debug information can take long enough to lose samples. */
	display->no_inline |= feed.is_live && !arguments->wants_inlines;
	display->merge_unnamed = true;
	display->frame_set = display->frame_set ?: FRAME_SET_MIXED;
	display->groups = display->groups ? display->groups : GROUP_COMM;
	feed.reads_debug_info = !display->no_inline || display->lines;
	return feed;
}

/* `journal` is NULL in a batch. */
static int watch(const struct top_arguments *arguments, struct session *session,
		 struct journal *journal, struct error *err)
{
	const struct feed_options feed_options = choose_feed(arguments);
	AUTO(feed_deinit) struct feed feed;
	int result = feed_init(&feed, session, &feed_options, err);

	if (result < 0)
		return result;
	if (journal)
		return top_run_screen(&feed, journal, arguments->shape.from_leaf, err);
	if (feed_options.is_live)
		stop_session_on_signals(session);
	result = top_run_batch(&feed, arguments->limit ? arguments->limit : SIZE_MAX,
			       !arguments->has_window, err);
	stop_session_on_signals(NULL);
	return result;
}

static int run(const struct top_arguments *arguments, struct journal *journal, struct error *err)
{
	const struct capture_arguments *capture = &arguments->capture;
	const struct symbolizer_options *symbols = &arguments->symbols.options;
	struct session *session = NULL;
	int result = capture->files.count
			     ? session_open_files(capture->files.items, capture->files.count,
						  symbols, &session, err)
			     : session_open_live(&capture->options, symbols, &session, err);

	if (result >= 0)
		result = watch(arguments, session, journal, err);
	/* The plain table of a file begins with the summary. */
	if (result >= 0 && (journal || !capture->files.count || !streams_have_one_reader()))
		command_sum_up(session);
	session_free(session);
	return result;
}

static int run_on_screen(struct top_arguments *arguments, struct error *err)
{
	struct journal journal;
	int result = journal_open(&journal, err);

	if (result < 0)
		return result;
	arguments->capture.options.target.command_output = journal.writer;
	result = run(arguments, &journal, err);
	journal_close(&journal);
	return result;
}

int command_top(int argc, char **argv)
{
	struct top_arguments arguments = { .interval = NS_PER_SECOND,
					   .window = DEFAULT_WINDOW,
					   .limit = DEFAULT_LIMIT };
	struct error err;
	int result = argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &arguments)
			     ? error_no_memory(&err)
			     : 0;

	arguments.is_batch |= !isatty(STDOUT_FILENO);

	const char *obstacle = arguments.is_batch ? NULL : terminal_obstacle();

	if (obstacle) {
		log_notice("printing plain tables, because %s", obstacle);
		arguments.is_batch = true;
	}
	if (result >= 0)
		result = arguments.is_batch ? run(&arguments, NULL, &err)
					    : run_on_screen(&arguments, &err);
	capture_arguments_deinit(&arguments.capture);
	symbol_arguments_deinit(&arguments.symbols);
	filter_deinit(&arguments.shape.view.filter);
	return result < 0 ? command_fail(&err) : EXIT_SUCCESS;
}
