/* What doctor found out, one check at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define MAX_CHECKS 16

struct check {
	const char *id; /* stable, for json */
	bool is_ok;
	char detail[640]; /* if it is not ok, this says what to change */
};

struct diagnosis {
	char kernel[65], cpu_model[65];
	long paranoid_level;
	uint32_t lbr_depth; /* 0 unless call stacks can be had */
	bool has_pmu, has_bpf, can_record;
	char verdict[256];
	size_t check_count;
	struct check checks[MAX_CHECKS];
};

/* Returns `is_ok`. */
bool diagnosis_add(struct diagnosis *diagnosis, const char *id, bool is_ok, const char *format, ...)
	PRINTF_LIKE(4);
