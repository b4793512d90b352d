/* The stacks that each method gives alone and unchecked, to compare with the merged one. */
#pragma once

#include "resolve/frame_list.h"

/* `merged` is the sample's user stack, and `chain` its walk by rbp. `scratch` is overwritten. */
void lone_stacks_add(const struct stack_scope *scope, const struct raw_sample *raw,
		     struct address_list chain, const struct frame_list *merged,
		     struct frame_list *scratch, uint32_t stacks[LONE_METHOD_COUNT]);
