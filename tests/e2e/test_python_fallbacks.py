"""Where Python's frames are not read, or cannot be trusted."""

import os
import re
import shutil

import pytest

from driving import driven, recording
from harness import CAIRN, run
from interpreters import interpreter
from python_app import app_command, assert_as_said, assert_native, in_c_work
from python_app import is_marked_for_python, play
from service import inside

NOTE = "Python is an interpreter: its stacks show C frames; "
CORRUPTIONS = {
    "a cycle": "'link', 'itself'",
    "a list cut short": "'link', 0",
    "a link to nowhere": "'link', 0xdead0000",
    "a link into the kernel": "'link', 0xffffffff81000000",
    "a link to junk": "'link', 'junk'",
    "code that is nowhere": "'code', 0xdead0000",
    "code that is junk": "'code', 'junk'",
}


def note_in(profile):
    (note,) = [line for line in profile.log.splitlines() if NOTE in line]
    return note


def test_no_runtimes_gives_native_stacks(record, bridge):
    assert_native(play(record, bridge, "callbacks", options=["--no-runtimes"])[0])


def test_without_bpf_stacks_stay_native_and_the_summary_says_why(record, bridge):
    profile, _ = play(record, bridge, "callbacks", options=["--capture", "perf"])

    assert_native(profile)
    assert "BPF" in note_in(profile)


def set_minor_version(path, minor):
    """In Py_Version and, from 3.13, in the table for debuggers."""
    symbol = re.search(r"^(\w+) \w Py_Version$", run("nm", "--dynamic", path).stdout, re.M)
    if not symbol:
        return
    start = int(symbol[1], 16)
    dump = run("objdump", "-sF", f"--start-address={start}", f"--stop-address={start + 4}", path)
    offset = int(re.search(r"file offset: (\w+)", dump.stdout)[1], 16)
    content = bytearray(path.read_bytes())
    old = bytes(content[offset : offset + 4])
    content[offset + 2] = minor
    path.write_bytes(content.replace(b"xdebugpy" + old, b"xdebugpy" + content[offset : offset + 4]))


@pytest.fixture(scope="module")
def future_python(tmp_path_factory):
    python, directory = interpreter(), tmp_path_factory.mktemp("future")
    if python.version < (3, 11):
        pytest.skip("Py_Version is new in 3.11")
    for path in filter(None, [python.path, python.library]):
        shutil.copy(path, directory)
        set_minor_version(directory / path.name, 99)
    return python.copy_in(directory)


def test_an_unknown_version_stays_native_and_the_summary_names_it(record, bridge, future_python):
    profile, _ = play(record, bridge, "callbacks", options=(), python=future_python)

    assert_native(profile)
    assert "3.99" in note_in(profile)


def test_so_does_stack(bridge, future_python):
    with driven(*app_command(bridge, future_python)) as app:
        result = run(CAIRN, "stack", "-p", app.pid)

    assert "Python 3.99 is not known" in result.stderr and "app.py" not in result.stdout


def test_a_program_may_load_another_build_each_time(record, bridge, cgroup, tmp_path):
    """The first process has a library that differs only in the version that it claims."""
    python = interpreter()
    if not python.library or python.version not in [(3, 11), (3, 12)]:
        pytest.skip("only in 3.11 and 3.12 does the version alone decide the layout")
    command = inside(cgroup, *app_command(bridge, python.command("linked", tmp_path)))
    other = tmp_path / "other.so"
    shutil.copy(python.library, other)
    set_minor_version(other, 11 + 12 - python.version[1])

    with recording(record, "--lines", "--cgroup", cgroup) as session:
        with driven(*command, env={**os.environ, "LD_PRELOAD": str(other)}):
            session.catch_up()
        with driven(*command) as app:
            session.catch_up()
            said = app.tell("plain")

    assert_as_said(session.profile, said)


def line_of_check(command, version):
    with driven(*command) as app:
        text = run(CAIRN, "check", "-p", app.pid, check=False).stdout
    (line,) = [line for line in text.splitlines() if f"Python {version}" in line]
    return line


def test_check_tells_a_known_version_from_an_unknown_one(bpf, bridge, future_python):
    unknown = re.compile("unknown|not known")

    assert unknown.search(line_of_check(app_command(bridge, future_python), "3.99"))
    assert not unknown.search(line_of_check(app_command(bridge), "%d.%d" % interpreter().version))


@pytest.mark.parametrize("damage", CORRUPTIONS)
def test_a_corrupt_state_is_marked_for_as_long_as_it_lasts(record, bridge, damage):
    profile, said = play(record, bridge, f"corrupt {CORRUPTIONS[damage]}", "plain")

    for stack in in_c_work(profile):
        assert is_marked_for_python(stack), stack
    assert profile.stats["worker_restarts"] == 0
    assert_as_said(profile, said)
