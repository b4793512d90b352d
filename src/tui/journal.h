/* What would be printed if top did not own the screen: notices, and the command's output. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define JOURNAL_LINES 1000
#define JOURNAL_NOTICES 100
#define JOURNAL_LINE_SIZE 1024

struct journal_line {
	char *text;
	bool is_notice;
};

struct journal {
	struct journal_line lines[JOURNAL_LINES]; /* line N is at N % JOURNAL_LINES */
	uint64_t count;
	char *notices[JOURNAL_NOTICES]; /* likewise, where no output can push them out */
	uint64_t notice_count;
	int reader, writer; /* a pipe for the command's output */
	char unfinished[JOURNAL_LINE_SIZE];
};

/* Takes the place of stderr for log_notice. */
int journal_open(struct journal *journal, struct error *err);

/* Gives stderr back, and prints the notices there. */
void journal_close(struct journal *journal);

/* Reads what the command has written, without waiting. */
void journal_read(struct journal *journal);

/* There must be one. */
static inline const char *journal_last_notice(const struct journal *journal)
{
	return journal->notices[(journal->notice_count - 1) % JOURNAL_NOTICES];
}

static inline uint64_t journal_first(const struct journal *journal)
{
	return journal->count > JOURNAL_LINES ? journal->count - JOURNAL_LINES : 0;
}

static inline const struct journal_line *journal_line(const struct journal *journal,
						      uint64_t number)
{
	return &journal->lines[number % JOURNAL_LINES];
}
