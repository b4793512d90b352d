#include "capture/probe.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "capture/kernel_btf.h"
#include "capture/pmu.h"
#include "capture/probe_site.h"

static const char *const syscall_names[] = {
#include <syscall_names.h>
};

static int find_syscall(struct probe *probe, const char *name, struct error *err)
{
	struct near_match match = { name };

	probe->kind = PROBE_SYSCALL;
	for (uint32_t number = 0; number < COUNT_OF(syscall_names); number++) {
		if (!syscall_names[number])
			continue;
		probe->syscall_number = number;
		if (strcmp(syscall_names[number], name) == 0)
			return 0;
		near_match_offer(&match, syscall_names[number]);
	}
	return error_set(err, -ENOENT, "there is no system call \"%s\"%s", name,
			 near_match_hint(&match));
}

int probe_unknown_tracepoint(const struct probe *probe, struct error *err)
{
	struct near_match match = { probe->tracepoint };
	struct btf *btf = kernel_btf_new();

	kernel_btf_offer_tracepoints(btf, &match);
	error_set(err, -ENOENT, "this kernel has no tracepoint \"%s\"%s", probe->tracepoint,
		  near_match_hint(&match));
	kernel_btf_free(btf);
	return -ENOENT;
}

/* The kernel's names are unique without their groups, which only tracefs knows. */
static int find_tracepoint(struct probe *probe, const char *name, struct error *err)
{
	static const char syscall_prefix[] = "syscalls:sys_enter_";

	if (text_starts_with(name, syscall_prefix))
		return find_syscall(probe, name + strlen(syscall_prefix), err);
	probe->kind = PROBE_TRACEPOINT;
	probe->tracepoint = strchr(name, ':') + 1;
	return 0;
}

static int find_kernel_function(struct probe *probe, const char *name, struct error *err)
{
	probe->kind = PROBE_KERNEL;
	probe->kernel_function = name;
	if (access(PMU_FOLDER "/kprobe", F_OK) == 0)
		return 0;
	return error_set(
		err, -ENODEV,
		"this kernel has no kprobes (CONFIG_KPROBE_EVENTS), which %s needs; try syscall: or tracepoint:",
		probe->text);
}

static int refuse_timing(const struct probe *probe, struct error *err)
{
	if (probe->measure == MEASURE_HITS)
		return 0;
	return error_usage(
		err,
		"%s marks a moment, which has no duration; time a uprobe:, kprobe: or syscall:",
		probe->text);
}

/* Whether it has at least this many fields, none of them empty. */
static bool has_form(const char *text, const char *kind, int field_count)
{
	if (!text_starts_with(text, kind))
		return false;
	for (text += strlen(kind); field_count > 0; field_count--) {
		if (*text++ != ':' || !strcspn(text, ":"))
			return false;
		text += strcspn(text, ":");
	}
	return true;
}

int probe_init(struct probe *probe, const char *text, enum probe_measure measure,
	       const id_list *pids, struct error *err)
{
	*probe = (struct probe){ .text = text, .measure = measure };
	if (has_form(text, "kprobe", 1))
		return find_kernel_function(probe, strchr(text, ':') + 1, err);
	if (has_form(text, "syscall", 1))
		return find_syscall(probe, strchr(text, ':') + 1, err);
	if (has_form(text, "tracepoint", 2))
		return find_tracepoint(probe, strchr(text, ':') + 1, err)
			       ?: (probe->kind == PROBE_TRACEPOINT ? refuse_timing(probe, err) : 0);

	const bool is_usdt = has_form(text, "usdt", 3);

	if (!is_usdt && !has_form(text, "uprobe", 2))
		return error_usage(
			err,
			"\"%s\" is no probe; give uprobe:BINARY:SYMBOL, kprobe:FUNCTION, syscall:NAME, tracepoint:GROUP:NAME or usdt:BINARY:PROVIDER:NAME",
			text);
	if (is_usdt && refuse_timing(probe, err) < 0)
		return err->code;

	const char *binary_start = strchr(text, ':') + 1, *name = strchr(binary_start, ':') + 1;
	AUTO_FREE char *binary = strndup(binary_start, name - 1 - binary_start);

	if (!binary)
		return error_no_memory(err);
	return probe_find_binary(probe, binary, pids, err)
		       ?: probe_find_sites(probe, name, is_usdt, pids, err);
}

void probe_deinit(struct probe *probe)
{
	free(probe->path);
	array_for_each(path, &probe->other_paths)
		free(*path);
	array_deinit(&probe->other_paths);
	array_deinit(&probe->sites);
}
