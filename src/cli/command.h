/* The commands, and what they share. Each takes its own arguments and returns the exit status. */
#pragma once

#include <argp.h>

#include "base/error.h"

#define EXIT_USAGE 2

#define DEFAULT_RECORDING "lbrstack.data"

/* Prints the error, and returns the exit status that goes with it. */
int command_fail(const struct error *err);

/* argp_error, for a message that holds the name of a file, which may hold any bytes. */
void command_refuse(const struct argp_state *state, const char *format, ...) PRINTF_LIKE(2);

struct session;

/* The last lines of a command that does not pass the profiled command's status on. */
void command_sum_up(const struct session *session);

int command_compare(int argc, char **argv);
int command_bench(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_record(int argc, char **argv);
int command_report(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_top(int argc, char **argv);
int command_trace(int argc, char **argv);
