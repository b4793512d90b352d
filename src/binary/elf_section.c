#include "binary/elf_section.h"

#include <string.h>
#include <sys/param.h>

/* A sparse or well-compressed file costs its owner nothing, however much it would cost us. */
#define SECTION_SIZE_MAX (UINT64_C(4) << 30)
#define NAMES_SIZE_MAX (UINT64_C(64) << 20)

const char *elf_section_name(Elf *elf, const GElf_Shdr *header)
{
	const char *name = NULL;
	GElf_Shdr names;
	size_t index;

	if (elf_getshdrstrndx(elf, &index) == 0 && gelf_getshdr(elf_getscn(elf, index), &names) &&
	    names.sh_size <= NAMES_SIZE_MAX && !(names.sh_flags & SHF_COMPRESSED))
		name = elf_strptr(elf, index, header->sh_name);
	return name ? name : "";
}

Elf_Scn *elf_section_find(Elf *elf, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    header->sh_size && strcmp(elf_section_name(elf, header), name) == 0)
			return section;
	return NULL;
}

bool elf_section_is_modest(Elf_Scn *section)
{
	GElf_Chdr compression;
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_size > SECTION_SIZE_MAX)
		return false;
	return !(header.sh_flags & SHF_COMPRESSED) ||
	       (gelf_getchdr(section, &compression) && compression.ch_size <= SECTION_SIZE_MAX);
}

Elf_Data *elf_section_data(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!elf_section_is_modest(section) || !gelf_getshdr(section, &header) ||
	    ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0))
		return NULL;

	Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf && data->d_size ? data : NULL;
}

uint64_t elf_first_code_address(Elf *elf)
{
	uint64_t first = UINT64_MAX;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
			first = MIN(first, header.sh_addr);
	return first;
}

bool elf_share_code_section(Elf *elf, uint64_t a, uint64_t b)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    a - header.sh_addr < header.sh_size)
			return b - header.sh_addr < header.sh_size;
	return false;
}
