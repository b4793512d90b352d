#include "tui/journal.h"

#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "base/scope.h"

/* The command may write this much between two reads before it has to wait. */
#define PIPE_SIZE (1 << 20)

static void add_line(struct journal *journal, const char *text, bool is_notice)
{
	struct journal_line *line = &journal->lines[journal->count % JOURNAL_LINES];
	char *copy = strdup(text);

	if (!copy)
		return;
	free(line->text);
	*line = (struct journal_line){ copy, is_notice };
	journal->count++;
}

static void take_notice(void *context, const char *line)
{
	struct journal *journal = context;
	char *copy = strdup(line);

	add_line(journal, line, true);
	if (!copy)
		return;
	free(journal->notices[journal->notice_count % JOURNAL_NOTICES]);
	journal->notices[journal->notice_count++ % JOURNAL_NOTICES] = copy;
}

int journal_open(struct journal *journal, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_system(err, -errno, "cannot make a pipe for the command's output");
	*journal = (struct journal){ .reader = ends[0], .writer = ends[1] };
	fcntl(journal->reader, F_SETFL, O_NONBLOCK);
	fcntl(journal->reader, F_SETPIPE_SZ, PIPE_SIZE);
	log_redirect(take_notice, journal);
	return 0;
}

void journal_close(struct journal *journal)
{
	log_redirect(NULL, NULL);
	for (size_t i = 0; i < JOURNAL_NOTICES; i++) {
		char *notice = journal->notices[(journal->notice_count + i) % JOURNAL_NOTICES];

		if (notice)
			log_notice("%s", notice);
		free(notice);
	}
	for (size_t i = 0; i < JOURNAL_LINES; i++)
		free(journal->lines[i].text);
	close(journal->reader);
	close(journal->writer);
}

static void take_output(struct journal *journal, const char *bytes, size_t size)
{
	char *line = journal->unfinished;
	size_t length = strlen(line);

	for (size_t i = 0; i < size; i++) {
		const bool ends_line = bytes[i] == '\n' || bytes[i] == '\r';

		if (!ends_line && bytes[i])
			line[length++] = bytes[i] == '\t' ? ' ' : bytes[i];
		if ((ends_line && length) || length == JOURNAL_LINE_SIZE - 1) {
			line[length] = '\0';
			add_line(journal, line, false);
			length = 0;
		}
	}
	line[length] = '\0';
}

void journal_read(struct journal *journal)
{
	char bytes[1 << 16];

	/* The bound keeps a command that never stops printing from holding up the keys. */
	for (size_t turn = 0; turn < PIPE_SIZE / sizeof(bytes); turn++) {
		const ssize_t size = read(journal->reader, bytes, sizeof(bytes));

		if (size <= 0)
			return;
		take_output(journal, bytes, size);
	}
}
