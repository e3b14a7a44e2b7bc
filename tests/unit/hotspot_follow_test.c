/* The way to a frame's caller, from instructions as HotSpot generates them. */
#include <stdio.h>

#include "base/clock.h"
#include "tests/unit/support/mock_jvm.h"
#include "tests/unit/support/unit.h"

enum {
	FRAME_BYTES = 32,
	TEXT_SIZE = 128,
};

/* A way is written as the caller's PC, SP and FP. Brackets are a load; "rN" is by DWARF number. */
struct way_case {
	const char *name;
	const char *blob_name;
	struct bytes code; /* From the PC on. */
	uint32_t safepoint; /* Its offset in that; or 0. */
	const char *way;
};

#define PUSH_RBP 0x55
#define POP_RBP 0x5d
#define PUSH_RAX 0x50
#define POP_RAX 0x58
#define POP_RDX 0x5a
#define RET 0xc3
#define LEAVE 0xc9
#define HALT 0xf4
#define SUB_RSP(n) 0x48, 0x83, 0xec, n
#define ADD_RSP(n) 0x48, 0x83, 0xc4, n
#define RBP_FROM_RSP 0x48, 0x89, 0xe5
#define BANG 0x89, 0x84, 0x24, 0x00, 0xc0, 0xfe, 0xff /* mov %eax, -0x14000(%rsp) */
#define CALL 0xe8, 0, 0, 1, 0
#define JUMP_AWAY 0xe9, 0, 0, 1, 0
#define JUMP_TO_R11 0x41, 0xff, 0xe3
#define POLL 0x49, 0x3b, 0xa7, 0x40, 3, 0, 0, 0x0f, 0x87, 1, 0, 0, 0 /* cmp ..., %rsp; ja */
#define EPILOGUE ADD_RSP(16), POP_RBP, RET

#define X86_AS_CALLED "[sp] sp+8 fp"
#define X86_WHOLE "[sp+24] sp+32 [sp+16]"

static const struct way_case x86_64_ways[] = {
	{ "at the entry", "nmethod", BYTES(BANG, PUSH_RBP, SUB_RSP(16), CALL, EPILOGUE), 17,
	  X86_AS_CALLED },
	{ "in the prologue", "nmethod", BYTES(SUB_RSP(16), CALL, EPILOGUE), 9,
	  "[sp+8] sp+16 [sp]" },
	{ "before a leaf saves FP", "nmethod", BYTES(0x48, 0x89, 0x6c, 0x24, 0x10, EPILOGUE), 0,
	  "[sp+24] sp+32 fp" },
	{ "before a call that does not return", "nmethod", BYTES(CALL, HALT), 5, X86_WHOLE },
	{ "in an endless loop", "nmethod", BYTES(0xff, 0xc0, 0xeb, 0xfc), 0, X86_WHOLE },
	{ "at a switch", "nmethod", BYTES(0xff, 0xe0), 0, X86_WHOLE },
	{ "at a check with a trap", "nmethod", BYTES(0x74, 2, 0x06, 0x06, CALL, HALT), 9,
	  X86_WHOLE },
	{ "before a push", "nmethod", BYTES(PUSH_RAX, POP_RAX, CALL, EPILOGUE), 7, X86_WHOLE },
	{ "with two registers pushed", "nmethod", BYTES(POP_RDX, POP_RAX, CALL, EPILOGUE), 7,
	  "[sp+40] sp+48 [sp+32]" },
	{ "with arguments pushed for a stub", "nmethod", BYTES(CALL, POP_RAX, POP_RAX, EPILOGUE), 5,
	  "[sp+40] sp+48 [sp+32]" },
	{ "at the epilogue", "nmethod", BYTES(EPILOGUE), 0, X86_WHOLE },
	{ "in the epilogue", "nmethod", BYTES(POP_RBP, POLL, RET), 0, "[sp+8] sp+16 [sp]" },
	{ "at the poll before the return", "nmethod", BYTES(POLL, RET), 0, X86_AS_CALLED },
	{ "at a rethrow", "nmethod", BYTES(ADD_RSP(16), POP_RBP, JUMP_AWAY), 0, X86_WHOLE },
	{ "at no instruction", "nmethod", BYTES(0x06), 0, "unknown" },

	{ "entering an intrinsic", "StubRoutines (2)", BYTES(PUSH_RBP, RBP_FROM_RSP, LEAVE, RET), 0,
	  X86_AS_CALLED },
	{ "within an intrinsic", "StubRoutines (2)", BYTES(POP_RAX, LEAVE, RET), 0,
	  "[fp+8] fp+16 [fp]" },
	{ "a return on a branch only", "StubRoutines (2)", BYTES(0x74, 1, HALT, POP_RAX, RET), 0,
	  "[sp+8] sp+16 fp" },
	{ "an intrinsic's table of jumps", "StubRoutines (2)", BYTES(0xff, 0xe0), 0, "unknown" },
	{ "a stub's endless loop", "StubRoutines (2)", BYTES(0xeb, 0xfe), 0, "unknown" },
	{ "a virtual call", "vtable chunks", BYTES(0xff, 0x63, 0x40), 0, X86_AS_CALLED },
	/* mov (%rsp), %rax; and $-16, %rsp; push %rax */
	{ "an adapter to compiled code", "I2C/C2I adapters",
	  BYTES(0x48, 0x8b, 0x04, 0x24, 0x48, 0x83, 0xe4, 0xf0, PUSH_RAX, JUMP_TO_R11), 0,
	  "[sp] r13 fp" },
	/* pop %rax; mov %rsp, %r13; sub $16, %rsp; push %rax */
	{ "an adapter to the interpreter", "I2C/C2I adapters",
	  BYTES(POP_RAX, 0x49, 0x89, 0xe5, SUB_RSP(16), PUSH_RAX, JUMP_TO_R11), 0, X86_AS_CALLED },
	{ "an adapter that holds the return address", "I2C/C2I adapters",
	  BYTES(SUB_RSP(16), PUSH_RAX, JUMP_TO_R11), 0, "r0 r13 fp" },
	/* mov %r13, %rsp */
	{ "an adapter that has called the JVM", "I2C/C2I adapters", BYTES(0x4c, 0x89, 0xec, HALT),
	  0, "[r13] r13+8 fp" },

	{ "entering an interpreted method", "Interpreter", BYTES(PUSH_RAX, PUSH_RBP, RBP_FROM_RSP),
	  0, "into r0 r13 fp" },
	/* mov -24(%rbp), %rbx */
	{ "at a bytecode that uses the frame", "Interpreter", BYTES(0x48, 0x8b, 0x5d, 0xe8), 0,
	  "by its frame" },
	/* pop %r13; mov %rbx, %rsp; jmp *%r13 */
	{ "leaving an interpreted method", "Interpreter",
	  BYTES(0x41, 0x5d, 0x48, 0x89, 0xdc, 0x41, 0xff, 0xe5), 0, "[sp] r3 fp" },
};

