/* Checked access to the sections of an ELF file. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

/* NULL if there is none with this name, or it has no bytes in the file. */
Elf_Scn *elf_section_find(Elf *elf, const char *name, GElf_Shdr *header);

/* "" if the name is damaged. */
const char *elf_section_name(Elf *elf, const GElf_Shdr *header);

/* Whether its size, uncompressed, is one that we are willing to allocate. */
bool elf_section_is_modest(Elf_Scn *section);

/* Uncompressed. NULL if the section is empty or damaged. */
Elf_Data *elf_section_data(Elf_Scn *section);

/* The lowest address of any section of code. A debug file knows it too. */
uint64_t elf_first_code_address(Elf *elf);

/* Whether both addresses lie in the same section of code. */
bool elf_share_code_section(Elf *elf, uint64_t a, uint64_t b);
