/* Profiles that are written down as text, for the tests of views and reports. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/aggregate.h"
#include "report/report.h"

struct made_profile {
	struct catalog *catalog;
	struct run run;
	struct profile profile;
	struct report_options options; /* the profile uses their filter */
	struct view *view;
	char *report;
};

int made_profile_setup(void **state);
int made_profile_teardown(void **state);

#define MADE_PROFILE_TEST(test) \
	cmocka_unit_test_setup_teardown(test, made_profile_setup, made_profile_teardown)

/*
 * Frames from the root, with spaces between: [gap], [truncated], or [LIBRARY:]NAME[+INLINE...][@N].
 * N tells addresses apart. A leading ~ marks a recovered tail-caller, and a leading ? a frame with
 * no symbol. The library "k" is the kernel, and "lost" could not be read.
 */
uint32_t made_stack(struct made_profile *made, const char *frames, enum frame_source source);

uint32_t made_thread(struct made_profile *made, const char *comm, uint32_t pid, uint32_t tid);
uint32_t made_event(struct made_profile *made, const char *name, enum event_unit unit);

/* Adds `count` such samples. A zero thread, event or period gets a default. */
void made_add(struct made_profile *made, const char *frames, unsigned count, struct sample sample);

#define PLAIN_SAMPLE ((struct sample){ 0 })

/* These follow `options`. The results last until the next call. */
const struct view *made_view(struct made_profile *made);
const char *made_report(struct made_profile *made, enum report_format format);

/* Fails the test if the view has no such label. */
uint32_t made_label(const struct view *view, const char *name);

#define assert_holds(text, part)                                        \
	do {                                                            \
		const char *whole = (text);                             \
                                                                        \
		if (!strstr(whole, part))                               \
			fail_msg("\"%s\" is not in:\n%s", part, whole); \
	} while (0)
