/* Judges a sample's LBR entries by the binaries alone, for when there is no stack memory. */
#pragma once

#include "resolve/frame_list.h"
#include "unwind/x86/call_fit.h"

struct lbr_entries {
	const struct stack_scope *scope;
	const struct branch *items; /* those not yet used, newest first */
	uint32_t count;
};

/* A call that is believed to have led to a frame. Addresses are the process's. */
struct lbr_call {
	uint64_t inside; /* its last byte, or its first if its length is unknown */
	uint64_t target;
	enum call_fit fit;
	bool follows_gap;
};

/* Uses up the entry that called the code at `newer`, and dead ones above it. False if none did. */
bool lbr_entries_take_caller(struct lbr_entries *entries, uint64_t newer, struct lbr_call *call);

/* Uses up the entry that returns to this address, and those above it. Gives its target, or 0. */
uint64_t lbr_entries_take_return(struct lbr_entries *entries, uint64_t return_addr);

/* Whether the call can return to this address. */
bool lbr_call_returns_to(const struct stack_scope *scope, uint64_t inside, uint64_t return_addr);

/* As verdict_on_call, but a tail call must be able to lead there, since the entry may be dead. */
enum call_fit scope_call_fit(const struct stack_scope *scope, uint64_t target, uint64_t newer);
