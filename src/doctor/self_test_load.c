#include "doctor/self_test_load.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "capture/pmu.h"

#define LEAF_SPINS 8000000
#define STAIR_SPINS 250000
#define SNAPSHOTS 20

/* The assembly reads this through rbx. */
struct errand {
	uint64_t stair_spins;
	const char *leaf;
	uint64_t syscall_number, arguments[3]; /* made in the leaf, before it spins */
	uint64_t leaf_spins;
};

#define TEXT_OF(number) #number
#define EXPANDED(number) TEXT_OF(number)

/* clang-format off */
__asm__(".pushsection .text\n"
	".globl self_test_chain, self_test_enter\n"
	".hidden self_test_chain, self_test_enter\n"
	"self_test_enter:\n"
	"	push %rbx; mov %rdi, %rbx; call *%rsi; pop %rbx; ret\n"
	".balign " EXPANDED(LINK_SIZE) "\n"
	"self_test_chain:\n"
	".rept " EXPANDED(CHAIN_LENGTH) " - 1\n"
	"	sub $24, %rsp; mov (%rbx), %rcx\n"
	"1:	dec %rcx; jg 1b\n"
	"	call 2f; add $24, %rsp; ret\n"
	"	.balign " EXPANDED(LINK_SIZE) "\n"
	"2:\n"
	".endr\n"
	"	sub $24, %rsp; call *8(%rbx); add $24, %rsp; ret\n"
	".rept 7\n"
	"	.balign " EXPANDED(LINK_SIZE) "\n"
	"	mov 16(%rbx), %rax; mov 24(%rbx), %rdi; mov 32(%rbx), %rsi; mov 40(%rbx), %rdx\n"
	"	syscall; mov 48(%rbx), %rcx\n"
	"1:	dec %rcx; jg 1b\n"
	"	ret\n"
	".endr\n"
	".popsection");
/* clang-format on */

_Static_assert(PHASE_COUNT == 7, "the assembly has a leaf for each phase");

void self_test_enter(const struct errand *errand, const char *link);

unsigned self_test_depth(enum phase phase)
{
	return phase == PHASE_OVERFLOW || phase == PHASE_STITCHING ? CHAIN_LENGTH : 4 + phase;
}

static void run_phase(enum phase phase, struct errand errand)
{
	errand.leaf = self_test_chain + (CHAIN_LENGTH + phase) * LINK_SIZE;
	errand.syscall_number = errand.syscall_number ?: SYS_getpid;
	errand.leaf_spins = phase == PHASE_SNAPSHOT ? 0 : LEAF_SPINS;
	self_test_enter(&errand,
			self_test_chain + (CHAIN_LENGTH - self_test_depth(phase)) * LINK_SIZE);
}

struct self_test_cpus self_test_choose_cpus(pid_t examiner)
{
	struct self_test_cpus cpus = { 0 };
	cpu_set_t allowed = { 0 };
	struct pmu_set pmus;

	sched_getaffinity(examiner, sizeof(allowed), &allowed);
	pmu_set_read(&pmus, PMU_FOLDER);
	for (size_t i = 0; i < pmus.kind_count; i++) {
		cpu_set_t usable;

		CPU_AND(&usable, &allowed, &pmus.kinds[i].cpus);
		if (CPU_COUNT(&usable) > CPU_COUNT(&cpus.home))
			cpus.home = usable;
	}
	if (!CPU_COUNT(&cpus.home))
		cpus.home = allowed;
	CPU_XOR(&cpus.away, &allowed, &cpus.home);
	return cpus;
}

/* The leaf moves the thread off its CPU, to another of `targets` if there is one. */
static void run_moving_phase(enum phase phase, cpu_set_t targets)
{
	const int cpu = sched_getcpu();
	cpu_set_t here = { 0 };

	CPU_SET(cpu, &here);
	CPU_CLR(cpu, &targets);
	if (!CPU_COUNT(&targets))
		return;
	sched_setaffinity(0, sizeof(here), &here);
	run_phase(phase,
		  (struct errand){ .syscall_number = SYS_sched_setaffinity,
				   .arguments = { 0, sizeof(targets), (uintptr_t)&targets } });
}

/* Merely moving there would lose the calls that led here, and stitching needs a root. */
static void restart_at_home(const struct self_test_cpus *cpus)
{
	cpu_set_t now;

	if (CPU_COUNT(&cpus->away) && sched_getaffinity(0, sizeof(now), &now) == 0 &&
	    CPU_COUNT(&now) > CPU_COUNT(&cpus->home) &&
	    sched_setaffinity(0, sizeof(cpus->home), &cpus->home) == 0)
		execl("/proc/self/exe", "lbrstack", "doctor", "--" SELF_TEST_LOAD_OPTION, NULL);
}

void self_test_load_run(void)
{
	const struct timespec nap = { .tv_nsec = 50000000 };
	const struct self_test_cpus cpus = self_test_choose_cpus(getppid());

	restart_at_home(&cpus);
	/* Lets the profiler load this process's mappings. */
	nanosleep(&nap, NULL);
	run_phase(PHASE_SAMPLING, (struct errand){ 0 });
	run_phase(PHASE_SLEEP, (struct errand){ .syscall_number = SYS_nanosleep,
						.arguments = { (uintptr_t)&nap } });
	run_moving_phase(PHASE_MIGRATION, cpus.home);
	for (int i = 0; i < SNAPSHOTS; i++)
		run_phase(PHASE_SNAPSHOT, (struct errand){ .syscall_number = SYS_getppid });
	run_phase(PHASE_OVERFLOW, (struct errand){ 0 });
	run_phase(PHASE_STITCHING, (struct errand){ .stair_spins = STAIR_SPINS });
	run_moving_phase(PHASE_CROSSING, cpus.away);
}
