"""What cairn knows of a version, compared with that version's own headers and line numbers."""

import subprocess

import pytest

import header_layout
from harness import ROOT, build, run
from interpreters import interpreter

COMMITTED = """
#include <stdio.h>
#include "runtimes/python/layouts.c"

int main(void)
{
    struct python_layout layout = *python_layout_of(MINOR, FREE_THREADED), debug = { 0 };

    if (python_debug_positions(MINOR))
        debug = *python_debug_positions(MINOR);
    %s
}
"""

# For each code object of some large modules: its first line, its table, and all its lines.
LIST_LINES = """
import argparse, asyncio.base_events, dis, struct, sys, typing

def lines_of(code):
    if sys.version_info >= (3, 10):
        return [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    starts, lines = dict(dis.findlinestarts(code)), []
    for position in range(0, len(code.co_code), 2):
        lines.append(starts.get(position) or lines[-1])
    return lines

def write(code):
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    lines = lines_of(code)
    sizes = struct.pack("<3i", code.co_firstlineno, len(table), len(lines))
    sys.stdout.buffer.write(sizes + table + struct.pack(f"<{len(lines)}i", *lines))
    for inner in code.co_consts:
        if hasattr(inner, "co_code"):
            write(inner)

far_apart = "for i in x:\\n  f(\\n" + "\\n" * 5000 + "i)\\n" + "  y = [" + "a, " * 400 + "]\\n"
modules = argparse, asyncio.base_events, typing
for text in [far_apart, *(open(module.__file__).read() for module in modules)]:
    write(compile(text, "", "exec"))
"""


@pytest.mark.parametrize("free_threaded", [False, True], ids=["with the GIL", "free-threaded"])
def test_the_layout_is_that_of_the_headers(tmp_path, free_threaded):
    python = interpreter()
    minor = python.version[1]
    if free_threaded and minor < 13 or not free_threaded and python.config.get("Py_GIL_DISABLED"):
        pytest.skip("these headers have no such build")
    wanted = header_layout.from_headers(python.path, free_threaded, tmp_path)
    fields = [name.split(".")[1] for name in wanted if name.startswith("layout.")]
    wanted["sizeof(layout) / sizeof(layout.minor)"] = len(fields)
    wanted = {f"debug.{name}": 0 for name in fields} | wanted
    flags = [f"-I{ROOT}", f"-DMINOR={minor}", f"-DFREE_THREADED={int(free_threaded)}"]

    committed = header_layout.evaluate(COMMITTED, {name: name for name in wanted}, tmp_path, *flags)

    assert committed == wanted


def test_each_instruction_has_the_line_that_python_gives_it(tmp_path):
    python = interpreter()
    listing = subprocess.check_output([python.path, "-c", LIST_LINES])
    reader = build(tmp_path / "lines", "python/lines.c", ROOT / "runtimes/python/lines.c")
    (tmp_path / "listing").write_bytes(listing)

    with open(tmp_path / "listing", "rb") as stream:
        right, wrong = map(int, run(reader, python.version[1], stdin=stream).stdout.split())

    assert wrong == 0 and right > 20000
