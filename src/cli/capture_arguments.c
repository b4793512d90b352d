#include "cli/capture_arguments.h"

#include <ctype.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "cli/command.h"
#include "cli/word_list.h"

/* One line, where argp_error would add a second. */
#define refuse(state, ...) argp_failure(state, EXIT_USAGE, 0, __VA_ARGS__)

enum {
	OPTION_COMM = 0x100,
	OPTION_CHILDREN,
	OPTION_CGROUP,
	OPTION_KEEP_ROOT,
	OPTION_UNWIND,
	OPTION_OFF_CPU,
	OPTION_WALL,
	OPTION_PROBE,
	OPTION_TIMED,
	OPTION_SLOWER_THAN,
	OPTION_LOCKS,
	OPTION_MEMORY,
	OPTION_MIN_SLEEP,
	OPTION_SAMPLE_SLEEPS,
	OPTION_WAKER_STACKS,
	OPTION_BRANCHES,
	OPTION_BUFFER,
	OPTION_CALL_GRAPH,
};

static const struct argp_option option_list[] = {
	{ NULL, 0, NULL, 0, "Target (or -- COMMAND):", 1 },
	{ "pid", 'p', "PID[,PID...]", 0, "These processes, with their threads and later children" },
	{ "children", OPTION_CHILDREN, NULL, 0,
	  "With -p: also the descendants that exist already" },
	{ "comm", OPTION_COMM, "NAME", 0, "Processes and threads with this name, now or later" },
	{ "cgroup", OPTION_CGROUP, "PATH", 0, "Everything in this cgroup and under it" },
	{ "all", 'a', NULL, 0, "The whole system; a COMMAND then sets how long" },
	{ "cpu", 'C', "CPUS", 0, "The whole system on these CPUs, such as 0-3,8" },
	{ "duration", 'd', "SECONDS", 0, "Stop after this long; 200ms, 5m and 2h work too" },
	{ "keep-root", OPTION_KEEP_ROOT, NULL, 0, "Under sudo, run COMMAND as root, not as you" },
	{ NULL, 0, NULL, 0, "Capture:", 2 },
	{ "frequency", 'F', "HZ", 0, "Samples a second (999)" },
	{ "period", 'c', "PERIOD", 0, "One sample in this many events, or bytes of --memory" },
	{ "event", 'e', "EVENT[,EVENT...]", 0,
	  "Sample these events, by their libpfm4 names (repeatable)" },
	{ "unwind", OPTION_UNWIND, "SOURCES", 0, "auto, or any of lbr,fp,cfi,stitch,code,runtime" },
	{ "off-cpu", OPTION_OFF_CPU, NULL, 0, "Time off the CPU, by the stack that left it" },
	{ "wall", OPTION_WALL, NULL, 0, "Time both on and off the CPU" },
	{ "min-sleep", OPTION_MIN_SLEEP, "DURATION", 0,
	  "Leave out shorter sleeps; a bare number is microseconds" },
	{ "sample-sleeps", OPTION_SAMPLE_SLEEPS, "DURATION", 0,
	  "Of shorter sleeps, keep one for each DURATION that they add up to; 0 keeps all" },
	{ "waker-stacks", OPTION_WAKER_STACKS, NULL, 0, "Keep the stack that ended each sleep" },
	{ "probe", OPTION_PROBE, "PROBE", 0,
	  "Take a stack at each uprobe:BINARY:SYMBOL, kprobe:FUNCTION, syscall:NAME, tracepoint:GROUP:NAME or usdt:BINARY:PROVIDER:NAME (repeatable)" },
	{ "timed", OPTION_TIMED, NULL, 0,
	  "With --probe: time from each call's entry to its return" },
	{ "slower-than", OPTION_SLOWER_THAN, "DURATION", 0,
	  "As --timed, without faster calls; a bare number is microseconds" },
	{ "locks", OPTION_LOCKS, NULL, 0, "Time spent waiting for locks, and who held them" },
	{ "memory", OPTION_MEMORY, NULL, 0,
	  "Allocations, sampled by bytes, and those never freed" },
	{ "branches", OPTION_BRANCHES, NULL, 0,
	  "Also count taken branches, for hot paths, BOLT and clang" },
	{ "buffer", OPTION_BUFFER, "KB", 0, "The size of each CPU's buffer" },
	/* perf's, which its users type out of habit. */
	{ NULL, 'g', NULL, OPTION_HIDDEN },
	{ "call-graph", OPTION_CALL_GRAPH, "MODE", OPTION_HIDDEN },
	{ 0 },
};

