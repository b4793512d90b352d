/* Wires the PMU model into QEMU: traps CPUID, RDMSR, WRMSR and RDPMC, and feeds it executed code.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pmu.h"
#include "qemu.h"

#define EXPORT __attribute__((visibility("default")))

enum {
	MAX_CPUS = 16,
	USER_CS = 0x33,
	USER_SS = 0x2b,
	KERNEL_STACK_SIZE = 16384
};
enum {
	OP_WRMSR = 0x30,
	OP_RDMSR = 0x32,
	OP_RDPMC = 0x33,
	OP_CPUID = 0xa2
}; /* after 0x0f */

enum {
	OP_INT3 = 0xcc
};

/* It travels as a callback's argument: fetching it from memory would slow the guest by half. */
union block {
	struct {
		uint64_t instructions : 16;
		int64_t start : 48;
	};
	void *argument;
};

struct vcpu {
	_Alignas(64) struct pmu pmu;
	struct CPUState *state;
	struct byte_array *scratch;
	const struct branch *branch; /* executed; the next block reveals its target */
	bool has_branched;	     /* false while the kernel probes the MSRs at boot */
	bool in_cpuid;
	uint32_t leaf, subleaf;
};

static struct vcpu vcpus[MAX_CPUS];

static struct vcpu *vcpu_at(unsigned index)
{
	struct vcpu *cpu = &vcpus[index];

	if (!cpu->state) {
		cpu->state = qemu_get_cpu((int)index);
		cpu->scratch = g_byte_array_new();
	}
	return cpu;
}

static uint64_t get_reg(struct vcpu *cpu, enum guest_reg reg)
{
	uint64_t value;

	cpu->scratch->len = 0;
	x86_cpu_gdb_read_register(cpu->state, cpu->scratch, reg);
	memcpy(&value, cpu->scratch->data, sizeof(value));
	return value;
}

static void set_reg(struct vcpu *cpu, enum guest_reg reg, uint64_t value)
{
	x86_cpu_gdb_write_register(cpu->state, (uint8_t *)&value, reg);
}

static void set_edx_eax(struct vcpu *cpu, uint64_t value)
{
	set_reg(cpu, RAX, (uint32_t)value);
	set_reg(cpu, RDX, value >> 32);
}

/* Abandons the running block and resumes at `next`, so that QEMU never runs the instruction. */
static _Noreturn void skip_to(struct vcpu *cpu, void *next, void *host_pc)
{
	cpu_restore_state(cpu->state, (uintptr_t)host_pc);
	set_reg(cpu, RIP, (uintptr_t)next);
	cpu_loop_exit_noexc(cpu->state);
}

/*
 * QEMU has no XSAVES, so the kernel saves architectural LBRs one MSR at a time. That path leaves no
 * terminator, and so restores entries of earlier saves too, which XRSTORS would not. Remember how
 * many entries each task last read, and drop the surplus. A task is known by its kernel stack.
 */
static uint8_t *empty_entries(struct vcpu *cpu)
{
	static uint8_t by_stack[1 << 20];

	return &by_stack[get_reg(cpu, RSP) / KERNEL_STACK_SIZE % sizeof(by_stack)];
}

static void on_rdmsr(unsigned index, void *next)
{
	struct vcpu *cpu = vcpu_at(index);
	uint64_t value;

	if (pmu_rdmsr(&cpu->pmu, get_reg(cpu, RCX), &value)) {
		int entry = pmu_arch_lbr_from_index(get_reg(cpu, RCX));

		if (entry >= 0 && cpu->has_branched)
			*empty_entries(cpu) = value ? 0 : MAX_LBR_DEPTH - entry;
		set_edx_eax(cpu, value);
		skip_to(cpu, next, __builtin_return_address(0));
	}
}

static void on_wrmsr(unsigned index, void *next)
{
	struct vcpu *cpu = vcpu_at(index);
	uint64_t value = get_reg(cpu, RDX) << 32 | (uint32_t)get_reg(cpu, RAX);
	int entry = pmu_arch_lbr_from_index(get_reg(cpu, RCX));

	if (entry >= 0 && entry >= MAX_LBR_DEPTH - *empty_entries(cpu))
		value = 0;
	if (pmu_wrmsr(&cpu->pmu, get_reg(cpu, RCX), value))
		skip_to(cpu, next, __builtin_return_address(0));
}

