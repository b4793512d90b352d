#include "capture/probe.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "capture/kernel_btf.h"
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

int probe_init(struct probe *probe, const char *text, const id_list *pids, struct error *err)
{
	*probe = (struct probe){ .text = text };
	if (has_form(text, "syscall", 1))
		return find_syscall(probe, strchr(text, ':') + 1, err);
	if (has_form(text, "tracepoint", 2))
		return find_tracepoint(probe, strchr(text, ':') + 1, err);

	const bool is_usdt = has_form(text, "usdt", 3);

	if (!is_usdt && !has_form(text, "uprobe", 2))
		return error_usage(
			err,
			"\"%s\" is no probe; give uprobe:BINARY:SYMBOL, syscall:NAME, tracepoint:GROUP:NAME or usdt:BINARY:PROVIDER:NAME",
			text);

	const char *binary_start = strchr(text, ':') + 1, *name = strchr(binary_start, ':') + 1;
	AUTO_FREE char *binary = strndup(binary_start, name - 1 - binary_start);

	if (!binary)
		return error_no_memory(err);
	return probe_find_binary(probe, binary, pids, err)
		       ?: probe_find_sites(probe, name, is_usdt, err);
}

void probe_deinit(struct probe *probe)
{
	free(probe->path);
	array_deinit(&probe->sites);
}
