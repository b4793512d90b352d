#include "capture/event_name.h"

#include <ctype.h>
#include <string.h>

/* After the kernel's header, or libpfm4 brings its own, older copy. */
#include <perfmon/pfmlib_perf_event.h>

#include "base/near_match.h"

static const char *usual_remedy(const char *name)
{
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

int event_name_encode(const char *name, struct perf_event_attr *attr, struct error *err)
{
	pfm_perf_encode_arg_t argument = { .attr = attr, .size = sizeof(argument) };
	int result = pfm_initialize();

	attr->size = sizeof(*attr);
	if (result == PFM_SUCCESS)
		result = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT,
						   &argument);
	if (attr->precise_ip || has_precise_suffix(name) || strstr(name, ":precise="))
		return error_usage(
			err,
			"\"%s\" is a precise event, whose address is older than the stack that goes with it; leave out the precise modifier",
			name);
	if (result != PFM_SUCCESS)
		return unknown_event(name, result, err);
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return error_usage(err, "\"%s\" is a tracepoint; use --probe tracepoint:GROUP:NAME",
				   name);
	/* libpfm4 sets this unasked, and it would hide the time that a thread spends in a guest. */
	attr->exclude_guest = 0;
	return 0;
}
