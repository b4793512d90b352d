/*
 * Chooses the instructions at which calls are seen to begin and end. No return address is ever
 * replaced, so exceptions, longjmp, Go's moving stacks and the LBR are left alone.
 *
 * The kernel emulates a probed push or jump, but single-steps all else at several times the cost.
 * So a probe moves a few plain instructions inwards, if it finds one of those there, or the
 * return, where one probe then serves for both ends.
 */
#pragma once

#include "capture/probe.h"
#include "capture/probe_flow.h"

struct call_end {
	uint64_t address;
	union site_role role;
};

struct call_ends {
	struct probe_flow flow;
	enum probe_measure measure;
	enum call_convention convention;
	bool stays_at_returns; /* the last instructions have an effect that the probe must see */
	uint32_t visit;
	ARRAY(struct call_end) ends;
};

void call_ends_init(struct call_ends *ends, struct image *image, const char *path,
		    enum probe_measure measure);
void call_ends_deinit(struct call_ends *ends);

/* The flow is linked, and has the entry. Choose all entries before the exits. */
void call_ends_choose_entry(struct call_ends *ends, uint64_t entry, enum allocator_form form);

/* Each return, and each jump that still has END_BY_JUMP. */
void call_ends_choose_exits(struct call_ends *ends);

/* Adds them to the probe, as sites in the file at `path`. Also reports a lack of memory. */
int call_ends_add_sites(const struct call_ends *ends, struct probe *probe, const char *path,
			struct error *err);
