#include "binary/variable.h"

#include <gelf.h>

#include "binary/elf_section.h"

bool variable_may_lie_at(const struct image *image, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(image_elf(image), i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) &&
		    address - segment.p_vaddr < segment.p_memsz)
			return true;
	return false;
}

static bool search_section(Elf *elf, Elf_Scn *section, uint64_t address, struct variable *variable)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(section, &header) ||
	    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
		return false;

	Elf_Data *symbols = elf_section_data(section);

	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT ||
		    address - symbol.st_value >= symbol.st_size)
			continue;
		*variable = (struct variable){ elf_strptr(elf, header.sh_link, symbol.st_name),
					       address - symbol.st_value };
		if (variable->name && *variable->name)
			return true;
	}
	return false;
}

bool variable_find(const struct image *image, uint64_t address, struct variable *variable)
{
	Elf *elf = image_elf(image);

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (search_section(elf, section, address, variable))
			return true;
	return false;
}
