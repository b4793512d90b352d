#include "cli/filter_arguments.h"

#include <ctype.h>
#include <string.h>

#include "cli/time_argument.h"
#include "cli/word_list.h"

enum {
	OPTION_PROCESS = 0x400,
	OPTION_THREAD,
	OPTION_HOST,
	OPTION_CPU,
	OPTION_EVENT,
	OPTION_TIME,
	OPTION_FUNCTION,
	OPTION_STATE,
	OPTION_USER,
	OPTION_KERNEL,
};

static const struct argp_option options[] = {
	{ "process", OPTION_PROCESS, "LIST", 0, "Only these pids or names; wildcards match" },
	{ "thread", OPTION_THREAD, "LIST", 0, "Only these tids or thread names" },
	{ "host", OPTION_HOST, "LIST", 0, "Only these hosts" },
	{ "only-cpu", OPTION_CPU, "LIST", 0, "Only these CPUs, such as 0-3,8" },
	{ "only-event", OPTION_EVENT, "NAME", 0,
	  "Only this event; `all` adds up the samples of every event" },
	{ "time", OPTION_TIME, "FROM-UNTIL", 0,
	  "Only this part of the run: seconds such as 1.5-3, 200ms-1s or 10-, or clock times such as 14:03:10-14:03:12.5" },
	{ "function", OPTION_FUNCTION, "NAME", 0, "Only stacks that hold this function" },
	{ "state", OPTION_STATE, "LIST", 0, "Only time spent running, blocked or preempted" },
	{ "user", OPTION_USER, NULL, 0, "Only user frames" },
	{ "kernel", OPTION_KERNEL, NULL, 0, "Only kernel frames" },
	{ 0 },
};

static const struct argp_option file_options[] = {
	{ "pid", 'p', "LIST", 0, "The same as --process" },
	{ "cpu", 'C', "LIST", 0, "The same as --only-cpu" },
	{ "event", 'e', "NAME", 0, "The same as --only-event" },
	{ 0 },
};

static bool take_cpu(char **text, uint32_t *cpu)
{
	if (!isdigit((unsigned char)**text))
		return false;

	const unsigned long number = strtoul(*text, text, 10);

	*cpu = number;
	return number < CPU_UNKNOWN;
}

static bool parse_cpus(char *text, struct filter *filter)
{
	do {
		struct cpu_range range;

		if (!take_cpu(&text, &range.first))
			return false;
		range.last = range.first;
		if (*text == '-' && (text++, !take_cpu(&text, &range.last)))
			return false;
		if (range.last < range.first || !array_push(&filter->cpus, range))
			return false;
	} while (*text++ == ',');
	return !text[-1];
}

static bool parse_states(const char *list, struct filter *filter)
{
	const char *names[THREAD_STATE_COUNT + 1] = { NULL };

	for (int state = 0; state < THREAD_STATE_COUNT; state++)
		names[state] = thread_state_name(state);
	return parse_word_set(list, names, &filter->states);
}

static void choose_frames(const struct argp_state *state, enum frame_choice frames)
{
	struct filter *filter = state->input;

	if (filter->frames != FRAMES_ALL && filter->frames != frames)
		argp_error(state, "--user and --kernel exclude each other");
	filter->frames = frames;
}

/* If a second one took the first's place, the result would look right and not be. */
static void set_once(const struct argp_state *state, const char **setting, const char *text,
		     const char *advice)
{
	if (!*text)
		argp_error(state, "a filter is empty; %s", advice);
	if (*setting)
		argp_error(state, "\"%s\" and \"%s\" are for the same filter; %s", *setting, text,
			   advice);
	*setting = text;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	static const char for_lists[] = "it takes one list of names, with commas between";
	struct filter *filter = state->input;

	switch (key) {
	case 'p':
	case OPTION_PROCESS:
		set_once(state, &filter->processes, text, for_lists);
		return 0;
	case OPTION_THREAD:
		set_once(state, &filter->threads, text, for_lists);
		return 0;
	case OPTION_HOST:
		set_once(state, &filter->hosts, text, for_lists);
		return 0;
	case 'e':
	case OPTION_EVENT:
		set_once(state, &filter->event, text, "it takes one event, or all");
		return 0;
	case OPTION_FUNCTION:
		set_once(state, &filter->function, text, "it takes one name, with any wildcards");
		return 0;
	case 'C':
	case OPTION_CPU:
		if (!parse_cpus(text, filter))
			argp_error(state, "\"%s\" is not a list of CPUs, such as 0-3,8", text);
		return 0;
	case OPTION_TIME:
		if (!time_range_is_whole(&filter->time))
			argp_error(state, "--time takes one range, and \"%s\" is a second", text);
		if (!parse_time_range(text, &filter->time))
			argp_error(
				state,
				"\"%s\" is not a range of seconds or of clock times, such as 1.5-3, -3, 10- or 14:03:10-14:03:12.5",
				text);
		return 0;
	case OPTION_STATE:
		if (!parse_states(text, filter))
			argp_error(state, "--state takes running, blocked or preempted, not \"%s\"",
				   text);
		return 0;
	case OPTION_USER:
	case OPTION_KERNEL:
		choose_frames(state, key == OPTION_USER ? FRAMES_USER : FRAMES_KERNEL);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static error_t parse_file_option(int key, char *text, struct argp_state *state)
{
	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = state->input;
	return parse_option(key, text, state);
}

const struct argp filter_argp = { options, parse_option };

static const struct argp_child children[] = { { &filter_argp }, { 0 } };

const struct argp file_filter_argp = { file_options, parse_file_option, .children = children };
