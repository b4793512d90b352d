/* Linkers differ in the order and size of stubs, so each is known by the GOT slot that it reads. */
#include "binary/plt.h"

#include "base/cursor.h"
#include "binary/elf_section.h"

#define STUB_ALIGNMENT 8
#define STUB_SIZE_MAX 16

static bool skip_bytes(struct cursor *code, const char *bytes)
{
	const size_t size = strlen(bytes);

	return code->left >= size && memcmp(code->at, bytes, size) == 0 && cursor_take(code, size);
}

/* Steps to the end of the instruction that reads a stub's slot. False if the code is no stub. */
static bool read_stub(struct cursor *code, int32_t *displacement)
{
	skip_bytes(code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
	if (skip_bytes(code, "\x41\xbb"))     /* mold's mov $index, %r11d */
		cursor_take(code, sizeof(uint32_t));
	skip_bytes(code, "\xf2");	       /* bnd */
	if (!skip_bytes(code, "\xff\x25") &&   /* jmp *displacement(%rip) */
	    !skip_bytes(code, "\x4c\x8b\x1d")) /* the same into r11, for lld's retpoline */
		return false;
	*displacement = (int32_t)cursor_u32(code);
	return !code->failed;
}

static bool scan_section(const struct image_section *section, plt_stub_list *stubs)
{
	for (uint64_t offset = 0; offset < section->size; offset += STUB_ALIGNMENT) {
		struct cursor code = cursor_over(section->bytes + offset, section->size - offset);
		int32_t displacement;

		if (!read_stub(&code, &displacement))
			continue;

		const struct plt_stub stub = {
			.start = section->address + offset,
			.end = section->address + MIN(offset + STUB_SIZE_MAX, section->size),
			.slot = section->address + (code.at - section->bytes) + displacement,
		};

		if (stubs->count && array_last(stubs)->start < stub.start)
			array_last(stubs)->end = MIN(array_last(stubs)->end, stub.start);
		if (!array_push(stubs, stub))
			return false;
	}
	return true;
}

static int compare_slots(const void *a, const void *b)
{
	return COMPARE(((const struct plt_stub *)a)->slot, ((const struct plt_stub *)b)->slot);
}

static void note_relocation(plt_stub_list *stubs, const Elf64_Rela *relocation)
{
	const struct plt_stub key = { .slot = relocation->r_offset };
	const uint32_t type = ELF64_R_TYPE(relocation->r_info);

	if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_IRELATIVE)
		return;

	struct plt_stub *stub =
		bsearch(&key, stubs->items, stubs->count, sizeof(key), compare_slots);

	if (stub && type == R_X86_64_IRELATIVE)
		stub->resolver = relocation->r_addend;
	else if (stub)
		stub->symbol = ELF64_R_SYM(relocation->r_info);
}

/* In pieces, since a large program has megabytes of them. */
static void read_relocations(struct image *image, const GElf_Shdr *header, plt_stub_list *stubs)
{
	Elf64_Rela piece[512];

	for (uint64_t done = 0; done < header->sh_size; done += sizeof(piece)) {
		const size_t size = image_read(image, header->sh_addr + done, piece,
					       MIN(sizeof(piece), header->sh_size - done));

		for (size_t i = 0; i < size / sizeof(*piece); i++)
			note_relocation(stubs, &piece[i]);
		if (size < sizeof(piece))
			break;
	}
}

bool plt_find_stubs(struct image *image, plt_stub_list *stubs)
{
	static const char *const code_sections[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	static const char *const relocation_sections[] = { ".rela.plt", ".rela.dyn" };
	struct image_section section;
	GElf_Shdr header;

	if (!image_is_x86_64(image))
		return true;
	for (size_t i = 0; i < COUNT_OF(code_sections); i++)
		if (image_section(image, code_sections[i], &section) &&
		    !scan_section(&section, stubs))
			return false;
	array_sort(stubs, compare_slots);
	for (size_t i = 0; stubs->count && i < COUNT_OF(relocation_sections); i++)
		if (elf_section_find(image_elf(image), relocation_sections[i], &header))
			read_relocations(image, &header, stubs);
	return true;
}
