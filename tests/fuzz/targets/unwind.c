/*
 * Random registers and stack bytes over the system's C library and the unit tests' frames. Wholly
 * random words would end every stack at its first step, so most point into the code or the stack.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>

#include "base/array.h"
#include "binary/binary.h"
#include "tests/fuzz/fuzz.h"
#include "unwinders/arch.h"
#include "unwinders/unwind.h"

enum {
	STACK = 0x70000f00, /* Near the end of a page, so that holes matter. */
	MAX_WORDS = 256,
	MAX_LINKS = 8,
	REGION_SPACING = 1 << 28,
};

static struct code_region regions[5];

static struct code_region load(const char *path, uint64_t bias)
{
	struct elf_file *file;

	assert(elf_file_open(open(path, O_RDONLY | O_CLOEXEC), &file, NULL) == 0);
	const Elf64_Shdr *text = elf_file_section(file, ".text");
	struct binary *binary = binary_new(file, (struct debug_files){ 0 });
	return (struct code_region){ bias + text->sh_addr, bias + text->sh_addr + text->sh_size,
				     REGION_BINARY, .bias = bias,
				     .table = unwind_table_new(binary, PREFER_AUTO) };
}

static void load_regions(void)
{
	const char *build = getenv("UNIT_BUILD");
	char path[PATH_MAX];
	Dl_info libc;

	snprintf(path, sizeof(path), "%s/unit-fixtures/frames", build ? build : "build");
	assert(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc));
	regions[0] = load(path, 0);
	regions[1] = load(libc.dli_fname, REGION_SPACING);
	for (uint64_t i = 2; i < ARRAY_LEN(regions); i++)
		regions[i] = (struct code_region){ i * REGION_SPACING, i * REGION_SPACING + 64,
						   .kind = i - 1 };
}

static const struct code_region *find_region(void *context, uint64_t runtime_addr)
{
	(void)context;
	for (size_t i = 0; i < ARRAY_LEN(regions); i++)
		if (runtime_addr >= regions[i].start && runtime_addr < regions[i].end)
			return &regions[i];
	return NULL;
}

static uint64_t read_word(struct cursor *cur)
{
	uint8_t kind = cursor_u8(cur) % 16;

	if (kind == 15)
		return cursor_le64(cur);
	if (kind >= 10)
		return STACK + 8U * cursor_u8(cur);

	const struct code_region *region = &regions[kind < ARRAY_LEN(regions) ? kind : kind % 2];
	return region->start + cursor_unsigned(cur, 3) % (region->end - region->start);
}

static void check(const struct unwound_stack *stack, const struct snapshot *snapshot)
{
	const struct unwind_frame *root = &stack->frames[stack->count - 1];

	assert(stack->count >= 1 && stack->count <= UNWIND_MAX_FRAMES);
	assert(stack->frames[0].pc == snapshot->registers.values[snapshot->arch->pc]);
	assert((stack->verdict == VERDICT_INCOMPLETE) == (stack->stop != STOP_NONE));
	if (stack->verdict != VERDICT_INCOMPLETE)
		assert(root->rule.kind == RULE_OUTERMOST || (root->rule.flags & RULE_ENTRY_CODE));
	for (size_t i = 1; i < stack->count; i++) {
		const struct unwind_frame *callee = &stack->frames[i - 1], *frame = callee + 1;

		assert(frame->region);
		assert(stack->verdict != VERDICT_EXACT || callee->rule.method != METHOD_FP);
		/* SP falls only on the way to another stack. */
		assert(frame->sp >= callee->sp || snapshot->runs_go ||
		       (callee->rule.flags & RULE_INTERRUPTS) ||
		       frame->sp - snapshot->stack.address >= snapshot->stack.size ||
		       callee->sp - snapshot->stack.address >= snapshot->stack.size);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct unwound_stack stack;
	struct cursor cur = cursor_over(data, size);
	uint8_t options = cursor_u8(&cur);
	uint64_t holes = options >> 4 & 3, words[MAX_WORDS];
	struct chain_link chain[MAX_LINKS];
	struct snapshot snapshot = { .arch = &arch_x86_64,
				     .in_kernel = options & 0x80,
				     .in_system_call = options & 1,
				     .runs_go = options & 2,
				     .initial_sp = STACK + sizeof(words),
				     .chain = chain,
				     .chain_length = cursor_u8(&cur) % MAX_LINKS };

	if (!regions[0].table)
		load_regions();
	for (unsigned number = 0; number < arch_x86_64.register_count; number++)
		registers_set(&snapshot.registers, number, read_word(&cur));
	if (options & 0x40)
		registers_set(&snapshot.registers, arch_x86_64.sp, STACK);
	for (size_t i = 0; i < snapshot.chain_length; i++) {
		chain[i].frame_address = read_word(&cur);
		chain[i].return_address = read_word(&cur);
	}

	size_t count = 0;
	while (count < MAX_WORDS && cursor_remaining(&cur))
		words[count++] = read_word(&cur);
	snapshot.stack =
		(struct stack_window){ STACK, 8 * count, (void *)words, holes ? &holes : NULL };
	unwind_stack(&snapshot, &(struct code_map){ .find = find_region }, options >> 2 & 3,
		     &stack);
	check(&stack, &snapshot);
	return 0;
}
