#include "unwind/x86/boilerplate.h"

#include <string.h>

#include "base/scope.h"
#include "unwind/x86/frame_shape.h"

/* mov $15, %rax; syscall. musl's signal trampoline has no unwind data. */
#define SIGRETURN "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"
/* No C library has this much code without unwind data in one piece. */
#define MAX_SEARCHED_GAP (4 << 20)

static bool bytes_are(struct image *image, uint64_t address, const char *bytes, size_t size)
{
	char found[16];

	return image_read(image, address, found, size) == size && memcmp(found, bytes, size) == 0;
}

#define BYTES_ARE(image, address, literal) bytes_are(image, address, literal, sizeof(literal) - 1)

static void add_sigreturns(struct image *image, struct address_range gap, struct rule_rows *rows)
{
	const size_t length = sizeof(SIGRETURN) - 1;

	if (gap.end - gap.start > MAX_SEARCHED_GAP)
		return;

	AUTO_FREE uint8_t *bytes = malloc(gap.end - gap.start);
	const size_t size = bytes ? image_read(image, gap.start, bytes, gap.end - gap.start) : 0;

	rows->out_of_memory |= !bytes;
	for (const uint8_t *at = bytes;
	     size && (at = memmem(at, bytes + size - at, SIGRETURN, length)); at++) {
		const uint64_t address = gap.start + (at - bytes);

		/* A return address is looked up minus one. */
		rule_rows_add(rows,
			      (struct address_range){ address - (at > bytes), address + length },
			      &(struct rule){ .kind = RULE_SIGNAL, .flags = RULE_NOT_CALLED });
	}
}

/* syscall; test %rax, %rax; jl; jz; ret. glibc ends clone's FDE here: it suits one side only. */
static void add_clone(struct image *image, uint64_t address, struct rule_rows *rows)
{
	const unsigned prefix = BYTES_ARE(image, address + 2, "\x48");
	const uint64_t jumps = address + 4 + prefix;

	if (BYTES_ARE(image, address, "\x0f\x05") && BYTES_ARE(image, jumps - 2, "\x85\xc0\x7c") &&
	    BYTES_ARE(image, jumps + 2, "\x74\x01\xc3"))
		rule_rows_add(rows, (struct address_range){ address, jumps + 5 },
			      &(struct rule){ .kind = RULE_CLONE,
					      .origin = ORIGIN_ABI,
					      .base_register = DWARF_RSP,
					      .offset = ENTRY_HEIGHT });
}

/* Stubs only push and jump. Each starts on a 16-byte boundary, after the last one's jump. */
static void add_stubs(struct image *image, struct address_range stubs, struct rule_rows *rows)
{
	struct rule rule = { .kind = RULE_OFFSET,
			     .origin = ORIGIN_ABI,
			     .base_register = DWARF_RSP,
			     .offset = ENTRY_HEIGHT };
	struct instruction instruction;
	bool has_jumped = false;

	for (uint64_t at = stubs.start;
	     at < stubs.end && instruction_decode(image, at, &instruction); at = instruction.next) {
		const bool is_push = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_PUSH;

		if (has_jumped && at % 16 == 0)
			rule.offset = ENTRY_HEIGHT;
		/* The lazy binder's stub starts with a number pushed, except mold's. */
		if (at == stubs.start && is_push &&
		    instruction.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY)
			rule.offset += 8;
		rule_rows_add(rows, (struct address_range){ at, instruction.next }, &rule);
		rule.offset += is_push ? 8 : 0;
		if (instruction.decoded.mnemonic != ZYDIS_MNEMONIC_NOP)
			has_jumped = !instruction_falls_through(&instruction);
	}
}

/* Retpoline stubs make calls, and are left to the analysis. */
static bool are_plain_stubs(const struct image_section *section)
{
	return !memmem(section->bytes, section->size, SPECULATION_TRAP,
		       sizeof(SPECULATION_TRAP) - 1);
}

/* The entry point of the dynamic loader, and of programs on musl, has no unwind data. */
static void add_entry_point(struct image *image, struct address_range gap, struct rule_rows *rows)
{
	const uint64_t entry = image_entry(image);

	/* Some linkers give a library the start of its code as an entry point. */
	if (!BYTES_ARE(image, entry, "\x48\x89\xe7") && !BYTES_ARE(image, entry, "\x48\x31\xed") &&
	    !BYTES_ARE(image, entry, "\x31\xed") &&
	    !BYTES_ARE(image, entry, "\xf3\x0f\x1e\xfa\x31\xed"))
		return;

	struct instruction instruction;
	uint64_t end = entry;

	while (end < gap.end && instruction_decode(image, end, &instruction)) {
		end = instruction.next;
		if (!instruction_falls_through(&instruction) ||
		    (instruction_is_call(&instruction) &&
		     (instruction.target == end || skip_padding(image, end, end + 1) != end)))
			break;
	}
	rule_rows_add(rows, (struct address_range){ entry, end },
		      &(struct rule){ .kind = RULE_ROOT });
}

void boilerplate_add_rows(struct image *image, const range_list *gaps, struct rule_rows *rows)
{
	static const char *const stub_sections[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	const struct address_range *gap = range_list_find(gaps, image_entry(image));
	struct image_section section;

	if (gap)
		add_entry_point(image, *gap, rows);
	for (size_t i = 0; i < COUNT_OF(stub_sections); i++) {
		if (!image_section(image, stub_sections[i], &section) || !are_plain_stubs(&section))
			continue;
		gap = range_list_find(gaps, section.address);
		if (gap)
			add_stubs(image,
				  (struct address_range){
					  section.address,
					  MIN(gap->end, section.address + section.size) },
				  rows);
	}
	array_for_each(each, gaps) {
		add_clone(image, each->start, rows);
		add_sigreturns(image, *each, rows);
	}
}
