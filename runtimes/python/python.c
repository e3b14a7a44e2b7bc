#include "runtimes/python/python.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/array.h"
#include "binary/exports.h"
#include "binary/section_search.h"
#include "runtimes/python/layouts.h"
#include "runtimes/python/lines.h"

#define LOOP_SYMBOL "_PyEval_EvalFrameDefault"

enum {
	RELEASE_CANDIDATE = 0xc, /* Layouts still change during the alphas and betas. */
	/* _PyRuntime begins with _Py_DebugOffsets: a cookie, the version, and then this word. */
	FREE_THREADED_WORD = 2,
};

struct version {
	unsigned minor; /* Zero if it cannot be told. */
	bool is_early_release;
};

/* Before 3.11 nothing exports the version, but the suffix of extension modules holds it. */
static struct version read_version(const struct elf_file *file)
{
	static const struct byte_pattern suffixes[] = {
		[7] = BYTE_PATTERN(".cpython-37"),
		[8] = BYTE_PATTERN(".cpython-38"),
		[9] = BYTE_PATTERN(".cpython-39"),
		[10] = BYTE_PATTERN(".cpython-310"),
	};
	uint64_t vaddr = export_find(file, "Py_Version").elf_vaddr;

	if (vaddr) {
		uint32_t number = elf_file_number_at(file, vaddr, sizeof(number));

		return (struct version){ number >> 24 == 3 ? number >> 16 & 0xff : 0,
					 (number >> 4 & 0xf) < RELEASE_CANDIDATE };
	}
	for (unsigned minor = ARRAY_LEN(suffixes) - 1; suffixes[minor].size; minor--)
		if (section_search(file, ".rodata", &suffixes[minor], 1) == PRESENCE_FOUND)
			return (struct version){ minor, false };
	return (struct version){ 0 };
}

static uint64_t read_debug_word(const struct elf_file *file, uint64_t root_vaddr, size_t index)
{
	return elf_file_number_at(file, root_vaddr + index * sizeof(uint64_t), sizeof(uint64_t));
}

/*
 * Takes each offset that the build publishes, since patch releases and options can move them. It
 * publishes only some of a code object's, so a build whose code objects differ is not known.
 */
static bool take_debug_offsets(const struct elf_file *file, uint64_t root_vaddr,
			       const struct python_layout *positions, struct python_layout *layout)
{
	uint16_t indexes[sizeof(*layout) / sizeof(uint16_t)], offsets[ARRAY_LEN(indexes)];
	uint16_t code_size = layout->code_size;
	uint64_t cookie = read_debug_word(file, root_vaddr, 0);

	if (memcmp(&cookie, "xdebugpy", sizeof(cookie)) != 0)
		return false;
	memcpy(indexes, positions, sizeof(indexes));
	memcpy(offsets, layout, sizeof(offsets));
	for (size_t i = 0; i < ARRAY_LEN(indexes); i++) {
		uint64_t offset =
			indexes[i] ? read_debug_word(file, root_vaddr, indexes[i]) : offsets[i];

		if (offset > UINT16_MAX)
			return false;
		offsets[i] = offset;
	}
	memcpy(layout, offsets, sizeof(offsets));
	return layout->code_size == code_size;
}

static bool recognize(const struct elf_file *file, struct runtime_build *out)
{
	/* Every version has this one. */
	if (!export_find(file, "PyEval_EvalFrameEx").elf_vaddr)
		return false;

	struct export loop = export_find(file, LOOP_SYMBOL);
	uint64_t root_vaddr = export_find(file, "_PyRuntime").elf_vaddr;
	struct version version = read_version(file);
	const struct python_layout *positions = python_debug_positions(version.minor);
	bool is_free_threaded = positions && read_debug_word(file, root_vaddr, FREE_THREADED_WORD);
	const struct python_layout *layout = python_layout_of(version.minor, is_free_threaded);

	if (version.minor)
		snprintf(out->version, sizeof(out->version), "3.%u%s%s", version.minor,
			 is_free_threaded ? "t" : "",
			 version.is_early_release ? " (alpha or beta)" : "");
	if (!layout || version.is_early_release || !root_vaddr || !loop.size)
		return true;

	out->loop = (struct code_range){ loop.elf_vaddr, loop.elf_vaddr + loop.size };
	out->recipe.code_vaddr = loop.elf_vaddr;
	out->marks_entries = version.minor >= 11;
	out->may_have_jit = version.minor >= 13;
	out->recipe.root_vaddr = root_vaddr;
	memcpy(out->recipe.own_program, "python", sizeof("python"));
	out->recipe.python = *layout;
	if (!positions || take_debug_offsets(file, root_vaddr, positions, &out->recipe.python))
		out->recipe.kind = RUNTIME_PYTHON;
	return true;
}

/*
 * Functions that only lead from one call to the next. A program that links Python in has its own
 * functions in the same binary, so only a name with one of Python's prefixes may be left open.
 */
static const char *const plumbing[] = {
	/* Into the loop. */
	"?(_)PyEval_Eval*",
	"_PyEval@(Frame*|_Vector|_Frame*|_MakeFrameVector)",
	"_PyFunction_Vectorcall",
	"function_code_fastcall",
	"py_trampoline_evaluator",
	"_TAIL_CALL_*",
	"gen_@(send|send_ex|send_ex2|iternext|throw|throw_current_exception)",
	"@(PyGen_am_send|_PyGen_Send|PyIter_Send)",
	/* Calls of any object. */
	"?(_)PyObject_@(Call|Call[A-EG-Z_]*|CallFunction*|FastCall*|Vectorcall*|MakeTpCall)",
	"?(_)PyVectorcall_Call",
	"_Py_*Call*_StackRef*",
	"_PyCallMethodDescriptor*",
	"_PyStack_Unpack*",
	"@(object_vacall|call_function|do_call_core|call_method|type_call)",
	"cfunction_@(call|call_varargs|vectorcall_[A-Z]*)",
	"method_vectorcall?(_[A-Z]*)",
	"vectorcall_@(method|maybe|unbound)",
	"slot_@(tp|nb|sq|mp|am)_*",
	/* Running a script. */
	"@(run_mod|run_eval_code_obj|pyrun_file|pyrun_simple_file|pymain_run_*)",
	"?(_)PyRun_@(Any|Simple|File)*",
};

static bool matches(const char *pattern, const char *name)
{
	return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static enum frame_role role_of(const char *symbol)
{
	char name[128];

	/* Without a compiler's suffix, such as ".cold". */
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(symbol, ". "), symbol);
	if (matches(LOOP_SYMBOL, name))
		return ROLE_LOOP;
	if (matches("_PyJIT?(_Entry)", name))
		return ROLE_GENERATED;
	if (matches("@(_gen_throw|gen_close_iter)", name))
		return ROLE_THROWING;
	for (size_t i = 0; i < ARRAY_LEN(plumbing); i++)
		if (matches(plumbing[i], name))
			return ROLE_PLUMBING;
	return ROLE_NATIVE;
}

const struct runtime python_runtime = {
	.kind = RUNTIME_PYTHON,
	.name = "Python",
	.known_versions = "3.9 to 3.15",
	.file_pattern = "?(lib)python*",
	.is_walked = true,
	.recognize = recognize,
	.role_of = role_of,
	.line_at = python_line_at,
};
