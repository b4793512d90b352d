/* What lbrstack needs to know of one language runtime. Any member but the name may be NULL. */
#pragma once

#include "unwind/rule_rows.h"

struct runtime {
	const char *name;

	/* For any binary, as in struct rule_advisor. */
	struct address_range (*add_rows)(struct image *image, struct rule_rows *rows);
	bool (*keeps_frame_pointer)(const char *symbol);
};
