/* What the PMU model needs from Debian 12's qemu-system-x86_64 (7.2), which ships no headers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The plugin interface, version 1. */
struct qemu_plugin_tb;
struct qemu_plugin_insn;
typedef void (*exec_fn)(unsigned cpu, void *data);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
					   void (*fn)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb, exec_fn fn, int flags,
					  void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *insn, exec_fn fn, int flags,
					    void *data);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *tb);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index);
const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *insn);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);

/* Internals that the binary exports for its loadable modules. They tie this file to 7.2. */
struct CPUState;
struct byte_array { /* GByteArray */
	uint8_t *data;
	unsigned len;
};

enum guest_reg {
	RAX,
	RBX,
	RCX,
	RDX,
	RSP = 7,
	RIP = 16
}; /* gdb's numbering */
enum {
	CPU_INTERRUPT_NMI = 0x200
};

struct byte_array *g_byte_array_new(void);
struct CPUState *qemu_get_cpu(int index);
int x86_cpu_gdb_read_register(struct CPUState *cpu, struct byte_array *out, int reg);
int x86_cpu_gdb_write_register(struct CPUState *cpu, uint8_t *value, int reg);
int cpu_memory_rw_debug(struct CPUState *cpu, uint64_t addr, void *buf, size_t len, bool write);
void tb_flush(struct CPUState *cpu);
bool cpu_restore_state(struct CPUState *cpu, uintptr_t host_pc);
_Noreturn void cpu_loop_exit_noexc(struct CPUState *cpu);
void cpu_interrupt(struct CPUState *cpu, int mask);
void qemu_mutex_lock_iothread_impl(const char *file, int line);
void qemu_mutex_unlock_iothread(void);
