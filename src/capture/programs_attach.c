/* Attaches the loaded programs to their hooks, probes and events. */
#include <sys/ioctl.h>

#include "base/log.h"
#include "base/scope.h"
#include "capture/perf_open.h"
#include "capture/programs_calls.h"
#include "capture/programs_state.h"
#include "capture/uprobe_batch.h"

/* Takes the result of one of libbpf's attach functions. */
static int keep(struct programs *programs, struct bpf_link *link, int pid)
{
	if (!link)
		return -errno;
	if (array_push(&programs->attachments, (struct attachment){ link, pid }))
		return 0;
	bpf_link__destroy(link);
	return -ENOMEM;
}

static int attach_if_loaded(struct programs *programs, const struct bpf_program *program)
{
	return bpf_program__autoload(program) ? keep(programs, bpf_program__attach(program), 0) : 0;
}

static int attach_tracepoints(struct programs *programs, struct error *err)
{
	unsigned index = 0;

	for (size_t i = 0; i < programs->options.probe_count; i++) {
		const struct probe *probe = &programs->options.probes[i];

		if (probe->kind != PROBE_TRACEPOINT)
			continue;

		const int result =
			keep(programs,
			     bpf_program__attach_raw_tracepoint(
				     tracepoint_program(programs, index++), probe->tracepoint),
			     0);

		if (result == -ENOENT)
			return probe_unknown_tracepoint(probe, err);
		if (result < 0)
			return perf_open_error(err, result, probe->text);
	}
	return 0;
}

/* The start comes last: without every one of the ends, it would blame a sender for others' work. */
static int attach_delivery_hooks(struct programs *programs)
{
	static const char *const ends[] = { "napi_poll", "irq_handler_entry", "local_timer_entry" };
	const __auto_type all = &programs->skeleton->progs;
	int result = 0;

	if (!bpf_program__autoload(all->on_delivery_start))
		return 0;
	for (size_t i = 0; i < COUNT_OF(ends) && !result; i++)
		result = keep(programs,
			      bpf_program__attach_raw_tracepoint(all->on_delivery_end, ends[i]), 0);
	return result
		       ?: keep(programs,
			       bpf_program__attach_raw_tracepoint(all->on_delivery_start,
								  "netif_rx"),
			       0);
}

static bool attach_resume_hook(struct programs *programs)
{
	/* The name depends on the compiler. */
	static const char *const functions[] = { "finish_task_switch.isra.0",
						 "finish_task_switch" };
	const __auto_type all = &programs->skeleton->progs;

	if (bpf_program__autoload(all->on_tracepoint_resume))
		return keep(programs,
			    bpf_program__attach_raw_tracepoint(all->on_tracepoint_resume,
							       "sched_exit_tp"),
			    0) == 0;
	for (size_t i = 0; i < COUNT_OF(functions); i++)
		if (keep(programs,
			 bpf_program__attach_kprobe(all->on_kprobe_resume, false, functions[i]),
			 0) == 0)
			return true;
	return false;
}

static int attach_kprobe(struct programs *programs, size_t index, bool is_return)
{
	const struct probe *probe = &programs->options.probes[index];
	/* A return probe runs once the return address has been taken off the stack. */
	const union site_role role = { .event = programs->options.first_probe_event + index,
				       .height = is_return ? 0 : sizeof(uint64_t),
				       .leaves = is_return };
	const struct bpf_kprobe_opts options = { .sz = offsetof(struct bpf_kprobe_opts, retprobe) +
						       sizeof(bool),
						 .bpf_cookie = role.cookie,
						 .retprobe = is_return };

	return keep(programs,
		    bpf_program__attach_kprobe_opts(programs_of_probe(programs, probe),
						    probe->kernel_function, &options),
		    0);
}

static int attach_kprobes(struct programs *programs, struct error *err)
{
	for (size_t i = 0; i < programs->options.probe_count; i++) {
		const struct probe *probe = &programs->options.probes[i];

		if (probe->kind != PROBE_KERNEL)
			continue;

		const int result = attach_kprobe(programs, i, false)
					   ?: (probe->measure != MEASURE_HITS
						       ? attach_kprobe(programs, i, true)
						       : 0);

		if (result == -ENOENT || result == -EINVAL || result == -EADDRNOTAVAIL)
			return error_set(
				err, result,
				"the kernel has no single function \"%s\" that may be probed; /proc/kallsyms lists its names",
				probe->kernel_function);
		if (result < 0)
			return perf_open_error(err, result, probe->text);
	}
	return 0;
}

