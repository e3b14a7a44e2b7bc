#include "tests/unit/support/mock_jvm.h"

#undef NDEBUG
#include <assert.h>
#include <stdio.h>

#include "base/array.h"

enum {
	WORD = sizeof(uint64_t),
	MAX_WALKS = 3,
	COMPILED_FRAME_BYTES = 32,
};

#define NATIVE_ROOT (MOCK_BASE + WORD) /* The thread's first function. */

/* Each piece of code makes a frame, calls, and returns. `call_end` is the offset after the call. */
struct routine {
	const char *code;
	size_t size;
	uint32_t call_end;
};

#define ROUTINE(code, call_end) ((struct routine){ code, sizeof(code) - 1, call_end })

static struct routine with_fixed_frame(const struct mock_image *image)
{
	/* sub sp, sp, #32; stp fp, lr, [sp, #16]; blr x8; ldp fp, lr, [sp, #16]; add ...; ret */
	if (image->machine == EM_AARCH64)
		return ROUTINE("\xff\x83\x00\xd1\xfd\x7b\x01\xa9\x00\x01\x3f\xd6"
			       "\xfd\x7b\x41\xa9\xff\x83\x00\x91\xc0\x03\x5f\xd6",
			       12);
	/* push %rbp; sub $16, %rsp; call *%rax; add $16, %rsp; pop %rbp; ret */
	return ROUTINE("\x55\x48\x83\xec\x10\xff\xd0\x48\x83\xc4\x10\x5d\xc3", 7);
}

static struct routine with_frame_record(const struct mock_image *image)
{
	/* stp fp, lr, [sp, #-16]!; mov fp, sp; blr x8; mov sp, fp; ldp fp, lr, [sp], #16; ret */
	if (image->machine == EM_AARCH64)
		return ROUTINE("\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\x00\x01\x3f\xd6"
			       "\xbf\x03\x00\x91\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6",
			       12);
	/* push %rbp; mov %rsp, %rbp; call *%rax; leave; ret */
	return ROUTINE("\x55\x48\x89\xe5\xff\xd0\xc9\xc3", 6);
}

/* Returns the address after its call. */
static uint64_t add_routine(struct mock_image *image, struct mock_blob blob)
{
	struct routine routine =
		blob.frame_bytes ? with_fixed_frame(image) : with_frame_record(image);

	blob.code = routine.code;
	blob.code_bytes = routine.size;
	blob.safepoint = routine.call_end;
	return mock_add_blob(image, blob) + routine.call_end;
}

static uint64_t add_stub(struct mock_image *image, const char *name, uint32_t frame_bytes)
{
	return add_routine(image, (struct mock_blob){ name, .frame_bytes = frame_bytes });
}

static uint64_t add_method(struct mock_image *image, const char *class_name, const char *name,
			   const char *callee)
{
	/* Line 9 from index 0, line 10 from index 2, and line 11 from index 5. */
	uint8_t bias = image->version >= 20;
	const uint8_t lines[] = { 0xff, bias, 18 + bias, 2 << 3 | 1, 3 << 3 | 1 };

	return mock_add_method(image, (struct mock_method){ class_name, name, callee, lines,
							    .line_bytes = sizeof(lines) });
}

static struct jvm_machine machine_of(const struct mock_image *image)
{
	return image->machine == EM_AARCH64 ? jvm_machine_aarch64(image->version) :
					      jvm_machine_x86_64(image->version);
}

/* The thread is in none of these, but a fuzzer can send it there. */
static void add_other_blobs(struct mock_image *image)
{
	uint64_t method = add_method(image, "jdk/proxy1/$Proxy2$$Lambda$3+0x00007f3c1c000a00",
				     "\xed\xa0\xb5\xed\xbb\xbc", NULL);

	add_stub(image, "I2C/C2I adapters", 0);
	add_stub(image, "DeoptimizationBlob", COMPILED_FRAME_BYTES);
	add_stub(image, "upcall stub", 0);
	add_routine(image, (struct mock_blob){ "native nmethod", .method = method });
	add_routine(image, (struct mock_blob){ "native nmethod", .method = method,
					       .frame_bytes = COMPILED_FRAME_BYTES });
}

