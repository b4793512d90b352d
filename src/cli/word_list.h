/* Arguments that choose among fixed words. Each list of words ends in NULL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* -1 if the text is none of the words. */
int word_index(const char *const *words, const char *text, size_t length);

/* Sets the bit of each word in a list with commas. False if any is unknown. */
bool parse_word_set(const char *list, const char *const *words, unsigned *set);
