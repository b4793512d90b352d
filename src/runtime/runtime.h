/* What lbrstack needs to know of one language runtime. Any member but the name may be NULL. */
#pragma once

#include "bpf/runtime/step.h"
#include "runtime/lock_wait.h"
#include "unwind/code.h"
#include "unwind/rule_rows.h"

/* What a runtime's `study` has found out about one process. */
struct runtime_setup {
	bool has_layout;	/* its frames can be read */
	bool has_frameless_jit; /* rbp may lead past callers in its generated code */
	uint64_t layout[RUNTIME_LAYOUT_WORDS];
	/* An interpreter's native function that runs frames, and its cold part. In `code`. */
	struct address_range evaluator[2];
	struct address_range code; /* the generated code that `step` leaves */
};

/* A process that runs a runtime. */
struct runtime_host {
	uint32_t pid;
	const struct runtime *runtime;
	struct code *code; /* the binary that holds the runtime */
	uint64_t bias;	   /* from that binary's addresses to the process's */
	bool has_generated_code;
	struct runtime_setup setup;
	void *state;	     /* the runtime's own */
	uint64_t next_study; /* while the runtime is starting; else 0 */
};

struct runtime_note {
	const uint8_t *bytes; /* NULL if no note has come */
	size_t size;
};

enum jit_frames {
	JIT_FRAMES_UNKNOWN,
	JIT_KEEPS_RBP,
	JIT_KEEPS_RBP_BY_FLAG, /* only `study` can tell */
};

/* What a report advises about generated code. */
struct jit_remedies {
	const char *unnamed, *frameless, *approximate;
};

struct runtime {
	const char *name;
	const char *command; /* its program's usual name, which a version may follow */

	/* For any binary, as in struct rule_advisor. */
	struct address_range (*add_rows)(struct image *image, struct rule_rows *rows);
	bool (*keeps_frame_pointer)(const char *symbol);

	/* For a process. A file's name must do for the first, since perf.data may have no more. */
	enum jit_frames (*jit_frames)(const char *file_name);
	bool (*is_in)(const struct binary *binary);
	bool (*is_launcher)(const struct binary *binary); /* which will load the runtime */
	/*
	 * Fills in the host's setup. It is asked again after -EAGAIN. Any other error says why some
	 * frames will be missing, and is shown once.
	 */
	int (*study)(struct runtime_host *host, uint32_t tid, struct error *err);
	void *(*new_state)(void); /* for a state that `study` does not make */
	void (*free_state)(void *state);
	bool is_set_by_binary; /* `study` reads nothing of the process, and keeps no state */
	bool makes_stubs; /* it may fill a generated mapping with copies of one short function */

	/* For a sample: the pass over its frames, as BPF's object file and for user space. */
	const uint8_t *program;
	size_t program_size;
	/* One that walks itself has this in place of `read_frames`. */
	bool (*step)(struct stepper *stepper, struct runtime_pass *pass);
	/* For a walk that is made late: whether nothing that ran at that time has been freed. */
	bool (*has_freed_nothing)(const struct runtime_host *host, uint64_t since);
	void (*read_frames)(struct runtime_pass *pass);
	bool (*describe)(struct runtime_pass *pass);
	/* Whether, at this address of the binary, the newest frame may not know its caller yet. */
	bool (*is_linking)(const struct runtime_host *host, const struct runtime_item *newest,
			   uint64_t address);
	/* Adds a named location for the frame. Returns 0 if it has no name, or FRAME_HIDDEN. */
	uint32_t (*add_location)(const struct runtime_host *host, struct catalog *catalog,
				 const struct runtime_item *frame, struct runtime_note note);
	bool (*waits_for_lock)(struct lock_wait *wait);

	/* For a report. */
	const char *language; /* its frames are in the module "[language]" */
	bool has_evaluator;   /* a native frame, under which stand the frames that it runs */
	struct jit_remedies remedies;
	/* Whether a native function is the interpreter's own work on behalf of a frame. */
	bool (*is_plumbing)(const char *library, const char *function);
	/* What the interpreter is waiting for, when its plumbing calls this function. Else NULL. */
	const char *(*explain_wait)(const char *function);
	/* What a thread of the runtime's own is for, if this function is its main loop. Else NULL.
	 */
	const char *(*explain_thread)(const char *library, const char *function);
};

#define FRAME_HIDDEN UINT32_MAX

static inline bool runtime_steps_out_of(const struct runtime_host *host, uint64_t address)
{
	return host && address >= host->setup.code.start && address < host->setup.code.end;
}
