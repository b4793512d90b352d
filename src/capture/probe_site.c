#include "capture/probe_site.h"

#include <fcntl.h>
#include <gelf.h>
#include <glob.h>
#include <string.h>

#include "base/cursor.h"
#include "base/near_match.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/image.h"
#include "capture/command.h"
#include "capture/probe_address.h"
#include "capture/probe_flow.h"
#include "capture/probe_timed.h"
#include "unwind/x86/instruction.h"

struct binary_search {
	const char *name;
	char path[PATH_MAX];
};

static int match_mapping(void *context, const struct event *event, struct error *err)
{
	struct binary_search *search = context;

	(void)err;
	if (event->kind != EVENT_MAPPING || search->path[0])
		return 0;

	const char *file = text_file_name(event->mapping.path);
	const char *rest =
		text_starts_with(file, search->name) ? file + strlen(search->name) : NULL;

	if (rest && (!*rest || text_starts_with(rest, ".so")))
		snprintf(search->path, sizeof(search->path), "/proc/%u/root%s", event->pid,
			 event->mapping.path);
	return 0;
}

static bool find_library(struct binary_search *search)
{
	static const char *const folders[] = { "/usr/lib/x86_64-linux-gnu", "/usr/lib64",
					       "/usr/lib", "/usr/local/lib" };

	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		glob_t found;

		/* A name that ends in .so is often a linker script. */
		snprintf(search->path, sizeof(search->path), "%s/%s%s", folders[i], search->name,
			 strstr(search->name, ".so") ? "" : ".so.*");
		if (glob(search->path, 0, NULL, &found) != 0)
			continue;
		snprintf(search->path, sizeof(search->path), "%s", found.gl_pathv[0]);
		globfree(&found);
		return true;
	}
	return false;
}

int probe_find_binary(struct probe *probe, const char *name, const id_list *pids, struct error *err)
{
	struct binary_search search = { name };

	if (!strchr(name, '/'))
		array_for_each(pid, pids)
			procfs_describe(*pid, 0, &(struct event_sink){ match_mapping, &search },
					err);
	if (!search.path[0] && (strchr(name, '/') || access(name, F_OK) == 0))
		snprintf(search.path, sizeof(search.path), "%s%s", strchr(name, '/') ? "" : "./",
			 name);
	if (!search.path[0] && find_program(name, search.path) < 0 && !find_library(&search))
		return error_set(err, -ENOENT, "cannot find the binary \"%s\"; give its path",
				 name);
	probe->path = strdup(search.path);
	return probe->path ? 0 : error_no_memory(err);
}

/* 0 if no segment with these flags has the address in the file. */
static uint64_t file_offset_of(const struct image *image, uint64_t address, uint32_t flags)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(image_elf(image), i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & flags) &&
		    address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

int probe_add_site(struct probe *probe, const struct image *image, uint64_t address,
		   struct probe_site site, struct error *err)
{
	site.file_offset = file_offset_of(image, address, PF_X);
	if (!site.file_offset)
		return error_set(err, -EINVAL, "%s does not lie in the code of %s", probe->text,
				 site.path);
	return array_push(&probe->sites, site) ? 0 : error_no_memory(err);
}

static int find_address(const struct probe *probe, struct image *image, const char *path,
			const char *name, entry_list *entries, struct error *err)
{
	char *end;
	const uint64_t address = strtoull(name, &end, 16);

	if (*end)
		return error_usage(err, "\"%s\" is no address; give one such as 0x1a40", name);
	if (!file_offset_of(image, address, PF_X))
		return error_set(err, -EINVAL, "%s does not lie in the code of %s", probe->text,
				 probe->path);
	if (probe_address_check(image, path, address, err) < 0)
		return err->code;
	return array_push(entries, address) ? 0 : error_no_memory(err);
}

