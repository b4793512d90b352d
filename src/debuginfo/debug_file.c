#include "debuginfo/debug_file.h"

#include <limits.h>
#include <stdarg.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/text.h"
#include "binary/untrusted_file.h"

#define SYSTEM_FOLDER "/usr/lib/debug"
#define CHECKSUMMED_SIZE_MAX (UINT64_C(4) << 30)

/* A walk over the places where a file may be, up to the first that `accept` takes. */
struct search {
	const struct debug_places *places;
	const struct build_id *id;
	debug_file_test *accept;
	void *context;
	struct debug_file found;
};

/* What proves that a file belongs to a binary: its build id, or else its debug link's checksum. */
struct proof {
	const struct build_id *id;
	const char *link; /* NULL if the binary has none */
	uint32_t checksum;
	bool needs_dwarf, has_seen_symbols;
};

void debug_file_deinit(struct debug_file *file)
{
	image_free(file->image);
	free(file->path);
	*file = (struct debug_file){ 0 };
}

bool image_has_dwarf(const struct image *image)
{
	return image_has_section(image, ".debug_info") || image_has_section(image, ".zdebug_info");
}

static bool has_checksum(int fd, uint32_t expected)
{
	uint8_t piece[64 * 1024];
	uLong checksum = 0;
	size_t size;

	if ((uint64_t)lseek(fd, 0, SEEK_END) > CHECKSUMMED_SIZE_MAX)
		return false;
	for (uint64_t at = 0; (size = read_at(fd, piece, sizeof(piece), at)); at += size)
		checksum = crc32(checksum, piece, size);
	return checksum == expected;
}

static bool accept_debug_file(void *context, struct image *image)
{
	struct proof *proof = context;
	const bool has_dwarf = image_has_dwarf(image);

	if ((!has_dwarf && !image_has_section(image, ".symtab")) ||
	    !build_id_equal(image_build_id(image), proof->id) ||
	    (!proof->id->size && !(proof->link && has_checksum(image_fd(image), proof->checksum))))
		return false;
	proof->has_seen_symbols = true;
	return has_dwarf || !proof->needs_dwarf;
}

static void try_file(struct search *search, int root, const char *path)
{
	AUTO(image_release) struct image *image = NULL;
	const int fd = untrusted_open(root, path);
	struct error err;

	if (fd < 0 || image_open(fd, &image, &err) < 0)
		return;

	AUTO_FREE char *copy = strdup(path);

	if (copy && search->accept(search->context, image))
		search->found = (struct debug_file){ take_pointer(image), take_pointer(copy) };
}

static void try_path(struct search *search, int root, const char *format, ...) PRINTF_LIKE(3);

static void try_path(struct search *search, int root, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);

	const bool fits = (size_t)vsnprintf(path, sizeof(path), format, args) < sizeof(path);

	va_end(args);
	if (fits && !search->found.image)
		try_file(search, root, path);
}

/* The length of a path's folder, with its last slash. */
static int folder_length(const char *path)
{
	return (int)(text_file_name(path) - path);
}

static void try_build_id(struct search *search)
{
	const struct debug_places *places = search->places;
	char id[BUILD_ID_TEXT_SIZE];

	if (!search->id->size)
		return;
	build_id_format(search->id, id);
	for (const char *const *folder = places->folders; folder && *folder; folder++)
		try_path(search, OWN_ROOT, "%s/.build-id/%.2s/%s.debug", *folder, id, id + 2);
	for (size_t i = 0; i < places->root_count; i++)
		try_path(search, places->roots[i], SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", id,
			 id + 2);
}

/* The places where gdb looks for a debug link's file, and the top of each debug folder. */
static void try_name(struct search *search, const char *binary_path, const char *name,
		     const char *suffix)
{
	const struct debug_places *places = search->places;
	const int length = folder_length(binary_path);

	for (const char *const *folder = places->folders; folder && *folder; folder++) {
		try_path(search, OWN_ROOT, "%s/%s%s", *folder, name, suffix);
		try_path(search, OWN_ROOT, "%s/%.*s%s%s", *folder, length, binary_path, name,
			 suffix);
	}
	for (size_t i = 0; i < places->root_count; i++) {
		const int root = places->roots[i];

		try_path(search, root, "%.*s%s%s", length, binary_path, name, suffix);
		try_path(search, root, "%.*s.debug/%s%s", length, binary_path, name, suffix);
		try_path(search, root, SYSTEM_FOLDER "/%.*s%s%s", length, binary_path, name,
			 suffix);
	}
}

