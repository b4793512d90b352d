#include "resolve/stitch.h"

#include <string.h>

/* The index of the first word of the base's `held_count` oldest frames, or 0 if it has too few. */
static size_t first_held_word(const struct stitch_base *base, uint32_t held_count)
{
	size_t index = base->words.count;

	while (index && held_count)
		held_count -= word_step(base->words.items[--index]) != STEP_TARGET;
	return index;
}

static void join(const struct stitch_base *base, const struct walked_stack *walked,
		 struct stitched_stack *out)
{
	const size_t first = base && base->sequence == walked->joins
				     ? first_held_word(base, walked->held_count)
				     : 0;
	const size_t own = walked->words.count, held = first ? base->words.count - first : 0;

	if (!first || own + held > COUNT_OF(out->storage)) {
		out->end = END_LBR;
		return;
	}
	memcpy(out->storage, walked->words.items, own * sizeof(uint64_t));
	memcpy(out->storage + own, base->words.items + first, held * sizeof(uint64_t));
	out->words = (struct address_list){ out->storage, own + held };
	out->end = base->end;

	const struct address_list slots = walked->slots;

	if (!slots.count || base->slots.count < walked->held_count ||
	    slots.count + walked->held_count > MAX_DEPTH)
		return;
	memcpy(out->slot_storage, slots.items, slots.count * sizeof(uint64_t));
	memcpy(out->slot_storage + slots.count,
	       base->slots.items + base->slots.count - walked->held_count,
	       walked->held_count * sizeof(uint64_t));
	out->slots = (struct address_list){ out->slot_storage, slots.count + walked->held_count };
}

static void keep_slots(struct stitch_base *base, struct address_list slots)
{
	if (!slots.count || !array_reserve(&base->slots, slots.count))
		return;
	memcpy(base->slots.items, slots.items, slots.count * sizeof(uint64_t));
	base->slots.count = slots.count;
}

void stitch(struct stitch_base *base, const struct walked_stack *walked, struct stitched_stack *out)
{
	out->words = walked->words;
	out->slots = walked->slots;
	out->own_count = walked->words.count;
	out->end = walked->end;
	if (walked->end == END_JOINED)
		join(base, walked, out);
	if (!base || !walked->sequence)
		return;

	/* Later stacks count frames from the root, so one that failed to join is no base. */
	const bool is_whole = walked->end != END_JOINED || out->words.items == out->storage;

	base->sequence = base->words.count = base->slots.count = 0;
	if (!is_whole || !array_reserve(&base->words, out->words.count))
		return;
	memcpy(base->words.items, out->words.items, out->words.count * sizeof(uint64_t));
	base->words.count = out->words.count;
	base->sequence = walked->sequence;
	base->end = out->end;
	if (walked->end != END_JOINED || out->slots.items == out->slot_storage)
		keep_slots(base, out->slots);
}

void stitch_base_deinit(struct stitch_base *base)
{
	array_deinit(&base->words);
	array_deinit(&base->slots);
}
