#include "analysis/filter.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "analysis/event_choice.h"
#include "analysis/unnamed.h"
#include "base/text.h"

#define LONGEST_COMM 15 /* the kernel cuts a thread's name there */

void filter_deinit(struct filter *filter)
{
	array_deinit(&filter->cpus);
}

bool filter_is_empty(const struct filter *filter)
{
	return !filter->cpus.count && time_range_is_whole(&filter->time) && !filter->processes &&
	       !filter->threads && !filter->hosts && !filter->event && !filter->function &&
	       !filter->states && filter->frames == FRAMES_ALL;
}

static bool passes_cpu(const struct filter *filter, uint32_t cpu)
{
	array_for_each(range, &filter->cpus)
		if (cpu >= range->first && cpu <= range->last)
			return true;
	return !filter->cpus.count;
}

bool filter_admit_sample(const struct filter *filter, uint64_t start, struct time_span span,
			 struct sample *sample)
{
	const uint64_t from = span.from ? start + span.from : 0;
	const uint64_t until = span.until == UINT64_MAX ? UINT64_MAX : start + span.until;

	if (!passes_cpu(filter, sample->cpu) || sample->time >= until)
		return false;
	if (sample->state == STATE_RUNNING || time_range_is_whole(&filter->time))
		return sample->time >= from;

	const uint64_t end = MIN(sample->time + sample->period, until);

	sample->time = MAX(sample->time, from);
	sample->period = end - sample->time;
	return end > sample->time;
}

bool pattern_matches(const char *pattern, const char *name)
{
	/* As wildcards, "operator[]" would not match itself, and "[gap]" would match "g". */
	const bool is_mark = strcmp(pattern, frame_mark_name(SOURCE_GAP)) == 0 ||
			     strcmp(pattern, frame_mark_name(SOURCE_TRUNCATED)) == 0;

	return strcmp(pattern, name) == 0 || (!is_mark && fnmatch(pattern, name, 0) == 0);
}

/* If the name `is_cut`, it also matches a pattern that starts with it. */
static bool list_matches(const char *list, const char *name, bool is_cut)
{
	while (*list) {
		const int length = (int)strcspn(list, ",");
		char pattern[NAME_MAX + 1];

		snprintf(pattern, sizeof(pattern), "%.*s", length, list);
		if (pattern_matches(pattern, name) || (is_cut && text_starts_with(pattern, name)))
			return true;
		list += length + (list[length] == ',');
	}
	return false;
}

static bool passes_task(const char *list, uint32_t id, const char *name)
{
	char number[sizeof("4294967295")];

	if (!list)
		return true;
	snprintf(number, sizeof(number), "%u", id);
	return list_matches(list, number, false) ||
	       list_matches(list, name, id && strlen(name) == LONGEST_COMM);
}

bool filter_passes_thread(const struct filter *filter, const struct catalog *catalog,
			  uint32_t thread)
{
	const struct thread *task = catalog_thread(catalog, thread);
	const char *process = catalog_string(catalog, thread_process_name(task));

	return passes_task(filter->processes, task->pid, process) &&
	       passes_task(filter->threads, task->tid, catalog_string(catalog, task->comm)) &&
	       (!filter->hosts ||
		list_matches(filter->hosts, catalog_string(catalog, task->host), false));
}

bool filter_wants_location(const struct filter *filter, const struct catalog *catalog,
			   uint32_t location)
{
	const struct naming *naming = catalog_naming(catalog, location);
	char name[UNNAMED_CODE_NAME_SIZE];

	if (location_has_no_function(catalog, location) &&
	    pattern_matches(filter->function, name_unnamed_code(catalog, location, name)))
		return true;
	for (uint32_t i = 0; naming && i < naming->line_count; i++) {
		const struct function *function = catalog_function(
			catalog, catalog->lines.items[naming->first_line + i].function);

		if (pattern_matches(filter->function, catalog_string(catalog, function->name)) ||
		    !strcmp(filter->function, catalog_string(catalog, function->full_name)) ||
		    !strcmp(filter->function, catalog_string(catalog, function->symbol)))
			return true;
	}
	return false;
}

static bool passes_stack(const struct filter *filter, const struct catalog *catalog, uint32_t stack)
{
	bool has_function = !filter->function, shows_frame = filter->frames == FRAMES_ALL;

	for (const struct frame *frame; stack && !(has_function && shows_frame);
	     stack = frame->caller) {
		frame = catalog_frame(catalog, stack);
		shows_frame |= !choice_hides_frame(filter->frames, catalog, frame);
		if (!has_function && frame_source_is_mark(frame->source))
			has_function =
				pattern_matches(filter->function, frame_mark_name(frame->source));
		else if (!has_function)
			has_function = filter_wants_location(filter, catalog, frame->location);
	}
	return has_function && shows_frame;
}

bool filter_passes_sample(const struct filter *filter, const struct catalog *catalog,
			  const struct sample *sample)
{
	return (!filter->states || filter->states & 1U << sample->state) &&
	       (!filter->event || strcmp(filter->event, "all") == 0 ||
		event_is_chosen(filter->event, catalog_event_name(catalog, sample->event_type))) &&
	       filter_passes_thread(filter, catalog, sample->thread) &&
	       passes_stack(filter, catalog, sample->stack);
}
