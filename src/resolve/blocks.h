/* Remembers who allocated each sampled block, so that freeing it takes its weight from that stack.
 */
#pragma once

#include "model/catalog_import.h"
#include "model/event.h"

struct blocks {
	struct table by_address;
};

void blocks_init(struct blocks *blocks);
void blocks_deinit(struct blocks *blocks);

/* Hands on the sample of an allocation. */
int blocks_allocate(struct blocks *blocks, struct catalog *catalog, const struct event *event,
		    const struct sample *sample, const struct sample_sink *sink, struct error *err);

/* The sink gets a sample like the allocation's, of the event "freed". */
int blocks_free(struct blocks *blocks, struct catalog *catalog, const struct event *event,
		const struct sample_sink *sink, struct error *err);

/* Its blocks were never freed, and stay live in the profile. */
void blocks_forget_process(struct blocks *blocks, uint32_t pid);

/* False when memory runs out. */
bool blocks_move(struct blocks *blocks, struct catalog_import *import);
