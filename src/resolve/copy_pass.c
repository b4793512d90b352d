#include "resolve/copy_pass.h"

#include <string.h>

#include "base/clock.h"

bool copy_pass_begin(struct runtime_pass *pass, const struct runtime_host *host)
{
	if (!host || !host->runtime->step || !host->setup.has_layout)
		return false;
	memcpy(pass->runtime.layout, host->setup.layout, sizeof(pass->runtime.layout));
	/* The sampled thread may have ended by now. */
	pass->record.head.pid = pass->record.head.tid = host->pid;
	pass->record.head.time = clock_now();
	pass->record.item_count = pass->subject_count = 0;
	return true;
}

/* BPF may have walked the newest frames before it made the copy. Their items come first. */
static struct runtime_items join_items(struct runtime_pass *pass, const struct raw_sample *sample)
{
	struct runtime_item *items = (void *)pass->record.words;
	uint32_t steps = 0, newer = 0;

	for (uint32_t i = 0; i < sample->walked.words.count; i++)
		steps += word_step(sample->walked.words.items[i]) != STEP_TARGET;
	while (newer < sample->runtime.count && sample->runtime.items[newer].step <= steps)
		newer++;

	const uint32_t older = MIN(pass->record.item_count, MAX_RUNTIME_ITEMS - newer);

	for (uint32_t i = older; i-- > 0;) {
		items[newer + i] = items[i];
		items[newer + i].step += steps;
	}
	for (uint32_t i = 0; i < newer; i++)
		items[i] = sample->runtime.items[i];
	return (struct runtime_items){ items, newer + older };
}

/* A runtime may flush code of its own accord, and not count that. */
static bool leaf_was_replaced(struct runtime_pass *pass, const struct runtime_host *host,
			      const struct raw_sample *sample)
{
	const uint64_t pc = sample->registers[DWARF_RIP];
	uint8_t code[2 * sizeof(uint64_t)];

	return sample->code && runtime_steps_out_of(host, pc) &&
	       (!runtime_read(pass, code, sizeof(code), pc) ||
		memcmp(code, sample->code, sizeof(code)) != 0);
}

/* Whether the frames still mean what they did. A thread that was listed as asleep is just copied.
 */
static bool is_fresh(struct runtime_pass *pass, const struct runtime_host *host,
		     const struct event *event)
{
	if (event->kind == EVENT_SWITCH_OUT && event->sample.cpu == CPU_UNKNOWN)
		return true;
	return host->runtime->has_freed_nothing(host, event->time) &&
	       !leaf_was_replaced(pass, host, &event->sample);
}

/* Without the memory for a note, its frame is merely unnamed. */
struct runtime_items copy_pass_end(struct runtime_pass *pass, const struct runtime_host *host,
				   const struct event *event, struct script_names *names)
{
	for (uint32_t i = 0; i < pass->subject_count; i++) {
		pass->subject = pass->subjects[i];
		if (!table_find(&names->notes, &pass->subject.identity) &&
		    host->runtime->describe(pass))
			script_names_take_note(
				names,
				&(struct event){ .time = event->time,
						 .note = { pass->subject.identity, pass->note.bytes,
							   pass->note.size } });
	}
	if (pass->record.item_count && !is_fresh(pass, host, event))
		for (size_t i = 0; i < pass->record.item_count; i++)
			pass->record.words[ITEM_WORDS * i] = 0;
	return join_items(pass, &event->sample);
}
