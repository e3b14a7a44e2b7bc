/*
 * A translation is a list of operations, each a byte and then its operands as LEB128. To save room,
 * it may say that a run of them is the same as in an earlier one, its basis
 * (src/deoptimizer/translation-opcode.h and frame-translation-builder.cc).
 */
#include "runtimes/v8/translation.h"

enum {
	/* The first two opcodes are frames of the interpreter, and the next two are builtins'. */
	INTERPRETED_OPCODES = 2,
	SCRIPT_FRAME_OPCODES = 4,
	MAX_OPERANDS = 6,
};

struct operation {
	uint8_t opcode;
	uint32_t operands[MAX_OPERANDS];
};

struct reader {
	/* A digit for each opcode: how many operands it has. The last opcode takes from the basis.
	 */
	const char *operand_counts;
	size_t opcode_count;
	struct cursor own;
	struct cursor basis; /* It keeps step with `own`. */
	uint64_t matching; /* How many more come from the basis. */
};

static const char *operand_counts_of(unsigned version)
{
	if (version == 12)
		return "5333213432103311111111111111111101111121";
	return version == 13 || version == 14 ? "643321343331003311101111111111111111101111121" :
						"";
}

static struct operation read_operation(const struct reader *reader, struct cursor *from)
{
	struct operation operation = { .opcode = cursor_u8(from) };

	/* Higher numbers are the last opcode, with its operand added in. */
	if (operation.opcode >= reader->opcode_count)
		return (struct operation){ reader->opcode_count - 1,
					   { operation.opcode - reader->opcode_count } };
	for (int i = 0; i < reader->operand_counts[operation.opcode] - '0'; i++)
		operation.operands[i] = cursor_uleb(from);
	return operation;
}

static struct operation next_operation(struct reader *reader)
{
	/* This one may be longer than its basis, whose end then does no harm. */
	struct operation of_basis = read_operation(reader, &reader->basis);

	if (!reader->matching) {
		struct operation own = read_operation(reader, &reader->own);

		if (own.opcode != reader->opcode_count - 1)
			return own;
		reader->matching = own.operands[0];
	}
	reader->own.failed |= reader->basis.failed || !reader->matching--;
	return of_basis;
}

/* The sign is in the lowest bit. */
static int32_t signed_operand(uint32_t operand)
{
	return operand & 1 ? -(int32_t)(operand >> 1) : (int32_t)(operand >> 1);
}

size_t v8_translate(const struct v8_tables *code, uint32_t start, struct v8_translated_frame *out,
		    size_t room)
{
	struct reader reader = { operand_counts_of(code->layout->version),
				 .own = code->parts[V8_PART_TRANSLATIONS] };
	size_t count = 0;

	reader.opcode_count = strlen(reader.operand_counts);
	reader.basis = reader.own;
	if (!reader.opcode_count)
		return 0;

	/* It begins with how far back the basis is, and counts of all frames and of JavaScript's.
	 */
	cursor_seek(&reader.own, start);
	struct operation begin = read_operation(&reader, &reader.own);
	cursor_seek(&reader.basis, (uint64_t)start - begin.operands[0]);
	read_operation(&reader, &reader.basis);
	for (int32_t left = signed_operand(begin.operands[2]); left > 0 && !reader.own.failed;) {
		struct operation operation = next_operation(&reader);

		left -= operation.opcode < SCRIPT_FRAME_OPCODES;
		if (operation.opcode >= INTERPRETED_OPCODES)
			continue;
		if (count == room)
			return 0;
		out[count++] =
			(struct v8_translated_frame){ signed_operand(operation.operands[1]),
						      signed_operand(operation.operands[0]) };
	}
	return reader.own.failed ? 0 : count;
}
