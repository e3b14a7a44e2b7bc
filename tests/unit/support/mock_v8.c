#include "tests/unit/support/mock_v8.h"

#undef NDEBUG
#include <assert.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/scoped.h"

enum {
	WORD = sizeof(uint64_t),
	/* Each type has a map, in a table that follows the page's header. */
	MAPS = MOCK_V8_BASE + 0x100,
	MAP_BYTES = 24,
	FIRST_CODE = MOCK_V8_BASE + 0x1000,
	MAX_LISTED_VARIABLES = 75,
	FUNCTION_SCOPE = 2,
};

/* Those of strings are V8's own numbers. The others vary with the build. */
enum type {
	SEQUENTIAL = 0,
	JOINED = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5,
	ONE_BYTE = 8,
	UNCACHED = 16,
	OTHER = 0x80,
	FUNCTION,
	SCRIPT,
	SCOPE,
	DEBUG_INFO,
	BYTECODE,
	INTERPRETER_DATA,
	BYTE_ARRAY,
	CODE,
	INSTRUCTIONS,
	WASM_EXPORT,
	TYPE_COUNT,
};

#define IN_ALL_VERSIONS                                                                        \
	.wasm_frame_types = 1 << MOCK_V8_WASM_FRAME, .builtins_bytes = MOCK_V8_BUILTINS_BYTES, \
	.function_type = FUNCTION, .script_type = SCRIPT, .scope_type = SCOPE,                 \
	.debug_info_type = DEBUG_INFO, .bytecode_type = BYTECODE,                              \
	.interpreter_data_type = INTERPRETER_DATA, .positions_type = BYTE_ARRAY,               \
	.code_type = CODE, .wasm_export_type = WASM_EXPORT, .script_url = MOCK_V8_SCRIPT_URL,  \
	.baseline_kind = 11

static const struct v8_layout version_10 = {
	IN_ALL_VERSIONS,	  .version = 10,
	.header_type = CODE,	  .closure_function = 24,
	.function_name = 16,	  .function_script = 32,
	.function_number = 52,	  .scope_flags = 12,
	.scope_variables = 32,	  .module_scope_kind = 0xff,
	.bytecode_positions = 32, .bytecode_bytes = 56,
	.header_bytes = 96,	  .code_data = 16,
	.code_positions = 24,	  .code_flags = 48,
	.code_size = 40,	  .regexp_kind = 3,
	.optimized_literals = 32, .optimized_number = 56,
};

static const struct v8_layout version_14 = {
	IN_ALL_VERSIONS,
	.version = 14,
	.header_type = INSTRUCTIONS,
	.closure_function = 32,
	.function_name = 24,
	.function_script = 40,
	.function_number = 64,
	.scope_flags = 8,
	.scope_variables = 48,
	.scope_start = 32,
	.module_scope_kind = 5,
	.bytecode_positions = 24,
	.bytecode_bytes = 64,
	.header_bytes = 32,
	.code_data = 8,
	.code_positions = 16,
	.code_flags = 52,
	.code_size = 56,
	.regexp_kind = 4,
	.optimized_literals = 40,
	.optimized_number = 64,
};

static uint64_t small_integer(uint32_t value)
{
	return (uint64_t)value << 32;
}

static uint64_t map_of(unsigned type)
{
	return MAPS + type * MAP_BYTES + 1;
}

uint8_t *mock_v8_bytes(struct mock_v8 *mock, uint64_t address)
{
	assert(address - MOCK_V8_BASE < MOCK_V8_BYTES);
	return mock->bytes + (address - MOCK_V8_BASE);
}

void mock_v8_set(struct mock_v8 *mock, uint64_t object, size_t offset, uint64_t value)
{
	if (mock->field_count < MOCK_V8_MAX_FIELDS)
		mock->fields[mock->field_count++] = object - 1 + offset;
	memcpy(mock_v8_bytes(mock, object - 1 + offset), &value, WORD);
}

uint64_t mock_v8_get(struct mock_v8 *mock, uint64_t object, size_t offset)
{
	uint64_t value;

	memcpy(&value, mock_v8_bytes(mock, object - 1 + offset), WORD);
	return value;
}

static void put_bytes_at(struct mock_v8 *mock, uint64_t address, struct cursor bytes)
{
	if (bytes.size)
		memcpy(mock_v8_bytes(mock, address), bytes.data, bytes.size);
}

