#include "cli/view_arguments.h"

#include "cli/filter_arguments.h"
#include "cli/word_list.h"

enum {
	OPTION_GROUP_BY = 0x580,
	OPTION_WEIGHT,
	OPTION_SORT,
	OPTION_STATES,
	OPTION_INVERT,
};

static const struct argp_option options[] = {
	{ "group-by", OPTION_GROUP_BY, "LIST", 0,
	  "What stands above each stack: any of host, cgroup, process, thread and comm (the default)" },
	{ "weight", OPTION_WEIGHT, "WEIGHT", 0,
	  "Count samples, or add up each one's period; with --memory, allocated or live bytes" },
	{ "sort", OPTION_SORT, "self|total", 0, "The order of the functions" },
	{ "states", OPTION_STATES, NULL, 0,
	  "End off-CPU stacks in [blocked] or [preempted], as --wall does" },
	{ "invert", OPTION_INVERT, NULL, 0, "Grow a tree or a flame graph from the leaves" },
	{ 0 },
};

static void add_groups(const struct argp_state *state, const char *list,
		       struct display_options *display)
{
	/* In the order of their bits. */
	static const char *const names[] = { "host", "cgroup", "process", "thread", "comm", NULL };
	unsigned groups = display->groups;

	if (!parse_word_set(list, names, &groups))
		argp_error(state,
			   "--group-by takes host, cgroup, process, thread or comm, not \"%s\"",
			   list);
	display->groups = groups;
}

static bool is_first_of(const struct argp_state *state, const char *text, const char *first,
			const char *second)
{
	if (strcmp(text, first) != 0 && strcmp(text, second) != 0)
		argp_error(state, "\"%s\" is neither %s nor %s", text, first, second);
	return strcmp(text, first) == 0;
}

static enum weighing parse_weighing(const struct argp_state *state, const char *text)
{
	static const char *const names[] = { "samples", "period", "allocated", "live", NULL };
	static const enum weighing weighings[] = { WEIGH_SAMPLES, WEIGH_PERIOD, WEIGH_PERIOD,
						   WEIGH_LIVE };
	const int index = word_index(names, text, strlen(text));

	if (index < 0)
		argp_error(state, "\"%s\" is neither samples nor period, nor allocated or live",
			   text);
	return weighings[MAX(index, 0)];
}

static error_t parse_shape(int key, char *text, struct argp_state *state)
{
	struct report_options *report = state->input;
	struct display_options *display = &report->view.display;

	switch (key) {
	case OPTION_GROUP_BY:
		add_groups(state, text, display);
		return 0;
	case ARGP_KEY_END:
		/* A host or a cgroup alone would not tell whose stack it is. */
		if (display->groups && !(display->groups & (GROUP_PROCESS | GROUP_THREAD)))
			display->groups |= GROUP_COMM;
		return 0;
	case OPTION_WEIGHT:
		report->view.weighing = parse_weighing(state, text);
		return 0;
	case OPTION_SORT:
		report->order =
			is_first_of(state, text, "self", "total") ? ORDER_BY_SELF : ORDER_BY_TOTAL;
		return 0;
	case OPTION_STATES:
		display->states = true;
		return 0;
	case OPTION_INVERT:
		report->from_leaf = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp shape_argp = { options, parse_shape };

/* NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the type. */
static error_t parse_view(int key, char *text, struct argp_state *state)
{
	struct view_arguments *arguments = state->input;
	struct report_options *report = &arguments->output.options;

	(void)text;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = report;
		state->child_inputs[1] = &arguments->output;
		state->child_inputs[2] = &report->view.filter;
		state->child_inputs[3] = &arguments->symbols;
		return 0;
	case ARGP_KEY_END:
		symbol_arguments_apply(&arguments->symbols, &report->view.display);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child children[] = {
	{ &shape_argp },
	{ &output_argp },
	{ &file_filter_argp, 0, "Filters:", 2 },
	{ &symbol_argp, 0, "Names:", 3 },
	{ 0 },
};

const struct argp view_argp = { NULL, parse_view, .children = children };

void view_arguments_deinit(struct view_arguments *arguments)
{
	filter_deinit(&arguments->output.options.view.filter);
	symbol_arguments_deinit(&arguments->symbols);
}
