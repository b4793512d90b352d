#include "pmu.h"

#include <stddef.h>
#include <string.h>

#define BIT(n) (1ULL << (n))
#define COUNTER_BITS 48
#define COUNTER_MASK (BIT(COUNTER_BITS) - 1)
#define FIXED_SHIFT 32 /* position of the fixed counters in GLOBAL_CTRL and GLOBAL_STATUS */
#define STATUS_LBR_FROZEN BIT(58)

enum msr {
	MSR_PMC0 = 0xc1,
	MSR_EVTSEL0 = 0x186,
	MSR_LBR_SELECT = 0x1c8,
	MSR_LBR_TOS = 0x1c9,
	MSR_DEBUGCTL = 0x1d9,
	MSR_FIXED_CTR0 = 0x309,
	MSR_PERF_CAPABILITIES = 0x345,
	MSR_FIXED_CTRL = 0x38d,
	MSR_GLOBAL_STATUS = 0x38e,
	MSR_GLOBAL_CTRL = 0x38f,
	MSR_GLOBAL_STATUS_RESET = 0x390,
	MSR_LBR_FROM0 = 0x680,
	MSR_LBR_TO0 = 0x6c0,
	MSR_LBR_INFO0 = 0xdc0,
	MSR_ARCH_LBR_INFO0 = 0x1200,
	MSR_ARCH_LBR_CTL = 0x14ce,
	MSR_ARCH_LBR_DEPTH = 0x14cf,
	MSR_ARCH_LBR_FROM0 = 0x1500,
	MSR_ARCH_LBR_TO0 = 0x1600,
};

enum {
	EVTSEL_USER = 1 << 16,
	EVTSEL_KERNEL = 1 << 17,
	EVTSEL_PMI = 1 << 20,
	EVTSEL_ON = 1 << 22
};
enum {
	FIXED_KERNEL = 1,
	FIXED_USER = 2,
	FIXED_PMI = 8
};
enum {
	DEBUGCTL_LBR = 1,
	DEBUGCTL_FREEZE_LBR_ON_PMI = 1 << 11
};
enum {
	SELECT_NO_KERNEL = 1,
	SELECT_NO_USER = 2,
	SELECT_CALL_STACK = 1 << 9
};
enum {
	CTL_ON = 1,
	CTL_KERNEL = 2,
	CTL_USER = 4,
	CTL_CALL_STACK = 8
};

enum {
	CORE_EFFICIENT = 0x20,
	CORE_PERFORMANCE = 0x40
};

#define ARCH_LBR .version = 5, .lbr_depth = 32, .lbr_format = 0x3f, .arch_lbr = true

static const struct pmu_model models[] = {
	{ .name = "haswell", .version = 3, .lbr_depth = 16, .lbr_format = 4 },
	{ .name = "skylake", .version = 4, .lbr_depth = 32, .lbr_format = 5 },
	{ .name = "sapphirerapids", ARCH_LBR },
	{ .name = "alderlake", ARCH_LBR, .hybrid = true },
	{ .name = "alderlake-p", ARCH_LBR },
};

/* LBR_SELECT suppresses a kind with a set bit; ARCH_LBR_CTL admits it. */
static const struct {
	uint8_t select_bit, ctl_bit, arch_type;
} kinds[] = {
	[JCC] = { 2, 16, 0 },	   [REL_JMP] = { 7, 17, 2 },  [IND_JMP] = { 6, 18, 1 },
	[REL_CALL] = { 3, 19, 4 }, [IND_CALL] = { 4, 20, 3 }, [RET] = { 5, 21, 5 },
	[FAR] = { 8, 22, 8 },
};

const struct pmu_model *pmu_model_named(const char *name)
{
	for (size_t i = 0; i < sizeof(models) / sizeof(models[0]); i++)
		if (!strcmp(models[i].name, name))
			return &models[i];
	return NULL;
}

void pmu_cpuid(const struct pmu *pmu, uint32_t leaf, uint32_t subleaf, uint32_t regs[4])
{
	const struct pmu_model *model = pmu->model;

	if (leaf == 1) {
		regs[2] |= BIT(15); /* PERF_CAPABILITIES exists */
	} else if (leaf == 7 && subleaf == 0 && model->arch_lbr) {
		regs[3] |= BIT(19) | (model->hybrid ? BIT(15) : 0);
	} else if (leaf == 0x1a && model->hybrid) {
		regs[0] = (pmu->cpu ? CORE_EFFICIENT : CORE_PERFORMANCE) << 24 | 1;
	} else if (leaf == 0xa) {
		regs[0] = model->version | LISTED_GP_COUNTERS << 8 | COUNTER_BITS << 16 | 7 << 24;
		regs[1] = 0;
		regs[2] = model->version >= 5 ? BIT(LISTED_FIXED_COUNTERS) - 1 : 0;
		regs[3] = LISTED_FIXED_COUNTERS | COUNTER_BITS << 5;
	} else if (leaf == 0x1c && model->arch_lbr) {
		regs[0] = BIT(model->lbr_depth / 8 - 1);
		regs[1] = 7; /* privilege filter, kind filter, call stack */
		regs[2] = 7; /* mispredict, cycles and type fields */
		regs[3] = 0;
	}
}