static void read_debug_link(struct image *binary, struct proof *proof)
{
	struct image_section section;

	if (!binary || !image_section(binary, ".gnu_debuglink", &section))
		return;

	struct cursor link = cursor_over(section.bytes, section.size);
	const char *name = cursor_string(&link);

	cursor_take(&link, -(strlen(name) + 1) % sizeof(proof->checksum));
	proof->checksum = cursor_u32(&link);
	proof->link = link.failed ? NULL : text_file_name(name);
}

static struct debug_file find_proven(const struct debug_places *places, const char *binary_path,
				     struct proof *proof)
{
	struct search search = { places, proof->id, accept_debug_file, proof };

	try_build_id(&search);
	if (proof->link)
		try_name(&search, binary_path, proof->link, "");
	if (proof->id->size) {
		try_name(&search, binary_path, text_file_name(binary_path), ".debug");
		try_name(&search, binary_path, text_file_name(binary_path), "");
	}
	return search.found;
}

struct debug_file debug_file_find(const struct debug_places *places, const char *binary_path,
				  const struct build_id *id, struct image *binary)
{
	struct proof proof = { .id = id, .needs_dwarf = true };

	read_debug_link(binary, &proof);

	const struct debug_file found = find_proven(places, binary_path, &proof);

	if (found.image || !proof.has_seen_symbols ||
	    (binary && image_has_section(binary, ".symtab")))
		return found;
	proof.needs_dwarf = false;
	return find_proven(places, binary_path, &proof);
}

/* A link is absolute, or relative to `folder`. Either way the file may have moved with its user. */
static void try_link(struct search *search, const char *user_path, const char *folder,
		     const char *link)
{
	for (size_t i = 0; i < search->places->root_count; i++) {
		const int root = search->places->roots[i];

		if (link[0] == '/') {
			try_path(search, root, "%s", link);
			continue;
		}
		if (folder)
			try_path(search, root, "%s/%s", folder, link);
		try_path(search, root, "%.*s%s", folder_length(user_path), user_path, link);
	}
	try_name(search, user_path, text_file_name(link), "");
}

static void read_id(struct cursor *bytes, uint64_t size, struct build_id *id)
{
	*id = (struct build_id){ .size = MIN(MIN(size, bytes->left), BUILD_ID_MAX) };
	if (id->size)
		memcpy(id->bytes, bytes->at, id->size);
}

/* DWARF 5 has the same section in both files, and a checksum in place of a build id. */
static const char *read_supplement(struct image *image, bool is_shared_file, struct build_id *id)
{
	struct image_section section;

	if (!image_section(image, ".debug_sup", &section))
		return NULL;

	struct cursor link = cursor_over(section.bytes, section.size);

	cursor_take(&link, sizeof(uint16_t)); /* its version */
	if (cursor_u8(&link) != is_shared_file)
		return NULL;

	const char *path = cursor_string(&link);
	const uint64_t id_size = cursor_uleb(&link);

	read_id(&link, id_size, id);
	return path;
}

const char *debug_shared_link(struct image *image, struct build_id *id)
{
	struct image_section section;

	if (!image_section(image, ".gnu_debugaltlink", &section))
		return read_supplement(image, false, id);

	struct cursor link = cursor_over(section.bytes, section.size);
	const char *path = cursor_string(&link);

	read_id(&link, link.left, id);
	return path;
}

static bool accept_shared_file(void *context, struct image *image)
{
	const struct build_id *wanted = context;
	struct build_id id = *image_build_id(image);

	read_supplement(image, true, &id);
	return id.size && build_id_equal(&id, wanted);
}

struct debug_file debug_file_find_shared(const struct debug_places *places, const char *user_path,
					 const char *link, const struct build_id *id)
{
	struct build_id wanted = *id;
	struct search search = {
		.places = places, .id = id, .accept = accept_shared_file, .context = &wanted
	};
	/* A file under .build-id is often a symlink, and its own links start at the target. */
	AUTO_FREE char *real_path = realpath(user_path, NULL);

	try_build_id(&search);
	try_link(&search, user_path, NULL, link);
	if (real_path)
		try_link(&search, real_path, NULL, link);
	return search.found;
}

struct debug_file debug_file_find_split(const struct debug_places *places, const char *user_path,
					const char *compile_folder, const char *link,
					debug_file_test *accept, void *context)
{
	struct search search = { .places = places, .accept = accept, .context = context };

	try_link(&search, user_path, compile_folder, link);
	return search.found;
}
