// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* V8's frames, after the native walk. */
#include "bpf/runtime/v8.h"
#include "bpf/runtime/program.h"
#include "bpf/runtime/v8_note.h"

CHECKED_ONCE int describe(struct runtime_pass *p)
{
	if (!p || !v8_describe(p))
		return false;
	/* User space finds a script's lines in the process, which may soon be gone. */
	if (runtime_lacks_note(p, v8_state(p)->script_identity))
		ring_doorbell();
	return true;
}

/* The walk has just looked the address up. */
static inline enum v8_pc_kind kind_of_pc(struct walker *w, uint64_t pc)
{
	const struct cached_rule *entry = cache_entry(w, pc);

	if (!entry || entry->pc != pc || entry->owner != w->cache_owner)
		return V8_PC_UNKNOWN;
	return entry->rule.kind == RULE_JIT ? V8_PC_GENERATED : V8_PC_IN_FILE;
}

/* A frame that keeps rbp has it just below its return address. */
static long visit_walked_frame(uint32_t index, const struct pass_frame *pass)
{
	struct runtime_pass *p = pass->p;
	struct v8_state *v8 = v8_state(p);
	const struct walk *walk = &pass->w->walk;
	const struct stack_slot own = walk->slots[index % MAX_DEPTH];
	const uint64_t top =
		index + 1 < walk->depth ? walk->slots[(index + 1) % MAX_DEPTH].address : 0;

	v8->frame.slot = own.address;
	v8->frame.fp = top && (index || top - 8 == p->registers[DWARF_RBP]) ? top - 8 : 0;
	if (index && !v8_frame_has_function(p))
		return LOOP_GO_ON;
	v8->frame.pc = own.value;
	v8->frame.is_leaf = !index;
	v8->frame.pc_kind = kind_of_pc(pass->w, own.value - !!index);
	v8_visit_frame(p, top);
	return LOOP_GO_ON;
}

static __always_inline void take_over(void *ctx, struct walker *w, struct runtime_pass *p)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct cpu_state *state = user_state(task);
	struct pass_frame pass = { ctx, w, p };

	copy_registers(p->registers, state);
	p->registers[DWARF_RIP] = state->ip;
	p->stack_top = stack_top(task, state->sp);
	v8_begin_pass(p);
	if (w->record.form == FORM_COPIED) {
		v8_scan_whole_stack(p);
	} else {
		bpf_loop(w->walk.depth, visit_walked_frame, &pass, 0);
		if (w->walk.end == END_JOINED)
			v8_scan_stack(p,
				      w->walk.slots[(w->walk.depth - 1) % MAX_DEPTH].address - 8);
	}
	send_runtime_frames(ctx, w, p);
	send_stack(ctx, w);
}

FOR_EACH_HOOK(DEFINE_RUNTIME_PROGRAM)
