"""--mode heap as processes come and go, and as cairn itself falls behind, gives up or dies."""

import os
import pathlib
import re
import signal
import subprocess

import pytest

from driving import SHELL, Session, driven, recording, status
from harness import CAIRN, build, child_named, run, running, wait_until, waits_for_samples
from heap_runs import BLOCK, EXACT, as_input, assert_nothing_missed, tables_of, through
from service import inside


@pytest.fixture(scope="module")
def heap(tmp_path_factory):
    return build(tmp_path_factory.mktemp("heap") / "heap", "heap.c")


def probed_bytes(pid, library="libc.so.6"):
    """How many bytes of the library's code differ from its file."""
    maps = pathlib.Path(f"/proc/{pid}/maps").read_text()
    start, end, offset, path = re.search(
        rf"(\w+)-(\w+) r-xp (\w+) .* (\S+/{library})", maps
    ).groups()
    size = int(end, 16) - int(start, 16)
    with open(f"/proc/{pid}/mem", "rb", 0) as memory, open(path, "rb") as file:
        now = os.pread(memory.fileno(), size, int(start, 16))
        was = os.pread(file.fileno(), size, int(offset, 16))
    pages = [slice(at, at + 4096) for at in range(0, size, 4096)]
    return sum(a != b for p in pages if now[p] != was[p] for a, b in zip(now[p], was[p]))


def prober_of(session):
    """Waits until it has nothing left to do."""
    prober = wait_until(lambda: child_named(session.pid, "cairn-prober"))
    wait_until(lambda: waits_for_samples(prober))
    return prober


def test_attaching_probes_only_the_target_and_says_what_is_unknown(record, heap):
    with driven(heap) as target, driven(heap) as bystander:
        target.tell("parent", "hoard 1")
        with recording(record, *EXACT, "-p", target.pid) as session:
            bystander.tell("family")
            target.tell("drop 1", "child")
            assert probed_bytes(target.pid) and not probed_bytes(bystander.pid)
            assert status(target.pid)["TracerPid"] == "0"
        assert not probed_bytes(target.pid)

    profile = session.profile
    assert {stack.calls[-3]: stack.count for stack in profile.stacks} == {"in_child": 2 * BLOCK}
    assert "memory that was allocated before cairn attached is unknown" in profile.log
    assert_nothing_missed(profile)


def test_a_child_has_its_own_heap_from_its_first_call(record, heap):
    """The child frees its copy of the parent's block."""
    commands = as_input("parent", "fork", "drop 1", "child")
    profile = record(*EXACT, "--", heap, input=commands)

    assert (through(profile)["in_parent"], through(profile)["in_child"]) == (BLOCK, 2 * BLOCK)
    assert "is what processes had not freed when they exited" in profile.log
    assert "unknown" not in profile.log
    assert_nothing_missed(profile)


@pytest.mark.parametrize("how", ["exec", "exec-in-thread"])
def test_exec_frees_all_and_the_next_program_is_probed(record, heap, how):
    profile = record(*EXACT, "--", heap, input=as_input("parent", how, "child"))

    assert (through(profile)["in_parent"], through(profile)["in_child"]) == (0, 2 * BLOCK)
    assert_nothing_missed(profile)


def test_children_of_an_attached_process_are_probed_and_their_exit_frees(record, heap):
    with driven(*SHELL) as shell, recording(record, *EXACT, "-p", shell.pid) as session:
        shell.send(heap)
        shell.answer()
        child = child_named(shell.pid, "heap")
        for command in ("parent", "child"):
            # The shell's own probes are in the child's memory too, so those prove nothing.
            prober = prober_of(session)
            wait_until(lambda: links_of(prober, child))
            shell.tell(command)
            if command == "parent":
                shell.tell("fork")
                child = child_named(child, "heap")
        os.kill(child, signal.SIGKILL)
        shell.answer()

    assert not through(session.profile)["main"], session.profile.text
    assert session.profile.stats["heap"]["allocated_bytes"] >= 3 * BLOCK
    assert re.search(r"\d+ new process.* ran for up to \d+ ms without probes", session.profile.log)


