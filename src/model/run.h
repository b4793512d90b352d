/* What is known of a run as a whole: how it was recorded, and how far to trust it. */
#pragma once

#include "model/sample.h"

/* Recordings hold the values of the enums in this file: append only. */
enum run_mode {
	MODE_ON_CPU, /* weights are samples or hits */
	MODE_OFF_CPU,
	MODE_WALL,
};

enum loss_kind {
	LOSS_BUFFER_FULL,
	LOSS_BUSY,	 /* the kernel skipped the program, or its scratch space was in use */
	LOSS_UNREADABLE, /* in a damaged part of a file */
	LOSS_NO_MEMORY,
	LOSS_SIDEBAND,	/* records of mappings and threads */
	LOSS_THROTTLED, /* times that the kernel paused an event */
	LOSS_DAMAGED_CHUNK,
	LOSS_UNKNOWN_RECORD,
	LOSS_SLEEP_END,	      /* a sleep whose end was not seen */
	LOSS_UNFINISHED_CALL, /* a timed call that did not return */
	LOSS_UNTRACKED_BLOCK, /* an allocation whose free could not be watched for */
	LOSS_KIND_COUNT
};

static inline bool loss_counts_samples(enum loss_kind kind)
{
	return kind <= LOSS_NO_MEMORY || kind == LOSS_SLEEP_END;
}

struct run {
	char command[512]; /* the target, in words */
	char host[65], kernel[65], cpu_model[65];
	enum run_mode mode;
	uint32_t sources;   /* SOURCE_BITs of the unwinding methods that were on */
	uint32_t lbr_depth; /* 0 without LBR */
	bool has_lone_stacks;
	uint64_t start_time, end_time; /* on the samples' clock */
	uint64_t start_epoch_time;     /* start_time in nanoseconds since 1970; 0 if unknown */
	uint64_t losses[LOSS_KIND_COUNT];
};

/* Counts of samples, for the line that ends every run. */
struct tally {
	uint64_t samples, complete, copied, kernel_only, unchecked;
	uint64_t with_source[SOURCE_COUNT]; /* samples that have a frame from each source */
};

void tally_add(struct tally *tally, const struct catalog *catalog, const struct sample *sample);

/* Counts samples that have the same SOURCE_BITs and sample_flags. */
void tally_add_many(struct tally *tally, unsigned sources, unsigned flags, uint64_t count);

/* Rounds down to a tenth, so that 100% means all. */
double tally_percent(const struct tally *tally, uint64_t part);

/* A stable id, for json and metrics. */
const char *loss_kind_name(enum loss_kind kind);

uint64_t run_lost_samples(const struct run *run);

/* One line: samples, percent complete, sources used, losses. */
void run_summarize(const struct run *run, const struct tally *tally, char *line, size_t size);
