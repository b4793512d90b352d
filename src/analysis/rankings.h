/* Each of these replaces what the ranking held, heaviest first. What weighs nothing is left out. */
#pragma once

#include "analysis/ranking.h"
#include "analysis/view.h"

enum rank_order {
	RANK_BY_SELF,
	RANK_BY_TOTAL,
};

/* The labels of functions and marks. */
int rank_functions(const struct view *view, enum rank_order order, struct ranking *ranking,
		   struct error *err);

/*
 * The labels directly above or below `label`, groups and states included. `total` is the weight of
 * the stacks that hold that call, each counted once.
 */
int rank_callers(const struct view *view, uint32_t label, struct ranking *ranking,
		 struct error *err);
int rank_callees(const struct view *view, uint32_t label, struct ranking *ranking,
		 struct error *err);

/* The libraries. Each id is that of a label in the library, and a stack counts once in a total. */
int rank_libraries(const struct view *view, struct ranking *ranking, struct error *err);

/* The catalog's threads. `self` is the part of `total` that was spent on a CPU. */
int rank_threads(const struct view *view, struct ranking *ranking, struct error *err);

/* For other rankings: while one is being filled, it has a zeroed place for every id. */
bool ranking_start(struct ranking *ranking, size_t id_count);
void ranking_finish(struct ranking *ranking, enum rank_order order);