def links_of(prober, pid):
    text = run("sh", "-c", f"cat /proc/{prober}/fdinfo/*", check=False).stdout
    return re.search(rf"^pid:\s+{pid}$", text, re.M)


@pytest.mark.parametrize("before, after", [(["leave"], []), ([], ["parent", "leave", "drop 1"])])
def test_a_process_without_its_first_thread_is_given_up(record, heap, before, after):
    def tell(commands):
        target.tell(*commands)
        wait_until(lambda: "leave" not in commands or status(target.pid)["State"][0] == "Z")

    with driven(heap) as target:
        tell(before)
        with recording(record, *EXACT, "-p", target.pid) as session:
            tell(after)

    assert not session.profile.stacks and session.profile.stats["heap"]["unprobed_processes"] == 1
    assert "first thread, and that has exited" in session.profile.log


def test_a_cgroup(record, heap, cgroup):
    with driven(*inside(cgroup), heap) as member, driven(heap) as outsider:
        with recording(record, *EXACT, "--cgroup", cgroup, "--group-by", "command") as session:
            member.tell("parent")
            outsider.tell("child")

    assert [stack.count for stack in session.profile.stacks] == [BLOCK], session.profile.text


def test_a_command_keeps_its_signals_and_status(record):
    script = (
        "trap 'echo caught' USR1; kill -USR1 $$; sleep 5 & kill -STOP $!; kill -KILL $!; exit 7"
    )
    result = run(*record.command("--mode", "heap", "--", "sh", "-c", script), check=False)

    assert (result.returncode, result.stdout) == (7, "caught\n"), result.stderr


def test_an_allocator_that_is_loaded_late_is_probed(record):
    script = """
import ctypes, sys
def step(): print("ready", flush=True); sys.stdin.readline()
step()
library = ctypes.CDLL("libmimalloc.so.2")
step()
def leaks(): library.mi_malloc(5_000_000)
leaks()
step()
"""
    with driven("/usr/bin/python3", "-c", script) as target:
        with recording(record, *EXACT, "-p", target.pid) as session:
            target.tell("load")
            wait_until(lambda: probed_bytes(target.pid, r"libmimalloc\S+"))
            prober_of(session)
            target.tell("leak")

    assert through(session.profile)["leaks (<string>)_[j]"] == 5_000_000, session.profile.text


@pytest.mark.parametrize("launches", [False, True])
def test_killing_cairn_leaves_the_target_as_it_was(record, heap, launches):
    options = ["--mode", "heap", "--max-slowdown", "none"]

    def kill_in_storm(cairn, target, pid):
        assert probed_bytes(pid)
        target.send("storm 3000000")
        os.kill(cairn, signal.SIGKILL)
        target.answer()
        wait_until(lambda: not probed_bytes(pid))
        target.tell("family", "resize", "threads")
        assert status(pid)["TracerPid"] == "0"

    if launches:
        with driven(*record.command(*options, "--", heap)) as target:
            kill_in_storm(target.pid, target, child_named(target.pid, "heap"))
        return
    with driven(heap) as target, running(*record.command(*options, "-p", target.pid)) as cairn:
        Session(cairn, cairn.pid).wait_for_start()
        kill_in_storm(cairn.pid, target, target.pid)


def log_of_run_that_ends(record, target, end):
    """Allocates one block, and calls `end` with cairn's PID."""
    command = record.command(*EXACT, "-p", target.pid)
    with running(*command, stderr=subprocess.PIPE, encoding="utf-8") as cairn:
        Session(cairn, cairn.pid).wait_for_start()
        target.tell("parent")
        end(cairn.pid)
        log = cairn.communicate()[1]
    assert cairn.returncode == 0 and not probed_bytes(target.pid), log
    return log


