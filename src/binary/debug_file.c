#include "binary/debug_file.h"

#include <limits.h>
#include <stdarg.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/text.h"
#include "binary/untrusted_file.h"

#define SYSTEM_FOLDER "/usr/lib/debug"
#define CHECKSUMMED_SIZE_MAX (UINT64_C(4) << 30)

/* A walk over candidates, which ends when `visit` has set `is_done`. */
struct search {
	const struct debug_places *places;
	void (*visit)(struct search *search, int fd, const char *path);
	bool is_done;

	const struct build_id *id;
	bool has_checksum, takes_any_content;
	uint32_t checksum;
	struct debug_file found;

	bool (*accept)(void *context, struct image *image);
	void *context;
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

struct image *debug_image_open(int fd, const struct build_id *id)
{
	AUTO(image_release) struct image *image = NULL;
	struct error err;

	if (image_open(fd, &image, &err) < 0 || !build_id_equal(image_build_id(image), id))
		return NULL;
	return take_pointer(image);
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

static void visit_debug_file(struct search *search, int fd, const char *path)
{
	AUTO(image_release) struct image *image = debug_image_open(fd, search->id);

	if (!image ||
	    (!search->id->size && (!search->has_checksum || !has_checksum(fd, search->checksum))))
		return;
	search->is_done = search->takes_any_content || image_has_dwarf(image);
	if (search->is_done || (!search->found.image && image_has_section(image, ".symtab"))) {
		debug_file_deinit(&search->found);
		search->found.path = strdup(path);
		if (search->found.path)
			search->found.image = take_pointer(image);
	}
}

static void try_path(struct search *search, int root, const char *format, ...) PRINTF_LIKE(3);

static void try_path(struct search *search, int root, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);

	const bool fits = (size_t)vsnprintf(path, sizeof(path), format, args) < sizeof(path);

	va_end(args);

	const int fd = fits && !search->is_done ? untrusted_open(root, path) : -1;

	if (fd >= 0)
		search->visit(search, fd, path);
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

static void try_debug_link(struct search *search, const char *binary_path, struct image *binary)
{
	struct image_section section;

	if (!binary || !image_section(binary, ".gnu_debuglink", &section))
		return;

	struct cursor link = cursor_over(section.bytes, section.size);
	const char *name = cursor_string(&link);

	cursor_take(&link, -(strlen(name) + 1) % sizeof(search->checksum));
	search->checksum = cursor_u32(&link);
	search->has_checksum = !link.failed;
	if (search->has_checksum)
		try_name(search, binary_path, text_file_name(name), "");
}

struct debug_file debug_file_find(const struct debug_places *places, const char *binary_path,
				  const struct build_id *id, struct image *binary)
{
	struct search search = { .places = places, .visit = visit_debug_file, .id = id };

	try_build_id(&search);
	try_debug_link(&search, binary_path, binary);
	if (id->size) {
		try_name(&search, binary_path, text_file_name(binary_path), ".debug");
		try_name(&search, binary_path, text_file_name(binary_path), "");
	}
	return search.found;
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

const char *debug_shared_link(struct image *image, struct build_id *id)
{
	struct image_section section;

	if (!image_section(image, ".gnu_debugaltlink", &section))
		return NULL;

	struct cursor link = cursor_over(section.bytes, section.size);
	const char *path = cursor_string(&link);

	*id = (struct build_id){ .size = MIN(link.left, BUILD_ID_MAX) };
	memcpy(id->bytes, link.at, id->size);
	return path;
}

struct debug_file debug_file_find_shared(const struct debug_places *places, const char *user_path,
					 const char *link, const struct build_id *id)
{
	struct search search = {
		.places = places, .visit = visit_debug_file, .id = id, .takes_any_content = true
	};
	/* A file under .build-id is often a symbolic link, and its own links start at the target.
	 */
	AUTO_FREE char *real_path = realpath(user_path, NULL);

	try_build_id(&search);
	try_link(&search, user_path, NULL, link);
	if (real_path)
		try_link(&search, real_path, NULL, link);
	return search.found;
}

static void visit_split_file(struct search *search, int fd, const char *path)
{
	struct image *image;
	struct error err;

	(void)path;
	if (image_open(fd, &image, &err) < 0)
		return;
	search->is_done = search->accept(search->context, image);
	if (!search->is_done)
		image_free(image);
}

bool debug_file_find_split(const struct debug_places *places, const char *user_path,
			   const char *compile_folder, const char *link,
			   bool (*accept)(void *context, struct image *image), void *context)
{
	struct search search = {
		.places = places, .visit = visit_split_file, .accept = accept, .context = context
	};

	try_link(&search, user_path, compile_folder, link);
	return search.is_done;
}
