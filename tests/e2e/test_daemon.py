"""The daemon, on a cgroup of the test's own. tests/vm has it under systemd."""

import grp
import os
import select
import shlex
import signal
import socket
import time

import pytest

from chains import READS_CLOCK_OFTEN, lacks_a_table
from driving import NEW_PID_NAMESPACE, SHELL, driven
from harness import CAIRN, LIBC_START, ROOT, TIMEOUT, build, run, running, total, wait_until
from history_format import SECOND, Sample, Span, Task, make_block, read_samples, read_segment
from history_format import EXACT, FRAME_POINTER, write_segment
from service import inside, query

SIXTY = [*LIBC_START, "main", "sixty"]
BRIEF_WORK = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=300000", "status=none"]
CONTAINER = "c0ffee" + "1" * 58
POD = "1b2c3d4e-0000-4000-8000-123456789abc"


def names_in(sample):
    return [frame.name for frame in sample.frames]


def test_samples_reach_a_query_by_themselves_beside_a_record(daemon, shares, record):
    with daemon.running(), running(*inside(daemon.cgroup, shares, 10000)) as target:
        record("-p", target.pid, "-d", 0.5).assert_chain(SIXTY)
        profile = wait_until(lambda: (found := daemon.query()).stacks and found)
        state = wait_until(lambda: (found := daemon.status())["samples"] and found)

    profile.assert_chain(SIXTY)
    assert "_[i]" not in profile.text and "warning" not in profile.log
    assert (state["health"], state["rate_hz"]) == ("ok", 499)
    assert state["lost"] == state["lost_in_kernel"]  # Any BPF program on the host can cause those.
    assert state["cpu_ms"] > 0 and state["memory_bytes"] > 1 << 20
    assert daemon.status()["health"] == "stopped"
    assert daemon.status()["samples"] == total(daemon.query().stacks)