def test_past_the_limit_it_detaches_and_keeps_what_it_has(record, heap):
    with driven(heap) as target:
        log = log_of_run_that_ends(record, target, lambda _: target.send(f"storm {1 << 50}"))

    profile = record.read(log)
    assert through(profile)["in_parent"] == BLOCK and through(profile)["churns"] <= 4096
    assert profile.stats["heap"]["detached"] and profile.stats["heap"]["slowdown"] > 1
    assert re.search(r"detached early, .* \d+% slower, .*; to go on, raise --max-slowdown", log)


def test_a_lost_free_is_never_a_leak(record, heap):
    count = 60_000
    options = ["--mode", "heap", "--period", 64, "--max-slowdown", "none"]

    with driven(heap) as target, recording(record, *options, "-p", target.pid) as session:
        target.tell("hoard 100")
        session.catch_up()
        with session.stopped():
            target.tell(f"storm {count * 2}", "drop 100")

    profile = session.profile
    assert not profile.stacks and profile.stats["lost"] > 100, profile.text
    assert profile.stats["heap"]["doubtful_bytes"] >= 100 * 64
    assert "are not shown as live, since their release may have been lost" in profile.log


def test_a_full_table_is_counted_and_never_a_leak(record, heap):
    options = ["--mode", "heap", "--period", 8, "--max-slowdown", "none", "--unwind", "fp"]

    with driven(heap) as target, recording(record, *options, "-p", target.pid) as session:
        target.tell(f"fill {1 << 18}")
        session.catch_up()
        target.tell("hoard 100", "drop 100")

    profile = session.profile
    assert "hoards" not in profile.text and profile.stats["heap"]["unwatched_bytes"] == 100 * 64
    assert "the table of live blocks was full" in profile.log


def test_the_run_ends_if_the_prober_dies(record, heap):
    def kill_prober(cairn):
        os.kill(child_named(cairn, "cairn-prober"), signal.SIGKILL)

    with driven(heap) as target:
        log = log_of_run_that_ends(record, target, kill_prober)

    assert "holds the probes died" in log and through(record.read())["in_parent"] == BLOCK


def test_go_is_told_of_its_own_tool(record, tmp_path):
    source = tmp_path / "main.go"
    source.write_text('package main\nimport "os"\nfunc main() { os.Stdin.Read(make([]byte, 1)) }\n')
    run("go", "build", "-o", tmp_path / "app", source, env={**os.environ, "CGO_ENABLED": "0"})

    with running(tmp_path / "app", stdin=subprocess.PIPE) as target:
        refused = run(CAIRN, "record", "--mode", "heap", "-p", target.pid, check=False)
    launched = record("--mode", "heap", "--", tmp_path / "app", input="")

    assert refused.returncode == 1 and "go tool pprof" in refused.stderr
    assert "go tool pprof" in launched.log and "under load" not in launched.log


def test_java_is_told_of_its_own_tool(record):
    profile = record("--mode", "heap", "--max-slowdown", "none", "--", "java", "-version")

    assert "jcmd PID GC.class_histogram" in profile.log
    assert profile.stats["heap"]["missed_frees"] == 0 and profile.stats["samples"]


def test_a_command_with_leak_sanitizer_still_works(record, tmp_path):
    program = build(tmp_path / "heap", "heap.c", "-fsanitize=address")
    profile = record("--mode", "heap", "--", "sh", "-c", f"{program} && true", input="fork\n")

    assert "a sanitizer has an allocator of its own" in profile.log


def test_live_bytes_are_compared_as_they_are(record, heap, tmp_path):
    for name, wait in ("old", "sleep 1"), ("new", "sleep 300"):
        saved = tmp_path / f"{name}.pb.gz"
        with driven(heap) as target, recording(record, *EXACT, "-o", saved, "-p", target.pid):
            target.tell("parent", wait)
    total = tables_of(saved, "--baseline", tmp_path / "old.pb.gz")["total"]

    assert (total["baseline"], total["new"]) == (BLOCK, BLOCK)


def test_a_stripped_static_program_is_told_why(record, tmp_path):
    program = build(tmp_path / "heap", "heap.c", "-static", "-s")
    profile = record("--mode", "heap", "--", program, input=as_input("family"))

    assert "no malloc was found in 1 of the processes: a static program needs" in profile.log
