#include "resolve/interleave.h"

#include "runtime/script_frame.h"

/* No frame that runs a runtime's frames is larger. */
#define MAX_HOLDER_SIZE 65536
#define STUB_FRAME_SIZE 16

/* Frames that share a place. */
struct run_of_frames {
	const struct runtime_item *frames;
	uint32_t count;
	struct runtime_item place;
};

struct weaver {
	const struct interleaving *input;
	const struct frame_list *native;
	struct frame_list *out;
	uint32_t next; /* the first native frame that is not copied yet */
	uint32_t runs_left, evaluators_left;
	bool is_constant;
};

static const struct location *location_at(const struct weaver *weaver, uint32_t index)
{
	return catalog_location(weaver->input->catalog, weaver->native->frames[index].location);
}

static bool is_mark(const struct weaver *weaver, uint32_t index)
{
	return index < weaver->native->count &&
	       frame_source_is_mark(weaver->native->frames[index].source);
}

static bool is_generated(const struct weaver *weaver, uint32_t index)
{
	return index < weaver->native->count &&
	       catalog_module(weaver->input->catalog, location_at(weaver, index)->module)->kind ==
		       MODULE_JIT;
}

/* A function that was put back after its tail call has no step, and no frame left on the stack. */
static bool is_in_runtime(const struct weaver *weaver, uint32_t index)
{
	return weaver->native->frames[index].step &&
	       location_at(weaver, index)->module == weaver->input->host->code->module;
}

static bool is_evaluator(const struct weaver *weaver, uint32_t index)
{
	const struct address_range *parts = weaver->input->host->setup.evaluator;
	const uint64_t address = location_at(weaver, index)->address;

	return is_in_runtime(weaver, index) &&
	       ((address >= parts[0].start && address < parts[0].end) ||
		(address >= parts[1].start && address < parts[1].end));
}

static uint64_t slot_of(const struct weaver *weaver, uint32_t step, uint64_t otherwise)
{
	return step < weaver->input->slots.count ? weaver->input->slots.items[step] : otherwise;
}

/*
 * Whether an evaluator's caller only gives profilers the function's name, as Python's -X perf stubs
 * do. Tail calls can put any other generated code in that place, but its frame is larger.
 */
static bool is_naming_stub(const struct weaver *weaver, uint32_t index)
{
	if (!is_generated(weaver, index))
		return false;

	const uint32_t step = weaver->native->frames[index].step;

	return is_mark(weaver, index + 1) ||
	       slot_of(weaver, step, 0) <= slot_of(weaver, step - 1, 0) + STUB_FRAME_SIZE;
}

static void add_mark(struct weaver *weaver, enum frame_source mark, enum break_reason reason)
{
	struct frame_list *out = weaver->out;

	/* Two marks in a row say no more than one. */
	if (out->count && out->frames[out->count - 1].source == SOURCE_GAP)
		out->count--;
	frame_list_add(out, 0, mark, reason);
}

static void copy_native(struct weaver *weaver)
{
	const uint32_t index = weaver->next++;
	const struct listed_frame *frame = &weaver->native->frames[index];

	if (is_mark(weaver, index)) {
		add_mark(weaver, frame->source, frame->reason);
		return;
	}
	frame_list_add(weaver->out, frame->location, frame->source, REASON_NONE);
	weaver->is_constant &= !is_generated(weaver, index);
	if (!is_evaluator(weaver, index))
		return;
	weaver->evaluators_left--;
	if (weaver->input->items.count && is_naming_stub(weaver, weaver->next))
		weaver->next++;
}

/* An evaluator that has only just been entered, or is being left, has no frames. */
static void copy_until(struct weaver *weaver, uint32_t end)
{
	while (weaver->next < end) {
		if (weaver->next && is_evaluator(weaver, weaver->next))
			add_mark(weaver, SOURCE_GAP,
				 weaver->input->host->setup.has_layout ? REASON_RUNTIME_UNREAD
								       : REASON_UNKNOWN_RUNTIME);
		copy_native(weaver);
	}
}

/*
 * The native frame that holds the address, or the mark that hides that frame. A frame lies between
 * its own return address and its caller's, except where the stack was switched.
 */
static uint32_t find_by_address(const struct weaver *weaver, const struct runtime_item *place)
{
	const struct frame_list *native = weaver->native;
	bool is_inside = weaver->next && is_mark(weaver, weaver->next);

	for (uint32_t i = weaver->next; i < native->count; i++) {
		const uint32_t step = native->frames[i].step;

		if (is_mark(weaver, i)) {
			uint32_t older = i + 1;

			while (older < native->count && !native->frames[older].step)
				older++;
			if (is_inside &&
			    (older == native->count ||
			     place->value < slot_of(weaver, native->frames[older].step - 1, 0)))
				return i;
		}
		if (!step)
			continue;

		const uint64_t bottom = slot_of(weaver, step - 1, UINT64_MAX),
			       top = slot_of(weaver, step, UINT64_MAX);
		const bool ends_in_mark = is_mark(weaver, i + 1);

		is_inside = place->value > bottom || (top < bottom && place->value < top);
		if (!is_inside || place->value >= top ||
		    (top - place->value > MAX_HOLDER_SIZE && !ends_in_mark))
			continue;
		if (place->kind == ITEM_IN_PLACE_OF ||
		    (ends_in_mark ? is_evaluator(weaver, i) : is_in_runtime(weaver, i)))
			return i;
	}
	return native->count;
}

static uint32_t find_by_fit(const struct weaver *weaver, const struct runtime_item *place)
{
	const struct frame_list *native = weaver->native;

	for (uint32_t i = weaver->next; i < native->count; i++) {
		const uint32_t step = native->frames[i].step;

		if (step && low_half(slot_of(weaver, step - 1, 1)) == place->position &&
		    (!place->value || slot_of(weaver, step, place->value) == place->value))
			return i;
	}
	return native->count;
}

