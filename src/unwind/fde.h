/* The frame description entries of .eh_frame and .debug_frame, one for each function. */
#pragma once

#include "base/cursor.h"
#include "binary/image.h"

struct fde {
	struct address_range range;
	struct cursor initial_instructions, instructions;
	uint64_t code_alignment;
	int64_t data_alignment;
	bool is_signal_frame;
};

typedef void fde_visitor(void *context, const struct fde *fde);

/* Damaged entries are passed over. */
void fde_visit_section(const struct image_section *section, bool is_eh_frame, fde_visitor *visit,
		       void *context);
void fde_visit_image(struct image *image, fde_visitor *visit, void *context);
