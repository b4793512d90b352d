/* The CAPTURE and TARGET arguments of every live command. */
#pragma once

#include <argp.h>

#include "pipeline/session.h"

struct capture_arguments {
	struct capture_options options;
	/* Words before "--" that are not options. Only some commands take them, as files. */
	ARRAY(const char *) files;
	bool has_target;
	bool has_capture_option;
};

/* A child parser, whose input is a zeroed struct capture_arguments. Parse with ARGP_IN_ORDER. */
extern const struct argp capture_argp;

void capture_arguments_deinit(struct capture_arguments *arguments);

/* Parses "1.5", "200ms", "30s", "5m" or "2h" as nanoseconds. A bare number is in `bare_unit`. */
bool parse_duration(const char *text, uint64_t bare_unit, uint64_t *duration);

/*
 * Makes SIGINT, SIGTERM and SIGHUP end the session in good order. A signal that the command did not
 * get from the terminal is passed on to it. NULL restores the defaults.
 */
void stop_session_on_signals(struct session *session);
