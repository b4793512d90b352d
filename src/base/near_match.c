#include "base/near_match.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MAX_COMPARED 96

/* Levenshtein's, over the first bytes, and blind to case. */
static unsigned edit_distance(const char *a, const char *b)
{
	const size_t b_length = strnlen(b, MAX_COMPARED);
	unsigned row[MAX_COMPARED + 1];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 0; i < MAX_COMPARED && a[i]; i++) {
		unsigned diagonal = row[0]++;

		for (size_t j = 1; j <= b_length; j++) {
			const unsigned replaced = diagonal + (tolower((unsigned char)a[i]) !=
							      tolower((unsigned char)b[j - 1]));

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[b_length];
}

void near_match_offer(struct near_match *match, const char *name)
{
	const unsigned distance = edit_distance(match->wanted, name);

	if (distance > 1 + strlen(match->wanted) / 3 && !strstr(name, match->wanted))
		return;
	for (size_t i = 0; i < NEAR_MATCH_COUNT; i++) {
		if (match->best[i].name && strcmp(match->best[i].name, name) == 0)
			return;
		if (match->best[i].name && match->best[i].distance <= distance)
			continue;
		memmove(&match->best[i + 1], &match->best[i],
			(NEAR_MATCH_COUNT - 1 - i) * sizeof(match->best[0]));
		match->best[i].name = name;
		match->best[i].distance = distance;
		return;
	}
}

const char *near_match_hint(struct near_match *match)
{
	size_t used = 0;

	match->text[0] = '\0';
	for (size_t i = 0; i < NEAR_MATCH_COUNT && match->best[i].name; i++) {
		const int is_last = i + 1 == NEAR_MATCH_COUNT || !match->best[i + 1].name;
		const char *lead = is_last ? " or " : ", ";

		used += snprintf(match->text + used, sizeof(match->text) - used, "%s%.100s%s",
				 i ? lead : "; did you mean ", match->best[i].name,
				 is_last ? "?" : "");
	}
	return match->text;
}