void mock_add_thread(struct mock_image *image)
{
	/* The frames, by their index among the stack's words. */
	enum {
		STUB_RECORD = 0,
		COMPILED_RECORD = 4,
		MAIN_RECORD = 20,
		ENTRY_RECORD = 24,
	};
	struct jvm_machine machine = machine_of(image);
	uint64_t words[MOCK_STACK_BYTES / WORD] = { 0 }, registers[REGISTER_COUNT] = { 0 };
	uint64_t main = add_method(image, "shop/Main", "main", "total"), constant_part;
	uint64_t total = add_method(image, "shop/Cart", "total", "price");
	uint64_t price = add_method(image, "shop/Item", "price", NULL);
	uint64_t stack = mock_add_bytes(image, words, sizeof(words)), word = WORD;

	memcpy(&constant_part, mock_bytes(image, main + WORD), WORD);
	words[ENTRY_RECORD + 1] = NATIVE_ROOT;
	words[MAIN_RECORD + 1] = add_stub(image, "StubRoutines (1)", 0);
	words[MAIN_RECORD] = stack + ENTRY_RECORD * word;
	words[MAIN_RECORD - 1] = stack + (MAIN_RECORD + 2) * word;
	words[MAIN_RECORD - 2] = stack + (COMPILED_RECORD + 2) * word;
	words[MAIN_RECORD - 3] = main;
	words[MAIN_RECORD - machine.bytecode_slot / WORD] =
		constant_part + 2 * word + MOCK_CALL_BCI;
	words[COMPILED_RECORD + 1] = add_stub(image, "Interpreter", 0);
	words[COMPILED_RECORD] = stack + MAIN_RECORD * word;
	registers[machine.arch->pc] = add_stub(image, "StubRoutines (2)", 0);
	registers[machine.arch->sp] = registers[machine.arch->fp] = stack;
	registers[machine.method_register] = price;
	add_other_blobs(image);
	words[STUB_RECORD + 1] = add_routine(
		image, (struct mock_blob){ "nmethod", .frame_bytes = COMPILED_FRAME_BYTES,
					   .method = total, .inlined_method = price });

	mock_set(image, 0, "StubRoutines::_call_stub_return_address", words[MAIN_RECORD + 1]);
	mock_set(image, 0, "StubRoutines::_arraycopy",
		 registers[machine.arch->pc] - with_frame_record(image).call_end);
	image->compiled_code = words[STUB_RECORD + 1] - with_fixed_frame(image).call_end;
	image->stack = stack;
	image->registers = mock_add_bytes(image, registers, sizeof(registers));
	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		mock_put(image, stack + i * WORD, WORD, words[i]);
	for (size_t i = 0; i < ARRAY_LEN(registers); i++)
		mock_put(image, image->registers + i * WORD, WORD, registers[i]);
}

static int read_pieces(void *context, const struct memory_pieces *pieces,
		       struct piece_contents *out)
{
	struct mock_jvm *mock = context;
	uint8_t *next = out->bytes;

	assert(memory_pieces_size(pieces) <= MAX_PIECES_BYTES); /* The opener would refuse it. */
	mock->request_count++;
	if (mock->before_request)
		mock->before_request(mock);
	for (uint32_t i = 0; i < pieces->count && !mock->failure; i++) {
		struct memory_piece piece = pieces->items[i];

		out->is_read[i] = piece.address - MOCK_BASE <= MOCK_BYTES - piece.size;
		if (out->is_read[i])
			memcpy(next, mock_bytes(&mock->image, piece.address), piece.size);
		else
			memset(next, 0, piece.size);
		next += piece.size;
	}
	return mock->failure;
}

void mock_jvm_forget_pages(struct mock_jvm *mock)
{
	for (size_t i = 0; i < mock->cache->count; i++)
		mock->cache->pages[i].owner = 0;
}

