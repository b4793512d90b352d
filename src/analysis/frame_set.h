/* Which of a stack's native frames are shown beside those of a runtime such as Python. */
#pragma once

#include "model/catalog.h"

enum frame_set {
	FRAME_SET_DEFAULT, /* as FRAME_SET_ALL, unless the command or the format has another */
	FRAME_SET_ALL,
	FRAME_SET_MIXED,  /* without the interpreter's plumbing */
	FRAME_SET_SCRIPT, /* no native frames, in a stack that has others */
	FRAME_SET_NATIVE,
};

/* web/stacks.js knows these. */
enum frame_role {
	ROLE_NATIVE,
	ROLE_PLUMBING, /* the interpreter's own work for a script's frame */
	ROLE_SCRIPT,
	ROLE_WAIT, /* no frame of the catalog: see frame_explain_wait */
};

/* From FRAME_SET_ALL on, as --frames takes them. It ends in NULL. */
extern const char *const frame_set_names[];

static inline bool stack_has_script(const struct frame *leaf)
{
	return leaf->sources & SOURCE_BIT(SOURCE_RUNTIME);
}

enum frame_role frame_role(const struct catalog *catalog, const struct frame *frame);

/* `leaf` is that of the frame's stack. Marks and locks are never hidden. */
bool frame_set_hides(enum frame_set set, const struct catalog *catalog, const struct frame *frame,
		     const struct frame *leaf);

/* Such as "[waiting for the GIL]", if that is why the interpreter called this frame. Else NULL. */
const char *frame_explain_wait(const struct catalog *catalog, const struct frame *frame);

/* Such as "[JVM compiler]", if this frame is the main loop of such a thread. Else NULL. */
const char *frame_explain_thread(const struct catalog *catalog, const struct frame *frame);

/* The same by the location alone. If this is NULL, so is that for every frame there. */
const char *location_explain_thread(const struct catalog *catalog, uint32_t location);

/* Whether it is the first of a script's frames that its native caller runs. */
bool frame_follows_evaluator(const struct catalog *catalog, const struct frame *frame);
