/* Merges a frame-pointer chain and LBR entries where there is no stack memory to judge them by. */
#pragma once

#include "resolve/frame_list.h"

/* Appends the user frames and marks of a USER_STACK_LISTED sample. Returns its sample_flags. */
uint8_t listed_merge(const struct stack_scope *scope, const struct raw_sample *raw,
		     struct frame_list *list);
