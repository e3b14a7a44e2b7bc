/* Encodings: the Arm Architecture Reference Manual for ARMv7-A, chapter A5. */
#include "base/cursor.h"
#include "binary/elf_file.h"
#include "unwinders/arm/arm.h"

enum {
	ALWAYS = 14,
	UNCONDITIONAL_SPACE = 15,
	LOADS = 1 << 20,
	WRITES_BACK = 1 << 21,
	ADDS_OFFSET = 1 << 23,
	INDEXES_FIRST = 1 << 24,
	HAS_IMMEDIATE = 1 << 25,
};

static const struct arm_instruction trap = { .effect = ARM_TRAP };

static unsigned base_of(uint32_t code)
{
	return code >> 16 & 15;
}

static unsigned target_of(uint32_t code)
{
	return code >> 12 & 15;
}

static struct arm_instruction writing(unsigned registers)
{
	return (struct arm_instruction){ .written = registers };
}

static struct arm_instruction addition(unsigned target, unsigned source, int64_t operand)
{
	return (struct arm_instruction){
		.effect = ARM_ADD, .written = 1 << target, .source = source, .operand = operand
	};
}

static struct arm_instruction transfer(bool pops, unsigned list)
{
	int64_t size = (int64_t)__builtin_popcount(list) * ARM_WORD;

	return (struct arm_instruction){ .effect = pops ? ARM_POP : ARM_PUSH,
					 .list = list,
					 .operand = pops ? size : -size };
}

static unsigned written_base(uint32_t code)
{
	return (code & WRITES_BACK) || !(code & INDEXES_FIRST) ? 1 << base_of(code) : 0;
}

/* Multiplications, exclusive accesses, and loads and stores of halves and pairs. */
static struct arm_instruction decode_extra(uint32_t code)
{
	unsigned target = 1 << target_of(code);
	bool loads_pair = !(code & LOADS) && (code & 0x60) == 0x40;

	if ((code & 0x60) == 0)
		return writing(target | (code & INDEXES_FIRST ? 0 : 1 << base_of(code)));
	if (loads_pair)
		return writing(target | target << 1 | written_base(code));
	return writing((code & LOADS ? target : 0) | written_base(code));
}

/* What takes the place of comparisons that set no flags. */
static struct arm_instruction decode_miscellaneous(uint32_t code)
{
	if (code & HAS_IMMEDIATE) /* Hints; or movw and movt. */
		return writing(code & WRITES_BACK ? 0 : 1 << target_of(code));
	if ((code & 0x0ffffff0) == 0x012fff30)
		return (struct arm_instruction){ .effect = ARM_CALL };
	if ((code & 0x0fffffff) == 0x012fff1e)
		return (struct arm_instruction){ .effect = ARM_RETURN };
	if ((code & 0xf0) == 0x70)
		return trap;
	return writing(1 << target_of(code) | (code & 0x80 ? 1 << base_of(code) : 0));
}

static struct arm_instruction decode_arithmetic(uint32_t code)
{
	enum {
		SUBTRACT = 2,
		ADD = 4,
		FIRST_COMPARISON = 8,
		COPY = 13,
	};
	unsigned operation = code >> 21 & 15, rotation = (code >> 8 & 15) * 2;
	uint32_t immediate = (code & 0xff) >> rotation | (code & 0xff) << (-rotation & 31);

	if (!(code & HAS_IMMEDIATE) && (code & 0x90) == 0x90)
		return decode_extra(code);
	if ((operation & ~3U) == FIRST_COMPARISON)
		return code & LOADS ? writing(0) : decode_miscellaneous(code);
	if ((code & 0x0fffffff) == 0x01a0f00e) /* mov pc, lr */
		return (struct arm_instruction){ .effect = ARM_RETURN };
	if ((code & HAS_IMMEDIATE) && (operation == ADD || operation == SUBTRACT))
		return addition(target_of(code), base_of(code),
				operation == ADD ? immediate : -(int64_t)immediate);
	if (operation == COPY && !(code & (HAS_IMMEDIATE | 0xff0)))
		return addition(target_of(code), code & 15, 0);
	return writing(1 << target_of(code));
}

