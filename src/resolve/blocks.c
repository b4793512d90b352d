#include "resolve/blocks.h"

struct block {
	uint64_t address;
	uint32_t pid;

	uint32_t thread, stack, flags;
	uint64_t weight;
};

void blocks_init(struct blocks *blocks)
{
	blocks->by_address = TABLE_OF(struct block, pid);
}

void blocks_deinit(struct blocks *blocks)
{
	table_deinit(&blocks->by_address);
}

static int hand_over_free(const struct block *block, struct catalog *catalog, uint64_t time,
			  const struct sample_sink *sink, struct error *err)
{
	const struct event_type freed = { catalog_add_string(catalog, "freed"), UNIT_FREED_BYTES };
	const struct sample sample = { .time = time,
				       .period = block->weight,
				       .event_type = catalog_add_event_type(catalog, &freed),
				       .thread = block->thread,
				       .stack = block->stack,
				       .cpu = CPU_UNKNOWN,
				       .flags = block->flags };

	return catalog->out_of_memory ? error_no_memory(err)
				      : sink->take(sink->context, &sample, err);
}

int blocks_allocate(struct blocks *blocks, struct catalog *catalog, const struct event *event,
		    const struct sample *sample, const struct sample_sink *sink, struct error *err)
{
	const struct call_values *call = sample->call;
	const struct block block = { call ? call->result : 0, event->pid,    sample->thread,
				     sample->stack,	      sample->flags, sample->period };
	bool is_new;

	if (sink->take(sink->context, sample, err) < 0)
		return err->code;
	/* Its free would go unseen, and it must not pass for a leak. */
	if (!call || !call->has_result)
		return hand_over_free(&block, catalog, event->time, sink, err);

	struct block *entry = table_add(&blocks->by_address, &block, &is_new);

	if (!entry)
		return error_no_memory(err);

	const struct block replaced = *entry;

	*entry = block;
	return is_new ? 0 : hand_over_free(&replaced, catalog, event->time, sink, err);
}

int blocks_free(struct blocks *blocks, struct catalog *catalog, const struct event *event,
		const struct sample_sink *sink, struct error *err)
{
	struct block *entry =
		table_find(&blocks->by_address, &(struct block){ event->freed_block, event->pid });

	if (!entry)
		return 0;

	const struct block block = *entry;

	table_remove(&blocks->by_address, entry);
	return hand_over_free(&block, catalog, event->time, sink, err);
}

void blocks_forget_process(struct blocks *blocks, uint32_t pid)
{
	for (uint32_t i = blocks->by_address.count; i-- > 0;) {
		struct block *block = table_at(&blocks->by_address, i);

		if (block->pid == pid)
			table_remove(&blocks->by_address, block);
	}
}

bool blocks_move(struct blocks *blocks, struct catalog_import *import)
{
	table_for_each(struct block, block, &blocks->by_address) {
		block->thread = catalog_import_thread(import, block->thread);
		block->stack = catalog_import_stack(import, block->stack);
	}
	return !import->to->out_of_memory;
}
