#include "cli/word_list.h"

#include <string.h>

int word_index(const char *const *words, const char *text, size_t length)
{
	for (int i = 0; words[i]; i++)
		if (strlen(words[i]) == length && memcmp(words[i], text, length) == 0)
			return i;
	return -1;
}

bool parse_word_set(const char *list, const char *const *words, unsigned *set)
{
	do {
		const size_t length = strcspn(list, ",");
		const int index = word_index(words, list, length);

		if (index < 0)
			return false;
		*set |= 1U << index;
		list += length;
	} while (*list++);
	return true;
}
