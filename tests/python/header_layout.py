"""Works out from a Python's own headers what runtimes/python/layouts.c must say of it."""

import pathlib
import subprocess

PROGRAM = """
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

static int kind_shift(void)
{
    PyASCIIObject text = { .state.kind = 1 };
    unsigned state;

    memcpy(&state, &text.state, sizeof(state));
    return __builtin_ctz(state);
}

int main(void)
{
    %s
}
"""


def ask(python, expression):
    code = f"import sys, sysconfig; print({expression})"
    return subprocess.check_output([python, "-c", code], encoding="utf-8").strip()


def minor_of(python):
    return int(ask(python, "sys.version_info.minor"))


def at(struct, field):
    return f"offsetof({struct}, {field})"


def layout_expressions(minor, free_threaded):
    """For each field of struct python_layout that the version has, its value in C."""
    thread, code, generator = "PyThreadState", "PyCodeObject", "PyGenObject"
    frame = "_PyInterpreterFrame" if minor >= 11 else "PyFrameObject"
    has_cframes = minor in (11, 12)

    def pick(*choices):
        return next(name for since, name in choices if minor >= since)

    fields = {
        "minor": "PY_MINOR_VERSION",
        "is_free_threaded": free_threaded and "1",
        "runtime_interpreters": at("_PyRuntimeState", "interpreters.head"),
        "interpreter_next": at("PyInterpreterState", "next"),
        "interpreter_threads": at(
            "PyInterpreterState", pick((11, "threads.head"), (9, "tstate_head"))
        ),
        "thread_next": at(thread, "next"),
        "thread_id": at(thread, "thread_id"),
        "thread_frame": at(thread, pick((13, "current_frame"), (11, "cframe"), (9, "frame"))),
        "thread_stack_top": has_cframes and at(thread, "datastack_top"),
        "thread_exceptions": has_cframes and at(thread, "exc_info"),
        "generator_exceptions": has_cframes
        and f"{at(generator, 'gi_iframe')} - {at(generator, 'gi_exc_state')}",
        "cframe_frame": has_cframes and at("_PyCFrame", "current_frame"),
        "cframe_previous": has_cframes and at("_PyCFrame", "previous"),
        "frame_size": at(frame, pick((11, "localsplus"), (9, "f_iblock"))),
        "frame_previous": at(frame, pick((11, "previous"), (9, "f_back"))),
        "frame_code": at(frame, pick((13, "f_executable"), (9, "f_code"))),
        "frame_position": at(frame, pick((13, "instr_ptr"), (11, "prev_instr"), (9, "f_lasti"))),
        "frame_owner": minor >= 11 and at(frame, "owner"),
        "frame_is_entry": minor == 11 and at(frame, "is_entry"),
        "frame_saved_stack": minor < 11
        and at(frame, pick((10, "f_stackdepth"), (9, "f_stacktop"))),
        "frame_running_link": minor >= 11
        and f"{at(generator, 'gi_iframe')} - {at(generator, 'gi_exc_state.previous_item')}",
        "frame_bytecode_index": free_threaded and minor >= 14 and at(frame, "tlbc_index"),
        "code_size": at(code, "co_code_adaptive") if minor >= 11 else f"sizeof({code})",
        "code_name": at(code, pick((11, "co_qualname"), (9, "co_name"))),
        "code_file": at(code, "co_filename"),
        "code_lines": at(code, pick((10, "co_linetable"), (9, "co_lnotab"))),
        "code_first_line": at(code, "co_firstlineno"),
        "code_version": minor >= 12 and at(code, "co_version"),
        "code_first_traceable": minor >= 11 and at(code, "_co_firsttraceable"),
        "code_bytecodes": free_threaded and minor >= 14 and at(code, "co_tlbc"),
        "code_local_count": has_cframes and at(code, "co_nlocalsplus"),
        "code_stack_count": has_cframes and at(code, "co_stacksize"),
        "object_type": at("PyObject", "ob_type"),
        "object_length": at("PyVarObject", "ob_size"),
        "type_object_size": at("PyTypeObject", "tp_basicsize"),
        "bytes_contents": at("PyBytesObject", "ob_sval"),
        "text_state": at("PyASCIIObject", "state"),
        "text_kind_shift": "kind_shift()",
        "text_ascii_contents": "sizeof(PyASCIIObject)",
        "text_other_contents": "sizeof(PyCompactUnicodeObject)",
    }
    return {name: value or "0" for name, value in fields.items()}


def position_expressions(minor):
    """For each offset that _Py_DebugOffsets has, the number of the word that holds it, in C."""
    fields = {
        "runtime_interpreters": "runtime_state.interpreters_head",
        "interpreter_next": "interpreter_state.next",
        "interpreter_threads": "interpreter_state.threads_head",
        "thread_next": "thread_state.next",
        "thread_id": "thread_state.thread_id",
        "thread_frame": "thread_state.current_frame",
        "frame_size": "interpreter_frame.localsplus",
        "frame_previous": "interpreter_frame.previous",
        "frame_code": "interpreter_frame.executable",
        "frame_position": "interpreter_frame.instr_ptr",
        "frame_owner": "interpreter_frame.owner",
        "code_size": "code_object.co_code_adaptive",
        "code_name": "code_object.qualname",
        "code_file": "code_object.filename",
        "code_lines": "code_object.linetable",
        "code_first_line": "code_object.firstlineno",
        "object_type": "pyobject.ob_type",
        "object_length": "bytes_object.ob_size",
        "bytes_contents": "bytes_object.ob_sval",
        "text_state": "unicode_object.state",
        "text_ascii_contents": "unicode_object.asciiobject_size",
    }
    if minor >= 14:
        fields["frame_bytecode_index"] = "interpreter_frame.tlbc_index"
        fields["code_bytecodes"] = "code_object.co_tlbc"
    if minor >= 15:
        fields["type_object_size"] = "type_object.tp_basicsize"
        fields["text_other_contents"] = "unicode_object.compactunicodeobject_size"
    words = {name: f"{at('_Py_DebugOffsets', field)} / 8" for name, field in fields.items()}
    return words if minor >= 13 else {}


def evaluate(source, expressions, directory, *flags):
    """Compiles the source, whose main has a %s, and returns the value of each expression."""
    prints = "".join(f'printf("%ld\\n", (long)({value}));' for value in expressions.values())
    program = pathlib.Path(directory) / "printer"
    command = ["gcc", "-w", "-D_GNU_SOURCE", "-o", program, *flags, "-x", "c", "-"]
    subprocess.run(command, input=source % prints, encoding="utf-8", check=True)
    return dict(zip(expressions, map(int, subprocess.check_output(program).split())))


def from_headers(python, free_threaded, directory):
    """The headers serve both kinds of build; only a macro tells them apart."""
    minor = minor_of(python)
    include = ask(python, "sysconfig.get_path('include')")
    flags = [f"-I{include}", f"-I{include}/internal", f"-I{include}/internal/mimalloc"]
    flags += ["-DPy_GIL_DISABLED=1"] if free_threaded else []
    fields = {f"layout.{k}": v for k, v in layout_expressions(minor, free_threaded).items()}
    fields |= {f"debug.{k}": v for k, v in position_expressions(minor).items()}
    return evaluate(PROGRAM, fields, directory, *flags)
