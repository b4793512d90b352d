/* What each method gives alone, judged by the merged stack. analysis/compare.h makes it. */
#pragma once

#include "analysis/ranking.h"
#include "analysis/view.h"

/* The lone methods, and then the merge. */
#define METHOD_MERGED LONE_METHOD_COUNT
#define METHOD_COUNT (LONE_METHOD_COUNT + 1)

/* A stack gets the last of these that applies. */
enum verdict {
	VERDICT_AGREES,
	VERDICT_UNCONFIRMED, /* it goes on where the merged stack has a mark */
	VERDICT_STOPS_SHORT,
	VERDICT_SKIPS_CALLER,
	VERDICT_FALSE_FRAME,
	VERDICT_COUNT
};

/* All but the first are weights, or sums of products with weights. */
struct method_score {
	bool is_available;
	uint64_t complete, reaches_main;
	uint64_t verdicts[VERDICT_COUNT];
	double depth;
};

/* The samples for which every method's stack shows the same functions. */
struct contrast {
	uint32_t nodes[METHOD_COUNT];
	uint8_t verdicts[METHOD_COUNT];

	uint32_t entry; /* of the profile: one of those samples */
	uint64_t weight;
	bool disagrees; /* in more than start-up code */
};

enum cell_kind {
	CELL_TRUE,
	CELL_MARK,
	CELL_SKIPPED, /* the merged stack has a frame here */
	CELL_ABSENT,  /* it has one that no method alone could give */
	CELL_FALSE,
	CELL_UNCONFIRMED,
};

struct cell {
	enum cell_kind kind;
	const struct frame *frame; /* NULL if skipped or absent */
};

/* A stack, leaf first, padded so that its true frames stand level with the merged stack's. */
struct column {
	ARRAY(struct cell) cells;
};

struct exhibit {
	const struct contrast *contrast;
	struct column columns[METHOD_COUNT];
};

enum unwind_flaw {
	FLAW_NONE,
	FLAW_MISSING,
	FLAW_FALSE,
	FLAW_UNKNOWN, /* one of the two, but its binary cannot be had */
};

struct comparison {
	const struct view *view;
	uint64_t samples; /* those that have a user stack */
	uint64_t weight;
	uint64_t with_main; /* the weight of the merged stacks that hold main */
	struct method_score scores[METHOD_COUNT];
	/* What breaks frame-pointer walks: the catalog's functions, and its modules. */
	struct ranking breakers, breaker_modules;
	/* The steps by analysis that the LBR could judge, each with its stack's weight. */
	uint64_t code_agrees, code_contradicts;
	struct ranking flawed;		  /* the catalog's functions */
	ARRAY(uint8_t) flaws;		  /* an enum unwind_flaw for each of those */
	ARRAY(struct contrast) contrasts; /* heaviest first */
	ARRAY(struct exhibit) exhibits;	  /* the heaviest of those that disagree */
};

static inline uint32_t method_stack(const struct profile_entry *entry, int method)
{
	return method == METHOD_MERGED ? entry->stack : entry->lone_stacks[method];
}
