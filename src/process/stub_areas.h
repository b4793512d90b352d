/*
 * Generated mappings that hold one short function over and over, as Python's -X perf makes them.
 * They are read as they appear, so their rules outlive the process.
 */
#pragma once

#include "unwind/x86/generated.h"

struct stub_area {
	struct address_range range;
	size_t spacing;
	struct rule_table first_stub;
};

typedef ARRAY(struct stub_area) stub_area_list;

void stub_areas_deinit(stub_area_list *areas);

/* Forgets what lay there before. Without the memory for an area, it merely stays unknown. */
void stub_areas_note_mapping(stub_area_list *areas, uint32_t tid, struct address_range mapping);

/* False if the address is in no stub. */
bool stub_areas_find_rule(const stub_area_list *areas, uint64_t address, struct rule *rule);