static int find_function(struct probe *probe, struct image *image, const char *name,
			 const id_list *pids, struct error *err)
{
	AUTO_ARRAY entry_list entries = { 0 };
	AUTO_FREE char *whole_path = realpath(probe->path, NULL);
	const char *path = whole_path ?: probe->path;

	if (text_starts_with(name, "0x") ? find_address(probe, image, path, name, &entries, err)
					 : probe_function_find(image, path, name, &entries, err))
		return err->code;
	array_for_each(entry, &entries)
		if (probe_entry_check(image, path, *entry, err) < 0)
			return err->code;
	if (probe->measure != MEASURE_HITS)
		return probe_time_functions(probe, image, path, &entries, pids, err);
	array_for_each(entry, &entries) {
		const struct probe_site site = { .path = probe->path,
						 .role.convention =
							 probe_convention(image, *entry) };

		if (probe_add_site(probe, image, *entry, site, err) < 0)
			return err->code;
	}
	return 0;
}

#define NOTE_STAPSDT 3

static struct cursor take_padded(struct cursor *notes, uint32_t size)
{
	const struct cursor field = cursor_slice(notes, size);

	cursor_take(notes, MIN(-size % 4, notes->left));
	return field;
}

/* A marker is a nop. Its note goes stale when a tool rewrites the code. */
static int add_marker(struct probe *probe, struct image *image, uint64_t address,
		      uint64_t semaphore, struct error *err)
{
	struct instruction marker;

	if (!instruction_decode(image, address, &marker) ||
	    marker.decoded.mnemonic != ZYDIS_MNEMONIC_NOP)
		return error_set(
			err, -EINVAL,
			"%s is not where the notes of %s say, so a probe could corrupt the program; rebuild it",
			probe->text, probe->path);
	return probe_add_site(
		probe, image, address,
		(struct probe_site){ .semaphore_offset =
					     semaphore ? file_offset_of(image, semaphore, PF_W) : 0,
				     .path = probe->path },
		err);
}

/* A marker that was inlined has a note for each copy. */
static int find_markers(struct probe *probe, struct image *image, const char *wanted,
			struct error *err)
{
	const char *wanted_name = strchr(wanted, ':') + 1;
	const size_t provider_length = wanted_name - 1 - wanted;
	struct near_match names = { wanted_name };
	struct image_section section = { 0 };

	image_section(image, ".note.stapsdt", &section);
	for (struct cursor notes = cursor_over(section.bytes, section.size); notes.left;) {
		const uint32_t owner_size = cursor_u32(&notes), size = cursor_u32(&notes);
		const uint32_t type = cursor_u32(&notes);

		take_padded(&notes, owner_size);

		struct cursor note = take_padded(&notes, size);
		const uint64_t address = cursor_u64(&note);

		cursor_take(&note, sizeof(uint64_t));

		const uint64_t semaphore = cursor_u64(&note);
		const char *provider = cursor_string(&note), *name = cursor_string(&note);

		if (note.failed || type != NOTE_STAPSDT || strlen(provider) != provider_length ||
		    strncmp(provider, wanted, provider_length) != 0)
			continue;
		near_match_offer(&names, name);
		if (strcmp(name, wanted_name) == 0 &&
		    add_marker(probe, image, address, semaphore, err) < 0)
			return err->code;
	}
	if (probe->sites.count)
		return 0;
	return error_set(err, -ENOENT, "%s has no USDT marker \"%s\"%s", probe->path, wanted,
			 *near_match_hint(&names) ? names.text : "; `readelf -n` lists them");
}

int probe_open_image(const char *path, struct image **image, struct error *err)
{
	const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return error_system(err, -errno, "cannot open %s", path);
	if (image_open(fd, image, err) < 0)
		return error_set(err, err->code, "cannot probe %s: %s", path, err->message);
	return 0;
}

int probe_find_sites(struct probe *probe, const char *name, bool is_usdt, const id_list *pids,
		     struct error *err)
{
	AUTO(image_release) struct image *image = NULL;

	if (probe_open_image(probe->path, &image, err) < 0)
		return err->code;
	return is_usdt ? find_markers(probe, image, name, err)
		       : find_function(probe, image, name, pids, err);
}
