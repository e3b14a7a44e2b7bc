/* No emulator has a PMU, so the places where an NMI can strike are given as numbers. */
#include "bpf/machine.h"

#include "tests/unit/support/unit.h"

#define SAVED_END 0xffffc90000404000
#define SAVED (SAVED_END - 21 * sizeof(uint64_t))

static const struct place {
	const char *name;
	uint64_t kernel_sp;
	bool has_saved;
} places[] = {
	{ "just after syscall, on the user's stack", 0x7ffc12345678, false },
	{ "on the entry stack", 0xfffffe0000002fd8, false },
	{ "on an entry stack that was placed at random", 0xfffffe7ffff00000, false },
	{ "on the task's stack, with nothing pushed", SAVED_END, false },
	{ "with the PC and SP pushed", SAVED_END - 6 * sizeof(uint64_t), false },
	{ "with all but one pushed", SAVED + sizeof(uint64_t), false },
	{ "with all pushed", SAVED, true },
	{ "in a system call", SAVED - 400, true },
	{ "on an interrupt stack below", 0xffffc90000003f00, true },
	{ "on an interrupt stack above", 0xffffc90000800f00, true },
	{ "with five levels of page tables", 0xffa0000000003f00, true },
};

static void check_place(void **state)
{
	const struct place *want = *state;

	assert_int_equal(x86_64_has_saved_registers(want->kernel_sp, SAVED, SAVED_END),
			 want->has_saved);
}

int main(void)
{
	return RUN_TABLE(places, check_place);
}