static struct arm_instruction decode_single_access(uint32_t code)
{
	if ((code & 0x0fff0fff) == 0x052d0004 || (code & 0x0fff0fff) == 0x049d0004)
		return transfer(code & LOADS, 1 << target_of(code));
	if ((code & 0x0ffff000) == 0x05bcf000) /* ldr pc, [ip, #offset]! */
		return (struct arm_instruction){ .effect = ARM_RETURN };
	if ((code & 0x0ff000f0) == 0x07f000f0)
		return trap;
	/* Media instructions. Those that multiply or divide name their result first. */
	if ((code & 0x02000010) == 0x02000010)
		return writing(
			1 << ((code & 0x01800000) == 0x01000000 ? base_of(code) : target_of(code)));
	return writing((code & LOADS ? 1 << target_of(code) : 0) | written_base(code));
}

static struct arm_instruction decode_multiple_access(uint32_t code)
{
	if ((code & 0x0fff0000) == 0x092d0000 || (code & 0x0fff0000) == 0x08bd0000)
		return transfer(code & LOADS, code & 0xffff);
	return writing((code & LOADS ? code & 0xffff : 0) |
		       (code & WRITES_BACK ? 1 << base_of(code) : 0));
}

static struct arm_instruction decode_coprocessor_access(uint32_t code)
{
	int64_t size = (int64_t)(code & 0xff) * ARM_WORD;

	if ((code & 0x0ff00000) == 0x0c500000) /* To a pair of registers. */
		return writing(1 << target_of(code) | 1 << base_of(code));
	if (code & WRITES_BACK) /* vpush and vpop among them. */
		return addition(base_of(code), base_of(code), code & ADDS_OFFSET ? size : -size);
	return writing(0);
}

static struct arm_instruction decode_unconditional(uint32_t code)
{
	if ((code & 0x0e000000) == 0x0a000000)
		return (struct arm_instruction){ .effect = ARM_CALL };
	if ((code & 0x0f100000) == 0x04000000) /* Vector loads and stores. */
		return writing((code & 15) == ARM_PC ? 0 : 1 << base_of(code));
	return code & 0x08000000 ? trap : writing(0);
}

static struct arm_instruction decode_conditional(uint32_t code)
{
	switch (code >> 25 & 7) {
	case 0 ... 1:
		return decode_arithmetic(code);
	case 2 ... 3:
		return decode_single_access(code);
	case 4:
		return decode_multiple_access(code);
	case 5:
		return (struct arm_instruction){ .effect =
							 code & INDEXES_FIRST ? ARM_CALL : ARM_JUMP,
						 .operand = ((int32_t)(code << 8) >> 6) + 8 };
	case 6:
		return decode_coprocessor_access(code);
	default:
		if (code & INDEXES_FIRST)
			return (struct arm_instruction){ .effect = ARM_SYSTEM_CALL };
		/* Only a move from a coprocessor writes; to the PC, it sets the flags. */
		return writing((code & 0x00100010) == 0x00100010 && target_of(code) != ARM_PC ?
				       1 << target_of(code) :
				       0);
	}
}

struct arm_instruction arm_decode(uint32_t code)
{
	struct arm_instruction instruction = code >> 28 == UNCONDITIONAL_SPACE ?
						     decode_unconditional(code) :
						     decode_conditional(code);

	instruction.is_conditional = code >> 28 < ALWAYS;
	return instruction;
}

struct arm_instruction arm_decode_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	uint8_t bytes[ARM_WORD];
	struct cursor cur =
		cursor_over(bytes, elf_file_read_vaddr(file, elf_vaddr, bytes, sizeof(bytes)));
	uint32_t code = cursor_le32(&cur);

	return cur.failed || !elf_file_is_code(file, elf_vaddr) ? trap : arm_decode(code);
}
