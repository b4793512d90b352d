#include "capture/kernel_btf.h"

#include <string.h>

#include <bpf/btf.h>

#include "base/text.h"

struct btf *kernel_btf_new(void)
{
	return btf__load_vmlinux_btf();
}

void kernel_btf_free(struct btf *btf)
{
	btf__free(btf);
}

static const struct btf_type *find(const struct btf *btf, const char *name, uint32_t kind)
{
	const int id = btf ? btf__find_by_name_kind(btf, name, kind) : -1;

	return id > 0 ? btf__type_by_id(btf, id) : NULL;
}

static int64_t per_cpu_offset(const struct btf *btf, const struct btf_type *section,
			      const char *name)
{
	const struct btf_var_secinfo *variables = btf_var_secinfos(section);

	for (int i = 0; i < btf_vlen(section); i++)
		if (strcmp(btf__name_by_offset(btf,
					       btf__type_by_id(btf, variables[i].type)->name_off),
			   name) == 0)
			return variables[i].offset;
	return -1;
}

int64_t kernel_btf_lbr_state_offset(const struct btf *btf)
{
	const struct btf_type *section = find(btf, ".data..percpu", BTF_KIND_DATASEC);
	const int64_t state = section ? per_cpu_offset(btf, section, "cpu_hw_events") : -1;
	const int64_t run_queue = section ? per_cpu_offset(btf, section, "runqueues") : -1;

	return state < 0 || run_queue < 0 ? 0 : state - run_queue;
}

bool kernel_btf_saves_cpu_wide_lbr(const struct btf *btf)
{
	return find(btf, "perf_ctx_data", BTF_KIND_STRUCT);
}

bool kernel_btf_traces_resuming(const struct btf *btf)
{
	return find(btf, "btf_trace_sched_exit_tp", BTF_KIND_TYPEDEF);
}

void kernel_btf_offer_tracepoints(const struct btf *btf, struct near_match *match)
{
	static const char prefix[] = "btf_trace_";

	for (uint32_t id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (btf_is_typedef(type) && text_starts_with(name, prefix))
			near_match_offer(match, name + strlen(prefix));
	}
}