int programs_attach(struct programs *programs, struct error *err)
{
	const __auto_type all = &programs->skeleton->progs;
	const struct bpf_program *const hooks[] = { all->on_fork,	   all->on_switch,
						    all->on_waking,	   all->on_syscall,
						    all->on_sysret_timed,  all->open_syscall,
						    all->on_sysret_memory, all->release_mapping };

	for (size_t i = 0; i < COUNT_OF(hooks); i++) {
		const int result = attach_if_loaded(programs, hooks[i]);

		if (result < 0)
			return perf_open_error(err, result, bpf_program__section_name(hooks[i]));
	}
	if (attach_delivery_hooks(programs) < 0)
		log_notice(
			"cannot follow packets: a sleep that a local sender ends is put down to [interrupt]");
	if (programs->options.settings.may_defer_sleeps) {
		programs->skeleton->bss->can_defer = attach_resume_hook(programs);
		if (!programs_defer_sleeps(programs))
			log_notice(
				"cannot probe finish_task_switch: short sleeps cost as much as if they were kept");
	}
	if (bpf_program__autoload(all->list_sleepers)) {
		programs->sleepers = bpf_program__attach_iter(all->list_sleepers, NULL);
		if (!programs->sleepers)
			return perf_open_error(err, -errno, "the task iterator");
	}
	if ((programs->options.settings.sources & USE_LBR) && programs_have_uprobes(programs) &&
	    (!bpf_program__autoload(all->after_uprobe_step) ||
	     attach_if_loaded(programs, all->after_uprobe_step) < 0))
		log_notice(
			"this kernel cannot restart the LBR after a uprobe: stacks there may lack LBR frames");
	return attach_tracepoints(programs, err) ?: attach_kprobes(programs, err);
}

static int attach_site(struct programs *programs, size_t index, const struct probe_site *site,
		       int pid)
{
	union site_role role = site->role;

	role.event = programs->options.first_probe_event + index;

	const struct bpf_uprobe_opts options = { .sz = offsetof(struct bpf_uprobe_opts, retprobe),
						 .ref_ctr_offset = site->semaphore_offset,
						 .bpf_cookie = role.cookie };

	return keep(programs,
		    bpf_program__attach_uprobe_opts(
			    programs_of_probe(programs, &programs->options.probes[index]), pid,
			    site->path, site->file_offset, &options),
		    MAX(pid, 0));
}

/* Takes all the sites from this one on that lie in its file. Returns how many, or a negative errno.
 */
static int attach_batch(struct programs *programs, size_t index, const struct probe_site *first,
			int pid)
{
	const struct probe *probe = &programs->options.probes[index];
	struct uprobe_batch batch = { first, 1, programs->options.first_probe_event + index,
				      MAX(pid, 0) };

	while (first + batch.count <= array_last(&probe->sites) &&
	       first[batch.count].path == first->path)
		batch.count++;

	AUTO_CLOSE int fd =
		uprobe_batch_attach(&batch, bpf_program__fd(programs_of_probe(programs, probe)));

	if (fd < 0)
		return fd;
	if (!array_push(&programs->attachments, (struct attachment){ NULL, MAX(pid, 0), fd }))
		return -ENOMEM;
	take_fd(&fd);
	return (int)batch.count;
}

int programs_attach_uprobes(struct programs *programs, int pid, struct error *err)
{
	for (size_t i = 0; i < programs->options.probe_count; i++) {
		const struct probe *probe = &programs->options.probes[i];

		for (size_t done = 0; done < probe->sites.count;) {
			const struct probe_site *site = &probe->sites.items[done];
			const int result = programs->batches_uprobes ? attach_batch(programs, i, site, pid) : attach_site(programs, i, site, pid) ?: 1;

			if (result == -EACCES || result == -EPERM)
				return error_set(
					err, result,
					"may not set %s; run as root, or add CAP_SYS_ADMIN",
					probe->text);
			if (result < 0)
				return error_system(err, result, "cannot set %s", probe->text);
			done += result;
		}
	}
	return 0;
}

void programs_detach_uprobes(struct programs *programs, int pid)
{
	for (size_t i = programs->attachments.count; i-- > 0;) {
		if (programs->attachments.items[i].pid != pid)
			continue;
		attachment_deinit(&programs->attachments.items[i]);
		programs->attachments.items[i] =
			programs->attachments.items[--programs->attachments.count];
	}
}

int programs_attach_sampler(const struct programs *programs, int perf_fd)
{
	const int program = bpf_program__fd(programs->skeleton->progs.on_sample);

	return ioctl(perf_fd, PERF_EVENT_IOC_SET_BPF, program) == 0 ? 0 : -errno;
}
