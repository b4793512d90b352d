#include "symbol/jit_names.h"

#include "base/hash.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/image_store.h"
#include "binary/untrusted_file.h"
#include "symbol/finding.h"
#include "symbol/jit_process.h"

/* A location that no file has told of yet. */
struct orphan {
	uint32_t location;
	uint64_t time; /* of its first sample */
};

struct followed {
	uint32_t pid;
	uint32_t orphan_version; /* keeps its orphans apart from those of other processes */
	bool has_news;		 /* for its orphans */
	struct jit_process *process;
	struct table orphans;
};

struct jit_names {
	struct table running;
	ARRAY(struct followed) exited; /* those with orphans that can now be named */
	int sysroot;
	uint32_t process_count;
	bool is_live, out_of_memory;
};

struct jit_names *jit_names_new(const char *sysroot)
{
	struct jit_names *names = calloc(1, sizeof(*names));
	const int root = names && sysroot ? untrusted_open_root(sysroot) : -1;

	if (!names)
		return NULL;
	names->running = TABLE_OF(struct followed, pid);
	names->sysroot = root >= 0 ? root : OWN_ROOT;
	return names;
}

static void stop_following(struct followed *followed)
{
	jit_process_free(followed->process);
	table_deinit(&followed->orphans);
}

static void drop_exited(struct jit_names *names)
{
	array_for_each(followed, &names->exited)
		stop_following(followed);
	array_deinit(&names->exited);
}

void jit_names_free(struct jit_names *names)
{
	if (!names)
		return;
	table_for_each(struct followed, followed, &names->running)
		stop_following(followed);
	table_deinit(&names->running);
	drop_exited(names);
	scope_close(&names->sysroot);
	free(names);
}

/* NULL means no memory. */
static struct followed *follow(struct jit_names *names, uint32_t pid)
{
	struct followed *followed = table_find(&names->running, &pid);

	if (followed)
		return followed;

	const uint32_t identity[] = { pid, names->process_count++ };
	struct jit_process *process = jit_process_new(pid, names->is_live, names->sysroot);

	followed = process ? table_add(&names->running, &pid, NULL) : NULL;
	if (!followed) {
		jit_process_free(process);
		names->out_of_memory = true;
		return NULL;
	}
	/* The versions of named functions are odd. */
	*followed =
		(struct followed){ .pid = pid,
				   .orphan_version = hash_bytes(identity, sizeof(identity)) << 1,
				   .process = process,
				   .orphans = TABLE_OF(struct orphan, location) };
	return followed;
}

static void update(struct jit_names *names, struct followed *followed)
{
	const struct jit_process *process = followed->process;

	followed->has_news |= jit_process_update(followed->process);
	names->out_of_memory |= process->map.code.out_of_memory || process->dump.code.out_of_memory;
}

static void update_for_orphans(struct jit_names *names, struct followed *followed, bool checks_ends)
{
	if (!followed->orphans.count)
		return;

	/* Asked first: until a runtime has ended, the rest of an entry may be on its way. */
	const bool has_ended = checks_ends && !jit_process_is_running(followed->process);

	update(names, followed);
	if (has_ended) {
		jit_file_finish(&followed->process->map);
		jit_file_finish(&followed->process->dump);
	}
}

void jit_names_note_mapping(struct jit_names *names, uint32_t pid, bool is_live,
			    const struct mapping_event *mapping)
{
	const bool is_jitdump = text_starts_with(text_file_name(mapping->path), "jit-") &&
				text_ends_with(mapping->path, ".dump");

	names->is_live = is_live;
	if (!is_jitdump && !mapping_is_anonymous(mapping->path))
		return;

	/* The process may be gone by the time that its samples are named. */
	struct followed *followed = follow(names, pid);

	if (followed && is_jitdump) {
		names->out_of_memory |= !jit_process_set_jitdump(followed->process, mapping->path);
		update(names, followed);
	}
}

void jit_names_note_exit(struct jit_names *names, uint32_t pid)
{
	struct followed *followed = table_find(&names->running, &pid);

	if (!followed)
		return;
	update_for_orphans(names, followed, true);
	if (!followed->orphans.count || !followed->has_news ||
	    !array_push(&names->exited, *followed))
		stop_following(followed);
	table_remove(&names->running, followed);
}

static void name_orphans(struct followed *followed, struct catalog *catalog)
{
	for (uint32_t i = followed->has_news ? followed->orphans.count : 0; i-- > 0;) {
		struct orphan *orphan = table_at(&followed->orphans, i);
		const uint64_t address = catalog_location(catalog, orphan->location)->address;
		/* A map that was written late says nothing of times, so its last line wins. */
		const uint64_t time = followed->process->dump.fd >= 0 ? orphan->time : UINT64_MAX;
		const char *name;
		const struct jit_function *function =
			jit_process_find(followed->process, address, time, &name);

		if (function) {
			finding_offer_symbol(catalog, orphan->location, name, function->start);
			table_remove(&followed->orphans, orphan);
		}
	}
	followed->has_news = false;
}

static void name_orphans_of_exited(struct jit_names *names, struct catalog *catalog)
{
	array_for_each(followed, &names->exited)
		name_orphans(followed, catalog);
	drop_exited(names);
}

static void add_orphan(struct jit_names *names, struct followed *followed, uint32_t location,
		       uint64_t time)
{
	bool added;
	struct orphan *orphan = table_add(&followed->orphans, &location, &added);

	if (!orphan)
		names->out_of_memory = true;
	else if (added)
		orphan->time = time;
}

uint32_t jit_names_add_location(struct jit_names *names, struct catalog *catalog, uint32_t pid,
				uint64_t time, const struct location *location)
{
	struct followed *followed = follow(names, pid);
	struct location versioned = *location;
	const char *name = NULL;

	if (!followed) {
		catalog->out_of_memory = true;
		return 0;
	}

	const struct jit_process *process = followed->process;

	/* Samples come in batches, so this looks at the files once for each. */
	if (!process->update_time || (process->is_live && time > process->update_time))
		update(names, followed);
	name_orphans(followed, catalog);
	name_orphans_of_exited(names, catalog);

	const struct jit_function *function =
		jit_process_find(process, location->address, time, &name);

	versioned.version = function ? function->version : followed->orphan_version;

	const uint32_t id = catalog_add_location(catalog, &versioned);

	if (id && !function)
		add_orphan(names, followed, id, time);
	else if (id && !catalog_naming(catalog, id))
		finding_offer_symbol(catalog, id, name, function->start);
	return id;
}

void jit_names_catch_up(struct jit_names *names, struct catalog *catalog, bool checks_ends)
{
	table_for_each(struct followed, followed, &names->running) {
		update_for_orphans(names, followed, checks_ends);
		name_orphans(followed, catalog);
	}
	name_orphans_of_exited(names, catalog);
	catalog->out_of_memory |= names->out_of_memory;
}

void jit_names_forget(struct jit_names *names)
{
	table_for_each(struct followed, followed, &names->running)
		table_deinit(&followed->orphans);
	drop_exited(names);
}
