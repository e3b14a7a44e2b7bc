"""The worker's confinement, and what its death or a hang costs."""

import contextlib
import errno
import os
import re
import signal
import socket
import subprocess
import time

import pytest

from driving import assert_runs, driven, named, recording, seize, status
from harness import LIBC_START, build, child_named, cpu_seconds, run, running, total, wait_until
from harness import CAIRN, FIXTURES, IS_ARM, TIMEOUT, lost_by_cairn, waits_for_samples
from service import inside

SIXTY = [*LIBC_START, "main", "sixty"]
CALLS = {"open": 2, "getpid": 39, "socket": 41, "fork": 57, "execve": 59, "openat": 257, "bpf": 321}
CALLS |= {"newfstatat": 262, "futex": 202, "mprotect": 10}
if IS_ARM:
    CALLS = {"getpid": 172, "socket": 198, "fork": 220, "execve": 221, "openat": 56, "bpf": 280}
    CALLS |= {"newfstatat": 79, "futex": 98, "mprotect": 226}
AT_FDCWD = -100
AT_EMPTY_PATH = 0x1000
FUTEX_WAKE_PRIVATE = 129


@pytest.fixture(scope="module")
def inject(tmp_path_factory):
    program = build(tmp_path_factory.mktemp("inject") / "inject", "inject.c")

    def call(pid, name, *arguments):
        def attempt():
            return run(program, pid, CALLS[name], *arguments, check=False).stdout

        return int(wait_until(attempt))

    return call


def assert_has_no_privileges(worker):
    wait_until(lambda: status(worker)["Seccomp"] == "2")
    state = status(worker)
    for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb"):
        assert int(state[f"Cap{kind}"], 16) == 0
    assert state["NoNewPrivs"] == "1"
    assert "0" not in state["Uid"].split() + state["Gid"].split()


def assert_confined(worker, target, inject):
    assert_has_no_privileges(worker)
    assert inject(worker, "getpid") == worker
    # pthread_once ends with this call, and glibc aborts if it fails.
    assert inject(worker, "futex", 0, FUTEX_WAKE_PRIVATE, 1) == 0
    for call in (
        ("socket", int(socket.AF_INET), int(socket.SOCK_STREAM), 0),
        ("socket", int(socket.AF_UNIX), int(socket.SOCK_STREAM), 0),
        ("open", "/bin/sh", 0),
        ("openat", AT_FDCWD, "/bin/sh", 0),
        ("openat", AT_FDCWD, f"/proc/{target}/maps", 0),
        ("execve", "/bin/true", 0, 0),
        ("fork", int(signal.SIGCHLD), 0),
        ("bpf", 0, 0, 0),
        ("newfstatat", AT_FDCWD, "/bin/sh", 0, AT_EMPTY_PATH),
        ("mprotect", 0, 0, 0),
    ):
        assert call[0] not in CALLS or inject(worker, *call) == -errno.EPERM, call


def test_the_worker_of_record_is_confined(record, shares, inject):
    with running(shares, 10000) as target, recording(record, "-p", target.pid) as cairn:
        assert_confined(cairn.worker, target.pid, inject)
    assert cairn.profile.stats["worker_restarts"] == 0


def test_the_worker_of_the_daemon_is_confined(daemon, shares, inject):
    with daemon.running(), running(*inside(daemon.cgroup, shares, 10000)) as target:
        assert_confined(daemon.worker, target.pid, inject)
    assert daemon.status()["worker_restarts"] == 0


@contextlib.contextmanager
def held_at_start(name, *command):
    """Runs cairn on a terminal. Yields its child, which is held before its first request."""
    hold = ["strace", "-f", "-o", "/dev/null", "-e", f"inject=sendmsg:delay_enter={TIMEOUT}s"]
    screen, terminal = os.openpty()
    with open(screen, "rb", 0) as screen, open(terminal, "r+b", 0) as terminal:
        with running(
            *hold, CAIRN, *command, stdin=terminal, stdout=terminal, stderr=terminal
        ) as tracer:
            cairn = wait_until(lambda: child_named(tracer.pid, "cairn"))
            child = wait_until(lambda: child_named(cairn, name))
            try:
                yield child
            finally:
                os.kill(cairn, signal.SIGKILL)


def assert_holds_only_sockets(pid):
    kinds = {os.readlink(entry).split(":")[0] for entry in os.scandir(f"/proc/{pid}/fd")}
    assert kinds == {"socket"}


@pytest.mark.parametrize("command", ["stack", "check"])
def test_the_worker_of_a_brief_command_is_confined_too(bpf, shares, command):
    with running(shares, 10000) as target:
        with held_at_start("cairn-worker", command, "-p", target.pid) as worker:
            assert_has_no_privileges(worker)
            assert_holds_only_sockets(worker)
            limits = open(f"/proc/{worker}/limits").read()
            assert re.search(rf"^Max data size +{4 << 30} +{4 << 30} ", limits, re.M)


