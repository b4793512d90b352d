// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What the runtimes' BPF programs and user space hand to each other. */
#pragma once

#include "bpf/abi.h"
#include "bpf/runtime/item.h"

#define MAX_RUNTIMES 8
#define NO_PROGRAM_YET MAX_RUNTIMES /* for a runtime that is still starting */
#define RUNTIME_LAYOUT_WORDS 62

/* A program's file, or with a size of 0 a pid. A file serves a process from its first sample on. */
struct runtime_key {
	uint64_t inode_or_pid, size;
};

struct loaded_runtime {
	uint32_t program;      /* its row in the table of runtimes */
	uint32_t walks_itself; /* its program walks the native frames too */
	uint64_t bias; /* of its binary; for a file, less the address of the process's first code */
	uint64_t layout[RUNTIME_LAYOUT_WORDS]; /* what its pass reads by, in a form of its own */
};

/* Each frame may have a place of its own. */
#define MAX_RUNTIME_ITEMS (2 * MAX_DEPTH + 2)
#define ITEM_WORDS (sizeof(struct runtime_item) / sizeof(uint64_t))

/* It comes just before its stack's record, with the same time. The items, then the slots. */
struct runtime_record {
	struct record_head head;
	uint32_t item_count, slot_count;
	uint64_t words[ITEM_WORDS * MAX_RUNTIME_ITEMS + MAX_DEPTH];
};

#define MAX_NOTE_BYTES 32768
/* After this many nanoseconds a note is sent again, so user space need not keep it for ever. */
#define NOTE_LIFETIME 10000000000

/* What it takes to name an identity, read while that was live. Its form is the runtime's own. */
struct note_record {
	struct record_head head;
	uint64_t identity, size;
	uint8_t bytes[MAX_NOTE_BYTES];
};
