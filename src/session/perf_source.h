/* Takes a perf.data file's events through the same stages as live ones. Private to src/session. */
#pragma once

#include "resolve/resolver.h"
#include "session/session_state.h"
#include "store/perf_reader.h"

/* Set the first three, and zero the rest. */
struct perf_source {
	struct session *session;
	struct run *run; /* the file's own */
	struct perf_reader *reader;
	uint32_t kernel_module;
	size_t kernel_parts_seen;
	struct build_id vdso; /* as the kernel implies it */
	struct resolver *resolver;
	const struct sample_sink *sink;
};

void perf_source_deinit(struct perf_source *source);

/* Returns 1 if there may be more, 0 at the end, or a negative errno. */
int perf_source_read(struct perf_source *source, const struct sample_sink *sink, struct error *err);
