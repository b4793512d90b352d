#include "report/binary_choice.h"

#include <limits.h>

#include "base/log.h"
#include "base/text.h"
#include "binary/untrusted_file.h"

void binary_choice_deinit(struct binary_choice *choice)
{
	image_free(choice->opened);
	free(choice->is_binary);
}

static const char *path_of(const struct catalog *catalog, uint32_t module)
{
	return catalog_string(catalog, catalog_module(catalog, module)->path);
}

static bool is_file(const struct catalog *catalog, uint32_t module)
{
	const enum module_kind kind = catalog_module(catalog, module)->kind;

	return (kind == MODULE_ELF || kind == MODULE_BY_OFFSET) &&
	       path_of(catalog, module)[0] != '[';
}

/* By its name, since the file may be on another machine. */
static bool is_program(const struct catalog *catalog, uint32_t module)
{
	const char *name = catalog_module_name(catalog, module);

	return is_file(catalog, module) && !text_ends_with(name, ".so") && !strstr(name, ".so.");
}

/* How many branches lead into each module. NULL means no memory. */
static uint64_t *count_by_module(const struct branch_findings *findings)
{
	const struct catalog *catalog = findings->view->catalog;
	uint64_t *counts = calloc(catalog->modules.count, sizeof(*counts));

	for (size_t i = 0; counts && i < findings->branches.count; i++) {
		const struct branch_row *row = &findings->branches.items[i];

		counts[catalog_location(catalog, row->to)->module] += row->sums.count;
	}
	return counts;
}

/* 0 if there is none. */
static uint32_t busiest_program(const struct catalog *catalog, const uint64_t *counts)
{
	uint32_t busiest = 0, programs = 0;

	for (uint32_t module = 1; module < catalog->modules.count; module++) {
		if (!counts[module] || !is_program(catalog, module))
			continue;
		programs++;
		if (!busiest || counts[module] > counts[busiest])
			busiest = module;
	}
	if (programs > 1)
		log_notice("%u programs ran, and %s has the most branches; --binary picks another",
			   programs, path_of(catalog, busiest));
	return busiest;
}

static int open_binary(struct binary_choice *choice, const char *path, struct error *err)
{
	const int fd = untrusted_open(OWN_ROOT, path);

	if (fd == -EMEDIUMTYPE)
		return error_set(err, fd, "%s is not a file; --binary names a program or a library",
				 path);
	if (fd < 0)
		return error_set(err, fd, "cannot open %s: %s; --binary names the file that ran",
				 path, strerror(-fd));
	if (image_open(fd, &choice->opened, err))
		return error_set(err, err->code, "cannot use %s: %s", path, err->message);
	choice->image = choice->opened;
	return 0;
}

/* perf.data may know a file only by its name. */
static bool is_build(const struct module *module, const struct image *image, bool has_name)
{
	if (module->build_id.size)
		return build_id_equal(&module->build_id, image_build_id(image));
	if (module->kind == MODULE_ELF)
		return !image_build_id(image)->size && image_has_stamp(image, module->variant);
	return has_name;
}

static int refuse_other_build(const char *path, const struct image *image,
			      const struct module *recorded, struct error *err)
{
	char own[BUILD_ID_TEXT_SIZE], other[BUILD_ID_TEXT_SIZE];

	if (!recorded->build_id.size)
		return error_set(
			err, -ESTALE,
			"%s is not the file that ran, which had no build id and another size or date; link with -Wl,--build-id, and record again",
			path);
	return error_set(
		err, -ESTALE,
		"%s is not the build that ran: its build id is %s, and the recorded one is %s; name that build with --binary, or record again",
		path,
		image_build_id(image)->size ? build_id_format(image_build_id(image), own)
					    : "missing",
		build_id_format(&recorded->build_id, other));
}

static int match_modules(struct binary_choice *choice, const struct catalog *catalog,
			 const uint64_t *counts, const char *path, struct error *err)
{
	char resolved[PATH_MAX];
	const char *name = text_file_name(realpath(path, resolved) ?: path);
	const struct module *namesake = NULL;
	bool has_run = false;

	for (uint32_t id = 1; id < catalog->modules.count; id++) {
		const struct module *module = catalog_module(catalog, id);
		const bool has_name = strcmp(name, catalog_module_name(catalog, id)) == 0;

		if (!counts[id] || !is_file(catalog, id))
			continue;
		has_run |= choice->is_binary[id] = is_build(module, choice->image, has_name);
		if (has_name)
			namesake = module;
		if (has_name && module->kind == MODULE_BY_OFFSET && !module->build_id.size)
			log_notice("no build id was recorded for %s, so it is taken on trust",
				   name);
	}
	if (has_run)
		return 0;
	if (namesake)
		return refuse_other_build(path, choice->image, namesake, err);
	return error_set(
		err, -ENOENT,
		"%s never ran, or too briefly: no branch is in a binary with its build id or its name; --format branches shows those that did",
		path);
}

int binary_choose(struct binary_choice *choice, const struct branch_findings *findings,
		  const char *path, struct image_store *images, struct error *err)
{
	const struct catalog *catalog = findings->view->catalog;
	AUTO_FREE uint64_t *counts = count_by_module(findings);

	choice->is_binary = calloc(catalog->modules.count, sizeof(*choice->is_binary));
	if (!counts || !choice->is_binary)
		return error_no_memory(err);
	if (!path) {
		const uint32_t program = busiest_program(catalog, counts);

		if (!program)
			return error_set(err, -ENOENT,
					 "no branch is in a program; name a library with --binary");
		path = path_of(catalog, program);
		choice->image = image_store_find(images, catalog, program);
	}
	if (!choice->image && open_binary(choice, path, err))
		return err->code;
	return match_modules(choice, catalog, counts, path, err);
}
