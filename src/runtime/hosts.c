#include "runtime/hosts.h"

#include "base/clock.h"
#include "base/log.h"
#include "runtime/runtimes.h"

#define STUDY_INTERVAL (2 * NS_PER_MS)

struct binary_entry {
	uint32_t binary_id;
	const struct runtime *runtime;
	struct runtime_setup *setup; /* once it is known, where the binary alone sets it */
};

void runtime_hosts_init(struct runtime_hosts *hosts)
{
	*hosts = (struct runtime_hosts){ TABLE_OF(struct runtime_host, pid),
					 TABLE_OF(struct binary_entry, binary_id) };
}

static void host_deinit(struct runtime_host *host)
{
	if (host->state)
		host->runtime->free_state(host->state);
	host->code->users--;
}

void runtime_hosts_deinit(struct runtime_hosts *hosts)
{
	table_for_each(struct runtime_host, host, &hosts->by_pid)
		host_deinit(host);
	table_for_each(struct binary_entry, entry, &hosts->binaries)
		free(entry->setup);
	table_deinit(&hosts->by_pid);
	table_deinit(&hosts->binaries);
}

static void study(struct runtime_hosts *hosts, struct runtime_host *host, uint32_t tid)
{
	const uint32_t row_bit = 1U << runtime_row(host->runtime);
	struct binary_entry *entry = table_find(&hosts->binaries, &host->code->binary->id);
	struct error err;
	int result = 0;

	if (entry->setup)
		host->setup = *entry->setup;
	else
		result = host->runtime->study(host, tid, &err);
	host->next_study = result == -EAGAIN ? clock_now() + STUDY_INTERVAL : 0;
	if (result < 0 && result != -EAGAIN && !(hosts->warned_rows & row_bit)) {
		hosts->warned_rows |= row_bit;
		log_notice("%s", err.message);
	}
	if (host->runtime->is_set_by_binary && result != -EAGAIN && !entry->setup &&
	    (entry->setup = malloc(sizeof(host->setup))))
		*entry->setup = host->setup;
	if (hosts->note_ready &&
	    (host->setup.has_layout || (host->runtime->step && host->has_generated_code)))
		hosts->note_ready(hosts->context, host);
}

static bool is_generated(const struct mapping *mapping)
{
	return mapping->code->binary->kind == MODULE_JIT;
}

static bool has_generated_code(const struct process *process)
{
	array_for_each(mapping, &process->mappings)
		if (is_generated(mapping))
			return true;
	return false;
}

static bool add_host(struct runtime_hosts *hosts, struct runtime_host fresh, uint32_t tid)
{
	struct runtime_host *host = table_add(&hosts->by_pid, &fresh.pid, NULL);

	if (!host)
		return false;
	*host = fresh;
	host->code->users++;
	if (host->runtime->new_state)
		host->state = host->runtime->new_state();
	study(hosts, host, tid);
	return true;
}

/* BPF takes longer to verify a runtime's program than the runtime takes to start. */
static void prepare_for_launcher(const struct runtime_hosts *hosts, const struct binary *binary)
{
	const struct runtime_host awaited = { .runtime = runtime_launched_by(binary),
					      .next_study = clock_now() };

	if (awaited.runtime && hosts->note_ready)
		hosts->note_ready(hosts->context, &awaited);
}

bool runtime_hosts_note_mapping(struct runtime_hosts *hosts, const struct process *process,
				uint32_t tid, const struct mapping *mapping)
{
	const uint32_t pid = process ? process->pid : 0;
	struct runtime_host *host = table_find(&hosts->by_pid, &pid);
	struct code *code = mapping->code;
	bool is_new;

	if (host && is_generated(mapping)) {
		host->has_generated_code = true;
		if (host->next_study)
			study(hosts, host, tid);
	}
	if (host || !code->binary->image)
		return true;
	if (!pid)
		prepare_for_launcher(hosts, code->binary);

	struct binary_entry *entry = table_add(&hosts->binaries, &code->binary->id, &is_new);

	if (!entry)
		return false;
	if (is_new)
		entry->runtime = runtime_in(code->binary);
	if (!entry->runtime || (!pid && !entry->runtime->is_set_by_binary))
		return true;

	const bool is_added = add_host(
		hosts,
		(struct runtime_host){ pid, entry->runtime, code, mapping->start - mapping->address,
				       process && has_generated_code(process) },
		tid);

	if (!pid)
		runtime_hosts_forget(hosts, pid);
	return is_added;
}

bool runtime_hosts_note_fork(struct runtime_hosts *hosts, uint32_t parent, uint32_t child)
{
	const struct runtime_host *host = table_find(&hosts->by_pid, &parent);

	/* The others fork only to exec, and have no threads left to run code with. */
	if (!host || !host->runtime->is_set_by_binary || table_find(&hosts->by_pid, &child))
		return true;
	return add_host(hosts,
			(struct runtime_host){ child, host->runtime, host->code, host->bias },
			child);
}

void runtime_hosts_forget(struct runtime_hosts *hosts, uint32_t pid)
{
	struct runtime_host *host = table_find(&hosts->by_pid, &pid);

	if (host) {
		host_deinit(host);
		table_remove(&hosts->by_pid, host);
	}
}

void runtime_hosts_forget_code(struct runtime_hosts *hosts, const struct code *code)
{
	struct binary_entry *entry = table_find(&hosts->binaries, &code->binary->id);

	if (entry) {
		free(entry->setup);
		table_remove(&hosts->binaries, entry);
	}
}

const struct runtime_host *runtime_hosts_find(struct runtime_hosts *hosts, uint32_t pid,
					      uint32_t tid)
{
	struct runtime_host *host = table_find(&hosts->by_pid, &pid);

	if (host && host->next_study && clock_now() >= host->next_study)
		study(hosts, host, tid);
	return host;
}
