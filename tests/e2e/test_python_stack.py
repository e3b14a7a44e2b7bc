"""cairn stack on Python."""

import json
import os
import re
import shutil

import pytest

from driving import driven, status
from harness import CAIRN, run
from interpreters import interpreter
from python_app import APP, LOOP, app_command
from stack_report import calls, report_of, stack
from test_stack import NOBODY, WITHOUT_BPF, needs_root
from test_stack_core import GDB
from test_waits import assert_asleep


def folded(frame):
    name = frame["function"].removesuffix(")")
    assert name.endswith(f" ({os.path.basename(frame['file'])}")
    return f"{name}:{frame['line']})_[j]"


def assert_threads_as_said(report, said):
    found = []
    for group in report["stacks"]:
        frames = [folded(each) for each in reversed(group["frames"]) if each["kind"] == "language"]
        assert group["verdict"] == "exact" and frames, group
        callers, is_observed, _ = ";".join(frames).partition(";observed (")
        if is_observed:
            found.append(callers)
            order = calls(group, ["native", "language"])
            lambdas = [index for index, name in enumerate(order) if "<lambda>" in name]
            assert lambdas[0] < order.index("bridge_holding") < lambdas[1], order
    assert sorted(found) == sorted(said)


@pytest.mark.parametrize("prefix", [[], WITHOUT_BPF], ids=["as it is", "without BPF"])
def test_threads_that_sleep_and_run(bridge, prefix):
    with driven(*app_command(bridge)) as app:
        said = app.tell("stuck", "busy")
        result = run(*prefix, CAIRN, "stack", "-p", app.pid, "--format", "json")

    assert_threads_as_said(json.loads(result.stdout), said)


@needs_root
def test_a_user_reads_their_own_python(bridge, open_directory):
    python = interpreter().path
    if run("test", "-x", python, check=False, **NOBODY).returncode:
        pytest.skip("this Python is in a private directory")
    cairn, *files = (shutil.copy(path, open_directory) for path in (CAIRN, APP, bridge))

    with driven(python, *files, **NOBODY) as app:
        said = app.tell("traceable", "stuck", "busy")
        result = run(cairn, "stack", "-p", app.pid, "--format", "json", **NOBODY)

    assert_threads_as_said(json.loads(result.stdout), said)


def test_without_bpf_a_sleeper_is_not_woken_for_its_frames(bridge):
    with driven(*app_command(bridge)) as app:
        app.tell("stuck")
        assert_asleep(app.pid, threads=2)
        sleeps = status(app.pid)["voluntary_ctxt_switches"]

        def paused_threads(*options):
            command = [*WITHOUT_BPF, CAIRN, "stack", "-p", app.pid, "--format", "json", *options]
            groups = json.loads(run(*command).stdout)["stacks"]
            assert all(bool(calls(group, ["language"])) != bool(options) for group in groups)
            return {each["tid"] for g in groups for each in g["threads"] if each["paused_ns"]}

        # A build with frame pointers needs a pause for its native frames.
        paused = paused_threads()
        assert app.pid in paused or status(app.pid)["voluntary_ctxt_switches"] == sleeps
        assert paused == paused_threads("--no-runtimes")


def test_a_core_has_them(bridge, tmp_path):
    with driven(*app_command(bridge)) as app:
        said = app.tell("stuck")
        assert_asleep(app.pid, threads=2)
        run(*GDB, "-p", app.pid, "-ex", f"gcore {tmp_path}/core")

    assert_threads_as_said(report_of("--core", tmp_path / "core"), said)


def test_text_has_the_whole_path_and_the_line(bridge):
    line = APP.read_text().split("\n").index("    time.sleep(seconds)") + 1
    with driven(*app_command(bridge)) as app:
        app.tell("stuck")
        assert_asleep(app.pid, threads=2)
        text = stack("-p", app.pid).stdout

    assert re.search(rf" hang\b.* at {re.escape(str(APP))}:{line}\b", text), text


def test_no_runtimes_gives_native_stacks(bridge):
    with driven(*app_command(bridge)) as app:
        (group,) = report_of("-p", app.pid, "--no-runtimes")["stacks"]

    assert LOOP in calls(group) and not calls(group, ["language"])
