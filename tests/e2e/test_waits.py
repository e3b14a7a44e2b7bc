"""--mode off-cpu and wall, against what the threads measured for themselves."""

import collections
import os
import pathlib
import re
import subprocess

import pytest

from driving import SHELL, driven, recording, status
from harness import (
    CAIRN,
    FIXTURES,
    IS_ARM,
    LIBC_START,
    build,
    lost_by_cairn,
    run,
    running,
    total,
    wait_until,
)
from service import inside

THREAD = ["start_thread", "live"]
WAITS = ("[blocked]", "[waiting for cpu]")
Times = collections.namedtuple("Times", "lived ran queued")


@pytest.fixture(scope="module")
def waits(tmp_path_factory):
    return build(tmp_path_factory.mktemp("waits") / "waits", "waits.c", "-fomit-frame-pointer")


def measure(record, waits, *options, program):
    """Returns the profile, and the times that the program printed."""
    command = record.command("--threads", *options, "--", waits, *program)
    result = run(*command)
    rows = [line.split() for line in result.stdout.splitlines()]
    return record.read(result.stderr), {name: Times(*map(int, rest)) for name, *rest in rows}


def of_thread(profile, name, *leaves):
    stacks = [stack for stack in profile.stacks if stack.frames[0] == name]
    return [stack for stack in stacks if not leaves or stack.frames[-1] in leaves]


def before_naming(profile):
    """A new thread has its creator's name while it waits for its first turn."""
    return total(s for s in of_thread(profile, "waits", WAITS[1]) if "main" not in s.frames)


def is_after_measuring(stack):
    """A thread can wait again once it has read its clocks, as it prints them or exits."""
    return stack.frames[-1] in WAITS and ("live" not in stack.calls or "printf" in stack.calls)


def assert_asleep(pid, threads):
    def states():
        return [status(f"{pid}/task/{tid}")["State"][0] for tid in os.listdir(f"/proc/{pid}/task")]

    wait_until(lambda: states() == ["S"] * threads)


@pytest.mark.parametrize("rate", [99, 999])
def test_wall_time_adds_up_to_each_threads_life(record, waits, tmp_path, rate):
    program = ["kinds", tmp_path / "file"]
    profile, times = measure(record, waits, "--mode", "wall", "-F", rate, program=program)

    assert len(times) == 5 and profile.stats["incomplete"] == lost_by_cairn(profile.stats) == 0
    for name, (lived, _, _) in times.items():
        counted = total(s for s in of_thread(profile, name) if not is_after_measuring(s))
        assert 0.98 * lived - before_naming(profile) < counted < 1.02 * lived, name
    running_us = total(s for s in of_thread(profile, "alternates") if s.frames[-1] not in WAITS)
    # The thread's own clock leaves out interrupts and stolen time, so it is only the lower bound.
    lived, ran, _ = times["alternates"]
    assert 0.95 * ran < running_us < lived - 60 * 3000


def stolen_us():
    """A hypervisor takes this while it serves a disk. A thread's own clock leaves it out."""
    ticks = int(pathlib.Path("/proc/stat").read_text().split()[8])
    return ticks * 1e6 / os.sysconf("SC_CLK_TCK")


def test_blocked_time_goes_to_the_stack_that_blocked(record, waits, tmp_path):
    program = ["kinds", tmp_path / "file"]
    stolen_before = stolen_us()
    profile, times = measure(record, waits, "--mode", "off-cpu", program=program)
    stolen = stolen_us() - stolen_before

    assert all(stack.frames[-1] in WAITS for stack in profile.stacks)
    assert not re.search("bpf_|trace|finish_task_switch", profile.text)
    for name in ("sleeps", "locks", "reads_pipe", "syncs"):
        lived, ran, queued = times[name]
        blocked = [
            s for s in of_thread(profile, name, "[blocked]") if s.calls[2:5] == [*THREAD, name]
        ]
        unexplained = lived - ran - queued - total(blocked)
        assert -0.03 * lived <= unexplained <= 0.03 * lived + stolen, name
    assert total(s for s in profile.through("naps") if "[blocked]" in s.frames) >= 297000
    assert profile.through("futex_wait_[k]") and re.search("pipe_read_.k.;", profile.text)


def test_contention_is_waiting_for_a_cpu(record, waits):
    profile, times = measure(record, waits, "--mode", "wall", program=["contend"])
    queued = sum(total(of_thread(profile, name, WAITS[1])) for name in times)

    assert queued + before_naming(profile) == pytest.approx(
        sum(t.queued for t in times.values()), rel=0.05
    )
    assert (
        total(s for s in profile.through("spins") if s.frames[-1] == WAITS[1])
        > 0.9 * queued
        > 200000
    )


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("options", [[], ["--wakers"]])
def test_a_thread_that_is_moved_in_its_sleep_is_still_blocked(record, waits, options):
    profile, _ = measure(record, waits, "--mode", "off-cpu", *options, program=["moved"])
    blocked = [s for s in profile.through("reads_pipe") if "[blocked]" in s.frames]

    assert total(blocked) >= 4 * 49_000, profile.text


