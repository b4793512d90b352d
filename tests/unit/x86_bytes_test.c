/* BPF's small decoder, against Zydis. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <Zydis/Zydis.h>
#include <cmocka.h>

#include "bpf/walk/x86_bytes.h"

static bool writes_stack_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
		return false;

	const ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);

	return whole == ZYDIS_REGISTER_RSP || whole == ZYDIS_REGISTER_RBP;
}

static void what_is_harmless_has_its_true_length_and_spares_the_stack(void **state)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction instruction;
	ZydisDecoder decoder;
	size_t checked = 0;
	uint64_t code = 1;

	(void)state;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (int turn = 0; turn < 4000000; turn++) {
		code = code * 6364136223846793005 + 1442695040888963407;

		const uint64_t bytes[2] = { code >> 24 | code << 40 };
		const uint32_t length = harmless_length(bytes[0]);

		/* lea from a register is no instruction, so no code holds it. */
		if (!length || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, sizeof(bytes),
								    &instruction, operands)))
			continue;
		assert_int_equal(length, instruction.length);
		assert_int_not_equal(instruction.mnemonic, ZYDIS_MNEMONIC_JMP);
		for (size_t i = 0; i < instruction.operand_count; i++)
			assert_false(writes_stack_register(&operands[i]));
		checked++;
	}
	assert_true(checked > 400000);
}

static void assert_moves_rsp(const char bytes[8], uint32_t length, int64_t expected)
{
	uint64_t code;
	int64_t rise = 0;

	memcpy(&code, bytes, sizeof(code));
	assert_int_equal(read_rsp_move(code, &rise), length);
	assert_int_equal(rise, expected);
}

static void rsp_moves_by_short_and_long_constants(void **state)
{
	(void)state;
	assert_moves_rsp("\x48\x83\xec\x18\xff\xff\xff", 4, -0x18);
	assert_moves_rsp("\x48\x83\xc4\x80\0\0\0", 4, -0x80);
	assert_moves_rsp("\x48\x81\xc4\x00\x01\0\0", 7, 0x100);
	assert_moves_rsp("\x48\x81\xec\x18\0\0\0", 7, -0x18);
	assert_moves_rsp("\x48\x83\xe4\xf0\0\0\0", 0, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_harmless_has_its_true_length_and_spares_the_stack),
		cmocka_unit_test(rsp_moves_by_short_and_long_constants),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
