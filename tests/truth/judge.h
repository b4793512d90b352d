/* Holds the stacks that lbrstack showed against the true ones. */
#pragma once

#include "model/sample.h"
#include "tracer.h"

/* One of lbrstack's samples: a thread left the CPU. */
struct sighting {
	uint64_t time;
	pid_t tid;
	uint32_t stack;
};

struct score {
	unsigned long exact, marked, wrong;
	unsigned long unjudged; /* stops with no sample, or on a stack that was not watched */
	unsigned long places;	/* distinct instructions that were judged */
};

/* Sorts both lists. Prints the first few stacks that are wrong, or also those that are marked. */
struct score judge_stops(struct tracer *tracer, struct sighting *sightings, size_t count,
			 const struct catalog *catalog, bool prints_marked);
