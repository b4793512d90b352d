/* One CPU's performance counters and Last Branch Records, as software sees them through MSRs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	GP_COUNTERS = 6,
	FIXED_COUNTERS = 4,
	/* CPUID lists fewer: on a hybrid CPU, the kernel adds the rest for its P-cores. */
	LISTED_GP_COUNTERS = 4,
	LISTED_FIXED_COUNTERS = 3,
	MAX_LBR_DEPTH = 32
};

enum branch_kind {
	NOT_A_BRANCH,
	JCC,
	REL_JMP,
	IND_JMP,
	REL_CALL,
	IND_CALL,
	RET,
	FAR
};

struct branch {
	uint64_t from;
	uint64_t next; /* address of the following instruction */
	enum branch_kind kind;
};

struct pmu_model {
	const char *name;
	unsigned version;
	unsigned lbr_depth;
	unsigned lbr_format;
	bool arch_lbr;
	bool hybrid; /* CPU 0 is a P-core, and the others are E-cores */
};

struct lbr_entry {
	uint64_t from, to, info;
};

struct pmu {
	const struct pmu_model *model;
	unsigned cpu;
	uint64_t gp_count[GP_COUNTERS], gp_select[GP_COUNTERS];
	uint64_t fixed_count[FIXED_COUNTERS], fixed_ctrl;
	uint64_t global_ctrl, global_status;
	/* Instructions that the counters do not show yet, and how many would overflow one. */
	uint64_t uncounted, headroom;
	bool in_kernel;
	uint64_t debugctl, lbr_select, lbr_ctl, tos;
	struct lbr_entry lbr[MAX_LBR_DEPTH];
};

static inline bool is_kernel(uint64_t addr)
{
	return addr >> 63;
}

const struct pmu_model *pmu_model_named(const char *name);

/* Adds the PMU's features to a CPUID result; regs is EAX, EBX, ECX, EDX. */
void pmu_cpuid(const struct pmu *pmu, uint32_t leaf, uint32_t subleaf, uint32_t regs[4]);

/* Both return false for an MSR that is not the PMU's. */
bool pmu_rdmsr(struct pmu *pmu, uint32_t msr, uint64_t *value);
bool pmu_wrmsr(struct pmu *pmu, uint32_t msr, uint64_t value);
uint64_t pmu_rdpmc(struct pmu *pmu, uint32_t index);

/* Every enabled counter counts instructions. Returns true when a PMI is due. */
bool pmu_count(struct pmu *pmu, unsigned instructions, bool kernel);

/* The same at a fraction of the cost, but it declines where a counter might overflow. */
static inline bool pmu_count_later(struct pmu *pmu, unsigned instructions, bool kernel)
{
	if (kernel != pmu->in_kernel || pmu->uncounted + instructions >= pmu->headroom)
		return false;
	pmu->uncounted += instructions;
	return true;
}

/* Which entry an architectural FROM register names, or -1 for any other MSR. */
int pmu_arch_lbr_from_index(uint32_t msr);

/* A debug exception stops recording until software turns it on again. */
void pmu_debug_exception(struct pmu *pmu);

bool pmu_lbr_enabled(const struct pmu *pmu);
void pmu_record_branch(struct pmu *pmu, const struct branch *branch, uint64_t to);
