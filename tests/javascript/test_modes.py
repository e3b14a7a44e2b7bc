"""JavaScript's frames in each mode and format, in the service's history, and in cairn stack."""

import json
import os
import signal

import pytest

from driving import driven, recording, status
from harness import CAIRN, IS_ARM, TIMEOUT, run, total, wait_until
from node_app import BLOCKED, INLINING_TIERS, SCENES, TIERS, assert_as_said, folded, frame, play
from node_app import tell, through
from pprof_format import Pprof
from python_app import wait_for_worker
from service import inside
from stack_report import calls, report_of
from test_stack import WITHOUT_BPF
from test_stack_core import needs_kernel_dump, set_limits

pytest_plugins = ["scene_fixtures"]

# The scenes without an end. Each calls its last function through the add-on.
CALLERS = {"hang": "stuck", "spinForever": "busy", "loop": "loops"}
LANDMARKS = {*CALLERS, *CALLERS.values(), "addon_calls_back", "addon_through"}


def wait_until_all_sleep(pid):
    def states():
        return {status(f"{pid}/task/{tid}")["State"][0] for tid in os.listdir(f"/proc/{pid}/task")}

    wait_until(lambda: states() == {"S"})


def test_off_cpu_time_goes_to_the_line_that_slept(record, scenes):
    profile, said = play(record, scenes(), ["naps"], options=["--lines", "--mode", "off-cpu"])

    assert_as_said(profile, said)
    assert total(s for s in through(profile, "addon_nap") if s.frames[-1] == BLOCKED) >= 45_000


def test_wall_time_has_both_work_and_waits(record, scenes):
    options = ["--lines", "--mode", "wall"]

    assert_as_said(*play(record, scenes(), ["plain", "naps"], options=options))


@pytest.mark.parametrize("mode, tier", [("off-cpu", "turbofan"), ("wall", "baseline")])
def test_a_wait_that_never_ends(record, scenes, mode, tier):
    with driven(*scenes(tier)) as app:
        said = tell(app, "leave stuck")
        wait_until_all_sleep(app.pid)
        with recording(record, "--lines", "--mode", mode, "-p", app.pid) as session:
            session.catch_up()

    assert_as_said(session.profile, said)
    assert {stack.frames[-1] for stack in through(session.profile, frame("hang"))} == {BLOCKED}


def test_the_service_keeps_names_across_a_reload_and_follows_its_setting(daemon, scenes):
    daemon.configure("rate = 999")
    with driven(*inside(daemon.cgroup, *scenes())) as app, daemon.running():
        wait_for_worker(daemon.process)
        said = tell(app, "plain")
        daemon.reload()
        # The scenes share functions, whose names the new worker must be sent again.
        said += tell(app, "callbacks")
        daemon.configure("rate = 999", "runtimes = no")
        daemon.reload()
        read = daemon.query()
        app.tell("parses")
    both = daemon.query()

    assert_as_said(read, said, has_lines=False)
    assert frame("parses") not in both.text and "set runtimes = yes" in both.log, both.log
    assert any("[jit]_[j]" in stack.frames for stack in through(both, "addon_spin"))


def test_pprof_has_paths_and_lines_and_the_language_can_be_shown_alone(record, scenes, tmp_path):
    path = tmp_path / "scenes.pb.gz"
    _, said = play(record, scenes(), ["callbacks"], options=["--lines", "-o", path])
    places = Pprof(path.read_bytes()).places
    alone = run(CAIRN, "report", path, "--lines", "--language-only", "--format", "folded").stdout
    start = SCENES.read_text().split("\n").index("function observed() {") + 1

    for name, file, line in said[0]:
        assert (frame(name, file).removesuffix("_[j]"), file, line) in {p[:3] for p in places}
    assert ("observed (scenes.js)", str(SCENES), start + 1, start) in places
    assert f";{folded(said[0])}" in alone and "addon_calls_back" not in alone, alone


def assert_threads_as_said(report, said):
    found = []
    for group in report["stacks"]:
        frames = [each for each in reversed(group["frames"]) if each["kind"] == "language"]
        if frames:
            names = [each["function"].rsplit(" (", 1)[0] for each in frames]
            found.append(tuple((n, f["file"], f.get("line")) for n, f in zip(names, frames)))
    assert sorted(found) == sorted(said), json.dumps(report, indent=1)
    for group in report["stacks"]:
        names = [name.split(" (")[0] for name in calls(group, ["native", "language"])]
        if "addon_calls_back" in names:
            order = [name for name in names if name in LANDMARKS]
            assert order == [order[0], "addon_calls_back", "addon_through", CALLERS[order[0]]]
            # AArch64's vDSO has no unwind table.
            is_in_vdso = IS_ARM and group["frames"][0].get("binary") == "vdso"
            assert group["verdict"] in ["exact", *["frame_pointer"] * is_in_vdso], group


@pytest.mark.parametrize(
    "tier, prefix",
    [*((tier, []) for tier in TIERS), ("turbofan", WITHOUT_BPF)],
    ids=[*TIERS, "without BPF"],
)
def test_stack_shows_threads_that_sleep_and_run(scenes, tier, prefix):
    with driven(*scenes(tier)) as app:
        said = tell(app, "leave stuck")
        wait_until_all_sleep(app.pid)
        said += tell(app, "leave busy", "leave loops")
        result = run(*prefix, CAIRN, "stack", "-p", app.pid, "--format", "json")
    report = json.loads(result.stdout)
    addresses = {f["function"]: f.get("address") for g in report["stacks"] for f in g["frames"]}

    assert_threads_as_said(report, said)
    # The other tests count on these tiers to inline such a call.
    if tier != "interpreter":
        is_inlined = addresses["stuck (scenes.js)"] == addresses["passesOn (scenes.js)"]
        assert is_inlined == (tier in INLINING_TIERS)


def test_stack_with_no_runtimes_has_no_script_frames(scenes):
    with driven(*scenes()) as app:
        app.tell("leave stuck")
        report = report_of("-p", app.pid, "--no-runtimes")

    assert report["stacks"] and "scenes.js" not in json.dumps(report)


@needs_kernel_dump
def test_a_core_has_them(scenes, tmp_path):
    """gcore would write out the gigabytes that V8 only reserves."""
    with driven(*scenes(), cwd=tmp_path, preexec_fn=set_limits) as app:
        said = tell(app, "leave stuck")
        wait_until_all_sleep(app.pid)
        app.process.send_signal(signal.SIGABRT)
        app.process.wait(TIMEOUT)
    (core,) = tmp_path.iterdir()
    report = report_of("--core", core)
    core.unlink()

    # The source of Node's own scripts is in its binary's constants, which a core leaves out.
    expected = [(name, path, None if path.startswith("node:") else n) for name, path, n in said[0]]
    assert_threads_as_said(report, [tuple(expected)])