static uint64_t new_object(struct mock_v8 *mock, unsigned type, size_t size)
{
	uint64_t object = mock->next_object + 1;

	mock->next_object += (size + WORD - 1) / WORD * WORD;
	assert(mock->next_object <= MOCK_V8_STACK);
	mock_v8_set(mock, object, 0, map_of(type));
	return object;
}

static uint64_t new_array(struct mock_v8 *mock, unsigned type, size_t header_bytes,
			  struct cursor contents)
{
	uint64_t array = new_object(mock, type, header_bytes + contents.size);

	mock_v8_set(mock, array, 8, small_integer(contents.size));
	put_bytes_at(mock, array - 1 + header_bytes, contents);
	return array;
}

static uint64_t new_undefined(struct mock_v8 *mock)
{
	return new_object(mock, OTHER, 16);
}

void mock_v8_init(struct mock_v8 *mock, unsigned version, const struct arch *arch)
{
	memset(mock, 0, sizeof(*mock));
	mock->runtime.recipe.kind = RUNTIME_V8;
	mock->runtime.recipe.v8 = version == 10 ? version_10 : version_14;
	mock->runtime.recipe.v8.entry_last_exit = arch->link ? -24 : -64;
	mock->runtime.recipe.v8.regexp_frame_type =
		version == 10 ? V8_FRAME_TYPES : MOCK_V8_REGEXP_FRAME;
	mock->arch = arch;
	mock->next_object = MOCK_V8_OBJECTS;
	mock->next_code = FIRST_CODE;
	mock->sp = MOCK_V8_END - 8 * WORD;
	for (unsigned type = 0; type < TYPE_COUNT; type++)
		*mock_v8_bytes(mock, map_of(type) - 1 + 12) = type;

	/* The page says where its objects begin. From V8 12, it does so in a separate header. */
	uint64_t header = version == 10 ? MOCK_V8_BASE + 1 : new_object(mock, OTHER, 64);
	mock_v8_set(mock, MOCK_V8_BASE + 1, 8, version == 10 ? 0 : header - 1);
	mock_v8_set(mock, header, 24, FIRST_CODE);
}

uint64_t mock_v8_move(struct mock_v8 *mock, uint64_t object, size_t size)
{
	uint64_t copy = new_object(mock, OTHER, size);

	put_bytes_at(mock, copy - 1, cursor_over(mock_v8_bytes(mock, object - 1), size));
	mock_v8_set(mock, object, 0, copy - 1);
	return copy;
}

uint64_t mock_v8_text(struct mock_v8 *mock, const char *latin1)
{
	return new_array(mock, SEQUENTIAL | ONE_BYTE, 16, cursor_over(latin1, strlen(latin1)));
}

uint64_t mock_v8_wide_text(struct mock_v8 *mock, const uint16_t *utf16)
{
	size_t length = 0;

	while (utf16[length])
		length++;

	uint64_t string = new_array(mock, SEQUENTIAL, 16, cursor_over(utf16, 2 * length));
	mock_v8_set(mock, string, 8, small_integer(length));
	return string;
}

static uint64_t new_indirect_string(struct mock_v8 *mock, unsigned type, uint32_t length,
				    uint64_t first, uint64_t second)
{
	uint64_t string = new_object(mock, type | ONE_BYTE, 32);

	mock_v8_set(mock, string, 8, small_integer(length));
	mock_v8_set(mock, string, 16, first);
	mock_v8_set(mock, string, 24, second);
	return string;
}

static uint32_t length_of(struct mock_v8 *mock, uint64_t string)
{
	return mock_v8_get(mock, string, 8) >> 32;
}

uint64_t mock_v8_join(struct mock_v8 *mock, uint64_t first, uint64_t second)
{
	return new_indirect_string(mock, JOINED, length_of(mock, first) + length_of(mock, second),
				   first, second);
}

uint64_t mock_v8_slice(struct mock_v8 *mock, uint64_t parent, uint32_t start, uint32_t length)
{
	return new_indirect_string(mock, SLICED, length, parent, small_integer(start));
}

uint64_t mock_v8_thin(struct mock_v8 *mock, uint64_t actual)
{
	return new_indirect_string(mock, THIN, length_of(mock, actual), actual, 0);
}