/* Where the runtime keeps no address: each evaluator has one run, unless a mark hides it. */
static uint32_t find_by_order(const struct weaver *weaver)
{
	uint32_t i = weaver->next;

	if (!i && weaver->evaluators_left == weaver->runs_left + 1 && is_evaluator(weaver, 0))
		i++;
	while (i < weaver->native->count && !is_evaluator(weaver, i) &&
	       !(is_mark(weaver, i) && weaver->runs_left > weaver->evaluators_left))
		i++;
	return i;
}

static uint32_t find_holder(const struct weaver *weaver, const struct runtime_item *place)
{
	if (place->kind == ITEM_IF_FRAME_FITS)
		return find_by_fit(weaver, place);
	return place->value ? find_by_address(weaver, place) : find_by_order(weaver);
}

/* REASON_NONE for any other item. */
static enum break_reason reason_for_loss(const struct runtime_item *item)
{
	if (item->kind == ITEM_LOST_INLINED)
		return REASON_INLINING_UNKNOWN;
	if (item->kind == ITEM_PARKED)
		return REASON_PARKED_FRAMES;
	return item->kind == ITEM_LOST_CALLER ? REASON_JIT_CODE : REASON_NONE;
}

static bool is_place(const struct runtime_item *item)
{
	return item->kind != ITEM_FRAME && !reason_for_loss(item);
}

static void add_frames(struct weaver *weaver, const struct run_of_frames *run)
{
	const struct interleaving *input = weaver->input;

	for (uint32_t i = 0; i < run->count; i++) {
		if (reason_for_loss(&run->frames[i])) {
			add_mark(weaver, SOURCE_GAP, reason_for_loss(&run->frames[i]));
			continue;
		}

		const uint32_t location = script_names_locate(input->names, input->catalog,
							      input->host, &run->frames[i]);

		weaver->is_constant &= location != 0;
		if (location != FRAME_HIDDEN)
			frame_list_add(weaver->out,
				       location
					       ?: script_frame_add(input->catalog,
								   input->host->runtime, NULL, 0),
				       SOURCE_RUNTIME, REASON_NONE);
	}
}

static void place_run(struct weaver *weaver, const struct run_of_frames *run)
{
	const uint32_t holder = find_holder(weaver, &run->place);

	/* Frames that belong to another stack, such as that of a coroutine's parent. */
	if (holder == weaver->native->count || (!run->count && is_mark(weaver, holder)))
		return;
	copy_until(weaver, holder);
	/* The mark is copied after these frames, so that there is one on either side. */
	if (is_mark(weaver, holder))
		add_mark(weaver, SOURCE_GAP, weaver->native->frames[holder].reason);
	add_frames(weaver, run);
	if (run->place.kind == ITEM_BREAK)
		add_mark(weaver, SOURCE_GAP, REASON_RUNTIME_UNREAD);
	if (is_mark(weaver, holder))
		return;
	if (run->place.kind == ITEM_IN_PLACE_OF || run->place.kind == ITEM_IF_FRAME_FITS)
		weaver->next++;
	else
		copy_native(weaver);
}

static bool has_stale_link(const struct weaver *weaver)
{
	const struct runtime_host *host = weaver->input->host;
	const struct runtime_items items = weaver->input->items;

	return host->runtime->is_linking && items.count && items.items[0].kind == ITEM_FRAME &&
	       weaver->native->count && is_in_runtime(weaver, 0) &&
	       host->runtime->is_linking(host, items.items, location_at(weaver, 0)->address);
}

/* For a runtime that walks itself. A frame that it has no item for is left unnamed. */
static void replace_steps(struct weaver *weaver)
{
	const struct runtime_items items = weaver->input->items;
	const struct runtime_item *item = items.items, *end = item + items.count;

	while (weaver->next < weaver->native->count) {
		const uint32_t step = weaver->native->frames[weaver->next].step;

		while (item < end && item->step < step)
			item++;
		if (item == end || item->step != step) {
			copy_native(weaver);
			continue;
		}
		add_frames(weaver, &(struct run_of_frames){ item, 1 });
		weaver->next++;
	}
}

static void limit_depth(struct frame_list *list)
{
	if (list->count <= MAX_DEPTH)
		return;
	list->count = MAX_DEPTH;
	while (frame_source_is_mark(list->frames[list->count - 1].source))
		list->count--;
	frame_list_add(list, 0, SOURCE_TRUNCATED, REASON_DEPTH_LIMIT);
}

bool interleave(const struct interleaving *input, const struct frame_list *native,
		struct frame_list *out)
{
	struct weaver weaver = { input, native, out, .is_constant = true };
	const struct runtime_item *items = input->items.items;
	struct run_of_frames run = { items };

	out->count = 0;
	if (input->host->runtime->step) {
		replace_steps(&weaver);
		return weaver.is_constant;
	}
	for (uint32_t i = 0; i < native->count; i++)
		weaver.evaluators_left += is_evaluator(&weaver, i);
	for (uint32_t i = 0; i < input->items.count; i++)
		weaver.runs_left += is_place(&items[i]);
	for (uint32_t i = 0; i < input->items.count; i++) {
		if (!is_place(&items[i])) {
			run.count++;
			continue;
		}
		run.place = items[i];
		if (run.frames == items && has_stale_link(&weaver))
			add_mark(&weaver, SOURCE_GAP, REASON_RUNTIME_UNREAD);
		else
			place_run(&weaver, &run);
		weaver.runs_left--;
		run = (struct run_of_frames){ &items[i + 1] };
	}
	copy_until(&weaver, native->count);
	limit_depth(out);
	return weaver.is_constant;
}