static void on_rdpmc(unsigned index, void *next)
{
	struct vcpu *cpu = vcpu_at(index);

	set_edx_eax(cpu, pmu_rdpmc(&cpu->pmu, get_reg(cpu, RCX)));
	skip_to(cpu, next, __builtin_return_address(0));
}

/* Plugins are not told of exceptions, but the kernel's #DB handler begins by reading DR6. */
static void on_debug_exception(unsigned index, void *unused)
{
	(void)unused;
	pmu_debug_exception(&vcpus[index].pmu);
}

static bool reads_dr6(const uint8_t *code, size_t size)
{
	if (size == 4 && code[0] == 0x41) /* into r8 to r15 */
		code++, size--;
	return size == 3 && code[0] == 0x0f && code[1] == 0x21 && (code[2] & 0x38) == 6 << 3;
}

/*
 * The kernel patches its code by way of an int3. QEMU 7.2 can miss a write to code that another CPU
 * is translating, and so keep the int3 for good, on which the guest would panic.
 */
static void on_breakpoint(unsigned index, void *address)
{
	struct vcpu *cpu = vcpu_at(index);
	uint8_t op = OP_INT3;

	cpu_memory_rw_debug(cpu->state, (uintptr_t)address, &op, sizeof(op), false);
	if (op == OP_INT3)
		return;
	tb_flush(cpu->state);
	skip_to(cpu, address, __builtin_return_address(0));
}

static void before_cpuid(unsigned index, void *unused)
{
	struct vcpu *cpu = vcpu_at(index);

	(void)unused;
	cpu->leaf = get_reg(cpu, RAX);
	cpu->subleaf = get_reg(cpu, RCX);
	cpu->in_cpuid = true;
}

static void after_cpuid(unsigned index, void *unused)
{
	struct vcpu *cpu = vcpu_at(index);
	uint32_t regs[4];

	(void)unused;
	cpu->in_cpuid = false;
	for (enum guest_reg reg = RAX; reg <= RDX; reg++)
		regs[reg] = get_reg(cpu, reg);
	pmu_cpuid(&cpu->pmu, cpu->leaf, cpu->subleaf, regs);
	for (enum guest_reg reg = RAX; reg <= RDX; reg++)
		set_reg(cpu, reg, regs[reg]);
}

static void on_branch(unsigned index, void *branch)
{
	struct vcpu *cpu = &vcpus[index];

	if (pmu_lbr_enabled(&cpu->pmu))
		cpu->branch = branch;
}

/* Where user code will resume, read from the frame that an interrupt or a fault just pushed. */
static uint64_t interrupted_user_ip(struct vcpu *cpu)
{
	uint64_t frame[5], rsp = get_reg(cpu, RSP);

	for (unsigned error_code = 0; error_code <= 1; error_code++)
		if (!cpu_memory_rw_debug(cpu->state, rsp + 8ULL * error_code, frame, sizeof(frame),
					 false) &&
		    frame[1] == USER_CS && frame[4] == USER_SS)
			return frame[0];
	return 0;
}

static void retire_branch(struct vcpu *cpu, uint64_t to)
{
	const struct branch *branch = cpu->branch;

	cpu->branch = NULL;
	cpu->has_branched = true;
	if (branch->kind != FAR && !is_kernel(branch->from) && is_kernel(to)) {
		to = interrupted_user_ip(cpu);
		if (!to || to == branch->from)
			return; /* the branch itself faulted and will run again */
	}
	pmu_record_branch(&cpu->pmu, branch, to);
}

static __attribute__((noinline)) void enter_block(unsigned index, union block block)
{
	struct vcpu *cpu = vcpu_at(index);
	const bool kernel = is_kernel(block.start);

	if (cpu->in_cpuid)
		after_cpuid(index, NULL);
	if (cpu->branch)
		retire_branch(cpu, block.start);
	if (!pmu_count_later(&cpu->pmu, block.instructions, kernel) &&
	    pmu_count(&cpu->pmu, block.instructions, kernel)) {
		qemu_mutex_lock_iothread_impl(__FILE__, __LINE__);
		cpu_interrupt(cpu->state, CPU_INTERRUPT_NMI);
		qemu_mutex_unlock_iothread();
	}
}

static void on_block(unsigned index, void *argument)
{
	const union block block = { .argument = argument };
	struct vcpu *cpu = &vcpus[index];

	if (cpu->in_cpuid || cpu->branch ||
	    !pmu_count_later(&cpu->pmu, block.instructions, is_kernel(block.start)))
		enter_block(index, block);
}

