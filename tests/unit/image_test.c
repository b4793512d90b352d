#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "binary/image_store.h"
#include "binary/untrusted_file.h"

#define SELF "/proc/self/exe"

struct fixture {
	char folder[32], copy[64];
	int root;
	struct image_store *store;
};

static void copy_file(const char *from, const char *to)
{
	AUTO_CLOSE const int in = open(from, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE const int out = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	assert_true(sendfile(out, in, NULL, INT32_MAX) > 0);
}

static int set_up(void **state)
{
	static struct fixture fixture;

	fixture = (struct fixture){ .folder = "/tmp/lbrstack-XXXXXX" };
	assert_non_null(mkdtemp(fixture.folder));
	snprintf(fixture.copy, sizeof(fixture.copy), "%s/copy", fixture.folder);
	copy_file(SELF, fixture.copy);
	fixture.root = untrusted_open_root(fixture.folder);
	fixture.store = image_store_new(&(struct image_store_options){ .is_live = true });
	*state = &fixture;
	return 0;
}

static int tear_down(void **state)
{
	const struct fixture *fixture = *state;

	image_store_free(fixture->store);
	unlinkat(fixture->root, "copy", 0);
	unlinkat(fixture->root, "other", 0);
	close(fixture->root);
	return rmdir(fixture->folder);
}

static struct binary *map(const struct fixture *fixture, struct mapping_event mapping)
{
	uint64_t address;

	return image_store_map(fixture->store, getpid(), &mapping, &address);
}

static void opens_only_regular_files(void **state)
{
	const struct fixture *fixture = *state;

	assert_int_equal(mkfifoat(fixture->root, "other", 0600), 0);
	assert_int_equal(untrusted_open(fixture->root, "/other"), -EMEDIUMTYPE);
	assert_int_equal(untrusted_open(fixture->root, "/"), -EMEDIUMTYPE);
}

static void no_path_leads_out_of_a_root(void **state)
{
	const struct fixture *fixture = *state;
	char climbing[64];

	snprintf(climbing, sizeof(climbing), "../..%s/copy", fixture->folder);
	assert_int_equal(symlinkat(fixture->copy, fixture->root, "other"), 0);
	assert_true(untrusted_open(fixture->root, "/other") < 0);
	assert_true(untrusted_open(fixture->root, climbing) < 0);

	AUTO_CLOSE const int inside = untrusted_open(fixture->root, "/copy");

	assert_true(inside >= 0);
}

static void a_file_cut_short_while_open_gives_nothing_more(void **state)
{
	const struct fixture *fixture = *state;
	struct image *image = map(fixture, (struct mapping_event){ .path = fixture->copy })->image;
	const struct image_symbol *symbols;
	struct image_section section;
	uint8_t bytes[16];

	assert_int_equal(truncate(fixture->copy, 4096), 0);
	assert_int_equal(image_read(image, image_entry(image), bytes, sizeof(bytes)), 0);
	assert_false(image_section(image, ".eh_frame", &section));
	assert_int_equal(image_symbols(image, &symbols), 0);
}

static void a_file_overwritten_in_place_is_another_binary(void **state)
{
	const struct fixture *fixture = *state;
	struct mapping_event mapping = { .path = fixture->copy };
	const struct binary *first = map(fixture, mapping);

	assert_int_equal(utimensat(fixture->root, "copy", NULL, 0), 0);
	assert_ptr_equal(map(fixture, mapping), first);
	assert_int_equal(image_find_function(first->image, "main", NULL), FUNCTION_PLAIN);

	copy_file("/bin/sh", fixture->copy);
	assert_false(build_id_equal(&map(fixture, mapping)->build_id, &first->build_id));
	assert_int_equal(image_find_function(first->image, "main", NULL), FUNCTION_MISSING);
}

static void another_build_or_inode_is_never_used(void **state)
{
	const struct fixture *fixture = *state;
	const struct mapping_event by_id = { .path = fixture->copy, .build_id = { { 1 }, 20 } };
	const struct mapping_event by_inode = { .path = fixture->copy, .inode = 1 };

	assert_int_equal(map(fixture, by_id)->kind, MODULE_BY_OFFSET);
	assert_int_equal(map(fixture, by_inode)->kind, MODULE_BY_OFFSET);
}

static void a_deleted_file_lasts_while_it_is_held(void **state)
{
	const struct fixture *fixture = *state;
	struct binary *binary = map(fixture, (struct mapping_event){ .path = fixture->copy });
	struct catalog *catalog = catalog_new();
	const uint32_t module = binary_add_module(binary, catalog);

	unlink(fixture->copy);
	image_store_trim(fixture->store);
	binary_drop(binary);
	assert_ptr_equal(image_store_find(fixture->store, catalog, module), binary->image);
	image_store_trim(fixture->store);
	assert_null(image_store_find(fixture->store, catalog, module));
	catalog_free(catalog);
}

static void a_container_is_searched_while_its_binaries_are_held(void **state)
{
	const struct fixture *fixture = *state;
	const int *roots;
	uint64_t address;
	int ends[2];
	bool has_root = false;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);

	const pid_t child = fork();

	if (!child) {
		has_root = chroot(fixture->folder) == 0;
		close(ends[0]);
		_exit(write(ends[1], &has_root, 1) != 1 || read(ends[1], &has_root, 1) != 0);
	}
	close(ends[1]);
	assert_int_equal(read(ends[0], &has_root, 1), 1);

	struct binary *binary = image_store_map(
		fixture->store, child, &(struct mapping_event){ .path = "/copy" }, &address);

	close(ends[0]);
	waitpid(child, NULL, 0);
	if (!has_root)
		skip();
	assert_non_null(binary->image);
	image_store_trim(fixture->store);
	assert_int_equal(image_store_roots(fixture->store, &roots), 2);
	assert_true(untrusted_exists(roots[1], "/copy"));
	binary_drop(binary);
	image_store_trim(fixture->store);
	assert_int_equal(image_store_roots(fixture->store, &roots), 1);
}

static void our_vdso_serves_only_64_bit_processes(void **state)
{
	const uint64_t high = UINT64_C(0x7f0000000000), low = 0xf7f00000;
	const struct binary *wide =
		map(*state, (struct mapping_event){ high, high + 8192, 0, "[vdso]" });

	assert_int_equal(image_find_function(wide->image, "__vdso_clock_gettime", NULL),
			 FUNCTION_PLAIN);
	assert_null(map(*state, (struct mapping_event){ low, low + 8192, 0, "[vdso]" })->image);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(opens_only_regular_files),
		TEST(no_path_leads_out_of_a_root),
		TEST(a_file_cut_short_while_open_gives_nothing_more),
		TEST(a_file_overwritten_in_place_is_another_binary),
		TEST(another_build_or_inode_is_never_used),
		TEST(a_deleted_file_lasts_while_it_is_held),
		TEST(a_container_is_searched_while_its_binaries_are_held),
		TEST(our_vdso_serves_only_64_bit_processes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
