#include "output/pprof_labels.h"

#include <stdio.h>

static void add_label(struct pprof_labels *labels, const char *key, const char *text)
{
	if (!*text)
		return;
	labels->keys[labels->count] = key;
	labels->texts[labels->count++] = text;
}

/* As text, since collectors keep only labels of text. */
static void add_id_labels(struct pprof_labels *labels, const struct thread *thread)
{
	snprintf(labels->pid, sizeof(labels->pid), "%u", thread->pid);
	snprintf(labels->tid, sizeof(labels->tid), "%u", thread->tid);
	add_label(labels, "pid", thread->pid ? labels->pid : "");
	add_label(labels, "tid", thread->tid ? labels->tid : "");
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

void pprof_labels_gather(struct pprof_labels *labels, const struct view *view,
			 const struct profile_entry *entry, bool is_compact)
{
	const struct catalog *catalog = view->catalog;
	const struct thread *thread = catalog_thread(catalog, entry->thread);

	labels->count = 0;
	find_container(catalog_string(catalog, thread->cgroup), labels->container);
	add_label(labels, "thread", catalog_string(catalog, thread->comm));
	add_label(labels, "process", catalog_string(catalog, thread_process_name(thread)));
	if (!is_compact)
		add_id_labels(labels, thread);
	add_label(labels, "cgroup", catalog_string(catalog, thread->cgroup));
	add_label(labels, "container", labels->container);
	add_label(labels, "host", catalog_string(catalog, thread->host));
	if (view->profile->run->mode != MODE_ON_CPU)
		add_label(labels, "state", thread_state_name(entry->state));
	else if (catalog->event_types.count > 2)
		add_label(labels, "event", catalog_event_name(catalog, entry->event_type));
}
