/*
 * Everything that samples refer to, each stored once under a small id. Id 0 of each kind means
 * "none". Entries are only ever appended, so a writer can tell what is new by the counts.
 *
 * When memory runs out, the catalog_add functions return 0 and set `out_of_memory`, which stays
 * set. So a caller can add many things and check once. Adding an entry may move the others of its
 * kind, but never a string.
 */
#pragma once

#include "base/string_pool.h"
#include "model/frame.h"

#define BUILD_ID_MAX 20

struct build_id {
	uint8_t bytes[BUILD_ID_MAX]; /* zero past `size` */
	uint32_t size;
};

/* Recordings hold the values of the enums in this file: append only. */
enum module_kind {
	MODULE_UNKNOWN,	  /* in no known mapping; addresses are absolute */
	MODULE_ELF,	  /* addresses are the file's own virtual addresses */
	MODULE_BY_OFFSET, /* a file that could not be read; addresses are file offsets */
	MODULE_JIT,	  /* anonymous code; addresses are absolute */
	MODULE_KERNEL,	  /* the kernel, its modules and BPF programs; addresses are absolute */
	MODULE_SCRIPT,	  /* "[python]" and the like; an address is a hash of the names */
};

/* A binary. Processes that load the same one share its entry, wherever they map it. */
struct module {
	uint32_t path; /* string; as the process saw it, or "[vdso]", "[kernel]", "[jit]" */
	uint32_t kind;
	struct build_id build_id;
	uint64_t variant; /* tells apart files that have no build id, or two boots of a kernel */
};

enum location_precision {
	AT_INSTRUCTION, /* the address of an instruction that was about to run */
	AT_CALL,	/* a return address minus one, which lies inside the call */
	IN_FUNCTION,	/* the function's start: no line or inline is known */
};

struct location {
	uint64_t address;
	uint32_t module;
	uint32_t version; /* tells apart JIT functions that held one address at different times */
	uint32_t precision;

	uint32_t naming; /* not part of the identity; 0 until it is named */
};

/* A function as the views show it. Every inlined copy shares the entry. */
struct function {
	uint32_t name;	    /* string: demangled and short, or "libfoo.so+0x1a40" */
	uint32_t full_name; /* string: with parameters and template arguments */
	uint32_t symbol;    /* string: as linked; 0 if the function has no symbol */
	uint32_t module;
};

struct source_line {
	uint32_t function;
	uint32_t file; /* string; 0 if unknown */
	uint32_t line;
};

enum naming_quality {
	NAMED_BY_ADDRESS,
	NAMED_BY_SYMBOL,
	NAMED_BY_DEBUG_INFO,
};

/* What a location is called. A better naming is appended, and takes the old one's place. */
struct naming {
	uint32_t location;
	uint32_t quality;
	uint32_t first_line; /* in `lines`: the innermost inline first, the real function last */
	uint32_t line_count; /* at least 1 */
	uint64_t function_start; /* of the real function, in the module's addresses; 0 if unknown */
};

#define FRAME_LOCATION_BITS 26

/*
 * Stacks form a tree that grows from their roots, and a stack's id is that of its leaf frame.
 * Following `caller` to 0 visits it leaf first: kernel frames, then user frames.
 * Frames are most of a large profile's memory, so they are packed.
 */
struct frame {
	uint32_t caller;
	uint32_t location : FRAME_LOCATION_BITS; /* 0 in a mark */
	uint32_t source : 4;
	uint32_t reason : 5; /* of a mark */

	/* Derived, for the whole stack that ends in this frame. */
	uint32_t sources : 13; /* a set of SOURCE_BITs */
	uint32_t depth : 16;
} __attribute__((packed, aligned(4)));

/* Fills in the derived members. */
static inline struct frame frame_under(const struct frame *caller, struct frame frame)
{
	frame.sources = caller->sources | SOURCE_BIT(frame.source);
	frame.depth = caller->depth + 1;
	return frame;
}

/* A thread under one name: renaming it makes a new entry. */
struct thread {
	uint32_t pid, tid;
	uint32_t comm, process_comm; /* strings */
	uint32_t cgroup;	     /* string: the path under the cgroup root, if known */
	uint32_t host;		     /* string */
};

enum event_unit {
	UNIT_EVENTS,	  /* a sample's period counts cycles, misses or the like */
	UNIT_NANOSECONDS, /* it is time on the CPU, or off it */
	UNIT_HITS,	  /* every occurrence is a sample, with a period of 1 */
	UNIT_CALL_TIME,	  /* nanoseconds from a call's entry to its return */
	UNIT_LOCK_TIME,	  /* nanoseconds spent waiting for a lock */
	UNIT_IDLE_TIME,	  /* nanoseconds in a futex that is no lock */
	UNIT_BYTES,	  /* that were allocated */
	UNIT_FREED_BYTES, /* the sample repeats that of their allocation */
};

static inline bool unit_is_duration(enum event_unit unit)
{
	return unit == UNIT_CALL_TIME || unit == UNIT_LOCK_TIME || unit == UNIT_IDLE_TIME;
}

/* What was sampled: "cycles", "off-cpu", "syscall:write". */
struct event_type {
	uint32_t name; /* string */
	uint32_t unit;
};

