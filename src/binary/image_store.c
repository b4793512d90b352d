#include "binary/image_store.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "binary/image_search.h"

#define DELETED_SUFFIX " (deleted)"

struct stored_binary {
	struct binary binary;
	uint32_t holders;
	char path[];
};

/* One way to ask for a binary: by what a mapping says of it, or by what its module does. */
struct alias_key {
	uint64_t path_hash;
	uint64_t device, inode, variant;
	uint8_t build_id[BUILD_ID_MAX];
	uint16_t kind; /* MODULE_UNKNOWN for a mapping */
	uint16_t is_low;
};

struct alias {
	struct alias_key key;
	struct stored_binary *stored; /* NULL if a search for the module has failed */
	bool is_final;		      /* another process would not help to find the file */
};

struct image_store {
	struct image_search search;
	bool is_live;
	uint32_t last_id;
	ARRAY(struct stored_binary *) binaries;
	struct table aliases;
};

struct image_store *image_store_new(const struct image_store_options *options)
{
	struct image_store *store = calloc(1, sizeof(*store));

	if (!store)
		return NULL;
	image_search_init(&store->search, options->sysroot);
	store->is_live = options->is_live;
	store->aliases = TABLE_OF(struct alias, key);
	return store;
}

static void free_binary(struct stored_binary *stored)
{
	image_free(stored->binary.image);
	free(stored);
}

void image_store_free(struct image_store *store)
{
	if (!store)
		return;
	array_for_each(stored, &store->binaries)
		free_binary(*stored);
	array_deinit(&store->binaries);
	table_deinit(&store->aliases);
	image_search_deinit(&store->search);
	free(store);
}

static struct alias_key key_of(const struct binary *binary)
{
	struct alias_key key = { .path_hash = hash_bytes(binary->path, strlen(binary->path)),
				 .variant = binary->variant,
				 .kind = binary->kind };

	memcpy(key.build_id, binary->build_id.bytes, sizeof(key.build_id));
	return key;
}

static bool is_usable(struct stored_binary *stored)
{
	return stored && (!stored->binary.image || image_is_intact(stored->binary.image));
}

/* Returns the stored equal of `binary`, whose image it takes over. NULL means no memory. */
static struct stored_binary *intern(struct image_store *store, const struct binary *binary)
{
	AUTO(image_release) struct image *image = binary->image;
	const struct alias_key key = key_of(binary);
	const size_t path_size = strlen(binary->path) + 1;
	struct alias *alias = table_add(&store->aliases, &key, NULL);

	if (!alias || !array_reserve(&store->binaries, 1))
		return NULL;
	if (is_usable(alias->stored))
		return alias->stored;

	struct stored_binary *stored = calloc(1, sizeof(*stored) + path_size);

	if (!stored)
		return NULL;
	stored->binary = *binary;
	stored->binary.path = memcpy(stored->path, binary->path, path_size);
	stored->binary.image = take_pointer(image);
	stored->binary.id = ++store->last_id;
	store->binaries.items[store->binaries.count++] = stored;
	alias->stored = stored;
	return stored;
}

/*
 * A mapping keeps its inode's number from being used again. So once a file has been as it is now, a
 * live mapping with its number is of this very file. File times lag by up to a clock tick.
 */
static uint64_t time_of_settling(const struct image *image)
{
	struct timespec tick;
	struct stat status;

	if (fstat(image_fd(image), &status) != 0 || clock_getres(CLOCK_REALTIME_COARSE, &tick) != 0)
		return 0;

	const uint64_t changed = nanoseconds_of(status.st_ctim) + 2 * nanoseconds_of(tick);
	const uint64_t date = clock_read(CLOCK_REALTIME), now = clock_now();

	return now - MIN(date - MIN(changed, date), now);
}

/* At each mapping, since the file may have been another one in between. */
static void settle(const struct image_store *store, struct binary *binary)
{
	if (store->is_live && binary->image && !binary->build_id.size)
		binary->settled_time = MAX(binary->settled_time, time_of_settling(binary->image));
}

static struct stored_binary *intern_image(struct image_store *store, const char *path,
					  struct image *image)
{
	const struct build_id *id = image_build_id(image);
	struct binary binary = { path, MODULE_ELF, *id, id->size ? 0 : image_stamp(image), image };

	settle(store, &binary);

	struct stored_binary *stored = intern(store, &binary);

	if (stored)
		stored->binary.settled_time = MAX(stored->binary.settled_time, binary.settled_time);
	return stored;
}

/* A binary may stand for an equal file that is not held open, whose number can be used again. */
static bool holds_inode(const struct binary *binary, const struct wanted_image *wanted)
{
	struct stat status;

	return !binary->image || binary->build_id.size || !wanted->inode ||
	       (fstat(image_fd(binary->image), &status) == 0 &&
		(uint32_t)status.st_ino == (uint32_t)wanted->inode);
}

static struct stored_binary *intern_jit(struct image_store *store)
{
	return intern(store, &(struct binary){ "[jit]", MODULE_JIT });
}

static struct stored_binary *intern_unread(struct image_store *store,
					   const struct wanted_image *wanted)
{
	return intern(store, &(struct binary){ wanted->path, MODULE_BY_OFFSET, wanted->build_id,
					       wanted->build_id.size ? 0 : wanted->inode });
}

bool mapping_is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon",    "[anon",	       "[heap]", "[stack",
						"/dev/zero", "/anon_hugepage", "/SYSV" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(path, prefixes[i]))
			return true;
	return !*path;
}

