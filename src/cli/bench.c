#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/text.h"
#include "bench/results.h"
#include "cli/capture_arguments.h"
#include "cli/command.h"
#include "cli/word_list.h"

#define CLEAR_LINE "\033[K"

enum {
	OPTION_FORMAT = 0x100,
	OPTION_LOAD,
	OPTION_METHOD,
	OPTION_ROUNDS,
	OPTION_RUN_TIME,
	OPTION_STOPWATCH,
};

static const struct argp_option options[] = {
	{ "load", OPTION_LOAD, "LIST", 0,
	  "Built-in loads: any of shallow, medium, deep, changing, unique, calls and switches. Add -fp to a name for frame pointers" },
	{ "method", OPTION_METHOD, "LIST", 0,
	  "Any of no-stack, fp, lbr, cfi, merged, perf-no-stack, perf-fp, perf-lbr and perf-dwarf (all that work here)" },
	{ "frequency", 'F', "HZ", 0, "Samples a second (10000)" },
	{ "duration", 'd', "SECONDS", 0, "Measure for about this long (60)" },
	{ "rounds", OPTION_ROUNDS, "N", 0, "Or for this many rounds, at least 3" },
	{ "run-time", OPTION_RUN_TIME, "SECONDS", 0, "The length of each run of a load (100ms)" },
	{ "format", OPTION_FORMAT, "text|json", 0, "The format (text)" },
	{ "output", 'o', "OUT", 0, "Write to this file instead of standard output" },
	{ "stopwatch", OPTION_STOPWATCH, "STEPS", OPTION_HIDDEN },
	{ 0 },
};

struct arguments {
	struct experiment_options experiment;
	const char *output;
	bool wants_json, is_stopwatch;
	uint64_t steps;
};

static volatile sig_atomic_t should_stop;

static uint64_t number_in(const struct argp_state *state, const char *text, uint64_t least,
			  uint64_t most)
{
	char *end;
	const uint64_t number = strtoull(text, &end, 10);

	if (end == text || *end || number < least || number > most)
		argp_error(state, "\"%s\" is not a number from %ju to %ju", text, least, most);
	return number;
}

static uint64_t time_in(const struct argp_state *state, const char *text, uint64_t least)
{
	uint64_t time = 0;

	if (!parse_duration(text, NS_PER_SECOND, &time) || time < least)
		argp_error(state, "\"%s\" is not a time of %ju ms or more", text,
			   least / NS_PER_MS);
	return time;
}

static error_t add_loads(const struct argp_state *state, char *list)
{
	struct arguments *arguments = state->input;

	for (const char *name; (name = strsep(&list, ","));) {
		struct subject subject = { 0 };

		if (!load_find(name, &subject.load))
			argp_error(state, "there is no load \"%s\"", name);
		if (!array_push(&arguments->experiment.subjects, subject))
			return ENOMEM;
	}
	return 0;
}

