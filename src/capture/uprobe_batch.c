#include "capture/uprobe_batch.h"

#include <sys/syscall.h>

#include <linux/bpf.h>

#include "base/scope.h"

/* The part of union bpf_attr that makes such a link. */
struct batch_request {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	const char *path;
	const uint64_t *offsets, *semaphore_offsets, *cookies;
	uint32_t count, flags, pid;
};

int uprobe_batch_attach(const struct uprobe_batch *batch, int program_fd)
{
	AUTO_FREE uint64_t *offsets = calloc(2 * batch->count, sizeof(*offsets));

	if (!offsets)
		return -ENOMEM;

	uint64_t *cookies = offsets + batch->count;
	const struct batch_request request = { program_fd,
					       .attach_type = UPROBE_BATCH_ATTACH_TYPE,
					       .path = batch->sites->path,
					       .offsets = offsets,
					       .cookies = cookies,
					       .count = batch->count,
					       .pid = batch->pid };

	for (size_t i = 0; i < batch->count; i++) {
		union site_role role = batch->sites[i].role;

		role.event = batch->event;
		offsets[i] = batch->sites[i].file_offset;
		cookies[i] = role.cookie;
	}

	const long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &request,
				offsetof(struct batch_request, pid) + sizeof(request.pid));

	return fd < 0 ? -errno : (int)fd;
}
