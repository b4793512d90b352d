#include "tui/focus.h"

#include <ctype.h>
#include <stdio.h>

void focus_apply(const struct focus *focus, const struct filter *given, struct filter *filter)
{
	filter->function = *focus->function ? focus->function : given->function;
	filter->processes = *focus->process ? focus->process : given->processes;
	filter->threads = *focus->thread ? focus->thread : given->threads;
	filter->hosts = *focus->host ? focus->host : given->hosts;
	filter->event = *focus->event ? focus->event : given->event;
}

/* Makes the pattern that matches this name alone. One that is too long matches by its start. */
static void quote_name(char *pattern, size_t size, const char *name)
{
	const char *const last = pattern + size - sizeof("\\[*");

	for (; *name && pattern <= last; name++) {
		if (strchr("*?[\\", *name))
			*pattern++ = '\\';
		*pattern++ = *name;
	}
	if (*name)
		*pattern++ = '*';
	*pattern = '\0';
}

void focus_on_typed(struct focus *focus)
{
	char *pattern = focus->function;

	*pattern = '\0';
	if (!*focus->typed)
		return;
	*pattern++ = '*';
	for (const unsigned char *at = (const unsigned char *)focus->typed; *at; at++) {
		if (isalpha(*at))
			pattern += sprintf(pattern, "[%c%c]", tolower(*at), toupper(*at));
		else
			pattern += sprintf(pattern, "%s%c", ispunct(*at) ? "\\" : "", *at);
	}
	memcpy(pattern, "*", sizeof("*"));
}

void focus_on_name(struct focus *focus, const char *name)
{
	quote_name(focus->function, sizeof(focus->function), name);
	focus->typed[0] = '\0';
}

/* Folded text has names but no numbers. A comma would part the filter's list. */
static void list_one(char pattern[TYPED_SIZE], uint32_t number, const char *name)
{
	if (number)
		snprintf(pattern, TYPED_SIZE, "%u", number);
	else
		quote_name(pattern, TYPED_SIZE, name);
	for (char *comma = strchr(pattern, ','); comma; comma = strchr(comma, ','))
		*comma = '?';
}

void focus_on_process(struct focus *focus, const struct catalog *catalog, uint32_t thread)
{
	const struct thread *task = catalog_thread(catalog, thread);

	list_one(focus->process, task->pid, catalog_string(catalog, thread_process_name(task)));
	focus->thread[0] = '\0';
	if (catalog_has_many_hosts(catalog))
		list_one(focus->host, 0, catalog_string(catalog, task->host));
}

void focus_on_thread(struct focus *focus, const struct catalog *catalog, uint32_t thread)
{
	const struct thread *task = catalog_thread(catalog, thread);

	focus_on_process(focus, catalog, thread);
	list_one(focus->thread, task->tid, catalog_string(catalog, task->comm));
}

bool focus_on_next_event(struct focus *focus, const struct view *view)
{
	const size_t count = view->events.count;
	size_t shown = 0;

	while (shown < count && !view->events.items[shown].is_shown)
		shown++;
	for (size_t i = 1; i <= count; i++) {
		const uint32_t id = (shown + i) % count;

		if (view->events.items[id].samples && id != shown) {
			quote_name(focus->event, sizeof(focus->event),
				   catalog_event_name(view->catalog, id));
			return true;
		}
	}
	return false;
}

bool focus_widen(struct focus *focus)
{
	if (*focus->function)
		focus->function[0] = focus->typed[0] = '\0';
	else if (*focus->process)
		focus->process[0] = focus->thread[0] = focus->host[0] = '\0';
	else if (*focus->event)
		focus->event[0] = '\0';
	else
		return false;
	return true;
}
