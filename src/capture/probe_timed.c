#include "capture/probe_timed.h"

#include <gelf.h>
#include <inttypes.h>

#include "base/log.h"
#include "capture/probe_ends.h"
#include "capture/probe_site.h"

/* Of jumps from one binary to the next. */
#define MAX_HOPS 3

struct timing {
	struct probe *probe;
	const id_list *pids;
	int hops;
	bool ends_early, may_lack_code;
};

static int add_exits(struct timing *timing, struct call_ends *ends, const char *path,
		     struct error *err);

/* Takes over the path. The probe keeps one copy of each, so that equal sites are seen to be. */
static const char *keep_path(struct probe *probe, char *path)
{
	AUTO_FREE char *offered = path;

	array_for_each(kept, &probe->other_paths)
		if (strcmp(*kept, path) == 0)
			return *kept;
	return array_push(&probe->other_paths, path) ? take_pointer(offered) : NULL;
}

/* Returns 1 if the library has the function, whose exits are then added. */
static int follow_into(struct timing *timing, const char *library, const char *name,
		       struct error *err)
{
	AUTO(image_release) struct image *image = NULL;
	AUTO(call_ends_deinit) struct call_ends ends = { 0 };
	AUTO_ARRAY entry_list entries = { 0 };
	struct probe found = { 0 };
	uint64_t address;

	if (probe_find_binary(&found, library, timing->pids, err) < 0)
		return 0;

	const char *path = keep_path(timing->probe, found.path);

	if (!path)
		return error_no_memory(err);
	if (probe_open_image(path, &image, err) < 0 || !image_find_export(image, name, &address) ||
	    probe_function_find(image, path, name, &entries, err) < 0)
		return 0;
	call_ends_init(&ends, image, path, timing->probe->measure);
	ends.convention = CONVENTION_C;
	array_for_each(entry, &entries)
		if (!probe_flow_add(&ends.flow, *entry))
			return 0;
	probe_flow_link(&ends.flow);
	return add_exits(timing, &ends, path, err) ?: 1;
}

/* Returns 1 if the binary itself or one that it needs has the function. */
static int follow_import(struct timing *timing, const struct probe_flow *flow, const char *import,
			 struct error *err)
{
	AUTO_FREE char *name = strndup(import, strcspn(import, "@"));
	struct image_section dynamic = { 0 }, strings = { 0 };
	int result = name ? follow_into(timing, flow->path, name, err) : error_no_memory(err);
	Elf64_Dyn entry;

	image_section(flow->image, ".dynamic", &dynamic);
	image_section(flow->image, ".dynstr", &strings);
	for (size_t at = 0; !result && at + sizeof(entry) <= dynamic.size; at += sizeof(entry)) {
		memcpy(&entry, dynamic.bytes + at, sizeof(entry));
		if (entry.d_tag == DT_NEEDED && entry.d_un.d_val < strings.size &&
		    !strings.bytes[strings.size - 1])
			result = follow_into(timing, (const char *)strings.bytes + entry.d_un.d_val,
					     name, err);
	}
	return result;
}

static int add_exits(struct timing *timing, struct call_ends *ends, const char *path,
		     struct error *err)
{
	table_for_each(struct flow_step, step, &ends->flow.steps) {
		timing->hops++;

		const int result = step->import && timing->hops <= MAX_HOPS
					   ? follow_import(timing, &ends->flow, step->import, err)
					   : 0;

		timing->hops--;
		if (result < 0)
			return result;
		if (result)
			step->end = END_OF_NOTHING;
		timing->ends_early |= step->end == END_BY_JUMP;
	}
	timing->may_lack_code |= ends->flow.may_lack_code;
	call_ends_choose_exits(ends);
	return call_ends_add_sites(ends, timing->probe, path, err);
}

static int judge(const struct timing *timing, struct error *err)
{
	const struct probe *probe = timing->probe;
	bool returns = false;

	array_for_each(site, &probe->sites)
		returns |= site->role.leaves;
	if (!returns)
		return error_set(
			err, -EINVAL,
			"%s never returns, so it has no duration; probe it without --timed",
			probe->text);
	if (timing->ends_early)
		log_notice(
			"%s can end by a jump that cannot be followed: such a call is timed up to that jump",
			probe->text);
	if (timing->may_lack_code)
		log_notice(
			"%s has code that cannot be probed safely: a call that returns there counts as unfinished",
			probe->text);
	return 0;
}

int probe_time_functions(struct probe *probe, struct image *image, const char *path,
			 const entry_list *entries, const id_list *pids, struct error *err)
{
	struct timing timing = { probe, pids };
	AUTO(call_ends_deinit) struct call_ends ends;

	call_ends_init(&ends, image, path, probe->measure);
	ends.convention = probe_convention(image, entries->items[0]);
	array_for_each(entry, entries)
		if (!probe_flow_add(&ends.flow, *entry))
			return ends.flow.out_of_memory
				       ? error_no_memory(err)
				       : error_set(
						 err, -EINVAL,
						 "cannot time %s: no function of a known size starts at 0x%" PRIx64,
						 probe->text, *entry);
	probe_flow_link(&ends.flow);
	array_for_each(entry, entries)
		call_ends_choose_entry(&ends, *entry, 0);
	return add_exits(&timing, &ends, probe->path, err) ?: judge(&timing, err);
}
