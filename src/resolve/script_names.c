#include "resolve/script_names.h"

#include <string.h>

struct kept_note {
	uint64_t identity;
	uint64_t time;
	uint8_t *bytes;
	size_t size;
};

void script_names_init(struct script_names *names)
{
	names->notes = TABLE_OF(struct kept_note, identity);
	script_names_start_over(names);
}

void script_names_deinit(struct script_names *names)
{
	table_for_each(struct kept_note, note, &names->notes)
		free(note->bytes);
	table_deinit(&names->notes);
}

bool script_names_take_note(struct script_names *names, const struct event *event)
{
	uint8_t *bytes = malloc(event->note.size + 1);
	struct kept_note *note =
		bytes ? table_add(&names->notes, &event->note.identity, NULL) : NULL;

	if (!note) {
		free(bytes);
		return false;
	}
	free(note->bytes);
	memcpy(bytes, event->note.bytes, event->note.size);
	*note = (struct kept_note){ event->note.identity, event->time, bytes, event->note.size };
	return true;
}

void script_names_tidy(struct script_names *names, uint64_t time)
{
	for (uint32_t i = names->notes.count; i-- > 0;) {
		struct kept_note *note = table_at(&names->notes, i);

		if (note->time + 2 * NOTE_LIFETIME < time) {
			free(note->bytes);
			table_remove(&names->notes, note);
		}
	}
}

void script_names_start_over(struct script_names *names)
{
	memset(names->cache, 0, sizeof(names->cache));
}

uint32_t script_names_locate(struct script_names *names, struct catalog *catalog,
			     const struct runtime_host *host, const struct runtime_item *frame)
{
	__auto_type cached =
		&names->cache[runtime_mix(frame->value, frame->position) % SCRIPT_CACHE_SIZE];

	if (cached->location && cached->identity == frame->value &&
	    cached->position == frame->position)
		return cached->location;

	const struct kept_note *kept = table_find(&names->notes, &frame->value);
	const struct runtime_note note = { kept ? kept->bytes : NULL, kept ? kept->size : 0 };

	cached->identity = frame->value;
	cached->position = frame->position;
	return cached->location = host->runtime->add_location(host, catalog, frame, note);
}
