// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* CPython's frames, after the native walk. */
#include "bpf/runtime/python.h"
#include "bpf/runtime/program.h"

CHECKED_ONCE int describe(struct runtime_pass *p)
{
	return p && python_describe(p);
}

static __always_inline void take_over(void *ctx, struct walker *w, struct runtime_pass *p)
{
	python_read_frames(p);
	send_runtime_frames(ctx, w, p);
	send_stack(ctx, w);
}

FOR_EACH_HOOK(DEFINE_RUNTIME_PROGRAM)
