/* Picks the names that a mistyped one most likely meant. */
#pragma once

#include <stddef.h>

#define NEAR_MATCH_COUNT 3

/* Set `wanted` and zero the rest. The names must outlive it. */
struct near_match {
	const char *wanted;
	struct {
		const char *name;
		unsigned distance;
	} best[NEAR_MATCH_COUNT];
	char text[400];
};

void near_match_offer(struct near_match *match, const char *name);

/* "; did you mean a, b or c?", or "" if nothing is near. */
const char *near_match_hint(struct near_match *match);