uint64_t mock_v8_external(struct mock_v8 *mock, uint64_t address, uint32_t length, bool is_cached)
{
	uint64_t resource = new_object(mock, OTHER, 16);

	mock_v8_set(mock, resource, 8, is_cached ? 0 : address);
	return new_indirect_string(mock, is_cached ? EXTERNAL : EXTERNAL | UNCACHED, length,
				   resource - 1, is_cached ? address : 0);
}

uint64_t mock_v8_debug_info(struct mock_v8 *mock, uint64_t script)
{
	uint64_t info = new_object(mock, DEBUG_INFO, 32);

	mock_v8_set(mock, info, 24, script);
	return info;
}

uint64_t mock_v8_script(struct mock_v8 *mock, uint64_t name, uint64_t source)
{
	uint64_t script = new_object(mock, SCRIPT, 120);

	mock_v8_set(mock, script, 8, source);
	mock_v8_set(mock, script, 16, name);
	mock_v8_set(mock, script, 24, small_integer(0));
	mock_v8_set(mock, script, MOCK_V8_SCRIPT_URL, new_undefined(mock));
	mock_v8_set(mock, script, 64, small_integer(++mock->next_number));
	return script;
}

uint64_t mock_v8_wasm_export(struct mock_v8 *mock)
{
	return new_object(mock, WASM_EXPORT, 16);
}

static uint64_t new_scope(struct mock_v8 *mock, const struct mock_v8_function *function)
{
	const struct v8_layout *layout = &mock->runtime.recipe.v8;
	size_t count = function->variable_count;
	size_t name = layout->scope_variables +
		      (count + (count < MAX_LISTED_VARIABLES ? count : 1)) * WORD;
	size_t inferred_name = name + 2 * (size_t)WORD;
	size_t start = inferred_name + (function->inferred_name ? WORD : 0);
	uint64_t scope = new_object(mock, SCOPE, start + 2 * (size_t)WORD);

	mock_v8_set(mock, scope, layout->scope_flags,
		    FUNCTION_SCOPE | 3 << 12 | (function->inferred_name ? 1 << 14 : 0));
	mock_v8_set(mock, scope, 24, small_integer(count));
	mock_v8_set(mock, scope, name, function->name);
	mock_v8_set(mock, scope, inferred_name, function->inferred_name);
	mock_v8_set(mock, scope, layout->scope_start ?: start,
		    small_integer(function->start_position));
	return scope;
}

uint64_t mock_v8_function(struct mock_v8 *mock, struct mock_v8_function function)
{
	const struct v8_layout *layout = &mock->runtime.recipe.v8;
	uint64_t shared = new_object(mock, FUNCTION, layout->function_number + WORD);
	uint64_t bytecode = new_array(mock, BYTECODE, layout->bytecode_bytes, function.bytecode);

	mock_v8_set(mock, bytecode, layout->bytecode_positions,
		    function.positions.size ? new_array(mock, BYTE_ARRAY, 16, function.positions) :
					      new_undefined(mock));
	mock_v8_set(mock, shared, 8, bytecode);
	mock_v8_set(mock, shared, layout->function_name,
		    function.script ? new_scope(mock, &function) : function.name);
	mock_v8_set(mock, shared, layout->function_script, function.script ?: new_undefined(mock));
	mock_v8_set(mock, shared, layout->function_number, ++mock->next_number);
	return shared;
}

static uint64_t new_deoptimization_data(struct mock_v8 *mock, const struct mock_v8_code *code)
{
	const struct v8_layout *layout = &mock->runtime.recipe.v8;
	size_t exits = layout->optimized_number + 6 * (size_t)WORD, size = exits + code->exits.size;
	uint64_t data = new_object(mock, OTHER, size), literals = new_object(mock, OTHER, 24);
	uint64_t function = code->function;

	if (layout->version == 14) {
		function = new_object(mock, OTHER, 16);
		mock_v8_set(mock, function, 8, code->function);
	}
	mock_v8_set(mock, literals, 16, code->inlined_function);
	put_bytes_at(mock, data - 1 + exits, code->exits);
	mock_v8_set(mock, data, 8, small_integer(size / WORD - 2));
	mock_v8_set(mock, data, 16, new_array(mock, BYTE_ARRAY, 16, code->translations));
	mock_v8_set(mock, data, 24, small_integer(code->inlined_function != 0));
	mock_v8_set(mock, data, layout->optimized_literals, literals);
	mock_v8_set(mock, data, layout->optimized_number, small_integer(++mock->next_number));
	mock_v8_set(mock, data, layout->optimized_number + 8, function);
	mock_v8_set(mock, data, layout->optimized_number + 16,
		    new_array(mock, BYTE_ARRAY, 16, code->inlined_calls));
	return data;
}

