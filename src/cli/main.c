#include <argp.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/near_match.h"
#include "base/text.h"
#include "capture/inheritance.h"
#include "cli/command.h"
#include "session/session.h"

const char *argp_program_version = "lbrstack " LBRSTACK_VERSION;

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", command_record, "Record stacks to a file" },
	{ "top", command_top, "Watch where the time goes, live or from a file" },
	{ "report", command_report, "Show a recording: text, flame graphs and exports" },
	{ "trace", command_trace, "Print each event with its stack as it happens" },
	{ "compare", command_compare, "Show what LBR, frame pointers and CFI each give alone" },
	{ "diff", command_diff, "Show what changed between two profiles" },
	{ "serve", command_serve, "Sample all the time, and serve profiles over HTTP" },
	{ "bench", command_bench, "Measure what profiling costs on this machine" },
	{ "doctor", command_doctor, "Find out what this machine and user can do" },
	{ NULL },
};

int command_fail(const struct error *err)
{
	log_notice("%s", err->message);
	return err->is_usage ? EXIT_USAGE : EXIT_FAILURE;
}

void command_refuse(const struct argp_state *state, const char *format, ...)
{
	char message[1024], printable[TEXT_ESCAPED_SIZE(sizeof(message))];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	text_escape(printable, sizeof(printable), message, "");
	argp_error(state, "%s", printable);
}

void command_sum_up(const struct session *session)
{
	if (session_command_status(session))
		log_notice("the command ended with status %d", session_command_status(session));
	session_log_summary(session);
}

static void print_help(FILE *stream)
{
	fputs("Usage: lbrstack COMMAND [OPTION...]\n"
	      "Whole user stacks for programs built without frame pointers.\n\n",
	      stream);
	for (const struct command *command = commands; command->name; command++)
		fprintf(stream, "  %-9s %s\n", command->name, command->summary);
	fputs("\nExamples:\n"
	      "  lbrstack record -- make -j8 && lbrstack report\n"
	      "  lbrstack top -p 1234\n\n"
	      "`lbrstack COMMAND --help` lists a command's options.\n",
	      stream);
}

static int run(const struct command *command, int argc, char **argv)
{
	/* argp starts its messages with the first argument. */
	char title[32];

	snprintf(title, sizeof(title), "lbrstack %s", command->name);
	argv[0] = title;
	argp_err_exit_status = EXIT_USAGE;
	return command->run(argc, argv);
}

static int run_named(const char *name, int argc, char **argv)
{
	struct near_match near = { name };

	for (const struct command *command = commands; command->name; command++) {
		if (strcmp(name, command->name) == 0)
			return run(command, argc, argv);
		near_match_offer(&near, command->name);
	}

	const char *hint = near_match_hint(&near);

	log_notice("there is no command \"%s\"%s", name,
		   *hint ? hint : "; `lbrstack --help` lists them");
	return EXIT_USAGE;
}

static bool asks_for_help(const char *word)
{
	return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/*
 * A closed standard stream would give its number to a file of ours, and messages would land in
 * that. Its stand-in fails each use as the closed one did, and is gone at exec.
 */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

int main(int argc, char **argv)
{
	static char help_option[] = "--help";

	inheritance_remember();
	/* While it is ignored, the kernel throws away the command's exit status. */
	signal(SIGCHLD, SIG_DFL);
	reserve_standard_streams();
	setlocale(LC_CTYPE, "");
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}

	const char *word = argv[1];

	if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
		puts(argp_program_version);
		return EXIT_SUCCESS;
	}
	if (strcmp(word, "help") == 0 && argc > 2)
		return run_named(argv[2], 2, (char *[]){ argv[2], help_option, NULL });
	if (strcmp(word, "help") == 0 || asks_for_help(word)) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}
	/* argp knows -? but not -h. */
	if (argc > 2 && asks_for_help(argv[2]))
		argv[2] = help_option;
	return run_named(word, argc - 1, argv + 1);
}