bool parse_duration(const char *text, uint64_t bare_unit, uint64_t *duration)
{
	static const char *const suffixes[] = { "", "ns", "us", "ms", "s", "m", "h", NULL };
	const uint64_t units[] = { bare_unit,		1,
				   NS_PER_US,		NS_PER_MS,
				   NS_PER_SECOND,	60 * NS_PER_SECOND,
				   3600 * NS_PER_SECOND };
	char *end;
	const double number = strtod(text, &end);
	const int suffix = word_index(suffixes, end, strlen(end));

	if (end == text || suffix < 0 || !(number >= 0 && number * (double)units[suffix] < 1e18))
		return false;
	*duration = (uint64_t)(number * (double)units[suffix] + 0.5);
	return true;
}

static uint64_t parse_count(const struct argp_state *state, const char *option, const char *text,
			    uint64_t most)
{
	char *end;
	const uint64_t count = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || !count || count > most)
		refuse(state, "%s takes a whole number from 1 to %llu, not \"%s\"", option,
		       (unsigned long long)most, text);
	return count;
}

static uint32_t parse_sleep_period(const struct argp_state *state, const char *text)
{
	uint64_t period = 0;

	if (!parse_duration(text, NS_PER_US, &period) || period > NS_PER_SECOND)
		refuse(state, "--sample-sleeps takes a time of up to 1s, such as 1ms, not \"%s\"",
		       text);
	return period;
}

static error_t add_pids(const struct argp_state *state, struct target_options *target,
			const char *list)
{
	for (const char *text = list;; text++) {
		char *end;
		const unsigned long pid = strtoul(text, &end, 10);

		if (!isdigit((unsigned char)*text) || !pid || pid > INT32_MAX ||
		    (*end && *end != ','))
			refuse(state,
			       "-p takes pids such as 1234 or 1234,5678, not \"%s\"; --comm takes a name",
			       list);
		if (!array_push(&target->pids, pid))
			return ENOMEM;
		text = end;
		if (!*text)
			return 0;
	}
}

static uint32_t parse_sources(const struct argp_state *state, const char *text)
{
	const char *names[SOURCE_COUNT + 1] = { 0 };
	unsigned chosen = 0;

	for (int source = 0; source < SOURCE_COUNT; source++)
		names[source] = frame_source_name(source);
	if (strcmp(text, "auto") == 0)
		return 0;
	if (!parse_word_set(text, names, &chosen) || !chosen || (chosen & ~UNWIND_SOURCES))
		refuse(state,
		       "--unwind takes auto, or any of lbr,fp,cfi,stitch,code,runtime, not \"%s\"",
		       text);
	if ((chosen & SOURCE_BIT(SOURCE_STITCH)) && !(chosen & SOURCE_BIT(SOURCE_LBR)))
		refuse(state, "stitch joins LBR stacks, so --unwind needs lbr with it");
	return chosen;
}

