#include "symbol/kernel_extents.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/hash.h"

#define PROGRAM_FUNCTIONS_MAX 256

static bool add(struct kernel_extents *extents, uint64_t start, uint64_t size, uint64_t identity)
{
	const uint64_t facts[] = { extents->fingerprint, start, size, identity };

	extents->fingerprint = hash_bytes(facts, sizeof(facts));
	return !start ||
	       array_push(&extents->ranges, (struct address_range){ start, start + size });
}

/* A line is "NAME SIZE USES USERS STATE 0xADDRESS". */
static bool read_modules(struct kernel_extents *extents)
{
	AUTO_FCLOSE FILE *modules = fopen("/proc/modules", "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (modules && getline(&line, &capacity, modules) > 0) {
		const char *size = strchr(line, ' '), *start = strstr(line, " 0x");

		if (start && !add(extents, strtoull(start, NULL, 16), strtoull(size, NULL, 10),
				  hash_bytes(line, size - line)))
			return false;
	}
	return true;
}

static int bpf_call(enum bpf_cmd command, union bpf_attr *attributes)
{
	return (int)syscall(SYS_bpf, command, attributes, sizeof(*attributes));
}

static bool read_program(struct kernel_extents *extents, uint32_t id)
{
	uint64_t starts[PROGRAM_FUNCTIONS_MAX] = { 0 };
	uint32_t sizes[PROGRAM_FUNCTIONS_MAX] = { 0 };
	struct bpf_prog_info info = { .nr_jited_ksyms = PROGRAM_FUNCTIONS_MAX,
				      .nr_jited_func_lens = PROGRAM_FUNCTIONS_MAX,
				      .jited_ksyms = (uintptr_t)starts,
				      .jited_func_lens = (uintptr_t)sizes };
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	request.prog_id = id;

	AUTO_CLOSE const int fd = bpf_call(BPF_PROG_GET_FD_BY_ID, &request);

	request.info.bpf_fd = fd;
	request.info.info_len = sizeof(info);
	request.info.info = (uintptr_t)&info;
	if (fd < 0 || bpf_call(BPF_OBJ_GET_INFO_BY_FD, &request) != 0)
		return true;
	for (uint32_t i = 0; i < MIN(info.nr_jited_ksyms, PROGRAM_FUNCTIONS_MAX); i++)
		if (!add(extents, starts[i], sizes[i], id))
			return false;
	return true;
}

static bool read_programs(struct kernel_extents *extents)
{
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	for (; bpf_call(BPF_PROG_GET_NEXT_ID, &request) == 0; request.start_id = request.next_id)
		if (!read_program(extents, request.next_id))
			return false;
	extents->has_programs = errno == ENOENT;
	return true;
}

bool kernel_extents_read(struct kernel_extents *extents)
{
	kernel_extents_deinit(extents);
	return read_modules(extents) && read_programs(extents);
}

void kernel_extents_deinit(struct kernel_extents *extents)
{
	free(extents->ranges.items);
	*extents = (struct kernel_extents){ 0 };
}

const struct address_range *kernel_extents_find(const struct kernel_extents *extents,
						uint64_t address)
{
	const struct address_range *best = NULL;

	array_for_each(range, &extents->ranges)
		if (range->start <= address && address < range->end &&
		    (!best || range->start > best->start))
			best = range;
	return best;
}
