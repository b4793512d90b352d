// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Recognises a new mapping of a binary whose rules are loaded, without waiting for user space. The
 * kernel allows one look at the mappings for each sample.
 */
#pragma once

#include "bpf/live_walker.h"

static long learn_area(struct task_struct *task, const struct vm_area_struct *area,
		       struct walker *const *frame)
{
	const struct file_key key = { BPF_CORE_READ(area, vm_file, f_inode, i_ino),
				      BPF_CORE_READ(area, vm_file, f_inode, i_size) };
	const struct known_file *file = bpf_map_lookup_elem(&known_files, &key);
	struct walker *w = *frame;

	(void)task;
	if (!file)
		return 0;

	const uint64_t bias =
		area->vm_start - area->vm_pgoff * PAGE_BYTES - file->address_of_offset_0;
	struct learned_mapping *learned = &w->learned[w->learned_count % MAX_LEARNED];

	learned->exec_id = 0;
	learned->mapping = file->mapping;
	learned->mapping.start += bias;
	learned->mapping.end += bias;
	learned->mapping.base += bias;
	learned->mapping.witness_address += bias;
	w->is_learned = true;
	return 0;
}

/* Returns whether `missing_pc` has a rule now. */
CHECKED_ONCE int learn_mapping(struct walker *w)
{
	if (!w)
		return false;

	struct learned_mapping *learned = &w->learned[w->learned_count % MAX_LEARNED];
	struct walker *frame = w;

	w->is_learned = false;
	bpf_find_vma(bpf_get_current_task_btf(), w->missing_pc, learn_area, &frame, 0);
	/* An inode's number proves nothing, so the build id must be there to be read. */
	if (!w->is_learned || !walk_peek(w, learned->mapping.witness_address) ||
	    w->walk.loaded != learned->mapping.witness)
		return false;
	learned->exec_id = w->exec_id;
	w->learned_count++;
	return true;
}