/* Legacy MSRs name ring slots; architectural ones count back from the newest entry. */
static uint64_t *lbr_register(struct pmu *pmu, uint32_t msr)
{
	bool arch = pmu->model->arch_lbr;
	unsigned depth = pmu->model->lbr_depth, index = msr & 0x3f;

	if (index >= depth)
		return NULL;

	struct lbr_entry *entry = &pmu->lbr[arch ? (pmu->tos - index) % depth : index];
	uint32_t base = msr - index;

	if (base == (arch ? MSR_ARCH_LBR_FROM0 : MSR_LBR_FROM0))
		return &entry->from;
	if (base == (arch ? MSR_ARCH_LBR_TO0 : MSR_LBR_TO0))
		return &entry->to;
	if (base == (arch ? MSR_ARCH_LBR_INFO0 : MSR_LBR_INFO0))
		return &entry->info;
	return NULL;
}

static uint64_t *plain_register(struct pmu *pmu, uint32_t msr)
{
	if (msr - MSR_PMC0 < GP_COUNTERS)
		return &pmu->gp_count[msr - MSR_PMC0];
	if (msr - MSR_EVTSEL0 < GP_COUNTERS)
		return &pmu->gp_select[msr - MSR_EVTSEL0];
	if (msr - MSR_FIXED_CTR0 < FIXED_COUNTERS)
		return &pmu->fixed_count[msr - MSR_FIXED_CTR0];

	switch (msr) {
	case MSR_FIXED_CTRL:
		return &pmu->fixed_ctrl;
	case MSR_GLOBAL_STATUS:
		return &pmu->global_status;
	case MSR_GLOBAL_CTRL:
		return &pmu->global_ctrl;
	case MSR_DEBUGCTL:
		return &pmu->debugctl;
	case MSR_LBR_SELECT:
		return pmu->model->arch_lbr ? NULL : &pmu->lbr_select;
	case MSR_LBR_TOS:
		return pmu->model->arch_lbr ? NULL : &pmu->tos;
	case MSR_ARCH_LBR_CTL:
		return &pmu->lbr_ctl;
	default:
		return lbr_register(pmu, msr);
	}
}

/* `bit` is the counter's place in GLOBAL_CTRL and GLOBAL_STATUS. Returns whether it overflowed. */
static bool advance(struct pmu *pmu, uint64_t *counter, unsigned bit, uint64_t amount)
{
	if (!(pmu->global_ctrl & BIT(bit)))
		return false;

	const uint64_t sum = *counter + amount;

	*counter = sum & COUNTER_MASK;
	if (BIT(COUNTER_BITS) - *counter < pmu->headroom)
		pmu->headroom = BIT(COUNTER_BITS) - *counter;
	if (sum > COUNTER_MASK)
		pmu->global_status |= BIT(bit);
	return sum > COUNTER_MASK;
}

/* Returns true when a PMI is due. */
static bool advance_counters(struct pmu *pmu, uint64_t amount)
{
	const uint64_t gp_wanted = EVTSEL_ON | (pmu->in_kernel ? EVTSEL_KERNEL : EVTSEL_USER);
	bool pmi = false;

	pmu->headroom = UINT64_MAX;
	for (unsigned i = 0; i < GP_COUNTERS; i++)
		if ((pmu->gp_select[i] & gp_wanted) == gp_wanted &&
		    advance(pmu, &pmu->gp_count[i], i, amount))
			pmi |= pmu->gp_select[i] & EVTSEL_PMI;
	for (unsigned i = 0; i < FIXED_COUNTERS; i++) {
		const uint64_t ctrl = pmu->fixed_ctrl >> 4 * i;

		if ((ctrl & (pmu->in_kernel ? FIXED_KERNEL : FIXED_USER)) &&
		    advance(pmu, &pmu->fixed_count[i], FIXED_SHIFT + i, amount))
			pmi |= ctrl & FIXED_PMI;
	}
	return pmi;
}

/* Goes before any look at the counters, and any change to them. */
static void catch_up(struct pmu *pmu)
{
	if (pmu->uncounted)
		advance_counters(pmu, pmu->uncounted);
	pmu->uncounted = pmu->headroom = 0;
}

