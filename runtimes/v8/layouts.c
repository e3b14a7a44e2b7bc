/*
 * V8 exports many of its offsets for debuggers, as v8dbg_*. A script makes those from its source,
 * and loses or misstates a few in each version. So offsets come from the rows below, which follow
 * src/objects/{code.h,scope-info.tq,shared-function-info.tq,deoptimization-data.h}, and the exports
 * that can be trusted only confirm them. Types are numbered by the build's options too, so they do
 * come from the exports.
 */
#include "runtimes/v8/layouts.h"

#include <stdio.h>

#include "base/array.h"
#include "binary/exports.h"

enum {
	NO_SCOPE_KIND = 0xff,
	/* EntryFrameConstants::kNextExitFrameFPOffset */
	X86_64_LAST_EXIT = -64,
	AARCH64_LAST_EXIT = -24,
};

#define V8_10_AND_11                                                                               \
	.closure_function = 24, .function_name = 16, .function_script = 32, .function_number = 52, \
	.scope_flags = 12, .scope_variables = 32, .module_scope_kind = NO_SCOPE_KIND,              \
	.bytecode_count = 198, .bytecode_positions = 32, .code_data = 16, .code_positions = 24,    \
	.code_flags = 48, .regexp_kind = 3, .baseline_kind = 11, .optimized_literals = 32,         \
	.optimized_number = 56

#define FROM_V8_12                                                              \
	.closure_function = 32, .bytecode_positions = 24, .bytecode_bytes = 64, \
	.header_bytes = 32, .code_data = 8, .code_positions = 16

#define FROM_V8_13                                                                     \
	FROM_V8_12, .function_name = 24, .function_script = 40, .function_number = 64, \
		    .scope_flags = 8, .scope_variables = 48, .scope_start = 32,        \
		    .module_scope_kind = 5, .code_flags = 52, .code_size = 56,         \
		    .optimized_literals = 40, .optimized_number = 64

static const struct {
	unsigned minor;
	struct v8_layout layout;
} rows[] = {
	{ 2, { .version = 10, V8_10_AND_11, .bytecode_bytes = 56, .code_size = 40 } },
	{ 3,
	  { .version = 11,
	    V8_10_AND_11,
	    .bytecode_bytes = 54,
	    .header_bytes = 16,
	    .code_size = 56 } },
	{ 4,
	  { .version = 12,
	    FROM_V8_12,
	    .bytecode_count = 203,
	    .function_name = 16,
	    .function_script = 32,
	    .function_number = 56,
	    .scope_flags = 12,
	    .scope_variables = 32,
	    .module_scope_kind = 3,
	    .code_flags = 48,
	    .code_size = 52,
	    .regexp_kind = 3,
	    .baseline_kind = 10,
	    .optimized_literals = 32,
	    .optimized_number = 56 } },
	{ 6,
	  { .version = 13,
	    FROM_V8_13,
	    .bytecode_count = 208,
	    .regexp_kind = 3,
	    .baseline_kind = 10 } },
	{ 6,
	  { .version = 14,
	    FROM_V8_13,
	    .bytecode_count = 212,
	    .regexp_kind = 4,
	    .baseline_kind = 11 } },
};

int32_t v8_debug_number(const struct elf_file *file, const char *name, int32_t fallback)
{
	char symbol[128];

	snprintf(symbol, sizeof(symbol), "v8dbg_%s", name);

	/* A zero is in .bss, which reads as one. */
	uint64_t elf_vaddr = export_find(file, symbol).elf_vaddr;
	return elf_vaddr ? (int32_t)elf_file_number_at(file, elf_vaddr, sizeof(int32_t)) : fallback;
}

static bool read_types(const struct elf_file *file, struct v8_layout *layout)
{
	const struct {
		uint16_t *type;
		const char *name;
	} types[] = {
		{ &layout->function_type, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE" },
		{ &layout->script_type, "type_Script__SCRIPT_TYPE" },
		{ &layout->scope_type, "type_ScopeInfo__SCOPE_INFO_TYPE" },
		{ &layout->debug_info_type, "type_DebugInfo__DEBUG_INFO_TYPE" },
		{ &layout->bytecode_type, "type_BytecodeArray__BYTECODE_ARRAY_TYPE" },
		{ &layout->interpreter_data_type, "type_InterpreterData__INTERPRETER_DATA_TYPE" },
		{ &layout->wasm_export_type,
		  "type_WasmExportedFunctionData__WASM_EXPORTED_FUNCTION_DATA_TYPE" },
		{ &layout->code_type, "type_Code__CODE_TYPE" },
		{ &layout->header_type, layout->version < 11 ?
						"type_Code__CODE_TYPE" :
						"type_InstructionStream__INSTRUCTION_STREAM_TYPE" },
		{ &layout->positions_type,
		  layout->version < 12 ? "type_ByteArray__BYTE_ARRAY_TYPE" :
					 "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE" },
	};

	for (size_t i = 0; i < ARRAY_LEN(types); i++) {
		*types[i].type = v8_debug_number(file, types[i].name, 0);
		if (!*types[i].type)
			return false;
	}
	return true;
}

static uint64_t read_wasm_frame_types(const struct elf_file *file)
{
	static const char *const names[] = {
		"frametype_WasmFrame",	   "frametype_WasmToJsFrame",
		"frametype_JsToWasmFrame", "frametype_WasmLiftoffSetupFrame",
		"frametype_WasmExitFrame", "frametype_WasmSegmentStartFrame",
	};
	uint64_t types = 0;

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		uint32_t type = v8_debug_number(file, names[i], 0);

		types |= type && type < V8_FRAME_TYPES ? UINT64_C(1) << type : 0;
	}
	return types;
}

static bool is_confirmed(const struct elf_file *file, const struct v8_layout *layout)
{
	const struct {
		const char *name;
		int32_t value;
	} exported[] = {
		{ "CodeKindBaseline", layout->baseline_kind },
		{ "SmiShiftSize", 31 },
		{ "class_BytecodeArray__data__uintptr_t", layout->bytecode_bytes },
		{ "class_Code__flags__uint32_t", layout->code_flags },
		{ "class_Code__instruction_size__int", layout->code_size },
		{ "class_JSFunction__shared__SharedFunctionInfo", layout->closure_function },
		{ "class_SharedFunctionInfo__script_or_debug_info__HeapObject",
		  layout->function_script },
		{ "class_SharedFunctionInfo__script__Tagged_HeapObject_", layout->function_script },
	};

	for (size_t i = 0; i < ARRAY_LEN(exported); i++)
		if (v8_debug_number(file, exported[i].name, exported[i].value) != exported[i].value)
			return false;
	return true;
}

bool v8_layout_read(const struct elf_file *file, unsigned major, unsigned minor,
		    struct v8_layout *out)
{
	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		if (rows[i].layout.version != major || rows[i].minor != minor)
			continue;
		*out = rows[i].layout;
		/* In V8 10 it is padded to the alignment of code, which the architecture decides.
		 */
		if (!out->header_bytes)
			out->header_bytes = v8_debug_number(
				file, "class_Code__instruction_start__uintptr_t", 0);
		out->script_url = major < 11 ? 104 : 112;
		out->entry_last_exit =
			file->machine == EM_X86_64 ? X86_64_LAST_EXIT : AARCH64_LAST_EXIT;
		out->wasm_frame_types = read_wasm_frame_types(file);
		out->regexp_frame_type =
			v8_debug_number(file, "frametype_IrregexpFrame", V8_FRAME_TYPES);
		return out->header_bytes && read_types(file, out) && is_confirmed(file, out);
	}
	return false;
}