uint64_t mock_v8_code(struct mock_v8 *mock, struct mock_v8_code code)
{
	const struct v8_layout *layout = &mock->runtime.recipe.v8;
	uint64_t header = mock->next_code + 1, object = header;
	uint64_t start = mock->next_code + layout->header_bytes;
	unsigned kind = code.kind == V8_REGEXP ? layout->regexp_kind : 0;

	mock->next_code = (start + MOCK_V8_CODE_BYTES + code.safepoints.size + 64) & ~63ULL;
	assert(mock->next_code <= MOCK_V8_OBJECTS);
	mock_v8_set(mock, header, 0, map_of(layout->header_type));
	if (layout->version == 14) {
		object = new_object(mock, CODE, 64);
		mock_v8_set(mock, header, 8, object);
		mock_v8_set(mock, object, 32, header);
	}
	if (code.kind >= V8_BASELINE) {
		kind = layout->baseline_kind + code.kind - V8_BASELINE;
		mock_v8_set(mock, object, layout->code_data,
			    code.kind == V8_BASELINE ? mock_v8_get(mock, code.function, 8) :
						       new_deoptimization_data(mock, &code));
	}
	mock_v8_set(mock, object, layout->code_positions,
		    new_array(mock, BYTE_ARRAY, 16, code.positions));
	mock_v8_set(mock, object, layout->code_flags, kind);
	mock_v8_set(mock, object, layout->code_size,
		    MOCK_V8_CODE_BYTES | (uint64_t)code.safepoints.size << 32);
	/* Traps, on both machines. */
	memset(mock_v8_bytes(mock, start), mock->arch->link ? 0 : 0xcc, MOCK_V8_CODE_BYTES);
	put_bytes_at(mock, start, code.instructions);
	put_bytes_at(mock, start + MOCK_V8_CODE_BYTES, code.safepoints);
	return start;
}

void mock_v8_push(struct mock_v8 *mock, uint64_t word)
{
	mock->sp -= WORD;
	assert(mock->sp >= MOCK_V8_STACK);
	mock_v8_set(mock, mock->sp + 1, 0, word);
}

void mock_v8_call(struct mock_v8 *mock, uint64_t pc)
{
	if (mock->arch->link)
		mock->link = mock->pc;
	else
		mock_v8_push(mock, mock->pc);
	mock->pc = pc;
}

static void push_frame(struct mock_v8 *mock, const uint64_t *slots, size_t count, uint64_t pc)
{
	mock_v8_push(mock, mock->pc);
	mock_v8_push(mock, mock->fp);
	mock->fp = mock->sp;
	for (size_t i = 0; i < count; i++)
		mock_v8_push(mock, slots[i]);
	mock->pc = pc;
}

void mock_v8_enter_from_cpp(struct mock_v8 *mock, uint64_t last_exit_fp, uint64_t pc)
{
	uint64_t slots[8] = { 2 };

	slots[-mock->runtime.recipe.v8.entry_last_exit / WORD - 1] = last_exit_fp;
	push_frame(mock, slots, ARRAY_LEN(slots), pc);
}

void mock_v8_enter_stub(struct mock_v8 *mock, unsigned frame_type, uint64_t pc)
{
	const uint64_t slots[] = { 2 * (uint64_t)frame_type, 0 };

	push_frame(mock, slots, ARRAY_LEN(slots), pc);
}

void mock_v8_enter(struct mock_v8 *mock, uint64_t function, int32_t bytecode_offset, uint64_t pc)
{
	const struct v8_layout *layout = &mock->runtime.recipe.v8;
	uint64_t closure = new_object(mock, OTHER, layout->closure_function + WORD);
	const uint64_t slots[] = { closure, /* Any object will do for the context. */
				   closure,
				   1,
				   mock_v8_get(mock, function, 8),
				   small_integer(layout->bytecode_bytes - 1 + bytecode_offset),
				   0 };

	mock_v8_set(mock, closure, layout->closure_function, function);
	push_frame(mock, slots, ARRAY_LEN(slots), pc);
}