bool pmu_rdmsr(struct pmu *pmu, uint32_t msr, uint64_t *value)
{
	const uint64_t *reg = plain_register(pmu, msr);

	catch_up(pmu);
	if (reg)
		*value = *reg;
	else if (msr == MSR_PERF_CAPABILITIES)
		*value = pmu->model->lbr_format;
	else if (msr == MSR_ARCH_LBR_DEPTH)
		*value = pmu->model->lbr_depth;
	else
		return false;
	return true;
}

bool pmu_wrmsr(struct pmu *pmu, uint32_t msr, uint64_t value)
{
	uint64_t *reg = plain_register(pmu, msr);

	catch_up(pmu);
	if (msr - MSR_PMC0 < GP_COUNTERS)
		*reg = (uint64_t)(int32_t)value & COUNTER_MASK; /* the 32-bit alias sign-extends */
	else if (reg)
		*reg = value;
	else if (msr == MSR_GLOBAL_STATUS_RESET)
		pmu->global_status &= ~value;
	else if (msr == MSR_ARCH_LBR_DEPTH)
		memset(pmu->lbr, 0, sizeof(pmu->lbr));
	else
		return false;
	return true;
}

uint64_t pmu_rdpmc(struct pmu *pmu, uint32_t index)
{
	catch_up(pmu);
	if (index & BIT(30))
		return pmu->fixed_count[(index & 0xff) % FIXED_COUNTERS];
	return pmu->gp_count[index % GP_COUNTERS];
}

static void freeze_lbr(struct pmu *pmu)
{
	if (pmu->model->version >= 4)
		pmu->global_status |= STATUS_LBR_FROZEN;
	else
		pmu->debugctl &= ~(uint64_t)DEBUGCTL_LBR;
}

bool pmu_count(struct pmu *pmu, unsigned instructions, bool kernel)
{
	catch_up(pmu);
	pmu->in_kernel = kernel;

	const bool pmi = advance_counters(pmu, instructions);

	if (pmi && (pmu->debugctl & DEBUGCTL_FREEZE_LBR_ON_PMI))
		freeze_lbr(pmu);
	return pmi;
}

int pmu_arch_lbr_from_index(uint32_t msr)
{
	return msr - MSR_ARCH_LBR_FROM0 < MAX_LBR_DEPTH ? (int)(msr - MSR_ARCH_LBR_FROM0) : -1;
}

void pmu_debug_exception(struct pmu *pmu)
{
	pmu->debugctl &= ~(uint64_t)DEBUGCTL_LBR;
	pmu->lbr_ctl &= ~(uint64_t)CTL_ON;
}

bool pmu_lbr_enabled(const struct pmu *pmu)
{
	bool on = pmu->model->arch_lbr ? pmu->lbr_ctl & CTL_ON : pmu->debugctl & DEBUGCTL_LBR;

	return on && !(pmu->global_status & STATUS_LBR_FROZEN);
}

static bool passes_filter(const struct pmu *pmu, enum branch_kind kind, bool kernel)
{
	if (pmu->model->arch_lbr)
		return (pmu->lbr_ctl & (kernel ? CTL_KERNEL : CTL_USER)) &&
		       (pmu->lbr_ctl & BIT(kinds[kind].ctl_bit));
	return !(pmu->lbr_select &
		 ((kernel ? SELECT_NO_KERNEL : SELECT_NO_USER) | BIT(kinds[kind].select_bit)));
}

void pmu_record_branch(struct pmu *pmu, const struct branch *branch, uint64_t to)
{
	const struct pmu_model *model = pmu->model;
	bool call_stack = model->arch_lbr ? pmu->lbr_ctl & CTL_CALL_STACK
					  : pmu->lbr_select & SELECT_CALL_STACK;
	bool fell_through = to == branch->next;

	if (!passes_filter(pmu, branch->kind, is_kernel(to)))
		return;
	/* Call-stack mode ignores zero-length calls, which only fetch the instruction pointer. */
	if (fell_through && (branch->kind == JCC || (call_stack && branch->kind == REL_CALL)))
		return;

	if (call_stack && branch->kind == RET) {
		pmu->lbr[pmu->tos % model->lbr_depth] = (struct lbr_entry){ 0 };
		pmu->tos = (pmu->tos - 1) % model->lbr_depth;
		return;
	}
	pmu->tos = (pmu->tos + 1) % model->lbr_depth;
	pmu->lbr[pmu->tos] = (struct lbr_entry){
		.from = branch->from,
		.to = to,
		.info = model->arch_lbr ? (uint64_t)kinds[branch->kind].arch_type << 56 : 0,
	};
}
