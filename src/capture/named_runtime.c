#include "capture/named_runtime.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "capture/command.h"
#include "process/procfs.h"
#include "runtime/runtimes.h"

/* Each costs a search of PATH. */
#define MAX_WORDS_TRIED 32
#define SEPARATORS " \t\r\n;&|()'\""

static bool is_program(const char *word, char program[PATH_MAX])
{
	struct stat status;

	return find_program(word, program) == 0 && stat(program, &status) == 0 &&
	       S_ISREG(status.st_mode);
}

const struct runtime *named_runtime_find(char *const *command, char program[PATH_MAX])
{
	char words[2 * PATH_MAX] = "", line[PATH_MAX];
	const char *next = words;

	for (size_t i = 0; i < MAX_WORDS_TRIED && command[i]; i++)
		text_append(words, PATH_MAX, "%s ", command[i]);
	for (int tried = 0; tried < MAX_WORDS_TRIED && *next; tried++) {
		const size_t length = strcspn(next, SEPARATORS);

		snprintf(line, sizeof(line), "%.*s", (int)length, next);
		next += length + strspn(next + length, SEPARATORS);
		if (!is_program(line, program))
			continue;

		const struct runtime *runtime = runtime_of_command(text_file_name(program));

		if (runtime)
			return runtime;
		if (read_first_line(program, line, sizeof(line)) && text_starts_with(line, "#!"))
			text_append(words, sizeof(words), "%s ", line + 2);
	}
	return NULL;
}