/* The function begins at `start`, and its first bytecode is of the position after that. */
static uint64_t add_function(struct mock_v8 *mock, uint64_t script, uint64_t name, uint8_t start)
{
	const uint8_t bytecode[] = { 2, 0, 2, 0 };
	const uint8_t positions[] = { mock->runtime.recipe.v8.version == 10 ? 2 : 4,
				      4 * (start + 2) };

	return mock_v8_function(
		mock, (struct mock_v8_function){ name, mock_v8_text(mock, "inferred"), script,
						 start, 2, cursor_over(bytecode, sizeof(bytecode)),
						 cursor_over(positions, sizeof(positions)) });
}

static uint64_t add_optimized_code(struct mock_v8 *mock, const struct mock_v8_thread *thread)
{
	static const uint8_t x86_64[] = { 0x55, 0x48, 0x89, 0xe5, 0x56, 0x57, 0x50 };
	static const uint32_t aarch64[] = { 0xa9bf7bfd, 0x910003fd, 0xd10083ff };
	/* Position 14 of hot calls tiny. */
	static const uint64_t calls[] = { 15 << 1, 0 };
	/* The call that returns to 64 has its trampoline at 120. V8 10 lacks the first word. */
	static const uint32_t safepoints[] = { 6, 1, 0x91, 64 | 1 << 8 | 121 << 16 };
	bool is_old = mock->runtime.recipe.v8.version == 10;
	/* From offset 15 on, the code is of position 19, in tiny. */
	const uint8_t positions[] = { is_old ? 32 : 64, 0xd0, 0x80, 0x80, 0x80, 0x10 };
	struct cursor instructions = mock->arch->link ? cursor_over(aarch64, sizeof(aarch64)) :
							cursor_over(x86_64, sizeof(x86_64));

	return mock_v8_code(
		mock, (struct mock_v8_code){
			      V8_TURBOFAN, thread->hot, thread->tiny, instructions,
			      cursor_over(positions, sizeof(positions)),
			      cursor_over(calls, sizeof(calls)),
			      .safepoints = cursor_over(safepoints + is_old,
							sizeof(safepoints) - (is_old ? 4 : 0)) });
}

struct mock_v8_thread mock_v8_add_thread(struct mock_v8 *mock)
{
	static const uint8_t lengths[] = { 20, 30, 78 };
	uint64_t source = mock_v8_text(mock, "main\r\nwarm\nhot()\ntiny\n");
	/* The names have one string of each shape. */
	uint64_t file = mock_v8_join(mock, mock_v8_text(mock, "/app/"), mock_v8_text(mock, "a.js"));
	struct mock_v8_thread thread = { .script = mock_v8_script(mock, file, source) };

	thread.main = add_function(mock, thread.script,
				   mock_v8_external(mock, source - 1 + 16, 4, false), 0);
	thread.warm = add_function(mock, thread.script, mock_v8_slice(mock, source, 6, 4), 6);
	thread.hot = add_function(mock, thread.script,
				  mock_v8_thin(mock, mock_v8_text(mock, "hot")), 11);
	thread.tiny = add_function(mock, thread.script, mock_v8_wide_text(mock, u"tiny"), 17);
	thread.baseline_code = mock_v8_code(
		mock, (struct mock_v8_code){ V8_BASELINE, thread.warm,
					     .positions = cursor_over(lengths, sizeof(lengths)) });
	thread.optimized_code = add_optimized_code(mock, &thread);

	mock_v8_enter_from_cpp(mock, 0, MOCK_V8_BUILTINS + 0x100);
	mock_v8_enter(mock, thread.main, 2, MOCK_V8_BUILTINS + 0x200);
	mock_v8_enter(mock, thread.warm, 0, thread.baseline_code + 60);
	mock_v8_enter(mock, thread.hot, 0, thread.optimized_code + 64);
	return thread;
}

static size_t read_memory(void *context, uint64_t address, void *out, size_t size)
{
	struct mock_v8 *mock = context;
	uint64_t offset = address - MOCK_V8_BASE;

	mock->reads++;
	mock->bytes_read += size;
	if (mock->filler && address >= MOCK_V8_FILLED)
		memset(out, mock->filler, size);
	else if (offset <= MOCK_V8_BYTES && size <= MOCK_V8_BYTES - offset)
		memcpy(out, mock->bytes + offset, size);
	else
		return 0;
	return size;
}

struct memory_reader mock_v8_reader(struct mock_v8 *mock)
{
	return (struct memory_reader){ read_memory, mock };
}

