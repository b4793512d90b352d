/* The CAPTURE and TARGET arguments of every live command. */
#pragma once

#include <argp.h>

#include "session/session.h"

struct capture_arguments {
	struct capture_options options;
	/* Words before "--" that are not options. Only some commands take them, as files. */
	ARRAY(const char *) files;
	bool takes_no_files; /* set it beforehand, and the first such word starts the command */
	bool has_target;
	bool has_capture_option, has_sleep_period;
};

/*
 * A child parser, whose input is an otherwise zeroed struct capture_arguments. Parse with
 * ARGP_IN_ORDER.
 */
extern const struct argp capture_argp;

void capture_arguments_deinit(struct capture_arguments *arguments);

/* Parses "1.5", "200ms", "30s", "5m" or "2h" as nanoseconds. A bare number is in `bare_unit`. */
bool parse_duration(const char *text, uint64_t bare_unit, uint64_t *duration);

/* Makes SIGINT, SIGTERM and SIGHUP end the session in good order. NULL restores the defaults. */
void stop_session_on_signals(struct session *session);