def test_a_query_decodes_in_a_confined_process(bpf):
    store = FIXTURES / "store-v1/store"
    with held_at_start("cairn-decoder", "query", "--store", store, "--since", "@0") as decoder:
        assert_has_no_privileges(decoder)
        assert_holds_only_sockets(decoder)


def successor(cairn, worker):
    def is_replaced():
        found = child_named(cairn, "cairn-worker")
        return found != worker and waits_for_samples(found) and found

    return wait_until(is_replaced)


def test_record_counts_what_a_killed_worker_held_and_carries_on(record, tmp_path):
    with driven(named(tmp_path / "app", "work")) as target:
        with recording(record, "-p", target.pid) as cairn:
            target.tell("spin 200")
            cairn.catch_up()
            held = cpu_seconds(target.pid) * 999
            os.kill(cairn.worker, signal.SIGKILL)
            successor(cairn.pid, cairn.worker)
            target.tell("spin 100")

    assert_runs(cairn.profile, "app", "work")
    stats = cairn.profile.stats
    assert stats["worker_restarts"] == 1 and stats["samples"] == total(cairn.profile.stacks)
    assert 0.5 * held < stats["lost"] < 1.5 * held
    assert f"the worker died (Killed); {lost_by_cairn(stats)} samples are lost" in cairn.profile.log


def test_record_keeps_what_a_worker_handed_over_before_it_died(record, tmp_path):
    def has_a_block():
        files = os.scandir(f"/proc/{cairn.pid}/fd")
        return any("memfd" in os.readlink(fd) and os.stat(fd).st_size for fd in files)

    with driven(named(tmp_path / "one", "first")) as first:
        with driven(named(tmp_path / "two", "second")) as second:
            with recording(record, "-p", f"{first.pid},{second.pid}") as cairn:
                first.tell("spin 100")
                wait_until(has_a_block)
                os.kill(cairn.worker, signal.SIGKILL)
                successor(cairn.pid, cairn.worker)
                second.tell("spin 100")

    assert_runs(cairn.profile, "one", "first")
    assert_runs(cairn.profile, "two", "second")
    assert cairn.profile.stats["samples"] == total(cairn.profile.stacks)


@pytest.mark.parametrize("number, how", [(signal.SIGKILL, "died"), (signal.SIGSTOP, "hung")])
def test_the_daemon_outlives_its_worker(daemon, shares, number, how):
    with daemon.running():
        daemon.work(shares, 1, below="before.service")
        daemon.reload()
        worker = daemon.worker
        daemon.work(shares, 1, below="during.service")
        os.kill(worker, number)
        successor(daemon.process.pid, worker)
        daemon.work(shares, 1, below="after.service")

    state = daemon.status()
    assert f"the worker {how}" in daemon.log and state["worker_restarts"] == 1
    assert 25 < state["lost"] - state["lost_in_kernel"] == state["lost_in_worker"] < 100
    assert f"{state['lost']} samples of all processes were lost" in daemon.query().log
    for unit in ("before", "after"):
        daemon.query("--unit", unit).assert_chain(SIXTY, at_least=10)


def test_the_file_that_a_worker_died_in_is_set_aside(daemon, shares, tmp_path):
    fatal = build(tmp_path / "fatal", "shares.c", "-Wl,--build-id=0x1234")
    with daemon.running():
        worker = daemon.worker
        crash = ["strace", "-p", worker, "-P", fatal, "-e", "inject=pread64:signal=SEGV"]
        with running(*crash, stderr=subprocess.DEVNULL):
            wait_until(lambda: status(worker)["TracerPid"] != "0")
            with running(*inside(daemon.cgroup, fatal, 10000)):
                successor(daemon.process.pid, worker)
        daemon.work(fatal, 1)
        daemon.work(shares, 1)

    assert f"died (Segmentation fault) in {fatal}, which is set aside" in daemon.log
    assert (daemon.status()["worker_restarts"], daemon.status()["files_set_aside"]) == (1, 1)
    assert daemon.query("--comm", "fatal").stacks
    assert not daemon.query("--comm", "fatal").through("sixty")
    daemon.query("--comm", "shares").assert_chain(SIXTY, at_least=10)


def test_a_traced_worker_is_reaped_when_its_tracer_lets_it_go(daemon):
    with daemon.running():
        worker = daemon.worker
        assert seize(worker)
        os.kill(worker, signal.SIGKILL)
        # The daemon cannot reap the worker until this process, its tracer, has waited for it.
        time.sleep(0.05)
        os.waitpid(worker, 0)
        wait_until(lambda: "the worker died" in daemon.log)

        assert "died (Killed)" in daemon.log and not os.path.exists(f"/proc/{worker}")


def test_no_file_is_blamed_for_the_death_of_the_opener(daemon, shares):
    with daemon.running():
        worker = daemon.worker
        os.kill(child_named(daemon.process.pid, "cairn-opener"), signal.SIGKILL)
        with running(*inside(daemon.cgroup, shares, 10000)):
            successor(daemon.process.pid, worker)
        daemon.work(shares, 1)

    assert daemon.status()["files_set_aside"] == 0
    daemon.query().assert_chain(SIXTY, at_least=10)
