/* A stack on its way into the catalog, and what it takes to place its addresses. */
#pragma once

#include "bpf/walk/state.h"
#include "process/process.h"
#include "unwind/code.h"

/* Each frame may bring a gap or a recovered tail-caller with it. */
#define MAX_LISTED_FRAMES (2 * MAX_DEPTH + 2)

struct listed_frame {
	uint32_t location; /* 0 in a mark */
	uint8_t source;
	uint8_t reason;	   /* 0 unless it is a mark */
	uint16_t step;	   /* which of the walk's frames it is, from 1; 0 if it is none of them */
	bool was_searched; /* the LBR found it where no rule said to look */
};

/* Leaf first. Frames past its room are dropped, and the stack is marked as truncated. */
struct frame_list {
	uint32_t count;
	struct listed_frame frames[MAX_LISTED_FRAMES];
};

/* The process that a stack's addresses belong to. */
struct stack_scope {
	struct catalog *catalog;
	const struct process *process;
	/* Adds a location in generated code, whose name depends on the time. */
	uint32_t (*add_jit_location)(void *context, const struct location *location);
	void *context;
};

/* An address of a process, as its binary knows it. `code` is NULL outside every mapping. */
struct code_address {
	struct code *code;
	uint64_t address;
};

struct code_address scope_find(const struct stack_scope *scope, uint64_t address);

/* For AT_CALL, `where` is the return address minus one. */
uint32_t scope_add_location(const struct stack_scope *scope, struct code_address where,
			    enum location_precision precision);

/* The rule for an address of the process, which is `context`. It suits struct walker_input. */
struct rule process_find_rule(const void *context, uint64_t address);

static inline void frame_list_add(struct frame_list *list, uint32_t location,
				  enum frame_source source, enum break_reason reason)
{
	if (list->count < MAX_LISTED_FRAMES)
		list->frames[list->count++] = (struct listed_frame){ location, source, reason };
	else
		list->frames[list->count - 1] =
			(struct listed_frame){ 0, SOURCE_TRUNCATED, REASON_DEPTH_LIMIT };
}

/* Returns the stack's id. */
uint32_t frame_list_intern(const struct frame_list *list, struct catalog *catalog);
