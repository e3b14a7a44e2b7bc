"""The names of Python's functions: when their addresses are reused, and when they are awkward."""

import unicodedata

import pytest

from driving import driven, recording
from harness import total
from interpreters import interpreter
from python_app import MODULE, app_command, assert_as_said, frame, in_c_work
from python_app import is_marked_for_python, play, python_frames

# CPython stores a string with 1, 2 or 4 bytes for each character.
FOREIGN = [("größe", "maß.py"), ("計算", "模块.py"), ("𠮷野", "🐍.py")]
HOSTILE = ["a;b 1\nc", "\033[2J\r", "\u202eabc", "\ud800", "a\0b", "", "%s%n", "x" * 100_000]


def test_a_freed_function_does_not_lend_its_name_file_or_lines(record, bridge):
    with driven(*app_command(bridge)) as app:
        with recording(record, "--lines", "-p", app.pid) as session:
            # So each function is gone before cairn sees its first sample.
            with session.stopped():
                *said, counts = app.tell("reuse")
    addresses, functions = map(int, counts.split())

    # Without the GIL, a code object is freed only by a later collection.
    assert addresses < functions or interpreter().config.get("Py_GIL_DISABLED")
    assert_as_said(session.profile, said)


JOBS = [f"job_{number}" for number in range(8)]
# The first three only give cairn the time to recognize the program.
SCRIPTS = [
    f"def {job}():\n for _ in range(2_000_000): pass\n{job}()" for job in ["job_x"] * 3 + JOBS
]
IN_SUBINTERPRETERS = """
import _interpreters, sys
for script in sys.argv[1:]:
    interpreter = _interpreters.create()
    _interpreters.exec(interpreter, script)
    _interpreters.destroy(interpreter)
"""


def assert_each_job_is_named(profile):
    """Each interpreter numbers its functions afresh, and is apt to get the last one's addresses."""
    assert all(f";{job} (<" in profile.text for job in JOBS), profile.text


def test_each_subinterpreter_has_its_own_names(record):
    if interpreter().version < (3, 13):
        pytest.skip("_interpreters is new in 3.13")
    assert_each_job_is_named(record("--", interpreter().path, "-c", IN_SUBINTERPRETERS, *SCRIPTS))


def test_so_has_each_start_of_an_embedded_python(record, tmp_path):
    if not interpreter().library:
        pytest.skip("this Python has no libpython")
    program = interpreter().linked_with("python/restarts.c", tmp_path)

    assert_each_job_is_named(record("--", *program, *SCRIPTS))


def test_names_in_any_script(record, bridge):
    scenes = [f"named {name!a}, {'/srv/' + file!a}" for name, file in FOREIGN]
    stacks = in_c_work(play(record, bridge, *scenes, options=())[0])

    assert not any(stack.is_marked for stack in stacks)
    assert {python_frames(stack)[-1] for stack in stacks} == {frame(*each) for each in FOREIGN}


def test_hostile_names_are_inert_and_cost_no_other_frame(record, bridge):
    scenes = [f"named {name!a}, {name!a}" for name in HOSTILE]
    profile, _ = play(record, bridge, *scenes, options=())

    assert total(profile.stacks) == profile.stats["samples"]
    assert profile.stats["worker_restarts"] == 0
    for text in (profile.text, profile.log):
        assert {c for c in text if unicodedata.category(c) in ("Cc", "Cf")} == {"\n"}
    for stack in in_c_work(profile):
        *callers, named = python_frames(stack)
        assert callers == [MODULE, frame("named")] and len(named) < 10_000, stack
        assert stack.is_marked == (named == "[unknown]_[j]"), stack
    assert frame("%s%n", "%s%n") in profile.text


@pytest.mark.parametrize("name", ["plain", "計算"])
def test_a_subclass_of_str_is_read_or_marked(record, bridge, name):
    profile, _ = play(record, bridge, f"named {name!a}, 'sub.py', True", options=())

    for stack in in_c_work(profile):
        expected = "[unknown]_[j]" if is_marked_for_python(stack) else frame(name, "sub.py")
        assert python_frames(stack) == [MODULE, frame("named"), expected], stack
