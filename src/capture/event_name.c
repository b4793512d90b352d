#include "capture/event_name.h"

#include <ctype.h>
#include <string.h>

/* After the kernel's header, or libpfm4 brings its own, older copy. */
#include <perfmon/pfmlib_perf_event.h>

#include "base/near_match.h"
#include "base/text.h"

#define NAME_SIZE 512
#define ANY_KIND (-1)
#define ABSENT_KIND MAX_CORE_PMUS

static const char *usual_remedy(const char *name)
{
	if (strstr(name, "::"))
		return "; this libpfm4 may lack the CPU, so give the event's number, as in r01c2 or cpu_atom/r01c2/";
	/* Without tracefs, libpfm4 knows no tracepoint. */
	return strchr(name, ':')
		       ? "; give a libpfm4 name, or for a tracepoint --probe tracepoint:GROUP:NAME"
		       : "; give a libpfm4 name, such as cycles or cpu-clock";
}

static int unknown_event(const char *name, int cause, struct error *err)
{
	struct near_match match = { name };

	for (pfm_pmu_t pmu = PFM_PMU_NONE; pmu < PFM_PMU_MAX; pmu++) {
		pfm_pmu_info_t table = { .size = sizeof(table) };

		if (pfm_get_pmu_info(pmu, &table) != PFM_SUCCESS || !table.is_present)
			continue;
		for (int i = table.first_event; i != -1; i = pfm_get_event_next(i)) {
			pfm_event_info_t event = { .size = sizeof(event) };

			if (pfm_get_event_info(i, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
				continue;
			near_match_offer(&match, event.name);
		}
	}
	/* libpfm4 ignores case, and perf has taught everyone the lower. */
	near_match_hint(&match);
	for (char *letter = match.text; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return error_usage(err, "unknown event \"%s\" (%s)%s", name, pfm_strerror(cause),
			   match.text[0] ? match.text : usual_remedy(name));
}

/* perf's own spelling: a last field of modifiers with a p in it. */
static bool has_precise_suffix(const char *name)
{
	const char *colon = strrchr(name, ':');

	return colon && strchr(colon, 'p') && !colon[1 + strspn(colon + 1, "ukhpP")];
}

/* What libpfm4 makes of a name. */
struct encoding {
	int result;
	struct perf_event_attr attr;
	pfm_pmu_info_t table; /* that has the name */
};

static struct encoding encode(const char *name)
{
	struct encoding found = { pfm_initialize(), .attr.size = sizeof(found.attr),
				  .table.size = sizeof(found.table) };
	pfm_perf_encode_arg_t argument = { .attr = &found.attr, .size = sizeof(argument) };
	pfm_event_info_t event = { .size = sizeof(event) };

	found.result = found.result
			       ?: pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3,
							    PFM_OS_PERF_EVENT_EXT, &argument);
	if (found.result == PFM_SUCCESS &&
	    pfm_get_event_info(argument.idx, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS)
		pfm_get_pmu_info(event.pmu, &found.table);
	return found;
}

/* Where the kernel has no PMU for E-cores, libpfm4 would hand their codes to the P-cores. */
static bool is_for_absent_cores(const struct encoding *found)
{
	return found->attr.type == PERF_TYPE_RAW && found->table.desc &&
	       strstr(found->table.desc, "E-Core");
}

/* A bare number is for the kind that was chosen, or else the first. */
static void add_codes(struct event_codes *codes, const struct pmu_set *pmus,
		      const struct encoding *found, int chosen)
{
	for (int i = 0; i < (int)pmus->kind_count && !is_for_absent_cores(found); i++) {
		const uint32_t type = pmus->kinds[i].type;
		const bool fits = found->table.pmu == PFM_PMU_PERF_EVENT_RAW
					  ? i == MAX(chosen, 0)
					  : found->table.pmu == PFM_PMU_INTEL_X86_ARCH ||
						    found->attr.type == type;

		if (fits && !codes->by_kind[i].exists)
			codes->by_kind[i] = (struct event_code){ true, type, found->attr.config,
								 found->attr.config1 };
	}
}

/* Each kind of core has a table of its own, and libpfm4 stops at the first that has the name. */
static void search_core_tables(const char *name, const struct pmu_set *pmus, struct encoding *first,
			       struct event_codes *codes)
{
	for (pfm_pmu_t pmu = PFM_PMU_NONE; pmu < PFM_PMU_MAX; pmu++) {
		pfm_pmu_info_t table = { .size = sizeof(table) };
		char full_name[2 * NAME_SIZE];

		if (pfm_get_pmu_info(pmu, &table) != PFM_SUCCESS || !table.is_present ||
		    table.type != PFM_PMU_TYPE_CORE || pmu == PFM_PMU_INTEL_X86_ARCH)
			continue;
		snprintf(full_name, sizeof(full_name), "%s::%s", table.name, name);

		const struct encoding found = encode(full_name);

		if (found.result != PFM_SUCCESS)
			continue;
		add_codes(codes, pmus, &found, ANY_KIND);
		if (first->result != PFM_SUCCESS)
			*first = found;
	}
}

static struct encoding encode_for_kinds(const char *name, const struct pmu_set *pmus, int chosen,
					struct event_codes *codes)
{
	struct encoding found = encode(name);

	*codes = (struct event_codes){ 0 };
	if (found.result == PFM_SUCCESS) {
		*codes = pmu_set_generic_codes(pmus, &found.attr);
		add_codes(codes, pmus, &found, chosen);
	}
	if (pmus->kind_count && !strstr(name, "::"))
		search_core_tables(name, pmus, &found, codes);
	for (int i = 0; chosen != ANY_KIND && i < MAX_CORE_PMUS; i++)
		codes->by_kind[i].exists &= i == chosen;
	return found;
}

/* Turns perf's cpu_atom/cycles/u into cycles:u, and returns the kind's index. */
static int take_kind(const char *name, const struct pmu_set *pmus, char plain[NAME_SIZE])
{
	const char *first = strchr(name, '/'), *last = strrchr(name, '/');

	snprintf(plain, NAME_SIZE, "%s", name);
	if (!text_starts_with(name, "cpu_") || first == last)
		return ANY_KIND;
	snprintf(plain, NAME_SIZE, "%.*s%s%s", (int)(last - first - 1), first + 1,
		 last[1] ? ":" : "", last + 1);
	for (int i = 0; i < (int)pmus->kind_count; i++)
		if (text_starts_with(name, pmus->kinds[i].pmu) &&
		    name + strlen(pmus->kinds[i].pmu) == first)
			return i;
	return ABSENT_KIND;
}

int event_name_encode(const char *name, const struct pmu_set *pmus, struct perf_event_attr *attr,
		      struct event_codes *codes, struct error *err)
{
	char plain[NAME_SIZE];
	const int chosen = take_kind(name, pmus, plain);
	const struct encoding found = encode_for_kinds(plain, pmus, chosen, codes);
	const bool needs_code =
		chosen != ANY_KIND || (pmus->kind_count && found.table.type == PFM_PMU_TYPE_CORE);

	if (found.attr.precise_ip || has_precise_suffix(plain) || strstr(plain, ":precise="))
		return error_usage(
			err,
			"\"%s\" is a precise event, whose address is older than the stack that goes with it; leave out the precise modifier",
			name);
	if (found.result != PFM_SUCCESS)
		return unknown_event(plain, found.result, err);
	if (found.attr.type == PERF_TYPE_TRACEPOINT)
		return error_usage(err, "\"%s\" is a tracepoint; use --probe tracepoint:GROUP:NAME",
				   name);
	if (is_for_absent_cores(&found) || (needs_code && !event_codes_count(codes)))
		return error_set(err, -ENODEV, "no core that is online has the event \"%s\"", name);
	*attr = found.attr;
	/* libpfm4 sets this unasked, and it would hide the time that a thread spends in a guest. */
	attr->exclude_guest = 0;
	return 0;
}
