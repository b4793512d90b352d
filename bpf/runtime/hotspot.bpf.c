// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The walker, with a step for HotSpot's generated code. */
#define WALKS_WITH_RUNTIME
#include "bpf/runtime/program.h"

#include "bpf/runtime/hotspot.h"

CHECKED_ONCE int describe(struct runtime_pass *p)
{
	return p && java_describe(p);
}

static inline bool walk_step_by_runtime(struct walker *w)
{
	return java_step(w, pass_of(w));
}

static __always_inline void take_over(void *ctx, struct walker *w, struct runtime_pass *p)
{
	w->walk.runtime_code.start = java_layout(p)->code_start;
	w->walk.runtime_code.size = java_layout(p)->code_size;
	java_begin(p);
	gather_stack(ctx, w, w->runtime.parts);
	send_runtime_frames(ctx, w, p);
	send_stack(ctx, w);
}

FOR_EACH_HOOK(DEFINE_RUNTIME_PROGRAM)