#define A64(word) (word) & 0xff, (word) >> 8 & 0xff, (word) >> 16 & 0xff, (word) >> 24
#define A64_BANG A64(0xd14053e9), A64(0xf900013f) /* sub x9, sp, #0x14000; str xzr, [x9] */
#define SUB_SP_32 A64(0xd10083ff)
#define ADD_SP_32 A64(0x910083ff)
#define STORE_RECORD A64(0xa9017bfd) /* stp fp, lr, [sp, #16] */
#define LOAD_RECORD A64(0xa9417bfd)
#define PUSH_RECORD A64(0xa9bf7bfd)
#define POP_RECORD A64(0xa8c17bfd)
#define PUSH_X0_X1 A64(0xa9bf07e0)
#define POP_X0_X1 A64(0xa8c107e0)
#define FP_FROM_SP A64(0x910003fd)
#define SP_FROM_FP A64(0x910003bf)
#define BL A64(0x94004000)
#define BR_X8 A64(0xd61f0100)
#define A64_RET A64(0xd65f03c0)
#define BRK A64(0xd4200000)
#define A64_EPILOGUE LOAD_RECORD, ADD_SP_32, A64_RET

#define A64_AS_CALLED "r30 sp fp"
#define A64_WHOLE "[sp+24] sp+32 [sp+16]"

