/* Loads a runtime's programs beside the main ones, whose maps they share. See
 * bpf/runtime/program.h. */
#include <bpf/bpf.h>

#include "base/text.h"
#include "capture/programs_state.h"
#include "capture/uprobe_batch.h"

#define AFTER "after_"

static int share_maps(const struct programs *programs, struct bpf_object *object)
{
	const struct profiler *main = programs->skeleton;
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		const char *name = bpf_map__name(map);
		const struct bpf_map *shared = bpf_object__find_map_by_name(main->obj, name);
		const bool is_own =
			!shared || text_ends_with(name, ".bss") || text_ends_with(name, ".rodata");
		int result = is_own ? 0 : bpf_map__reuse_fd(map, bpf_map__fd(shared));

		if (strcmp(name, "passes") == 0)
			result = bpf_map__set_max_entries(map,
							  bpf_map__max_entries(main->maps.walkers));
		if (result < 0)
			return result;
	}
	return 0;
}

static const char *hook_of(const struct bpf_program *program)
{
	return bpf_program__name(program) + strlen(AFTER);
}

static bool hook_is_in_use(const struct programs *programs, const char *hook)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, programs->skeleton->obj) {
		const char *name = bpf_program__name(program);

		if (bpf_program__autoload(program) && text_starts_with(name, "on_") &&
		    text_starts_with(name + strlen("on_"), hook))
			return true;
	}
	return false;
}

static int link_after_hooks(const struct programs *programs, const struct bpf_object *object,
			    uint32_t row)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		if (!bpf_program__autoload(program))
			continue;

		const int fd = bpf_program__fd(program);
		char name[BPF_OBJ_NAME_LEN * 2];

		snprintf(name, sizeof(name), "next_%s", hook_of(program));

		const int result = bpf_map_update_elem(
			bpf_object__find_map_fd_by_name(programs->skeleton->obj, name), &row, &fd,
			BPF_ANY);

		if (result < 0)
			return result;
	}
	return 0;
}

int programs_load_runtime(struct programs *programs, uint32_t row, const void *file, size_t size,
			  struct error *err)
{
	programs->skeleton->bss->has_runtimes = true;

	struct bpf_object *object = bpf_object__open_mem(file, size, NULL);
	struct bpf_program *program;

	if (!object)
		return programs_load_error(err, -errno);
	bpf_object__for_each_program(program, object) {
		bpf_program__set_autoload(program, hook_is_in_use(programs, hook_of(program)));
	}
	if (programs->batches_uprobes)
		bpf_program__set_expected_attach_type(
			bpf_object__find_program_by_name(object, AFTER "uprobe"),
			UPROBE_BATCH_ATTACH_TYPE);

	int result = share_maps(programs, object) ?: bpf_object__load(object);

	result = result ?: link_after_hooks(programs, object, row);

	/* The tables of next programs hold on to them. */
	bpf_object__close(object);
	return result < 0 ? programs_load_error(err, result) : 0;
}

int programs_runtimes_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.runtimes);
}