static const struct code_region *find_region(void *context, uint64_t address)
{
	static const struct code_region regions[] = {
		{ MOCK_V8_BASE, MOCK_V8_END, .kind = REGION_GENERATED },
		/* A copy is padded to whole pages. */
		{ MOCK_V8_BUILTINS, MOCK_V8_BUILTINS + MOCK_V8_BUILTINS_BYTES + 4096,
		  .kind = REGION_GENERATED },
		{ MOCK_V8_OTHER_CODE, MOCK_V8_OTHER_CODE + 4096, .kind = REGION_GENERATED },
	};

	(void)context;
	for (size_t i = 0; i < ARRAY_LEN(regions); i++)
		if (address >= regions[i].start && address < regions[i].end)
			return &regions[i];
	return NULL;
}

static void add_chain(struct mock_v8 *mock, struct snapshot *snapshot)
{
	static struct chain_link chain[16];
	uint64_t fp = mock->fp;

	snapshot->chain = chain;
	for (; fp && snapshot->chain_length < ARRAY_LEN(chain); fp = mock_v8_get(mock, fp + 1, 0))
		chain[snapshot->chain_length++] =
			(struct chain_link){ fp, mock_v8_get(mock, fp + 1, sizeof(fp)) };
	snapshot->chain_end = fp;
}

static void unwind(struct mock_v8 *mock, struct mock_v8_sample *out)
{
	struct code_map map = { find_region, .runtime = { v8_stack_step, .context = &out->stack } };
	struct snapshot snapshot = { mock->arch, .initial_sp = MOCK_V8_END };

	for (unsigned i = 0; i < mock->arch->register_count; i++)
		registers_set(&snapshot.registers, i, out->record.sample.registers[i]);
	if (mock->drops_stack_bytes)
		add_chain(mock, &snapshot);
	else if (mock->sp - MOCK_V8_BASE < MOCK_V8_BYTES)
		snapshot.stack = (struct stack_window){ mock->sp, MOCK_V8_END - mock->sp,
							.bytes = mock_v8_bytes(mock, mock->sp) };
	unwind_stack(&snapshot, &map, PREFER_AUTO, &out->unwound);
}

void mock_v8_sample(struct mock_v8 *mock, struct mock_v8_sample *out)
{
	struct sample *sample = &out->record.sample;
	struct sample_view view;

	*sample = (struct sample){ .machine = mock->arch->machine, .initial_sp = MOCK_V8_END };
	memcpy(sample->registers, mock->other_registers, sizeof(mock->other_registers));
	sample->registers[mock->arch->link] = mock->link;
	sample->registers[mock->arch->pc] = mock->pc;
	sample->registers[mock->arch->sp] = mock->sp;
	sample->registers[mock->arch->fp] = mock->fp;
	mock->reads = 0;
	runtime_copy_frames(&mock->runtime, mock_v8_reader(mock), MOCK_V8_END, &out->record);
	assert(sample_view_init(&view, &out->record, record_size(&out->record)));

	struct section section = view.sections[SECTION_RUNTIME];
	struct section instructions = view.sections[SECTION_JIT_CODE];
	out->head = section.payload;
	out->stack.recipe = &mock->runtime.recipe;
	out->stack.entries = (const struct runtime_frame *)(out->head + 1);
	out->stack.entry_count = (section.size - sizeof(*out->head)) / sizeof(struct runtime_frame);
	out->stack.is_cut = out->head->ending != WALK_IS_WHOLE;
	out->stack.copied_code = cursor_over(instructions.payload, instructions.size);
	out->stack.copied_pc = out->head->copied_pc;
	out->stack.next_entry = 0;
	unwind(mock, out);
}

struct language_function *mock_v8_describe(struct mock_v8 *mock, struct runtime_keying keying,
					   uint64_t address)
{
	struct function_request request = { 0, keying, address };
	SCOPED(fd) int fd = runtime_copy_function(&mock->runtime, mock_v8_reader(mock), &request);
	struct sample_view view;
	struct stat status;

	if (fd < 0)
		return NULL;
	assert(fstat(fd, &status) == 0);

	SCOPED(heap) void *record = malloc(status.st_size);
	assert(pread(fd, record, status.st_size, 0) == status.st_size);
	assert(sample_view_init(&view, record, status.st_size));

	/* Whatever is in the heap, the record that describes it must be well formed. */
	struct section section = view.sections[SECTION_FUNCTION];
	struct language_function *function = language_function_new(section.payload, section.size);
	assert(function);
	return function;
}
