"""Each tick of the timer becomes a sample or counts as lost, whatever gets in its way."""

import os
import pathlib
import signal

import pytest

from driving import driven, named, status
from harness import SYS_PPOLL, build, total, wait_until, waits_for_samples
from history_format import read_samples, read_segment
from service import inside

SYS_POLL = "7"  # On x86-64. AArch64 has only ppoll.


@pytest.fixture(scope="module")
def skips_ticks(tmp_path_factory):
    return build(tmp_path_factory.mktemp("skips") / "skips_ticks", "skips_ticks.c")


def test_ticks_that_the_kernel_skips_count_as_lost(record, skips_ticks):
    profile = record("--", skips_ticks, "map", 300)
    stats = profile.stats

    assert stats["skipped"] >= 20 and stats["lost"] >= stats["skipped"]
    assert stats["samples"] + stats["lost"] >= 0.8 * 300
    assert stats["samples"] + stats["lost"] <= stats["duration_ms"] + 2
    assert "where the kernel takes none" in profile.log and "fell behind" not in profile.log


def test_only_a_targets_skipped_ticks_count(daemon, skips_ticks):
    daemon.configure("rate = 999", f"exclude_cgroups = /{daemon.cgroup.name}/secret")
    with daemon.running():
        daemon.work(skips_ticks, "map", 100, below="secret")
    assert daemon.status()["lost"] == 0


def test_a_tick_in_cairns_own_hook_counts_as_lost(daemon, skips_ticks):
    daemon.configure("rate = 999", "waits = yes")
    with daemon.running():
        daemon.work(skips_ticks, "waits", 60)
    state = daemon.status()

    assert state["lost_in_kernel"] > 0
    assert f"{state['lost']} samples of all processes were lost" in daemon.query().log


def test_without_bpf_a_reload_is_told_as_a_gap(daemon):
    daemon.capture = "perf"
    with daemon.running():
        daemon.reload()
    (segment,) = daemon.store.glob("*.zst")
    spans = [span for block in read_segment(segment) for span in block.spans]

    since, until = spans[0].start_ms // 1000, spans[-1].start_ms // 1000 + 1
    log = daemon.query("--since", f"@{since}", "--until", f"@{until}").log
    pause_ms = max(b.start_ms - a.start_ms - a.length_ms for a, b in zip(spans, spans[1:]))
    assert f"for {pause_ms} ms in all" in log if pause_ms < 1000 else "nothing is stored" in log


def system_call_of(pid):
    return pathlib.Path(f"/proc/{pid}/syscall").read_text().split()[0]


def freeze(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: status(pid)["State"][0] == "T")


@pytest.mark.parametrize(
    "before, after",
    [
        pytest.param(499, 499, id="the same timers"),
        pytest.param(97, 99, id="new timers"),
        pytest.param(499, 503, id="a new sampler"),
    ],
)
def test_time_during_a_reload_is_sampled(daemon, tmp_path, before, after):
    """The target works while the old worker has yet to stop, and again when no worker reads."""
    daemon.configure(f"rate = {before}")
    work_ms = 20_000 // before
    # The target starts first, or the shell that launches it could be sampled under its PID.
    with driven(*inside(daemon.cgroup, named(tmp_path / "app", "busy"))) as app, daemon.running():
        supervisor, worker = daemon.process.pid, daemon.worker
        wait_until(lambda: waits_for_samples(worker))
        freeze(worker)
        daemon.configure(f"rate = {after}")
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: not int(status(supervisor)["ShdPnd"], 16))
        wait_until(lambda: system_call_of(supervisor) in (SYS_POLL, SYS_PPOLL))
        app.tell(f"work {work_ms}")

        freeze(supervisor)
        os.kill(worker, signal.SIGCONT)
        wait_until(lambda: status(worker)["State"][0] == "S" and not waits_for_samples(worker))
        app.tell(f"work {work_ms}")
        os.kill(supervisor, signal.SIGCONT)
        wait_until(lambda: "reloaded" in daemon.log)

    profile = daemon.query("-p", app.pid)
    weight_ms = sum(s.weight for s in read_samples(daemon.store) if s.task.pid == app.pid) / 1e6
    assert weight_ms >= 0.7 * 2 * work_ms
    assert total(profile.through("[incomplete: the daemon was reloading]")) > 0
    unmarked = [stack for stack in profile.stacks if not stack.is_marked]
    assert [stack for stack in unmarked if stack.calls[:1] not in (["_start"], [])] == []

    (segment,) = daemon.store.glob("*.zst")
    spans = sorted(span for block in read_segment(segment) for span in block.spans)
    for first, second in zip(spans, spans[1:]):
        assert abs(first.start_ms + first.length_ms - second.start_ms) <= 1