static const struct way_case aarch64_ways[] = {
	{ "at the entry", "nmethod", BYTES(A64_BANG, SUB_SP_32, STORE_RECORD, BL, A64_EPILOGUE), 20,
	  A64_AS_CALLED },
	{ "in the prologue", "nmethod", BYTES(STORE_RECORD, BL, A64_EPILOGUE), 8, "r30 sp+32 fp" },
	{ "before a call that does not return", "nmethod", BYTES(BL, BRK), 4, A64_WHOLE },
	{ "in an endless loop", "nmethod", BYTES(A64(0x14000000)), 0, A64_WHOLE },
	{ "before a push", "nmethod", BYTES(PUSH_X0_X1, POP_X0_X1, BL, A64_EPILOGUE), 12,
	  A64_WHOLE },
	{ "with two registers pushed", "nmethod", BYTES(POP_X0_X1, BL, A64_EPILOGUE), 8,
	  "[sp+40] sp+48 [sp+32]" },
	{ "at the epilogue", "nmethod", BYTES(A64_EPILOGUE), 0, A64_WHOLE },
	{ "in the epilogue", "nmethod", BYTES(ADD_SP_32, A64_RET), 0, "r30 sp+32 fp" },
	{ "at the return", "nmethod", BYTES(A64_RET), 0, A64_AS_CALLED },
	/* adrp x8, ...; add x8, x8, #0 */
	{ "at a far rethrow", "nmethod", BYTES(ADD_SP_32, A64(0x90000008), A64(0x91000108), BR_X8),
	  0, "r30 sp+32 fp" },

	{ "entering an intrinsic", "StubRoutines (2)",
	  BYTES(PUSH_RECORD, FP_FROM_SP, SP_FROM_FP, POP_RECORD, A64_RET), 0, A64_AS_CALLED },
	{ "within an intrinsic", "StubRoutines (2)", BYTES(SP_FROM_FP, POP_RECORD, A64_RET), 0,
	  "[fp+8] fp+16 [fp]" },
	{ "a virtual call", "vtable chunks", BYTES(BR_X8), 0, A64_AS_CALLED },
	{ "an adapter to compiled code", "I2C/C2I adapters", BYTES(SUB_SP_32, BR_X8), 0,
	  "r30 r13 fp" },
	/* mov x13, sp */
	{ "an adapter to the interpreter", "I2C/C2I adapters",
	  BYTES(A64(0x910003ed), SUB_SP_32, BR_X8), 0, A64_AS_CALLED },

	/* ldur x12, [fp, #-24] */
	{ "at a bytecode that uses the frame", "Interpreter", BYTES(A64(0xf85e83ac)), 0,
	  "by its frame" },
	/* and sp, x20, #-16 */
	{ "leaving an interpreted method", "Interpreter", BYTES(A64(0x927cee9f), A64_RET), 0,
	  "r30 r20 fp" },
};

static struct mock_jvm mock;

static void print_offset(int32_t offset, FILE *stream)
{
	if (offset)
		fprintf(stream, "%+d", offset);
}

static void print_value(struct origin_value value, FILE *stream)
{
	const struct arch *arch = mock.jvm.machine.arch;

	if (!value.is_known) {
		fputc('?', stream);
		return;
	}
	fprintf(stream, "%.*s", value.is_address + value.is_loaded, "[[");
	if (value.base == arch->sp || value.base == arch->fp)
		fputs(value.base == arch->sp ? "sp" : "fp", stream);
	else
		fprintf(stream, "r%u", value.base);
	if (value.is_loaded) {
		print_offset(value.slot, stream);
		fputc(']', stream);
	}
	print_offset(value.offset, stream);
	fputs(value.is_address ? "]" : "", stream);
}

static void print_way(const struct way *way, FILE *stream)
{
	if (way->kind == WAY_UNKNOWN || way->kind == WAY_USES_FRAME) {
		fputs(way->kind == WAY_UNKNOWN ? "unknown" : "by its frame", stream);
		return;
	}
	fputs(way->kind == WAY_INTO_METHOD ? "into " : "", stream);
	print_value(way->pc, stream);
	fputc(' ', stream);
	print_value(way->sp, stream);
	fputc(' ', stream);
	print_value(way->fp, stream);
}

static void check_way(const struct way_case *want, unsigned machine)
{
	struct mock_blob blob = { want->blob_name, want->code.data, want->code.size,
				  .safepoint = want->safepoint };
	char text[TEXT_SIZE] = "";

	jvm_clear(&mock.jvm);
	mock_image_init(&mock.image, 17, machine);
	mock_jvm_init(&mock);
	if (strcmp(blob.name, "nmethod") == 0) {
		blob.method =
			mock_add_method(&mock.image, (struct mock_method){ "A", .name = "f" });
		blob.frame_bytes = FRAME_BYTES;
	}

	uint64_t pc = mock_add_blob(&mock.image, blob), time_ns = clock_ns(CLOCK_MONOTONIC);
	assert_int_equal(jvm_catch_up(&mock.jvm, time_ns), 0);

	const struct site *site =
		sites_find(&mock.jvm.sites, pc, ARRIVAL_INTERRUPTED, time_ns, NULL);
	assert_non_null(site);

	FILE *stream = fmemopen(text, sizeof(text), "w");
	print_way(&site->way, stream);
	assert_int_equal(fclose(stream), 0);
	assert_string_equal(text, want->way);
}

static void check_x86_64(void **state)
{
	check_way(*state, EM_X86_64);
}

static void check_aarch64(void **state)
{
	check_way(*state, EM_AARCH64);
}

int main(void)
{
	return RUN_TABLE(x86_64_ways, check_x86_64) + RUN_TABLE(aarch64_ways, check_aarch64);
}
