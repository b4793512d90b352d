#include <argp.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "doctor/diagnosis_report.h"
#include "doctor/doctor.h"
#include "doctor/self_test_load.h"

enum {
	OPTION_FORMAT = 0x200,
	OPTION_SELF_TEST,
	OPTION_LOAD,
};

struct doctor_arguments {
	bool is_json, tests_self, is_load;
};

static const struct argp_option options[] = {
	{ "format", OPTION_FORMAT, "text|json", 0, "The format (text)" },
	{ "self-test", OPTION_SELF_TEST, NULL, 0,
	  "Prove the LBR against known call paths; exits with 1 unless it passes" },
	{ SELF_TEST_LOAD_OPTION, OPTION_LOAD, NULL, OPTION_HIDDEN },
	{ 0 },
};

static const char help[] = "Find out what this CPU, kernel and user can do, and what to change.\v"
			   "Examples:\n"
			   "  lbrstack doctor\n"
			   "  sudo lbrstack doctor --self-test";

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct doctor_arguments *arguments = state->input;

	switch (key) {
	case OPTION_FORMAT:
		arguments->is_json = strcmp(text, "json") == 0;
		if (!arguments->is_json && strcmp(text, "text") != 0)
			argp_failure(state, EXIT_USAGE, 0,
				     "--format takes text or json, not \"%s\"", text);
		return 0;
	case OPTION_SELF_TEST:
		arguments->tests_self = true;
		return 0;
	case OPTION_LOAD:
		arguments->is_load = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int print_diagnosis(const struct diagnosis *diagnosis, bool is_json, struct error *err)
{
	if (!is_json)
		diagnosis_write_text(stdout, diagnosis);
	else if (diagnosis_write_json(stdout, diagnosis, err) < 0)
		return err->code;
	return fflush(stdout) == EOF ? error_system(err, -errno, "cannot write the diagnosis") : 0;
}

int command_doctor(int argc, char **argv)
{
	struct doctor_arguments arguments = { 0 };
	struct diagnosis diagnosis = { 0 };
	struct error err;
	bool has_passed = true;

	if (argp_parse(&(struct argp){ options, parse_option, NULL, help }, argc, argv, 0, NULL,
		       &arguments)) {
		error_no_memory(&err);
		return command_fail(&err);
	}
	if (arguments.is_load) {
		self_test_load_run();
		return EXIT_SUCCESS;
	}
	if (arguments.tests_self)
		has_passed = doctor_self_test(&diagnosis);
	else
		doctor_examine(&diagnosis);
	if (print_diagnosis(&diagnosis, arguments.is_json, &err) < 0)
		return command_fail(&err);
	return has_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
