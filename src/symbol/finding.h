/* What a source of names has found out about an address, and how that enters the catalog. */
#pragma once

#include "model/catalog.h"

/* Inlines nest no deeper than this. */
#define SOURCE_FRAMES_MAX 512

/* Any member may be unknown: NULL or 0. */
struct source_frame {
	const char *symbol;	 /* as linked */
	const char *source_name; /* with its scopes, for a C++ function that has no symbol */
	const char *file;
	uint32_t line;
};

struct finding {
	enum naming_quality quality;
	uint32_t module;		   /* of the functions */
	uint64_t address;		   /* in that module */
	uint64_t function_start;	   /* 0 if unknown */
	const struct source_frame *frames; /* the innermost inline first, the real function last */
	size_t frame_count;
};

/* Names the location, unless what it has is as good. */
void finding_offer(const struct finding *finding, struct catalog *catalog, uint32_t location);

/* Offers a symbol alone or, if that is NULL, "library+0x1a40". */
void finding_offer_symbol(struct catalog *catalog, uint32_t location, const char *symbol,
			  uint64_t function_start);