@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_a_deadlock_from_before_the_run_is_shown(record, waits, mode):
    with running(waits, "deadlock") as target:
        assert_asleep(target.pid, 3)
        profile = record("--mode", mode, "-p", target.pid, "-d", 0.3)

    assert (profile.stats["samples"], profile.stats["exact"]) == (3, 3)
    for chain in ([*THREAD, "left", "take_both"], [*THREAD, "right", "take_both"]):
        (stack,) = profile.through(chain[2])
        assert stack.calls[1:5] == chain and "pthread_mutex_lock" in stack.calls
    assert [s.calls[:4] for s in profile.through("main")] == [[*LIBC_START, "main"]]
    for stack in profile.stacks:
        entry = "el0_svc_[k]" if IS_ARM else "do_syscall_64_[k]"
        assert stack.frames[-1] == "[blocked]" and entry in stack.frames
        assert stack.count == pytest.approx(profile.stats["duration_ms"] * 1000, abs=1000)


def test_the_table_counts_waits_and_sets_parked_threads_apart(record, waits, tmp_path):
    table = tmp_path / "waits.txt"
    with driven(waits, "parked") as target:
        assert_asleep(target.pid, 13)
        with recording(record, "--mode", "off-cpu", "-p", target.pid, "-o", table) as cairn:
            target.tell("go")

    blocked, parked = table.read_text().split("Blocked\n")[1].split("Never woke\n")

    def row(text, name):
        return [
            float(word)
            for word in next(line for line in text.splitlines() if name in line).split()[:3]
        ]

    naps, long_nap = row(blocked, "< naps <"), row(blocked, "one_long_nap")
    assert naps[1] == 30 and naps[0] >= 297 and 9.9 <= naps[2] < naps[0] / 2
    assert long_nap[1] == 1 and long_nap[0] == pytest.approx(long_nap[2], abs=0.1)
    assert "reads_pipe" not in blocked and row(parked, "reads_pipe")[1] == 12
    # The main thread was asleep before the run, woke, and was asleep at its end.
    duration_us = cairn.profile.stats["duration_ms"] * 1000
    assert total(cairn.profile.through("main")) == pytest.approx(duration_us, rel=0.02)


@pytest.mark.parametrize("ending", ["exit", "run ends"])
@pytest.mark.parametrize("born", ["before the run", "in the run"])
def test_parked_threads_are_set_apart_however_they_begin_and_end(
    record, waits, tmp_path, born, ending
):
    table = tmp_path / "waits.txt"
    with driven(*SHELL) as target:
        if born == "before the run":
            target.tell(f"exec {waits} parked")
            assert_asleep(target.pid, 13)
        with recording(record, "--mode", "off-cpu", "-p", target.pid, "-d", "10m", "-o", table):
            if born == "in the run":
                target.tell(f"exec {waits} parked")
                assert_asleep(target.pid, 13)
            target.tell("go")
            if ending == "exit":
                target.end()

    blocked, parked = table.read_text().split("Blocked\n")[1].split("Never woke\n")
    assert not re.search(r": read < reads_pipe", blocked.split("\n\n")[0])
    assert re.fullmatch(r" *[\d.]+ +12 .*: read < reads_pipe .*", parked.split("\n\n")[0])


def test_min_wait_keeps_only_the_slow_ones(record, waits, tmp_path):
    options = ["--mode", "off-cpu", "--min-wait", "100ms"]
    profile, _ = measure(record, waits, *options, program=["kinds", tmp_path / "file"])
    assert total(profile.through("one_long_nap")) >= 119000
    assert min(stack.count for stack in profile.stacks) >= 100000


def test_short_waits_are_sampled_without_bias(record, waits):
    profile, times = measure(record, waits, "--mode", "wall", program=["switch", 20000, 20000])

    assert profile.stats["samples"] < 10000 and lost_by_cairn(profile.stats) == 0
    for name in ("brief_wait", "longer_wait"):
        assert total(profile.through(name)) == pytest.approx(times[name].lived, rel=0.2)
    assert total(of_thread(profile, "asks")) + before_naming(profile) == pytest.approx(
        times["asks"].lived, rel=0.02
    )


