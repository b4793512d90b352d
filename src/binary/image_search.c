#include "binary/image_search.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "binary/untrusted_file.h"

void image_search_init(struct image_search *search, const char *sysroot)
{
	*search = (struct image_search){ 0 };
	if (sysroot) {
		const int root = untrusted_open_root(sysroot);

		if (root < 0)
			log_notice("cannot use the sysroot %s: %s", sysroot, strerror(-root));
		else
			search->roots[search->root_count++] = root;
	}
	search->roots[search->root_count++] = OWN_ROOT;
	search->lasting_root_count = search->root_count;
}

void image_search_deinit(struct image_search *search)
{
	while (search->root_count)
		scope_close(&search->roots[--search->root_count]);
}

static uint64_t mount_of(int fd)
{
	struct statx status;

	return statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &status) == 0 ? status.stx_mnt_id : 0;
}

uint32_t image_search_containers_of(const struct image_search *search, const struct image *image)
{
	if (search->root_count == search->lasting_root_count)
		return 0;

	const uint64_t mount = mount_of(image_fd(image));
	uint32_t containers = 0;

	for (size_t i = search->lasting_root_count; i < search->root_count; i++)
		if (mount_of(search->roots[i]) == mount)
			containers |= UINT32_C(1) << i;
	return containers;
}

void image_search_forget_containers(struct image_search *search, uint32_t kept)
{
	size_t count = search->lasting_root_count;

	for (size_t i = count; i < search->root_count; i++) {
		if (kept >> i & 1)
			search->roots[count++] = search->roots[i];
		else
			close(search->roots[i]);
	}
	search->root_count = count;
}

/* The same folder may have other mounts under it in another namespace. */
static bool is_same_root(int a, int b)
{
	const unsigned int wanted = STATX_INO | STATX_MNT_ID;
	struct statx status_a, status_b;

	return statx(a, a == OWN_ROOT ? "/" : ".", 0, wanted, &status_a) == 0 &&
	       statx(b, ".", 0, wanted, &status_b) == 0 && status_a.stx_ino == status_b.stx_ino &&
	       status_a.stx_mnt_id == status_b.stx_mnt_id;
}

/* A container outlives its short processes, whose binaries can then still be found in it. */
static void remember_root(struct image_search *search, int *root)
{
	for (size_t i = 0; i < search->root_count; i++)
		if (is_same_root(search->roots[i], *root))
			return;
	if (search->root_count == SEARCH_ROOTS_MAX)
		image_search_forget_containers(search,
					       ~(UINT32_C(1) << search->lasting_root_count));
	search->roots[search->root_count++] = take_fd(root);
}

/* Without a build id, only the very file that was mapped will do. */
static bool has_wanted_inode(const struct wanted_image *wanted, int fd)
{
	struct stat status;

	if (wanted->build_id.size || (!wanted->inode && !wanted->is_from_perf_data))
		return true;
	/* overlayfs and btrfs show stat another device, and overlayfs sets an inode's high bits. */
	if (fstat(fd, &status) != 0 || (uint32_t)status.st_ino != (uint32_t)wanted->inode)
		return false;
	/* A program that is built again often gets its old inode back. */
	return !wanted->profile_date || nanoseconds_of(status.st_ctim) <= wanted->profile_date;
}

static bool is_wanted(const struct wanted_image *wanted, const struct image *image)
{
	if (wanted->build_id.size)
		return build_id_equal(&wanted->build_id, image_build_id(image));
	return !wanted->stamp || image_has_stamp(image, wanted->stamp);
}

/* Takes over the descriptor, which may be a negative errno. */
static int try_file(const struct wanted_image *wanted, int fd, struct image **image)
{
	AUTO(image_release) struct image *opened = NULL;
	AUTO_CLOSE int file = fd;
	struct error err;

	if (file < 0 || !has_wanted_inode(wanted, file))
		return -ENOENT;

	/* Nothing runs in an empty file: it has just taken the place of the one that was mapped. */
	if (lseek(file, 0, SEEK_END) == 0)
		return -ENOENT;

	const int result = image_open(take_fd(&file), &opened, &err);

	if (result == -ENOMEM || (result == -ENOEXEC && wanted->pid && !wanted->build_id.size))
		return result;
	if (result < 0 || !is_wanted(wanted, opened))
		return -ENOENT;
	*image = take_pointer(opened);
	return 0;
}

static int try_process(struct image_search *search, const struct wanted_image *wanted,
		       struct image **image)
{
	AUTO_CLOSE const int folder = process_folder_open(wanted->pid);
	AUTO_CLOSE int root = process_root_open(folder);
	char link[64];