static error_t parse_target(int key, char *text, const struct argp_state *state,
			    struct target_options *target)
{
	switch (key) {
	case 'p':
		return add_pids(state, target, text);
	case OPTION_CHILDREN:
		target->children = true;
		return 0;
	case OPTION_COMM:
		if (!*text)
			refuse(state, "--comm takes a name");
		target->comm = text;
		return 0;
	case OPTION_CGROUP:
		target->cgroup = text;
		return 0;
	case 'C':
		target->cpus = text;
		__attribute__((fallthrough));
	case 'a':
		target->all = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static void set_mode(const struct argp_state *state, struct capture_options *options,
		     enum run_mode mode)
{
	if (options->mode != MODE_ON_CPU && options->mode != mode)
		refuse(state,
		       "--off-cpu and --wall exclude each other: --wall has both kinds of time");
	options->mode = mode;
}

static error_t parse_weight(int key, const char *text, const struct argp_state *state,
			    struct capture_options *options)
{
	switch (key) {
	case OPTION_SLOWER_THAN:
		if (!parse_duration(text, NS_PER_US, &options->slower_than))
			refuse(state,
			       "--slower-than takes a time such as 500us or 10ms, not \"%s\"",
			       text);
		__attribute__((fallthrough));
	case OPTION_TIMED:
		options->is_timed = true;
		return 0;
	case OPTION_LOCKS:
		options->locks = true;
		return 0;
	case OPTION_MEMORY:
		options->memory = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static error_t parse_capture(int key, char *text, const struct argp_state *state,
			     struct capture_options *options)
{
	switch (key) {
	case 'd':
		if (!parse_duration(text, NS_PER_SECOND, &options->duration) || !options->duration)
			refuse(state, "-d takes a time such as 10, 1.5 or 200ms, not \"%s\"", text);
		return 0;
	case OPTION_KEEP_ROOT:
		options->target.command_keeps_root = true;
		return 0;
	case 'F':
		options->frequency = parse_count(state, "-F", text, INT32_MAX);
		return 0;
	case 'c':
		options->period = parse_count(state, "-c", text, INT64_MAX);
		return 0;
	case 'e':
		while (text)
			if (!array_push(&options->events, strsep(&text, ",")))
				return ENOMEM;
		return 0;
	case 'g':
		return 0;
	case OPTION_CALL_GRAPH:
		refuse(state,
		       "every sample has its stack, so leave out --call-graph; --unwind picks among lbr,fp,cfi,stitch,code,runtime");
		return 0;
	case OPTION_UNWIND:
		options->sources = parse_sources(state, text);
		return 0;
	case OPTION_OFF_CPU:
	case OPTION_WALL:
		set_mode(state, options, key == OPTION_WALL ? MODE_WALL : MODE_OFF_CPU);
		return 0;
	case OPTION_MIN_SLEEP:
		if (!parse_duration(text, NS_PER_US, &options->sleeps.minimum))
			refuse(state, "--min-sleep takes a time such as 500us or 10ms, not \"%s\"",
			       text);
		return 0;
	case OPTION_SAMPLE_SLEEPS:
		options->sleeps.period = parse_sleep_period(state, text);
		return 0;
	case OPTION_WAKER_STACKS:
		options->waker_stacks = true;
		return 0;
	case OPTION_PROBE:
		return array_push(&options->probes, text) ? 0 : ENOMEM;
	case OPTION_BRANCHES:
		options->branches = true;
		return 0;
	case OPTION_BUFFER:
		options->buffer_size = 1024 * parse_count(state, "--buffer", text, 1 << 20);
		return 0;
	default:
		return parse_weight(key, text, state, options);
	}
}

static void check_branches(const struct argp_state *state, const struct capture_options *options)
{
	if (options->sources & SOURCE_BIT(SOURCE_LBR))
		refuse(state,
		       "--branches and --unwind lbr exclude each other: the LBR holds either branches or calls");
	if (options->mode != MODE_ON_CPU)
		refuse(state,
		       "--branches and %s exclude each other: branches come with the samples of a hardware event",
		       options->mode == MODE_WALL ? "--wall" : "--off-cpu");
	if (options->probes.count && !options->events.count)
		refuse(state,
		       "--branches takes none at a --probe; add a hardware event, such as -e cycles");
}

/* --locks is --off-cpu, narrowed to futexes. */
static void settle_weights(const struct argp_state *state, struct capture_options *options)
{
	const bool has_other = options->mode != MODE_ON_CPU || options->events.count ||
			       options->probes.count || options->branches || options->frequency;

	if (options->is_timed && !options->probes.count)
		refuse(state, "--timed and --slower-than need a --probe");
	if (options->locks && (has_other || options->memory || options->period))
		refuse(state,
		       "--locks takes every wait, and goes with no other mode, event or rate");
	if (options->memory && has_other)
		refuse(state,
		       "--memory goes with no other mode or event; -c sets the bytes between samples");
	if (options->memory && options->period > INT32_MAX / 8)
		refuse(state, "with --memory, -c takes at most %d bytes", INT32_MAX / 8);
	if (options->locks) {
		options->mode = MODE_OFF_CPU;
		options->waker_stacks = true;
	}
}

static void check_combination(const struct argp_state *state, const struct capture_options *options)
{
	const struct target_options *target = &options->target;
	const bool has_rate = options->frequency || options->period;

	if (!!target->pids.count + !!target->comm + !!target->cgroup +
		    (target->all || target->command) >
	    1)
		refuse(state, "give one target: -- COMMAND, -p, --comm, --cgroup or -a");
	if (target->children && !target->pids.count)
		refuse(state, "--children needs -p; a COMMAND's children are always included");
	if (options->branches)
		check_branches(state, options);
	if (options->frequency && options->period)
		refuse(state, "-F and -c exclude each other");
	if (options->mode != MODE_ON_CPU && (options->probes.count || options->events.count))
		refuse(state, "%s and %s exclude each other",
		       options->mode == MODE_WALL ? "--wall" : "--off-cpu",
		       options->probes.count ? "--probe" : "-e");
	if (has_rate &&
	    (options->mode == MODE_OFF_CPU || (options->probes.count && !options->events.count)))
		refuse(state, "%s takes every event, so -F and -c do not apply",
		       options->probes.count ? "--probe" : "--off-cpu");
	if (options->mode == MODE_ON_CPU && (options->sleeps.minimum || options->waker_stacks))
		refuse(state, "--min-sleep and --waker-stacks need --off-cpu or --wall");
	if (options->sleeps.period && (options->mode == MODE_ON_CPU || options->locks))
		refuse(state, "--sample-sleeps needs --off-cpu or --wall");
}

static error_t take_word(struct argp_state *state, struct capture_arguments *arguments,
			 const char *word)
{
	if (!state->quoted && !arguments->takes_no_files)
		return array_push(&arguments->files, word) ? 0 : ENOMEM;
	arguments->options.target.command = &state->argv[state->next - 1];
	arguments->has_target = true;
	state->next = state->argc;
	return 0;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct capture_arguments *arguments = state->input;
	error_t result;

	if (key == ARGP_KEY_ARG)
		return take_word(state, arguments, text);
	if (key == ARGP_KEY_END) {
		settle_weights(state, &arguments->options);
		check_combination(state, &arguments->options);
	}
	result = parse_target(key, text, state, &arguments->options.target);
	if (result != ARGP_ERR_UNKNOWN) {
		arguments->has_target = true;
		return result;
	}
	result = parse_capture(key, text, state, &arguments->options);
	arguments->has_sleep_period |= key == OPTION_SAMPLE_SLEEPS;
	arguments->has_capture_option |= result != ARGP_ERR_UNKNOWN;
	return result;
}

const struct argp capture_argp = { option_list, parse_option };

void capture_arguments_deinit(struct capture_arguments *arguments)
{
	array_deinit(&arguments->options.target.pids);
	array_deinit(&arguments->options.events);
	array_deinit(&arguments->options.probes);
	array_deinit(&arguments->files);
}

static struct session *volatile stoppable_session;

static void stop_on_signal(int number, siginfo_t *origin, void *context)
{
	static uint64_t first_time;

	(void)context;
	/* A second one is the way out of a stalled pipe. But some tools send two at once. */
	if (!first_time) {
		first_time = clock_now();
	} else if (clock_now() - first_time > NS_PER_SECOND) {
		signal(number, SIG_DFL);
		raise(number);
	}
	if (number == SIGINT && origin->si_code == SI_KERNEL)
		session_interrupt(stoppable_session);
	else
		session_stop(stoppable_session);
}

void stop_session_on_signals(struct session *session)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	const struct sigaction action =
		session ? (struct sigaction){ .sa_sigaction = stop_on_signal,
					      .sa_flags = SA_SIGINFO | SA_RESTART }
			: (struct sigaction){ .sa_handler = SIG_DFL };

	if (session)
		stoppable_session = session;
	for (size_t i = 0; i < COUNT_OF(signals); i++) {
		struct sigaction before;

		/* nohup asks for the hangup to be ignored. */
		if (signals[i] != SIGHUP || sigaction(SIGHUP, NULL, &before) != 0 ||
		    before.sa_handler != SIG_IGN)
			sigaction(signals[i], &action, NULL);
	}
}
