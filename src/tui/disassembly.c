#include "tui/disassembly.h"

#include <Zydis/Zydis.h>
#include <inttypes.h>

#include "base/text.h"
#include "symbol/demangle.h"

const struct image_symbol *symbol_around(struct image *image, uint64_t address)
{
	const struct image_symbol *symbols;
	size_t low = 0, high = image_symbols(image, &symbols);

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (symbols[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < symbols[low - 1].end ? &symbols[low - 1] : NULL;
}

static void name_target(struct image *image, uint64_t target, struct instruction_text *instruction)
{
	const struct image_symbol *symbol = symbol_around(image, target);
	struct demangled names;

	if (!symbol)
		return;
	text_append(instruction->text, sizeof(instruction->text), " <%s",
		    demangle(symbol->name, &names) ? names.name : symbol->name);
	if (target != symbol->start)
		text_append(instruction->text, sizeof(instruction->text), "+0x%" PRIx64,
			    target - symbol->start);
	text_append(instruction->text, sizeof(instruction->text), ">");
}

static bool format(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
		   uint64_t address, struct instruction_text *instruction)
{
	ZydisFormatter formatter;

	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
				  ZYDIS_PADDING_DISABLED);
	return ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
		&formatter, decoded, operands, decoded->operand_count_visible, instruction->text,
		sizeof(instruction->text), address, NULL));
}

bool disassemble(struct image *image, uint64_t address, struct instruction_text *instruction)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	const size_t size = image_read(image, address, bytes, sizeof(bytes));
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!image_is_x86_64(image) ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded, operands)) ||
	    !format(&decoded, operands, address, instruction))
		return false;
	instruction->length = decoded.length;
	if (decoded.raw.imm[0].is_relative)
		name_target(image, address + decoded.length + decoded.raw.imm[0].value.s,
			    instruction);
	return true;
}