/* Sets all of an alias but its key. */
static void search_mapped_file(struct image_store *store, const struct wanted_image *wanted,
			       struct alias *found)
{
	struct image *image = NULL;
	const int result = image_search_open(&store->search, wanted, &image);

	found->is_final = result != -ENOENT || !wanted->pid;
	/* Runtimes that keep code unwritable map one memfd or unlinked file twice. */
	if (result == 0)
		found->stored = intern_image(store, wanted->path, image);
	else if (result == -ENOMEM)
		found->stored = NULL;
	else if (result == -ENOEXEC ||
		 (text_starts_with(wanted->path, "/memfd:") && !wanted->build_id.size))
		found->stored = intern_jit(store);
	else
		found->stored = intern_unread(store, wanted);
}

static struct stored_binary *find_mapped_file(struct image_store *store,
					      const struct wanted_image *wanted, uint64_t device)
{
	struct alias found = { .key = key_of(&(struct binary){ wanted->path, MODULE_UNKNOWN,
							       wanted->build_id }) };

	found.key.device = device;
	found.key.variant = wanted->build_id.size ? 0 : wanted->profile_date;
	found.key.inode = wanted->inode;
	found.key.is_low = wanted->path[0] == '[' && wanted->mapped.end <= UINT32_MAX;

	struct alias *alias = table_find(&store->aliases, &found.key);

	if (alias && alias->is_final && is_usable(alias->stored) &&
	    holds_inode(&alias->stored->binary, wanted)) {
		settle(store, &alias->stored->binary);
		return alias->stored;
	}
	search_mapped_file(store, wanted, &found);
	if (!found.stored || !(alias = table_add(&store->aliases, &found.key, NULL)))
		return NULL;
	*alias = found;
	return found.stored;
}

struct binary *image_store_map(struct image_store *store, uint32_t pid,
			       const struct mapping_event *mapping, uint64_t *address)
{
	const uint64_t size = mapping->end - mapping->start;
	char path[PATH_MAX];
	const struct wanted_image wanted = { .path = path,
					     .build_id = mapping->build_id,
					     .inode = mapping->inode,
					     .pid = store->is_live ? pid : 0,
					     .mapped = { mapping->start, mapping->end },
					     .is_from_perf_data = !store->is_live && size,
					     .profile_date = mapping->profile_date };

	snprintf(path, sizeof(path), "%s", mapping->path);
	if (text_ends_with(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';

	/* The kernel gives a special mapping's address as its offset. */
	const uint64_t file_offset = path[0] == '[' ? 0 : mapping->file_offset;
	struct stored_binary *stored = mapping_is_anonymous(path)
					       ? intern_jit(store)
					       : find_mapped_file(store, &wanted, mapping->device);

	*address = file_offset;
	if (stored && stored->binary.image && size &&
	    !image_mapping_address(stored->binary.image, file_offset, size, address))
		stored = intern_unread(store, &wanted);
	if (!stored)
		return NULL;
	if (stored->binary.kind == MODULE_JIT)
		*address = mapping->start;
	stored->holders++;
	return &stored->binary;
}

void binary_drop(struct binary *binary)
{
	if (binary)
		((struct stored_binary *)binary)->holders--;
}

void image_store_trim(struct image_store *store)
{
	uint32_t containers = 0;
	size_t kept = 0;

	for (uint32_t i = store->aliases.count; i-- > 0;) {
		struct alias *alias = table_at(&store->aliases, i);

		if (!alias->stored || !alias->stored->holders)
			table_remove(&store->aliases, alias);
	}
	array_for_each(stored, &store->binaries) {
		if ((*stored)->holders)
			store->binaries.items[kept++] = *stored;
		else
			free_binary(*stored);
	}
	store->binaries.count = kept;
	/* The debug files of a binary that is still in use may be needed at any time. */
	array_for_each(stored, &store->binaries)
		if ((*stored)->binary.image)
			containers |=
				image_search_containers_of(&store->search, (*stored)->binary.image);
	image_search_forget_containers(&store->search, containers);
}

uint32_t binary_add_module(const struct binary *binary, struct catalog *catalog)
{
	const struct module module = { catalog_add_string(catalog, binary->path), binary->kind,
				       binary->build_id, binary->variant };

	return catalog_add_module(catalog, &module);
}

struct image *image_store_find(struct image_store *store, const struct catalog *catalog,
			       uint32_t module)
{
	const struct module *entry = catalog_module(catalog, module);
	const struct wanted_image wanted = { .path = catalog_string(catalog, entry->path),
					     .build_id = entry->build_id,
					     .stamp = entry->variant };
	const struct alias_key key =
		key_of(&(struct binary){ wanted.path, MODULE_ELF, wanted.build_id, wanted.stamp });
	const bool can_be_proven =
		entry->build_id.size || (entry->kind == MODULE_ELF && entry->variant);
	struct image *image = NULL;

	if ((entry->kind != MODULE_ELF && entry->kind != MODULE_BY_OFFSET) || !can_be_proven)
		return NULL;

	const struct alias *alias = table_find(&store->aliases, &key);

	if (alias)
		return alias->stored ? alias->stored->binary.image : NULL;
	if (image_search_open(&store->search, &wanted, &image) < 0) {
		table_add(&store->aliases, &key, NULL);
		return NULL;
	}

	const struct stored_binary *stored = intern_image(store, wanted.path, image);

	return stored ? stored->binary.image : NULL;
}

size_t image_store_roots(const struct image_store *store, const int **roots)
{
	*roots = store->search.roots;
	return store->search.root_count;
}
