/*
 * Makes the checks that BPF cannot, since they need the binaries: that a return address follows a
 * call, and that the call fits the frame after it. It also recovers functions that made a tail
 * call.
 */
#pragma once

#include "resolve/frame_list.h"
#include "resolve/stitch.h"

struct checker;

struct check_request {
	const struct stitched_stack *stack;
	uint32_t sources; /* SOURCE_BITs of the walk */
	bool is_copy;
};

struct checker *checker_new(void);
void checker_free(struct checker *checker);

/* Call this before using another catalog. */
void checker_forget(struct checker *checker);

/*
 * Appends the frames that are sure, and the marks for the rest. Returns whether the same words in
 * the same mappings would always give this result, which is not so for generated code.
 */
bool checker_check(struct checker *checker, const struct stack_scope *scope,
		   const struct check_request *request, struct frame_list *list);

/*
 * Cuts a walk at the first frame that it left by the rules of code that has been replaced. Frames
 * in `spared` were left by no rules.
 */
void check_generation(const struct process *process, struct address_range spared,
		      struct walked_stack *walked);
