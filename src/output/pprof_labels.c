#include "output/pprof_labels.h"

#define CONTAINER_ID_LENGTH 64

static void add_label(struct pprof_labels *labels, const char *key, const char *text)
{
	if (!*text)
		return;

	Pprof__Label *label = &labels->items[labels->count];

	labels->list[labels->count++] = label;
	pprof__label__init(label);
	label->key = pprof_stream_string(labels->stream, key);
	label->text = pprof_stream_string(labels->stream, text);
}

/* As text, since collectors keep only labels of text. */
static void add_number_label(struct pprof_labels *labels, const char *key, uint32_t number)
{
	char text[sizeof("4294967295")];

	snprintf(text, sizeof(text), "%u", number);
	add_label(labels, key, number ? text : "");
}

/* Docker, containerd, CRI-O and Podman all put the container's id in its cgroup's name. */
static void find_container(const char *cgroup, char id[CONTAINER_ID_LENGTH + 1])
{
	id[0] = '\0';
	while (*cgroup) {
		const size_t digits = strspn(cgroup, "0123456789abcdef");

		if (digits == CONTAINER_ID_LENGTH)
			snprintf(id, CONTAINER_ID_LENGTH + 1, "%.*s", CONTAINER_ID_LENGTH, cgroup);
		cgroup += MAX(digits, 1);
	}
}

void pprof_labels_gather(struct pprof_labels *labels, struct pprof_stream *stream,
			 const struct view *view, const struct profile_entry *entry)
{
	const struct catalog *catalog = view->catalog;
	const struct thread *thread = catalog_thread(catalog, entry->thread);
	char container[CONTAINER_ID_LENGTH + 1];

	labels->stream = stream;
	labels->count = 0;
	find_container(catalog_string(catalog, thread->cgroup), container);
	add_label(labels, "thread", catalog_string(catalog, thread->comm));
	add_label(labels, "process", catalog_string(catalog, thread_process_name(thread)));
	add_number_label(labels, "pid", thread->pid);
	add_number_label(labels, "tid", thread->tid);
	add_label(labels, "cgroup", catalog_string(catalog, thread->cgroup));
	add_label(labels, "container", container);
	add_label(labels, "host", catalog_string(catalog, thread->host));
	if (view->profile->run->mode != MODE_ON_CPU)
		add_label(labels, "state", thread_state_name(entry->state));
	else if (catalog->event_types.count > 2)
		add_label(labels, "event", catalog_event_name(catalog, entry->event_type));
}