def test_a_bystander_is_not_recorded(record, waits, cgroup):
    with running(waits, "deadlock"), running(waits, "switch", 10**9, 10000):
        with running(*inside(cgroup, "sleep", 100)) as target:
            wait_until(lambda: status(target.pid)["Name"] == "sleep")
            for chosen in (["-p", target.pid], ["--cgroup", cgroup]):
                profile = record("--mode", "wall", *chosen, "-d", 0.2)
                assert {stack.process for stack in profile.stacks} == {"sleep"}


def test_a_sleeping_goroutine_has_its_callers(record, tmp_path):
    run("go", "build", "-o", tmp_path / "reader", FIXTURES / "reader.go")
    with driven(tmp_path / "reader") as target:
        wait_until(lambda: "0 0x0 " in pathlib.Path(f"/proc/{target.pid}/syscall").read_text())
        profile = record("--mode", "off-cpu", "-p", target.pid, "-d", 0.1)
    profile.assert_chain(["runtime.goexit", "runtime.main", "main.main", "main.await"])


def test_every_format_has_the_unit(record, waits, tmp_path):
    paths = {name: tmp_path / f"x.{name}" for name in ("txt", "svg", "pb.gz")}
    options = [word for path in paths.values() for word in ("-o", path)]
    profile, _ = measure(record, waits, "--mode", "wall", *options, program=["contend"])

    assert "Microseconds" in paths["txt"].read_text() and "microseconds" in paths["svg"].read_text()
    top = run("go", "tool", "pprof", "-top", "-unit=us", paths["pb.gz"]).stdout
    pprof_total = int(re.search(r"(\d+)us total", top)[1])
    # pprof keeps addresses apart, so it rounds to a microsecond in more places.
    assert "Type: wall" in top and abs(pprof_total - total(profile.stacks)) < 100
    assert f"{pprof_total} microseconds" in run(CAIRN, "report", paths["pb.gz"]).stderr
    assert f"{total(profile.stacks)} microseconds" in run(CAIRN, "report", record.folded).stderr


@pytest.fixture
def quota(cgroup):
    """A cgroup that may use a twentieth of a CPU, which even a busy machine has for it."""
    mounts = [line.split() for line in open("/proc/mounts")]
    old = [m[1] for m in mounts if m[2] == "cgroup" and "cpu" in m[3].split(",")]
    if old:
        path = pathlib.Path(old[0]) / cgroup.name
        path.mkdir()
        (path / "cpu.cfs_quota_us").write_text("5000")
        yield path
        path.rmdir()
    elif (cgroup / "cpu.max").exists():
        (cgroup / "cpu.max").write_text("5000")
        yield cgroup
    else:
        pytest.skip("the root cgroup hands down no cpu controller")


def test_the_summary_tells_of_throttling(record, shares, quota):
    with running(*inside(quota, shares, 10000)) as target:
        wait_until(lambda: status(target.pid)["Name"] == "shares")
        profile = record("--mode", "wall", "-p", target.pid, "-d", 0.6)

    assert profile.stats["quota_throttled_ms"] > 100 and "CPU quota" in profile.log
    assert total(s for s in profile.stacks if s.frames[-1] == WAITS[1]) > 0.6 * total(
        profile.stacks
    )


def test_the_daemon_records_waits_only_when_asked(daemon, waits, tmp_path):
    with daemon.running():
        daemon.work(waits, "kinds", tmp_path / "file", below="before.service")
        daemon.configure("rate = 499", "waits = yes")
        daemon.reload()
        daemon.work(waits, "kinds", tmp_path / "file", below="after.service")
        daemon.configure("rate = 499", "waits = no")
        daemon.reload()
        daemon.work(waits, "kinds", tmp_path / "file", below="before.service")

    cpu, off_cpu, wall = (daemon.query("--mode", mode) for mode in ("cpu", "off-cpu", "wall"))
    assert cpu.text == daemon.query().text and cpu.stacks and "[blocked]" not in cpu.text
    assert total(off_cpu.through("one_long_nap")) >= 119000
    assert total(wall.stacks) - total(off_cpu.stacks) == pytest.approx(
        total(cpu.stacks) * 1e6 / 499, rel=0.01
    )
    assert "waits = yes" in daemon.query("--mode", "off-cpu", "--unit", "before").log
    table = run(CAIRN, "query", "--store", daemon.store, "--mode", "off-cpu", "--format", "text")
    assert re.search(r"^ +1\d\d\.\d +1 +1\d\d\.\d+ .*one_long_nap", table.stdout, re.MULTILINE)


def test_min_wait_needs_a_mode():
    result = run(
        CAIRN, "record", "--min-wait", "5ms", "--", "true", check=False, stdin=subprocess.DEVNULL
    )
    assert result.returncode == 2 and "--mode off-cpu" in result.stderr
