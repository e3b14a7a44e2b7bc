/*
 * Whether V8's compiled code has its frame, at each instruction of a prologue or an epilogue. The
 * optimized x86-64 code is as Node prints it. The rest follows what V8's generators emit.
 */
#include "base/scoped.h"
#include "runtimes/v8/leaf.h"
#include "tests/unit/support/unit.h"

enum {
	BASELINE_PROLOGUE_BYTES = 24,
};

/* Instructions are hex bytes in the order of memory. A "-" says that FP is still the caller's. */
static const struct leaf_case {
	const char *name;
	const struct arch *arch;
	const char *code;
	bool is_baseline;
} cases[] = {
	{ "TurboFan's prologue", &arch_x86_64,
	  .code = "-55 -4889e5 +56 +57 +50 +4883ec08 +488975e0 +493b65a0 +0f866d000000 +e891110843" },
	{ "Maglev's prologue", &arch_x86_64,
	  .code = "-55 -4889e5 +56 +57 +50 +493b65a0 +730f +48b800000000e0000000 +e864d8dd42" },
	{ "a prologue that jumps away if the code is deoptimized", &arch_x86_64,
	  .code = "-488b59a0 -f6430f01 -7405 -e9b160e57f -55 -4889e5 +56 +57 +50 +e88c0bed7f" },
	{ "a prologue that branches away if the code is deoptimized", &arch_x86_64,
	  .code = "-488b59e8 -f6432f40 -0f85b160e57f -55 -4889e5 +56 +57 +50 +e88c0bed7f" },
	{ "TurboFan's epilogue", &arch_x86_64,
	  .code = "+488b4de8 +488be5 +5d -4883f903 -7f03 -c21800 -415a -488d24cc -4152 -c3" },
	{ "Maglev's epilogue", &arch_x86_64,
	  .code = "+83691309 +0f8c1e000000 +4c8b45e8 +488be5 +5d -4983f803 "
		  "-0f8f03000000 -c21800 -4159 -4a8d24c4 -4151 -c3" },
	{ "a slow path and the exits", &arch_x86_64,
	  .code = "+50 +e82760e842 +58 +ebbd +cc +41ff55e0 +0f1f00" },
	{ "baseline code's prologue", &arch_x86_64,
	  .code = "-bb10000000 -49bc499b258002150000 -e8fe5ce842 +50 +50 +e841d7e142", true },
	{ "an instruction that is cut off", &arch_x86_64, .code = "+90 +48b80000" },

	{ "TurboFan's prologue", &arch_aarch64,
	  .code = "-fd7bbfa9 -fd030091 +ff8300d1 +ff0300a9 +e16f01a9 "
		  "+50035af8 +ff6330eb +09020054 +20023fd6" },
	{ "a prologue that signs the return address", &arch_aarch64,
	  .code = "-5f2403d5 -7f2303d5 -fd7bbfa9 -fd030091 +ff8300d1 +00100094" },
	{ "a prologue that jumps away if the code is deoptimized", &arch_aarch64,
	  .code = "-50005af8 -10f240b8 -50000036 -00100014 -fd7bbfa9 -fd030091 +ff8300d1 +20023fd6" },
	{ "an epilogue", &arch_aarch64,
	  .code = "+a3835ef8 +bf030091 +fd7bc1a8 -ff2303d5 -7f0c00f1 -63c0849a "
		  "-70040091 -10fa7f92 -ff6f308b -c0035fd6" },
	{ "the end of a loop", &arch_aarch64, .code = "+7f0c00f1 +09020054 +f0ffff17" },
};

static void check_each_instruction(void **state)
{
	const struct leaf_case *want = *state;
	SCOPED(heap) char *got = strdup(want->code);
	uint8_t code[96];
	size_t size = 0;

	for (const char *at = want->code; *at; at++)
		if (!strchr("+- ", *at)) {
			code[size++] = strtoul((char[]){ at[0], at[1], 0 }, NULL, 16);
			at++;
		}

	size_t offset = 0;
	for (char *at = got; *at; at += strspn(at, " ")) {
		size_t digits = strcspn(at + 1, " ");
		size_t prologue_bytes = want->is_baseline && offset < BASELINE_PROLOGUE_BYTES ?
						BASELINE_PROLOGUE_BYTES - offset :
						0;
		struct cursor rest = cursor_over(code + offset, size - offset);

		*at = v8_leaf_is_frameless(want->arch, rest, prologue_bytes) ? '-' : '+';
		offset += digits / 2;
		at += 1 + digits;
	}
	assert_string_equal(got, want->code);
}

int main(void)
{
	return RUN_TABLE(cases, check_each_instruction);
}