static uint32_t methods_in(const struct argp_state *state, const char *list)
{
	const char *names[METHOD_COUNT + 1] = { NULL };
	uint32_t methods = 0;

	for (enum method method = 0; method < METHOD_COUNT; method++)
		names[method] = method_name(method);
	if (!parse_word_set(list, names, &methods))
		argp_error(state, "\"%s\" is not a list of methods", list);
	return methods;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
	static char default_loads[] = "shallow,deep,changing-fp,calls,switches";
	struct arguments *arguments = state->input;
	struct experiment_options *experiment = &arguments->experiment;

	switch (key) {
	case OPTION_LOAD:
		return add_loads(state, text);
	case OPTION_METHOD:
		experiment->methods |= methods_in(state, text);
		return 0;
	case 'F':
		experiment->frequency = number_in(state, text, 100, 100000);
		return 0;
	case 'd':
		experiment->duration = time_in(state, text, NS_PER_MS);
		return 0;
	case OPTION_ROUNDS:
		experiment->rounds = number_in(state, text, MIN_ROUNDS, 100000);
		return 0;
	case OPTION_RUN_TIME:
		experiment->run_time = time_in(state, text, MIN_RUN_TIME);
		return 0;
	case OPTION_FORMAT:
		arguments->wants_json = strcmp(text, "json") == 0;
		if (!arguments->wants_json && strcmp(text, "text") != 0)
			argp_error(state, "--format takes text or json, not \"%s\"", text);
		return 0;
	case 'o':
		arguments->output = text;
		return 0;
	case OPTION_STOPWATCH:
		arguments->is_stopwatch = true;
		arguments->steps = number_in(state, text, 0, INT64_MAX);
		return 0;
	case ARGP_KEY_ARGS:
		if (state->next != state->quoted)
			argp_error(state, "put -- before the command");
		if (experiment->subjects.count)
			argp_error(state, "give --load or a command, not both");
		return array_push(&experiment->subjects,
				  (struct subject){ state->argv + state->next })
			       ? 0
			       : ENOMEM;
	case ARGP_KEY_SUCCESS:
		return experiment->subjects.count ? 0 : add_loads(state, default_loads);
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	options, parse, "[-- COMMAND...]",
	"Measures what profiling costs on this machine. Runs the command, or built-in loads, many times: unprofiled, under each of lbrstack's methods, and under perf's."
	"\vExamples:\n"
	"  lbrstack bench\n"
	"  lbrstack bench -- gzip -c big.txt\n"
	"  lbrstack bench --load calls,switches --method no-stack,lbr --format json"
};

static void show_progress(uint32_t round, uint32_t rounds, const char *subject, const char *method)
{
	static uint32_t announced;
	char name[40];

	text_escape(name, sizeof(name), subject, "");
	if (isatty(STDERR_FILENO))
		fprintf(stderr, "round %u of %u: %s, %s" CLEAR_LINE "\r", round, rounds, name,
			method);
	else if (round != announced)
		log_notice("round %u of %u", round, rounds);
	announced = round;
}

static void request_stop(int signal_number)
{
	(void)signal_number;
	should_stop = true;
}

static int measure(const struct arguments *arguments, struct error *err)
{
	AUTO(output_file_release) struct output_file *file = NULL;
	AUTO(experiment_deinit) struct experiment experiment = { 0 };

	if (output_file_open(arguments->output, OUTPUT_TEXT, &file, err))
		return err->code;
	if (cpu_is_emulated())
		log_notice(EMULATION_WARNING);
	signal(SIGINT, request_stop);
	signal(SIGTERM, request_stop);
	signal(SIGHUP, request_stop);

	const int status = experiment_run(&experiment, &arguments->experiment, err);

	if (isatty(STDERR_FILENO))
		fputs(CLEAR_LINE, stderr);
	if (status)
		return status;

	AUTO_FREE struct figures *figures = figures_new(&experiment);

	if (!figures)
		return error_no_memory(err);
	if (!arguments->wants_json)
		results_write_text(output_file_stream(file), &experiment, figures);
	else if (results_write_json(output_file_stream(file), &experiment, figures, err))
		return err->code;
	return output_file_finish(file, err);
}

int command_bench(int argc, char **argv)
{
	struct arguments arguments = { .experiment = { .frequency = 10000,
						       .run_time = 100 * NS_PER_MS,
						       .duration = 60 * NS_PER_SECOND,
						       .should_stop = &should_stop,
						       .progress = show_progress },
				       .output = "-" };
	struct error err;
	int status;

	if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments)) {
		status = error_no_memory(&err);
	} else if (arguments.is_stopwatch) {
		arguments.experiment.subjects.items->steps = arguments.steps;
		status = stopwatch_run(arguments.experiment.subjects.items, &err);
	} else {
		status = measure(&arguments, &err);
	}
	array_deinit(&arguments.experiment.subjects);
	return status ? command_fail(&err) : EXIT_SUCCESS;
}
