#include "unwind/rule_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/scope.h"

/* Raise this when the same binary would give another table. */
#define RULES_VERSION 17
/* Less code than this is quicker to read again than to look up. */
#define MIN_CODE_SIZE (128 * 1024)
#define MAX_CACHE_BYTES (256 << 20)

/* The table's words follow, and then the ranges of the functions. */
struct file_header {
	uint64_t checksum; /* of both */
	uint32_t word_count, row_count, rule_count, bare_size;
	struct address_range advised;
	uint64_t function_count;
};

static uint64_t checksum_of(const uint64_t *words, size_t word_count, const range_list *functions)
{
	return hash_bytes(words, word_count * sizeof(uint64_t)) ^
	       (functions->count
			? hash_bytes(functions->items, functions->count * sizeof(*functions->items))
			: 0);
}

static bool is_private(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 022);
}

/* Makes the folder only inside one that this user owns: under sudo, HOME may be another's. */
static int open_own_folder(int parent, const char *name)
{
	struct stat status;

	if (fstat(parent, &status) != 0 || status.st_uid != geteuid())
		return -1;
	mkdirat(parent, name, 0700);
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_cache(void)
{
	const char *chosen = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
	const bool is_chosen = chosen && chosen[0] == '/';
	AUTO_CLOSE int top = open(is_chosen ? chosen : home ?: "", O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int base = is_chosen ? take_fd(&top) : open_own_folder(top, ".cache");
	AUTO_CLOSE int cache = open_own_folder(base, "lbrstack");

	return is_private(cache) ? take_fd(&cache) : -1;
}

/* Any file can claim any build id, so the name covers its unwind data and its time too. */
static bool name_file(struct image *image, char name[NAME_MAX])
{
	static const char *const sections[] = { ".eh_frame", ".debug_frame", ".gopclntab" };
	const struct address_range code = rule_table_span(image);
	const struct image_symbol *symbols;
	char build_id[BUILD_ID_TEXT_SIZE];

	if (!image_build_id(image)->size || code.end - code.start < MIN_CODE_SIZE)
		return false;

	uint64_t facts[5 + COUNT_OF(sections)] = { RULES_VERSION, code.start, code.end,
						   image_symbols(image, &symbols),
						   image_stamp(image) };

	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		struct image_section section;

		if (image_section(image, sections[i], &section))
			facts[5 + i] = hash_bytes(section.bytes, section.size);
	}
	snprintf(name, NAME_MAX, "%s-%016" PRIx64 ".rules",
		 build_id_format(image_build_id(image), build_id),
		 hash_bytes(facts, sizeof(facts)));
	return true;
}

static bool load(int cache, const char *name, struct image *image, struct rule_table *table)
{
	AUTO_CLOSE int fd = openat(cache, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct file_header header;
	struct stat status;

	if (!is_private(fd) || fstat(fd, &status) != 0 ||
	    read(fd, &header, sizeof(header)) != sizeof(header))
		return false;

	const size_t size = header.word_count * sizeof(uint64_t);
	const size_t functions_size = header.function_count * sizeof(struct address_range);

	if (!size || header.function_count > UINT32_MAX ||
	    (size_t)status.st_size != sizeof(header) + size + functions_size)
		return false;

	AUTO_FREE uint64_t *words = malloc(size);
	AUTO_ARRAY range_list functions = { 0 };

	if (!words || !array_extend(&functions, header.function_count) ||
	    read(fd, words, size) != (ssize_t)size ||
	    read(fd, functions.items, functions_size) != (ssize_t)functions_size ||
	    checksum_of(words, header.word_count, &functions) != header.checksum)
		return false;
	*image_found_functions(image) = functions;
	functions.items = NULL;
	futimens(fd, NULL);
	*table =
		(struct rule_table){ rule_table_span(image), take_pointer(words), header.word_count,
				     header.row_count,	     header.rule_count,	  header.bare_size,
				     header.advised };
	return true;
}

/* Deletes the least recently used file if the cache is too large. Returns whether it did. */
static bool evict_one(int cache)
{
	AUTO_CLOSE int fd = openat(cache, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *folder = fdopendir(fd);
	char oldest[NAME_MAX + 1] = "";
	time_t oldest_time = 0;
	uint64_t total = 0;

	if (!folder)
		return false;
	take_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		struct stat status;

		if (!strstr(entry->d_name, ".rules") ||
		    fstatat(cache, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
			continue;
		total += status.st_size;
		if (!oldest[0] || status.st_mtime < oldest_time) {
			oldest_time = status.st_mtime;
			snprintf(oldest, sizeof(oldest), "%s", entry->d_name);
		}
	}
	return total > MAX_CACHE_BYTES && unlinkat(cache, oldest, 0) == 0;
}

static void save(int cache, const char *name, const struct rule_table *table,
		 const range_list *functions)
{
	const size_t size = table->word_count * sizeof(uint64_t);
	const size_t functions_size = functions->count * sizeof(*functions->items);
	const struct file_header header = { checksum_of(table->words, table->word_count, functions),
					    table->word_count,
					    table->row_count,
					    table->rule_count,
					    table->bare_size,
					    table->advised,
					    functions->count };
	char draft[NAME_MAX + 16];

	snprintf(draft, sizeof(draft), "%s.%d", name, getpid());

	AUTO_CLOSE int fd = openat(cache, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return;
	if (write(fd, &header, sizeof(header)) != sizeof(header) ||
	    write(fd, table->words, size) != (ssize_t)size ||
	    write(fd, functions->items, functions_size) != (ssize_t)functions_size ||
	    renameat(cache, draft, cache, name) != 0)
		unlinkat(cache, draft, 0);
	while (evict_one(cache))
		;
}

bool rule_cache_get(struct rule_table *table, struct image *image,
		    const struct rule_advisor *advisor)
{
	char name[NAME_MAX];
	AUTO_CLOSE int cache = name_file(image, name) ? open_cache() : -1;

	if (cache >= 0 && load(cache, name, image, table))
		return true;
	if (!rule_table_build(table, image, advisor))
		return false;
	if (cache >= 0)
		save(cache, name, table, image_found_functions(image));
	return true;
}

void rule_cache_put(const struct rule_table *table, struct image *image)
{
	char name[NAME_MAX];
	AUTO_CLOSE int cache = image_is_intact(image) && name_file(image, name) ? open_cache() : -1;

	if (cache >= 0)
		save(cache, name, table, image_found_functions(image));
}
