/*
 * Usage: toy_jit none|endless|map|late-map|jitdump
 * Runs the generated functions "old" and then "new" at one address, from run_old and run_new, and
 * tells of them as the argument says. It leaves its pid in the file "pid".
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define CODE_ADDRESS 0x10000000
#define PHASE_CLOCKS (CLOCKS_PER_SEC * 3 / 10)

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t machine_code[16] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
					  0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

static void (*generated)(long count);
static FILE *map, *dump;

static FILE *create(const char *prefix, const char *suffix)
{
	char path[64];

	snprintf(path, sizeof(path), "%s%d%s", prefix, getpid(), suffix);
	return fopen(path, "w+");
}

static void start_dump(void)
{
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 62, 0, getpid() };

	dump = create("jit-", ".dump");
	fwrite(header, sizeof(header), 1, dump);
	fflush(dump);
	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		_exit(1);
}

static void announce(const char name[4])
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);

	struct {
		uint32_t type, size;
		uint64_t time, thread, vma, start, code_size, serial;
		char name[8];
		uint8_t code[sizeof(machine_code)];
	} load = { .size = sizeof(load),
		   .time = now.tv_sec * 1000000000 + now.tv_nsec,
		   .start = CODE_ADDRESS,
		   .code_size = sizeof(machine_code) };

	memcpy(load.name, name, 4);
	if (dump)
		fwrite(&load, sizeof(load), 1, dump);
	if (map)
		fprintf(map, "%x %zx %s\n", CODE_ADDRESS, sizeof(machine_code), name);
}

#define DEFINE_PHASE(name)                                                            \
	static __attribute__((noinline)) void name(void)                              \
	{                                                                             \
		fflush(NULL);                                                         \
		for (const clock_t end = clock() + PHASE_CLOCKS; clock() < end;)      \
			generated(2000000);                                           \
		usleep(20000); /* longer than a tick of the clock that dates files */ \
	}

DEFINE_PHASE(run_old)
DEFINE_PHASE(run_new)

int main(int argc, char **argv)
{
	void *page = mmap((void *)CODE_ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	FILE *pid = fopen("pid", "w");

	if (argc != 2 || page == MAP_FAILED || !pid)
		return 1;
	fprintf(pid, "%d", getpid());
	generated = (void (*)(long))memcpy(page, machine_code, sizeof(machine_code));
	if (strcmp(argv[1], "map") == 0)
		map = create("/tmp/perf-", ".map");
	if (strcmp(argv[1], "jitdump") == 0)
		start_dump();
	announce("old");
	do
		run_old();
	while (strcmp(argv[1], "endless") == 0);
	announce("new");
	run_new();
	if (strcmp(argv[1], "late-map") == 0) {
		map = create("/tmp/perf-", ".map");
		announce("old");
		announce("new");
	}
	return 0;
}
