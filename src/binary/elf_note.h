#pragma once

#include "model/catalog.h"

/* Returns the offset of the id within the notes, or 0 if there is none. A long id is cut. */
size_t elf_note_find_build_id(const uint8_t *bytes, size_t size, uint64_t alignment,
			      struct build_id *id);