struct catalog {
	struct string_pool strings;
	struct table modules, locations, functions, frames, threads, event_types;
	ARRAY(struct naming) namings;
	ARRAY(struct source_line) lines;
	struct table branches; /* of struct branch_count; a recorder empties it as it writes */
	bool out_of_memory;
};

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

uint32_t catalog_add_string(struct catalog *catalog, const char *text);
uint32_t catalog_add_text(struct catalog *catalog, const char *text, size_t length);
uint32_t catalog_add_module(struct catalog *catalog, const struct module *module);
uint32_t catalog_add_location(struct catalog *catalog, const struct location *location);
uint32_t catalog_add_function(struct catalog *catalog, const struct function *function);
uint32_t catalog_add_thread(struct catalog *catalog, const struct thread *thread);
uint32_t catalog_add_event_type(struct catalog *catalog, const struct event_type *type);

/* These return the stack that `caller` becomes with one more frame at its leaf end. */
uint32_t catalog_add_frame(struct catalog *catalog, uint32_t caller, uint32_t location,
			   enum frame_source source);
uint32_t catalog_add_mark(struct catalog *catalog, uint32_t caller, enum frame_source mark,
			  enum break_reason reason);

/*
 * Makes room for a row of frames under the newest one, which can have no callee yet. The caller
 * fills in each with frame_under, from the one before it. NULL means no memory.
 */
struct frame *catalog_add_branch(struct catalog *catalog, uint32_t count);

/*
 * Makes every stack's id void, and leaves all else as it is. Returns the old frames, which the
 * caller frees once a catalog_import has brought back those that it still needs.
 */
struct table catalog_take_frames(struct catalog *catalog);

/* Whether it tells more than its location's naming does. `has_file` is of its innermost line. */
bool catalog_naming_is_better(const struct catalog *catalog, const struct naming *offered,
			      bool has_file);

/* Names `naming->location` with `naming->line_count` lines. `first_line` is ignored. */
void catalog_name_location(struct catalog *catalog, const struct naming *naming,
			   const struct source_line *lines);

static inline const char *catalog_string(const struct catalog *catalog, uint32_t id)
{
	return catalog->strings.strings.items[id];
}

#define DEFINE_CATALOG_GETTER(kind)                                                    \
	static inline const struct kind *catalog_##kind(const struct catalog *catalog, \
							uint32_t id)                   \
	{                                                                              \
		return (const struct kind *)catalog->kind##s.entries + id;             \
	}

DEFINE_CATALOG_GETTER(module)
DEFINE_CATALOG_GETTER(location)
DEFINE_CATALOG_GETTER(function)
DEFINE_CATALOG_GETTER(frame)
DEFINE_CATALOG_GETTER(thread)
DEFINE_CATALOG_GETTER(event_type)

/* A string. Where the process's own name is not known, the thread's stands in. */
static inline uint32_t thread_process_name(const struct thread *thread)
{
	return thread->process_comm ? thread->process_comm : thread->comm;
}

static inline const char *catalog_event_name(const struct catalog *catalog, uint32_t event_type)
{
	return catalog_string(catalog, catalog_event_type(catalog, event_type)->name);
}

static inline bool catalog_has_unit(const struct catalog *catalog, enum event_unit unit)
{
	for (uint32_t id = 1; id < catalog->event_types.count; id++)
		if (catalog_event_type(catalog, id)->unit == unit)
			return true;
	return false;
}

/* Its size, in frames of about 40 bytes. Other entries cost about three times as much. */
static inline size_t catalog_bulk(const struct catalog *catalog)
{
	return catalog->frames.count + 3 * (catalog->strings.strings.count +
					    catalog->locations.count + catalog->threads.count);
}

bool catalog_has_many_hosts(const struct catalog *catalog);

/* NULL until the location is named. */
static inline const struct naming *catalog_naming(const struct catalog *catalog, uint32_t location)
{
	const uint32_t naming = catalog_location(catalog, location)->naming;

	return naming ? &catalog->namings.items[naming] : NULL;
}

/* The function whose code holds the location, whatever is inlined there. 0 until it is named. */
static inline uint32_t catalog_real_function(const struct catalog *catalog, uint32_t location)
{
	const struct naming *naming = catalog_naming(catalog, location);

	return naming ? catalog->lines.items[naming->first_line + naming->line_count - 1].function
		      : 0;
}

/* The module to show. A kernel's location learns only by its name that it lies in "[ext4]". */
static inline uint32_t catalog_library(const struct catalog *catalog, uint32_t location)
{
	return catalog_function(catalog, catalog_real_function(catalog, location))->module
		       ?: catalog_location(catalog, location)->module;
}

static inline bool catalog_stack_is_complete(const struct catalog *catalog, uint32_t stack)
{
	return !(catalog_frame(catalog, stack)->sources & MARK_SOURCES);
}

static inline bool catalog_location_is_kernel(const struct catalog *catalog, uint32_t location)
{
	return catalog_module(catalog, catalog_location(catalog, location)->module)->kind ==
	       MODULE_KERNEL;
}

/* The module's file name without its folder: the "library" of every view. */
const char *catalog_module_name(const struct catalog *catalog, uint32_t module);

#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_MAX + 1)

/* Writes it in hex, and returns `text`. */
const char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);