def test_each_sample_keeps_who_and_when_and_outlives_its_binary(daemon, tmp_path):
    flags = [READS_CLOCK_OFTEN, "-Wl,--build-id=0x0123456789abcdef"]
    program = build(tmp_path / "shares", "shares.c", *flags)
    scope = f"cri-containerd-{CONTAINER}.scope"
    below = f"kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice/{scope}"
    with daemon.running():
        start = int(time.time())
        with running(*inside(daemon.cgroup / below, program, 3)) as target:
            target.wait()
        end = time.time()
    program.unlink()
    moved = daemon.store.rename(tmp_path / "elsewhere")

    samples = [sample for sample in read_samples(moved) if "sixty" in names_in(sample)]
    cgroup = f"/{daemon.cgroup.name}/{below}"
    assert sum(sample.count for sample in samples) >= 50
    assert any("clock_gettime" in names_in(sample) for sample in samples)
    for sample in samples:
        assert sample.task == Task(
            target.pid, "shares", "shares", "", cgroup, scope, CONTAINER, POD
        )
        assert start <= sample.second <= end
        assert sample.verdict == (FRAME_POINTER if lacks_a_table(names_in(sample)) else EXACT)
        assert sample.weight == sample.count * (SECOND // 499)
        assert sample.frames[3][4:6] == (str(program), "0123456789abcdef")
    query(moved, "--container", "c0ffee").assert_chain(SIXTY)
    assert "sixty" in run("sh", "-c", f"zstd -dc {moved}/*.zst | strings").stdout


def test_rules_leave_cgroups_out_even_when_they_are_made_anew(daemon, shares):
    top = f"/{daemon.cgroup.name}"
    daemon.configure("rate = 499", f"exclude_cgroups = {top}/secret.service")
    with daemon.running(), running(shares, 10000):
        assert f"no cgroup {top}/secret.service/ yet" in daemon.log
        for _ in range(2):
            daemon.work(shares, 1, below="secret.service/inner")
            os.rmdir(daemon.cgroup / "secret.service/inner")
            os.rmdir(daemon.cgroup / "secret.service")
        daemon.work(shares, 1, below="secret.service2")

        daemon.configure("rate = 499", f"exclude_cgroups = {top}/secret.service2")
        daemon.reload()
        daemon.work(shares, 1, below="secret.service2/later")
        daemon.work(shares, 1, below="secret.service/later")

    cgroups = {sample.task.cgroup for sample in read_samples(daemon.store)}
    assert cgroups == {f"{top}/secret.service2", f"{top}/secret.service/later"}


@pytest.mark.parametrize("capture", ["bpf", "perf"])
@pytest.mark.parametrize("rule_depth", [2, 16, 17, 63, 100])
def test_an_exclusion_holds_at_any_depth(daemon, capture, rule_depth):
    secret = "/".join("s" * (rule_depth - 1))
    daemon.capture = capture
    daemon.configure("rate = 499", f"exclude_cgroups = /{daemon.cgroup.name}/{secret}")
    (daemon.cgroup / "open").mkdir()
    with daemon.running():
        for below in (secret, secret + "/d" * 70, "open"):
            daemon.work(*BRIEF_WORK, below=below)

    cgroups = {sample.task.cgroup for sample in read_samples(daemon.store)}
    assert cgroups == {f"/{daemon.cgroup.name}/open"}


@pytest.mark.parametrize("excludes", [False, True])
def test_a_task_too_deep_to_place_is_sampled_only_if_nothing_is_excluded(daemon, excludes):
    """With no rule that includes, the daemon takes a whole PID namespace, so it gets its own."""
    daemon.configure("rate = 499", f"exclude_cgroups = /{daemon.cgroup.name}/s" * excludes)
    command = [CAIRN, "daemon", "--config", daemon.config, "--store", daemon.store]
    with driven(*NEW_PID_NAMESPACE, *SHELL) as shell:
        shell.tell(f"{shlex.join(map(str, command))} 2> {daemon.log_path} &")
        wait_until(lambda: daemon.log_path.exists() and " Hz into " in daemon.log)
        shell.tell(shlex.join(map(str, inside(daemon.cgroup / ("s" + "/d" * 70), *BRIEF_WORK))))
        shell.tell("kill $! && wait $!")

    assert any(sample.task.process == "dd" for sample in read_samples(daemon.store)) != excludes


def ring_bytes(worker):
    """Both captures map their rings, and those of samples are the largest."""
    lines = [line for line in open(f"/proc/{worker}/maps") if "anon_inode" in line]
    ranges = [[int(end, 16) for end in line.split()[0].split("-")] for line in lines]
    return max(end - start for start, end in ranges)


@pytest.mark.parametrize("capture", ["bpf", "perf"])
def test_a_reload_sizes_the_ring_as_a_start_does(daemon, capture):
    daemon.capture = capture
    daemon.configure("rate = 1999")
    with daemon.running():
        large = ring_bytes(daemon.worker)
        daemon.configure("rate = 19")
        daemon.reload()
        small = ring_bytes(daemon.worker)
        daemon.configure("rate = 1999")
        daemon.reload()

        assert small < large == ring_bytes(daemon.worker)


def test_a_reload_applies_good_settings_and_refuses_bad_ones(daemon, shares):
    with daemon.running():
        daemon.configure("rate = 299", "", "max_age = soon")
        daemon.signal_and_wait(signal.SIGHUP, "the old settings stay")
        assert f"{daemon.config}:3: max_age takes" in daemon.log
        assert daemon.status()["rate_hz"] == 499

        daemon.configure("rate = 299", "inline_frames = yes", "max_size = 2G")
        daemon.reload()
        daemon.work(shares, 2)

    assert (daemon.status()["rate_hz"], daemon.status()["max_bytes"]) == (299, 2 << 30)
    assert total(daemon.query().through("spin_ms_[i]")) >= 30


def test_settings_can_be_checked_without_starting(daemon):
    assert run(*daemon.command(), "--check-config").stderr == ""

    daemon.configure("max_age = soon")
    result = run(*daemon.command(), "--check-config", check=False)
    assert result.returncode == 1 and f"{daemon.config}:1: max_age takes" in result.stderr
    assert not daemon.store.exists()


def test_sigusr1_raises_the_rate_and_makes_no_spike(daemon, shares):
    daemon.configure()
    with daemon.running():
        daemon.work(shares, 15, below="before.service")
        daemon.signal_and_wait(signal.SIGUSR1, "99 Hz for a minute")
        daemon.work(shares, 15, below="after.service")
    profile = daemon.query("--group-by", "unit")

    periods = {(s.task.unit, s.weight // s.count) for s in read_samples(daemon.store)}
    assert periods == {("before.service", SECOND // 19), ("after.service", SECOND // 99)}
    for unit in ("before.service", "after.service"):
        counted = total(stack for stack in profile.stacks if stack.process == unit)
        assert 0.5 < counted / (1.5 * 99) < 1.6


def test_kill_9_keeps_what_was_stored_and_a_restart_carries_on(daemon, shares):
    with daemon.running():
        daemon.work(shares, 2, below="first.service")
        daemon.reload()
        stored, worker_exit = daemon.query().text, os.pidfd_open(daemon.worker)
        daemon.process.kill()
        daemon.process.wait()
    assert select.select([worker_exit], [], [], TIMEOUT)[0]
    assert stored and daemon.query().text == stored

    (left_open,) = daemon.store.glob("*-open.zst")
    left_open.write_bytes(left_open.read_bytes() + left_open.read_bytes()[:80])
    with daemon.running():
        daemon.work(shares, 2, below="again.service")

    assert not list(daemon.store.glob("*-open.zst"))
    assert daemon.query("--unit", "first").text == stored
    daemon.query("--unit", "again").assert_chain(SIXTY)


def test_compaction_keeps_every_sample_in_fewer_blocks(daemon, shares):
    with daemon.running():
        for _ in range(3):
            daemon.work(shares, 1)
            daemon.reload()
        before = read_samples(daemon.store)
        (segment,) = daemon.store.glob("*.zst")
        assert len(list(read_segment(segment))) >= 3

    def expanded(samples):
        return sorted(s[:3] + (s.weight // s.count,) for s in samples for _ in range(s.count))

    (segment,) = daemon.store.glob("*.zst")
    assert len(list(read_segment(segment))) == 1
    assert before and expanded(read_samples(daemon.store)) == expanded(before)


def test_a_second_daemon_on_the_store_is_refused(daemon):
    with daemon.running():
        result = run(*daemon.command(), check=False)
        assert result.returncode == 1 and "another cairn daemon" in result.stderr
        assert daemon.status()["pid"] == daemon.process.pid


def test_a_full_disk_pauses_writing_until_there_is_room(daemon, shares):
    daemon.store.mkdir()
    script = 'mount -t tmpfs -o size=256k none "$0" && exec "$@"'
    with daemon.running(prefix=["unshare", "--mount", "sh", "-c", script, daemon.store]):
        daemon.store = f"/proc/{daemon.process.pid}/root{daemon.store}"
        run("sh", "-c", f"cat /dev/zero > {daemon.store}/filler", check=False)
        while daemon.status()["health"] != "paused":
            daemon.work(shares, 1)
            daemon.reload()
        assert "No space left" in daemon.log

        os.unlink(f"{daemon.store}/filler")
        daemon.work(shares, 2, below="later.service")
        state = wait_until(lambda: (found := daemon.status())["health"] == "ok" and found)
        daemon.reload()
        profile = daemon.query()

        assert state["lost_in_store"] > 0 and "being written again" in daemon.log
        assert f"{state['lost']} samples of all processes were lost" in profile.log
        assert "warning" not in profile.log
        daemon.query("--unit", "later").assert_chain(SIXTY)


def old_segment(store, number, age_seconds, filler=0):
    second = int(time.time()) - age_seconds
    samples = [Sample(second, Task(1, "old"), [os.urandom(400).hex()]) for _ in range(filler + 1)]
    return write_segment(store, number, [make_block([Span(second * 1000, 1000)], samples)])


def test_retention_by_age_and_by_size(daemon):
    daemon.store.mkdir()
    expired = old_segment(daemon.store, 1, 8 * 86400)
    kept = [old_segment(daemon.store, n, 6 * 86400 - n, filler=100) for n in range(2, 8)]
    (daemon.store / "notes.txt").write_text("not cairn's")

    with daemon.running():
        wait_until(lambda: not expired.exists())
        assert all(path.exists() for path in kept)
        daemon.configure("max_size = 160K")
        daemon.reload()

    assert [path.exists() for path in kept] == [False] * 3 + [True] * 3
    assert daemon.status()["disk_bytes"] <= 160 << 10 and (daemon.store / "notes.txt").exists()


def test_a_clock_that_is_far_ahead_at_the_start_expires_nothing(daemon):
    daemon.store.mkdir()
    segment = old_segment(daemon.store, 1, 30 * 86400)
    for _ in range(2):
        with daemon.running():
            daemon.reload()
        assert segment.exists() and "in case the clock is wrong" in daemon.log


@pytest.mark.parametrize("script", ["rm {}/*", "rm -r {}"])
def test_a_store_that_is_cleared_is_taken_again(daemon, shares, script):
    with daemon.running():
        daemon.reload()
        run("sh", "-c", script.format(daemon.store))
        daemon.work(shares, 2)
        daemon.reload()
        wait_until(lambda: (daemon.store / "status.json").stat().st_size)
        assert daemon.status()["health"] == "ok"
        assert "another cairn daemon" in run(*daemon.command(), check=False).stderr
    daemon.query().assert_chain(SIXTY)


def test_a_start_on_a_full_disk_is_a_pause(daemon):
    daemon.store.mkdir()
    script = 'mount -t tmpfs -o size=64k none "$0"; cat /dev/zero > "$0/filler"; exec "$@"'
    with daemon.running(prefix=["unshare", "--mount", "sh", "-c", script, daemon.store]):
        daemon.store = f"/proc/{daemon.process.pid}/root{daemon.store}"
        assert daemon.status()["health"] == "paused"


def test_a_ring_that_fills_wakes_the_worker_every_time(daemon, tmp_path):
    """Samples arrive while the worker reads a new binary, and the ring holds half a second."""
    daemon.configure("rate = 499")
    with daemon.running(prefix=["nice", "-n", -20]):
        compile = ["clang++", "-O2", "-S", "-o", "-", ROOT / "tests/unit/fixtures/templates.cpp"]
        daemon.work(*compile)
    assert daemon.status()["samples"] > 200
    assert "no room for the stack bytes" not in daemon.query().text


def test_only_root_and_the_group_may_read(daemon):
    with daemon.running(umask=0):
        pass

    allowed = [0] + [group.gr_gid for group in grp.getgrall() if group.gr_name == "cairn"]
    assert daemon.store.stat().st_mode & 0o7777 == 0o750
    for path in daemon.store.iterdir():
        assert path.stat().st_mode & 0o7777 == 0o640 and path.stat().st_gid in allowed


def test_systemd_is_told_of_readiness_and_life(daemon, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(tmp_path / "notify"))
        with daemon.running(env={"NOTIFY_SOCKET": listener.getsockname()}):
            assert [listener.recv(100), listener.recv(100)] == [b"READY=1", b"WATCHDOG=1"]


def test_record_takes_units_and_containers(record, cgroup, shares):
    unit = f"{cgroup.name}@main.service"
    with running(*inside(cgroup / unit, shares, 10000)) as first:
        with running(*inside(cgroup / f"docker-{CONTAINER}.scope", shares, 10000)) as second:
            wait_until(lambda: len(list(cgroup.glob("*/cgroup.procs"))) == 2)
            by_unit = record("--unit", cgroup.name, "-d", 0.3, "--group-by", "pid")
            by_id = record("--container", CONTAINER[:12], "-d", 0.3, "--group-by", "pid")
            both = record("--cgroup", cgroup, "-d", 0.3, "--group-by", "container")

    assert {stack.process for stack in by_unit.stacks} == {f"pid:{first.pid}"}
    assert {stack.process for stack in by_id.stacks} == {f"pid:{second.pid}"}
    assert {s.process for s in both.stacks} == {"[no container]", f"container:{CONTAINER[:12]}"}
