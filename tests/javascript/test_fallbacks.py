"""Where JavaScript's frames are not read: the stacks stay native, and the summary says why."""

import pathlib
import re
import shutil

import pytest

from driving import driven, recording
from harness import CAIRN, LIBC_START, build, run
from node_app import play, script_frames, through
from nodes import SOURCES, node

pytest_plugins = ["scene_fixtures"]

PERF_MAP = ["--perf-basic-prof", "--interpreted-frames-native-stack"]


def assert_native(profile):
    assert "scenes.js" not in profile.text and profile.stats["steps"]["v8"] == 0
    for stack in through(profile, "addon_spin"):
        assert stack.calls[: len(LIBC_START)] == LIBC_START and not stack.is_marked, stack
        assert set(script_frames(stack)) == {"[jit]_[j]"}, stack


@pytest.mark.parametrize(
    "options, advice",
    [
        (["--no-runtimes"], "leave out --no-runtimes"),
        (["--unwind", "fp"], "leave out --unwind fp"),
        (["--capture", "perf"], "need BPF"),
    ],
    ids=["--no-runtimes", "--unwind fp", "--capture perf"],
)
def test_the_summary_names_the_option_that_costs_the_frames(record, scenes, options, advice):
    profile, _ = play(record, scenes(), ["matches", "matches"], options=options)

    assert "scenes.js" not in profile.text and profile.stats["steps"]["v8"] == 0
    assert through(profile, "[jit]_[j]")
    assert advice in profile.log and "--perf-basic-prof" in profile.log, profile.log


def set_number(path, symbol, number):
    """Overwrites the lowest byte of an exported variable."""
    start = int(re.search(rf"^(\w+) \w {symbol}$", run("nm", "-D", path).stdout, re.M)[1], 16)
    dump = run("objdump", "-sF", f"--start-address={start}", f"--stop-address={start + 1}", path)
    with open(path, "r+b") as file:
        file.seek(int(re.search(r"file offset: (\w+)", dump.stdout)[1], 16))
        file.write(bytes([number]))


def v8_version():
    """The major and the minor number."""
    return node().evaluate("process.versions.v8").split(".")[:2]


@pytest.fixture(scope="module", params=["unknown version", "compressed pointers"])
def refused(request, scenes, tmp_path_factory):
    """The version that a patched Node claims, and a function that gives its command."""
    directory, (major, minor) = tmp_path_factory.mktemp("refused"), v8_version()
    copy = pathlib.Path(shutil.copy(node().binary, directory))
    preloaded = [] if node().binary == node().program else [copy]

    if request.param == "unknown version":
        version = f"V8 {major}.99"
        set_number(copy, "_ZN2v88internal7Version6minor_E", 99)
        flags = ["-shared", "-fPIC", f"-DMINOR={minor}"]
        preloaded.append(build(directory / "true_version.so", SOURCES / "true_version.c", *flags))
    else:
        version = f"V8 {major}.{minor} with compressed pointers"
        set_number(copy, "v8dbg_TaggedSize", 4)

    def command(*options):
        words = [copy if word == node().binary else word for word in scenes("turbofan", *options)]
        return ["env", f"LD_PRELOAD={':'.join(map(str, preloaded))}", *words]

    yield version, command
    copy.unlink()


def test_an_unknown_build_stays_native_and_each_command_names_it(record, refused):
    version, command = refused
    with driven(*command()) as app:
        with recording(record, "-p", app.pid) as session:
            app.tell("plain")
            session.catch_up()
        stack = run(CAIRN, "stack", "-p", app.pid)
        check = run(CAIRN, "check", "-p", app.pid, check=False)
    log = session.profile.log

    assert_native(session.profile)
    assert f"({version}) is not known" in log and "--perf-basic-prof" in log, log
    assert f"({version}) is not known" in stack.stderr
    assert f"({version}), not known" in check.stdout


def test_a_perf_map_still_serves_it(record, refused, tmp_path):
    version, command = refused
    # Node also writes a log, into its directory.
    with driven(*command(*PERF_MAP, "--no-turbo-inlining"), cwd=tmp_path) as app:
        try:
            with recording(record, "-p", app.pid) as session:
                app.tell("plain")
                session.catch_up()
        finally:
            pathlib.Path(f"/tmp/perf-{app.pid}.map").unlink()
    log = session.profile.log

    for stack in through(session.profile, "addon_spin"):
        names = re.findall(r"(\w+) [^;]*scenes\.js:", stack.line)
        assert names[:2] == ["plain", "middle"] and names[-1] == "observed", stack
    assert f"({version}) is not known" in log and "--perf-basic-prof" not in log, log


def test_check_knows_this_node():
    text = run(CAIRN, "check", "--no-libraries", node().binary, check=False).stdout

    assert f"(V8 {'.'.join(v8_version())}), known: its own functions are shown" in text, text
    # V8's builtins have no CFI, and need none.
    assert "Builtins_" not in text, text
