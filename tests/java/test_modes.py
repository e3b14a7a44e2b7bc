"""Java's frames in each mode, in the service's history, and in cairn stack."""

import contextlib
import json
import os
import re

import pytest

from driving import driven, recording, status
from harness import CAIRN, IS_ARM, run, total, wait_until
from java_app import HIDDEN, OBSERVED, TIERS, assert_as_said, callers_of_observed, frame, play
from java_app import through, without_lines
from jdks import jdk
from python_app import wait_for_worker
from service import inside
from stack_report import calls, report_of
from test_stack import WITHOUT_BPF

pytest_plugins = ["java_fixtures"]

BLOCKED = "[blocked]"
JVMS = 10
MAX_MEMORY_MIB = 64


def wait_until_parked(pid):
    """Until the thread of the scene "stuck" has come to rest. It inherits the name of main's."""

    def states():
        threads = []
        for tid in os.listdir(f"/proc/{pid}/task"):
            # A compiler's thread exits when it has been idle for a while.
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                threads.append(status(f"{pid}/task/{tid}"))
        return {each["State"][0] for each in threads if re.match("scenes|Thread-", each["Name"])}

    wait_until(lambda: states() == {"S"})


def test_without_bpf(record, scenes):
    options = ["--lines", "--capture", "perf"]
    profile, said = play(record, scenes(), "plain", "callbacks", options=options)

    assert profile.capture == "perf"
    assert_as_said(profile, said)


def test_off_cpu_time_goes_to_the_line_that_slept(record, scenes):
    profile, said = play(record, scenes(), "naps", options=["--lines", "--mode", "off-cpu"])

    assert_as_said(profile, said)
    assert total(s for s in through(profile, frame(".nap")) if s.frames[-1] == BLOCKED) >= 90_000


def test_wall_time_has_both_work_and_waits(record, scenes):
    profile, said = play(record, scenes(), "plain", "naps", options=["--lines", "--mode", "wall"])

    assert_as_said(profile, said, at_least=40_000)


@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_a_thread_that_is_asleep_all_along(record, scenes, mode):
    with driven(*scenes()) as app:
        said = app.tell("stuck")
        wait_until_parked(app.pid)
        with recording(record, "--lines", "--mode", mode, "-p", app.pid) as session:
            session.catch_up()

    assert_as_said(session.profile, said, at_least=1000)
    assert {stack.frames[-1] for stack in through(session.profile, OBSERVED)} == {BLOCKED}


def test_the_service_has_names_across_reloads(daemon, scenes):
    daemon.configure("rate = 999")
    with driven(*inside(daemon.cgroup, *scenes())) as app, daemon.running():
        said = []
        for scene in ("plain", "callbacks"):
            wait_for_worker(daemon.process)
            said += app.tell(scene)
            daemon.reload()

    assert_as_said(daemon.query(), list(map(without_lines, said)))


def test_the_service_follows_its_setting(daemon, scenes):
    daemon.configure("rate = 999", "runtimes = no")
    with driven(*inside(daemon.cgroup, *scenes())) as app, daemon.running():
        app.tell("plain")
    profile = daemon.query()

    assert through(profile, "bridge_spin", at_least=20) and "fixture." not in profile.text


def test_ten_jvms_are_named_under_the_ceiling(daemon, scenes):
    daemon.configure("rate = 999", f"max_memory = {MAX_MEMORY_MIB}M")
    command = inside(daemon.cgroup, *scenes("-XX:TieredStopAtLevel=1"))
    with contextlib.ExitStack() as stack:
        apps = [stack.enter_context(driven(*command)) for _ in range(JVMS)]
        with daemon.running():
            said = {}
            for app in apps:
                said[app.pid] = app.tell("compiles", "plain")
                wait_for_worker(daemon.process)
            peak_kib = int(status(daemon.worker)["VmHWM"].split()[0])
    report = run(CAIRN, "status", "--store", daemon.store).stdout

    assert re.search("Ceiling: .*not reached", report), report
    assert peak_kib < MAX_MEMORY_MIB << 10 and daemon.status()["worker_restarts"] == 0
    for pid, lines in said.items():
        assert_as_said(daemon.query("-p", pid), list(map(without_lines, lines)))


def folded(each):
    """A frame of cairn stack's, as a folded stack has it."""
    where = f" ({os.path.basename(each['file'])}:{each['line']})" if each.get("line") else ""
    return f"{each['function']}{where}_[j]"


def java_stacks(report):
    for group in report["stacks"]:
        frames = [folded(each) for each in reversed(group["frames"]) if each["kind"] == "language"]
        if frames:
            yield group, frames


@pytest.mark.parametrize("prefix", [[], WITHOUT_BPF], ids=["as it is", "without BPF"])
@pytest.mark.parametrize("tier", ["interpreted", "C2"])
def test_stack_shows_threads_that_sleep_and_run(scenes, tier, prefix):
    with driven(*scenes(*TIERS[tier])) as app:
        said = app.tell("stuck", "busy")
        result = run(*prefix, CAIRN, "stack", "-p", app.pid, "--format", "json")

    found = []
    for group, frames in java_stacks(json.loads(result.stdout)):
        if OBSERVED in map(without_lines, frames):
            found.append(callers_of_observed(frames))
            order = calls(group, ["native", "language"])
            back = order.index("bridge_calls_back")
            assert order[back - 1 : back + 3] == [
                "fixture.Scenes$$Lambda.accept",
                "bridge_calls_back",
                "Java_fixture_Bridge_through",
                "fixture.Bridge.through",
            ]
            # AArch64's vDSO has no unwind table.
            is_in_vdso = IS_ARM and group["frames"][0].get("binary") == "vdso"
            assert group["verdict"] in ["exact", *["frame_pointer"] * is_in_vdso], group
    assert sorted(found) == sorted(said)


def test_stack_agrees_with_jcmd_on_every_java_thread(scenes):
    def jcmd_stacks():
        threads = run(jdk().tool("jcmd"), app.pid, "Thread.print").stdout.split("\n\n")
        frames = (re.findall(r"\tat ([^(]+)\(.*?(?::(\d+))?\)", each)[::-1] for each in threads)
        return {visible(each) for each in frames if each}

    def visible(frames):
        return tuple((name, int(line or 0)) for name, line in frames if not HIDDEN.match(name))

    def settled():
        """Both views, unless a thread moved in the meantime."""
        before, report = jcmd_stacks(), report_of("-p", app.pid)
        return before == jcmd_stacks() and (before, report)

    with driven(*scenes("-Xbatch")) as app:
        app.tell("stuck", "blocks")
        wait_until_parked(app.pid)
        theirs, report = wait_until(settled)

    groups = [[f for f in g["frames"] if f["kind"] == "language"] for g in report["stacks"]]
    ours = {visible((f["function"], f.get("line")) for f in each[::-1]) for each in groups if each}
    assert len(theirs) >= 4 and ours == theirs


def test_stack_with_no_runtimes_has_no_java_frames(scenes):
    with driven(*scenes()) as app:
        report = report_of("-p", app.pid, "--no-runtimes")

    assert report["stacks"] and not list(java_stacks(report))
