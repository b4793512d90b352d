/*
 * The one judge of a step from a frame to its caller: whether it stands, whether callers may be
 * missing in between, and whether a tail call hid one. Walked and listed stacks both come here.
 */
#pragma once

#include "resolve/frame_list.h"
#include "unwind/x86/call_fit.h"

/* Addresses are the process's. */
struct step_claim {
	enum step_kind kind;
	uint64_t newer;	 /* inside the newer frame's instruction */
	uint64_t target; /* what the caller called, or 0 if that is unknown */
	enum call_fit fit;
	bool is_newer_frameless; /* a guess by rbp is known to pass over its caller */
	bool is_in_lbr;		 /* the LBR has this call as the newest that is live */
};

struct step_verdict {
	uint8_t rejection; /* an enum break_reason, if the caller is not believed */
	bool follows_gap;
	bool may_be_stale; /* rbp is not proven to be a frame pointer, so a dead end refutes it */
	bool shows_target; /* the function at `target` was live, between the two frames */
};

struct step_verdict verdict_on_step(const struct stack_scope *scope,
				    const struct step_claim *claim);

/* How a call of `target` fits the code at `newer`. A PLT stub fits the function that it names. */
enum call_fit verdict_on_call(struct code_address target, struct code_address newer);
