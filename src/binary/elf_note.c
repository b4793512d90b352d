#include "binary/elf_note.h"

#include <elf.h>

#include "base/cursor.h"

size_t elf_note_find_build_id(const uint8_t *bytes, size_t size, uint64_t alignment,
			      struct build_id *id)
{
	const size_t step = alignment == 8 ? 8 : 4;
	struct cursor notes = cursor_over(bytes, size);

	while (notes.left) {
		const uint32_t name_size = cursor_u32(&notes), id_size = cursor_u32(&notes);
		const uint32_t type = cursor_u32(&notes);
		const char *name = cursor_take(&notes, name_size);

		cursor_take(&notes, (size_t)(bytes - notes.at) % step);

		const uint8_t *id_bytes = cursor_take(&notes, id_size);

		if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, name_size) == 0 && id_size) {
			*id = (struct build_id){ .size = MIN(id_size, BUILD_ID_MAX) };
			memcpy(id->bytes, id_bytes, id->size);
			return id_bytes - bytes;
		}
		cursor_take(&notes, (size_t)(bytes - notes.at) % step);
	}
	return 0;
}