void mock_jvm_init(struct mock_jvm *mock)
{
	struct runtime_recipe recipe = { .kind = RUNTIME_HOTSPOT,
					 .hotspot.machine = mock->image.machine };

	for (size_t i = 0; i < HOTSPOT_EXPORT_COUNT; i++)
		recipe.hotspot.export_vaddrs[i] = i * WORD;
	mock->failure = 0;
	mock->request_count = 0;
	mock->before_request = NULL;
	mock->cache = mock->cache ?: page_cache_new(0);
	assert(mock->cache);
	mock->cache->last_owner = 0;
	mock_jvm_forget_pages(mock);
	jvm_init(&mock->jvm, &(struct jvm_setup){ .recipe = &recipe,
						  .bias = MOCK_BASE,
						  .reader = { read_pieces, mock },
						  .cache = mock->cache,
						  .wants_lines = true });
}

struct snapshot mock_snapshot(struct mock_image *image, uint8_t stack[MOCK_STACK_BYTES])
{
	struct snapshot snapshot = { .arch = machine_of(image).arch,
				     .stack = { image->stack, MOCK_STACK_BYTES, stack, NULL } };
	uint64_t values[REGISTER_COUNT];

	memcpy(stack, mock_bytes(image, image->stack), MOCK_STACK_BYTES);
	memcpy(values, mock_bytes(image, image->registers), sizeof(values));
	for (unsigned number = 0; number < snapshot.arch->register_count; number++)
		registers_set(&snapshot.registers, number, values[number]);
	return snapshot;
}

static const struct code_region *find_code(void *context, uint64_t runtime_addr)
{
	static const struct code_region all = { MOCK_BASE, MOCK_BASE + MOCK_BYTES,
						.kind = REGION_GENERATED };

	(void)context;
	return runtime_addr >= all.start && runtime_addr < all.end ? &all : NULL;
}

static bool step_generated(void *stack, struct walk *walk, struct unwind_frame *frame,
			   enum unwind_stop *out)
{
	if (frame->pc == NATIVE_ROOT)
		frame->rule.kind = RULE_OUTERMOST;
	return jvm_stack_step(stack, walk, frame, out);
}

int mock_jvm_sample(struct mock_jvm *mock, const struct snapshot *snapshot, uint64_t time_ns)
{
	struct code_map map = { find_code, .runtime = { step_generated, .context = &mock->stack } };
	int state = jvm_catch_up(&mock->jvm, time_ns);

	mock->unwound.count = 0;
	if (state < 0)
		return state;
	for (int walks = 0; walks < MAX_WALKS; walks++) {
		jvm_stack_begin(&mock->stack, &mock->jvm, time_ns);
		unwind_stack(snapshot, &map, PREFER_AUTO, &mock->unwound);
		if (jvm_stack_confirm(&mock->stack))
			break;
	}
	jvm_stack_name(&mock->stack, &mock->unwound);
	return 0;
}

static void describe_calls(struct jvm_frame *frame, FILE *stream)
{
	for (size_t i = jvm_frame_call_count(frame); i-- > 0;) {
		const struct java_call *call = &jvm_frame_calls(frame)[i];

		if (call->method)
			fprintf(stream, "%s.%s:%u;", call->method->class->name, call->method->name,
				java_method_line(call->method, call->bci));
		else
			fputs("?;", stream);
	}
}

char *mock_jvm_describe(struct mock_jvm *mock)
{
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	for (size_t i = mock->unwound.count; i-- > 0;) {
		struct jvm_frame *frame = &mock->stack.frames[i];

		if (mock->unwound.frames[i].rule.method != METHOD_HOTSPOT)
			fputs("native;", stream);
		else if (frame->kind == JVM_FRAME_JAVA)
			describe_calls(frame, stream);
		else if (frame->kind == JVM_FRAME_STUB)
			fprintf(stream, "%s;", frame->site->stub_name);
		else
			fputs(frame->kind == JVM_FRAME_ENTRY ? "entry;" : "?;", stream);
	}
	assert(fclose(stream) == 0);
	return text;
}
