/*
 * A call site leads to few others, so a new frame is stored as a choice among the steps that have
 * followed its caller's location before. Writer and reader build the same model, anew in each
 * chunk.
 */
#pragma once

#include "base/array.h"
#include "base/table.h"

/* So that a choice takes one byte. Choice 0 means that the step is spelled out. */
#define MAX_STEP_CHOICES 255

struct step {
	uint32_t location; /* as the file numbers it */
	uint8_t source, reason;
};

struct step_choices {
	uint32_t location;
	ARRAY(struct step) steps;
};

struct step_model {
	struct table choices;
};

static inline void step_model_init(struct step_model *model)
{
	model->choices = TABLE_OF(struct step_choices, location);
}

/* Frees the memory, and leaves the model empty and usable. */
static inline void step_model_clear(struct step_model *model)
{
	table_for_each(struct step_choices, choices, &model->choices)
		array_deinit(&choices->steps);
	table_deinit(&model->choices);
}

/* They last until the next call. NULL means no memory. */
static inline struct step_choices *step_model_after(struct step_model *model, uint32_t location)
{
	return table_add(&model->choices, &location, NULL);
}

/* False when memory runs out. */
static inline bool step_choices_learn(struct step_choices *choices, struct step step)
{
	return choices->steps.count == MAX_STEP_CHOICES || array_push(&choices->steps, step);
}