	/* This reaches deleted files too, but takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
	snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, wanted->mapped.start,
		 wanted->mapped.end);

	int result = try_file(wanted, process_link_open(folder, link), image);

	if (result == -ENOENT && root >= 0)
		result = try_file(wanted, untrusted_open(root, wanted->path), image);
	if (result == -ENOENT && (wanted->build_id.size || wanted->inode))
		result = try_file(wanted, process_link_open(folder, "exe"), image);
	if (root >= 0)
		remember_root(search, &root);
	return result;
}

static void explain_refusal(struct image_search *search, const char *path)
{
	AUTO(image_release) struct image *unproven = NULL;

	if (search->has_warned ||
	    try_file(&(struct wanted_image){ path }, untrusted_open(OWN_ROOT, path), &unproven) < 0)
		return;
	search->has_warned = true;
	log_notice(
		"not using %s, or others like it: perf stored no build id for it, and it is not the file that ran; if it is a copy, add --sysroot /",
		path);
}

static int try_roots(const struct image_search *search, const struct wanted_image *wanted,
		     struct image **image)
{
	const bool can_be_proven = wanted->build_id.size || wanted->inode || wanted->stamp;
	const size_t count = can_be_proven ? search->root_count : search->lasting_root_count;
	/* The user vouches for the files in a sysroot, which are copies. */
	const struct wanted_image copy = { wanted->path, wanted->build_id, .stamp = wanted->stamp };
	int result = -ENOENT;

	for (size_t i = 0; i < count && result == -ENOENT; i++) {
		const int root = search->roots[i];
		const bool is_sysroot = i < search->lasting_root_count && root != OWN_ROOT;

		result = try_file(is_sysroot && !wanted->pid ? &copy : wanted,
				  untrusted_open(root, wanted->path), image);
	}
	return result;
}

int perf_cache_open(const struct build_id *id, const char *leaf)
{
	const char *cache = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	char hex[BUILD_ID_TEXT_SIZE], path[PATH_MAX];

	if (!id->size || (!cache && !home))
		return -ENOENT;
	build_id_format(id, hex);
	snprintf(path, sizeof(path), "%s%s/.build-id/%.2s/%s%s", cache ? cache : home,
		 cache ? "" : "/.debug", hex, hex + 2, leaf);
	return untrusted_open(OWN_ROOT, path);
}

static int try_perf_cache(const struct wanted_image *wanted, struct image **image)
{
	/* Before 4.8 perf linked to the file itself, rather than to a folder. */
	static const char *const leaves[] = { "/elf", "/vdso", "" };
	int result = -ENOENT;

	for (size_t i = 0; i < COUNT_OF(leaves) && result == -ENOENT; i++)
		result = try_file(wanted, perf_cache_open(&wanted->build_id, leaves[i]), image);
	return result;
}

/* NULL if it cannot be had. */
static struct image *open_own_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct image *image = NULL;
	struct error err;

	if (vdso)
		image_open_memory(vdso, vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize,
				  &image, &err);
	return image;
}

struct build_id own_vdso_build_id(void)
{
	AUTO(image_release) struct image *vdso = open_own_vdso();

	return vdso ? *image_build_id(vdso) : (struct build_id){ 0 };
}

/* Every 64-bit process has the same vDSO as this one. A 32-bit process has it below 4 GB. */
static int try_own_vdso(const struct wanted_image *wanted, struct image **image)
{
	if (!wanted->build_id.size && (!wanted->pid || wanted->mapped.end <= UINT32_MAX))
		return -ENOENT;

	AUTO(image_release) struct image *opened = open_own_vdso();

	if (!opened || !is_wanted(wanted, opened))
		return -ENOENT;
	*image = take_pointer(opened);
	return 0;
}

int image_search_open(struct image_search *search, const struct wanted_image *wanted,
		      struct image **image)
{
	int result = -ENOENT;

	if (strcmp(wanted->path, VDSO_PATH) == 0) {
		result = try_own_vdso(wanted, image);
	} else if (wanted->path[0] != '[') {
		if (wanted->pid)
			result = try_process(search, wanted, image);
		if (result == -ENOENT)
			result = try_roots(search, wanted, image);
		if (result == -ENOENT && wanted->is_from_perf_data && !wanted->build_id.size)
			explain_refusal(search, wanted->path);
	}
	return result == -ENOENT ? try_perf_cache(wanted, image) : result;
}
