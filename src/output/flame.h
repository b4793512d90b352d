/* What the two kinds of flame graph share. */
#pragma once

#include "analysis/diff.h"
#include "output/wording.h"

struct flame {
	const struct view *view; /* the diff's shape, if there is one */
	const struct diff *diff; /* may be NULL */
	bool from_leaf;
	enum frame_set first_frame_set; /* where a page has a switch; else 0 */
};

#define CAPTION_LINES 3

/* A title, then how far to trust the graph. Lines may be empty, or hold any bytes. */
struct caption {
	char lines[CAPTION_LINES][HEADLINE_SIZE];
};

void flame_caption(const struct flame *flame, struct caption *caption);

struct library_hue {
	const char *library;
	uint64_t weight;
	int hue; /* in degrees */
};

/* The heaviest libraries come first, and get the hues that lie furthest apart. */
struct palette {
	ARRAY(struct library_hue) libraries;
	ARRAY(uint32_t) by_label; /* an index in `libraries`, for the labels of functions */
};

/* The palette must be zeroed. False when memory runs out. */
bool palette_init(struct palette *palette, const struct view *view);
void palette_deinit(struct palette *palette);

/* Defines a string that holds a file's text. mk/output.mk knows of the dependency. */
#define EMBED_TEXT(name, path)                                            \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n" \
		".byte 0\n.popsection");                                  \
	extern const char name[] __attribute__((visibility("hidden")))
