#include "unwind/fde.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* The code that a signal handler returns to only makes a system call. */
#define MAX_TRAMPOLINE_SIZE 32

struct reader {
	const struct image_section *section;
	Elf_Data data;
	bool is_eh_frame;

	/* The last CIE, which the next FDE most likely shares. */
	Dwarf_Off cie_offset;
	bool cie_is_valid, has_augmentation_data;
	uint8_t address_encoding;
	struct fde common;
};

static int read_entry(struct reader *reader, Dwarf_Off offset, Dwarf_Off *next,
		      Dwarf_CFI_Entry *entry)
{
	static const unsigned char ident[EI_NIDENT] = {
		[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB
	};

	return dwarf_next_cfi(ident, &reader->data, reader->is_eh_frame, offset, next, entry);
}

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(cursor);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

static bool read_augmentation(struct reader *reader, const Dwarf_CIE *cie)
{
	struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);

	reader->address_encoding = DW_EH_PE_absptr;
	reader->has_augmentation_data = cie->augmentation[0] == 'z';
	for (const char *letter = cie->augmentation + reader->has_augmentation_data; *letter;
	     letter++) {
		if (*letter == 'R')
			reader->address_encoding = cursor_u8(&data);
		else if (*letter == 'P')
			read_number(&data, cursor_u8(&data));
		else if (*letter == 'L')
			cursor_take(&data, 1);
		else if (*letter == 'S')
			reader->common.is_signal_frame = true;
		else
			return false;
	}

	const uint8_t base = reader->address_encoding & 0xf0;

	return !data.failed && (base == DW_EH_PE_absptr || base == DW_EH_PE_pcrel);
}

static bool read_cie(struct reader *reader, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (offset >= reader->section->size || read_entry(reader, offset, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry))
		return false;

	const Dwarf_CIE *cie = &entry.cie;

	if (cie->initial_instructions > cie->initial_instructions_end)
		return false;
	reader->common = (struct fde){
		.initial_instructions =
			cursor_over(cie->initial_instructions,
				    cie->initial_instructions_end - cie->initial_instructions),
		.code_alignment = cie->code_alignment_factor,
		.data_alignment = cie->data_alignment_factor,
	};
	return cie->return_address_register == 16 && read_augmentation(reader, cie);
}

static bool read_fde(struct reader *reader, const Dwarf_FDE *entry, struct fde *fde)
{
	if (entry->CIE_pointer != reader->cie_offset) {
		reader->cie_offset = entry->CIE_pointer;
		reader->cie_is_valid = read_cie(reader, entry->CIE_pointer);
	}
	if (!reader->cie_is_valid || entry->start > entry->end)
		return false;

	struct cursor body = cursor_over(entry->start, entry->end - entry->start);

	*fde = reader->common;
	fde->range.start = read_number(&body, reader->address_encoding);
	if (reader->address_encoding & DW_EH_PE_pcrel)
		fde->range.start +=
			reader->section->address + (entry->start - reader->section->bytes);
	fde->range.end = fde->range.start + read_number(&body, reader->address_encoding);
	if (reader->has_augmentation_data)
		cursor_take(&body, cursor_uleb(&body));
	fde->instructions = body;
	/* OCaml flags whole functions so, to let debuggers follow them to another stack. */
	fde->is_signal_frame &= fde->range.end - fde->range.start <= MAX_TRAMPOLINE_SIZE;
	/* Linkers leave the entries of discarded functions at address 0. */
	return !body.failed && fde->range.start && fde->range.start < fde->range.end;
}

void fde_visit_section(const struct image_section *section, bool is_eh_frame, fde_visitor *visit,
		       void *context)
{
	struct reader reader = {
		.section = section,
		.data = { .d_buf = (void *)section->bytes, .d_size = section->size },
		.is_eh_frame = is_eh_frame,
		.cie_offset = (Dwarf_Off)-1,
	};

	for (Dwarf_Off offset = 0, next; offset < section->size; offset = next) {
		Dwarf_CFI_Entry entry;
		struct fde fde;

		next = offset;
		if (read_entry(&reader, offset, &next, &entry) == 0 && !dwarf_cfi_cie_p(&entry) &&
		    read_fde(&reader, &entry.fde, &fde))
			visit(context, &fde);
		if (next <= offset)
			break;
	}
}

void fde_visit_image(struct image *image, fde_visitor *visit, void *context)
{
	struct image_section section;

	if (!image_is_x86_64(image))
		return;
	if (image_section(image, ".eh_frame", &section))
		fde_visit_section(&section, true, visit, context);
	if (image_section(image, ".debug_frame", &section))
		fde_visit_section(&section, false, visit, context);
}