static bool is_prefix(uint8_t byte)
{
	static const uint8_t legacy[] = {
		0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3
	};

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

static enum branch_kind branch_kind_of(const uint8_t *code, size_t size)
{
	while (size > 1 && is_prefix(*code))
		code++, size--;

	uint8_t op = code[0], op2 = size > 1 ? code[1] : 0;

	if ((op & 0xf0) == 0x70 || (op & 0xfc) == 0xe0 || (op == 0x0f && (op2 & 0xf0) == 0x80))
		return JCC;
	switch (op) {
	case 0xe8:
		return REL_CALL;
	case 0xe9:
	case 0xeb:
		return REL_JMP;
	case 0xc2:
	case 0xc3:
		return RET;
	case OP_INT3:
	case 0xcd:
	case 0xcf:
		return FAR;
	case 0x0f:
		return op2 == 0x05 || op2 == 0x07 ? FAR : NOT_A_BRANCH;
	case 0xff:
		return (op2 >> 3 & 7) == 2   ? IND_CALL
		       : (op2 >> 3 & 7) == 4 ? IND_JMP
					     : NOT_A_BRANCH;
	default:
		return NOT_A_BRANCH;
	}
}

static exec_fn trap_for(const struct qemu_plugin_insn *insn)
{
	const uint8_t *code = qemu_plugin_insn_data(insn);

	if (reads_dr6(code, qemu_plugin_insn_size(insn)))
		return on_debug_exception;
	if (qemu_plugin_insn_size(insn) != 2 || code[0] != 0x0f)
		return NULL;
	if (code[1] == OP_CPUID)
		return before_cpuid;
	if (!is_kernel(qemu_plugin_insn_vaddr(insn)))
		return NULL;
	return code[1] == OP_RDMSR   ? on_rdmsr
	       : code[1] == OP_WRMSR ? on_wrmsr
	       : code[1] == OP_RDPMC ? on_rdpmc
				     : NULL;
}

static void watch_exit(struct qemu_plugin_insn *insn)
{
	const uint8_t *code = qemu_plugin_insn_data(insn);
	const uint64_t from = qemu_plugin_insn_vaddr(insn), size = qemu_plugin_insn_size(insn);
	const enum branch_kind kind = branch_kind_of(code, size);

	if (kind == NOT_A_BRANCH)
		return;
	if (code[0] == OP_INT3 && is_kernel(from))
		qemu_plugin_register_vcpu_insn_exec_cb(insn, on_breakpoint, 0, (void *)from);

	struct branch *branch = malloc(sizeof(*branch)); /* lives as long as the guest */

	if (!branch)
		abort();
	*branch = (struct branch){ from, from + size, kind };
	qemu_plugin_register_vcpu_insn_exec_cb(insn, on_branch, 0, branch);
}

static void on_translate(uint64_t id, struct qemu_plugin_tb *tb)
{
	const union block block = { .start = (int64_t)qemu_plugin_tb_vaddr(tb),
				    .instructions = qemu_plugin_tb_n_insns(tb) };
	struct qemu_plugin_insn *insn = NULL;
	exec_fn trap = NULL;

	(void)id;
	qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, 0, block.argument);

	for (size_t i = 0; i < block.instructions; i++) {
		insn = qemu_plugin_tb_get_insn(tb, i);
		if (trap == before_cpuid)
			qemu_plugin_register_vcpu_insn_exec_cb(insn, after_cpuid, 0, NULL);
		trap = trap_for(insn);
		if (trap)
			qemu_plugin_register_vcpu_insn_exec_cb(
				insn, trap, 0, (void *)(qemu_plugin_insn_vaddr(insn) + 2));
	}
	if (insn && qemu_plugin_insn_size(insn))
		watch_exit(insn);
}

EXPORT int qemu_plugin_version = 1;

EXPORT int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	const struct pmu_model *model = NULL;

	(void)info;
	if (argc == 1 && !strncmp(argv[0], "model=", 6))
		model = pmu_model_named(argv[0] + 6);
	if (!model) {
		fputs("pmu plugin: pass model=NAME, with a name from pmu.c\n", stderr);
		return 1;
	}
	for (unsigned i = 0; i < MAX_CPUS; i++)
		vcpus[i].pmu = (struct pmu){ .model = model, .cpu = i };
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
	return 0;
}
