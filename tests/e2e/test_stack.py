"""cairn stack -p, on threads in known states."""

import contextlib
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess

import pytest

from driving import seize
from harness import CAIRN, FIXTURES, IS_ARM, build, run, running, wait_until
from stack_report import MAIN_ROOT, OPTIMIZED, THREAD_ROOT, calls, refusal, report_of, stack
from test_i386 import build_i386

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
STATES = {
    "hangs": "S",
    "spinner": "R",
    "sleeper": "S",
    "poller": "S",
    "stuck": "D",
    "handler\033[0m": "S",
}
# /proc does not show the link register, and an uninterruptible thread cannot be paused.
OUT_OF_REACH = {"stuck": "incomplete"} if IS_ARM else {}
POLLER = ["syscall" if IS_ARM else "epoll_wait", "poller", *THREAD_ROOT]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
WITHOUT_BPF = ["setpriv", "--bounding-set=-sys_admin,-bpf"] if os.geteuid() == 0 else []


def status_of(tid):
    lines = pathlib.Path(f"/proc/{tid}/status").read_text().splitlines()
    return dict(line.split(":\t", 1) for line in lines if ":\t" in line)


def threads_of(pid):
    return {int(tid): status_of(tid) for tid in os.listdir(f"/proc/{pid}/task")}


def states_of(pid):
    return sorted(thread["State"][0] for thread in threads_of(pid).values())


def by_name(report):
    return {thread["name"]: group for group in report["stacks"] for thread in group["threads"]}


def imperfect(groups):
    return {name: each["verdict"] for name, each in groups.items() if each["verdict"] != "exact"}


class Hangs:
    def __init__(self, process):
        self.process, self.pid = process, process.pid
        self.progress()
        wait_until(self.is_as_found)
        self.tids = {thread["Name"]: tid for tid, thread in threads_of(self.pid).items()}

    def progress(self):
        """The spinner's turns, and the signals that it has counted."""
        print(file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"it was disturbed, and exited with {self.process.wait()}"
        return [int(word) for word in answer.split()]

    def is_as_found(self):
        assert self.process.poll() is None
        return all(
            thread["State"][0] == STATES[thread["Name"]] and thread["TracerPid"] == "0"
            for thread in threads_of(self.pid).values()
        )

    def assert_unharmed(self):
        turns = self.progress()[0]
        wait_until(lambda: self.is_as_found() and self.progress()[0] > turns)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stack")
    build(directory / "hangs", "hangs.c", *OPTIMIZED)
    build(directory / "odd_threads", "odd_threads.c", *OPTIMIZED)
    build(directory / "at_ptrace", "at_ptrace.c")
    return directory


@pytest.fixture
def hangs(programs):
    with running(programs / "hangs", **PIPES) as process:
        yield Hangs(process)


@pytest.fixture
def odd(programs):
    with contextlib.ExitStack() as processes:

        def start(*arguments):
            process = processes.enter_context(
                running(programs / "odd_threads", *arguments, **PIPES)
            )
            if process.stdout.readline() == "impossible\n":
                pytest.skip("the kernel does not allow it")
            return process.pid

        yield start


@pytest.fixture
def interfere(programs):
    """Runs cairn without BPF, and a shell command just before one of its calls of ptrace."""

    def start(pid, tid, call, command):
        prefix = [*WITHOUT_BPF, programs / "at_ptrace", tid, call, command]
        return run(*prefix, CAIRN, "stack", "-p", pid, check=False, start_new_session=True)

    return start


def test_every_thread_has_its_whole_stack(hangs):
    result = run(*WITHOUT_BPF, CAIRN, "stack", "-p", hangs.pid, "--format", "json")
    report = json.loads(result.stdout)
    groups = by_name(report)

    assert (report["pid"], report["name"]) == (hangs.pid, "hangs")
    assert re.fullmatch(
        r"cairn: paused \d sleeping threads?, .* avoided with BPF.*\n", result.stderr
    )
    assert imperfect(groups) == OUT_OF_REACH
    assert calls(groups["hangs"])[-4:] == MAIN_ROOT
    assert calls(groups["spinner"]) == ["spinner", *THREAD_ROOT]
    assert calls(groups["sleeper"]) == ["pause", "sleeper", *THREAD_ROOT]
    assert calls(groups["poller"]) == POLLER
    assert calls(groups["stuck"]) == (["vfork"] if IS_ARM else ["vfork", "stuck", *THREAD_ROOT])
    handler = calls(groups["handler?[0m"])
    assert handler[:2] + handler[-4:] == ["pause", "on_signal", "raise", "handler", *THREAD_ROOT]

    states = [groups[name]["threads"][0]["state"] for name in ("spinner", "sleeper", "stuck")]
    assert states == ["running", "sleeping", "uninterruptible"]
    assert [len(group["threads"]) for group in report["stacks"]] == [1, 1, 3, 1, 1, 1]
    hangs.assert_unharmed()


def test_frames_have_lines_and_inlined_calls(hangs):
    inlined, function = by_name(report_of("-p", hangs.tids["poller"]))["spinner"]["frames"][:2]
    source = (FIXTURES / "hangs.c").read_text().split("\n")

    assert (inlined["function"], inlined["kind"]) == ("count_for_ever", "inlined")
    assert function["file"] == str(FIXTURES / "hangs.c")
    assert source[function["line"] - 1].strip() == "count_for_ever();"


def test_text_groups_threads_and_verbose_adds_methods(hangs):
    plain, verbose = stack("-p", hangs.pid).stdout, stack("-p", hangs.pid, "-v").stdout

    assert plain.startswith(f"Process {hangs.pid} (hangs), 8 threads\n")
    assert re.search(r"^3 threads: \d+, \d+, \d+ \(sleeper, sleeping\)$", plain, re.M)
    assert re.search(r"^  #\d+ +0x\w+ +sleeper at \S+/hangs.c:\d+ in hangs$", plain, re.M)
    assert plain.count("\n  exact\n") == 6 and "\033" not in plain and "paused" not in plain
    assert re.search(r"0x\w+ +dwarf +sleeper at", verbose) and re.search(r"0x\w+ +signal ", verbose)
    assert re.search(r"\(spinner, running\), paused for at most \d+ us", verbose)


def test_a_sleeping_thread_is_not_woken(hangs):
    def switches():
        return status_of(hangs.tids["sleeper"])["voluntary_ctxt_switches"]

    before = switches()
    threads = by_name(report_of("-p", hangs.pid))["sleeper"]["threads"]
    assert [thread["paused_ns"] for thread in threads] == [0, 0, 0] and switches() == before


@pytest.mark.parametrize("mode", ["native"] if IS_ARM else ["native", "i386"])
def test_with_bpf_no_sleeping_thread_is_woken(bpf, tmp_path, mode):
    def sleeps():
        threads = threads_of(process.pid).values()
        return {x["Name"]: x["voluntary_ctxt_switches"] for x in threads if x["State"][0] == "S"}

    if mode == "i386":
        # Its calls' arguments show the frame pointer, so only a stack that is not exact needs more.
        flags = ["-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer"]
        program = build_i386(tmp_path, "timeouts.c", *flags)
    else:
        program = build(tmp_path / "program", "timeouts.c", *OPTIMIZED)
    with running(program) as process:
        wait_until(lambda: len(sleeps()) == 6)
        before = sleeps()
        report = report_of("-p", process.pid)
        assert sleeps() == before and report["log"] == ""

    groups = by_name(report)
    assert set(imperfect(groups).values()) == ({"frame_pointer"} if mode == "i386" else set())
    for name in set(before) - {"program"}:
        assert name in calls(groups[name]) and groups[name]["threads"][0]["paused_ns"] == 0


def test_with_bpf_only_the_running_thread_is_paused(bpf, hangs):
    groups = by_name(report_of("-p", hangs.pid))

    assert imperfect(groups) == {}
    assert calls(groups["stuck"]) == ["vfork", "stuck", *THREAD_ROOT]
    assert [name for name in groups if groups[name]["threads"][0]["paused_ns"]] == ["spinner"]


@needs_root
def test_root_sees_kernel_frames(hangs):
    groups = by_name(report_of("-p", hangs.pid))

    assert "kernel_clone" in calls(groups["stuck"], ["kernel"])
    assert "do_epoll_wait" in calls(groups["poller"], ["kernel"])


@needs_root
def test_a_user_reads_only_their_own_processes(programs, open_directory, hangs):
    yama = pathlib.Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and int(yama.read_text()) > 1:
        pytest.skip("Yama allows only root to ptrace")
    cairn = shutil.copy(CAIRN, open_directory)
    with running(shutil.copy(programs / "hangs", open_directory), **PIPES, **NOBODY) as process:
        result = run(cairn, "stack", "-p", Hangs(process).pid, "--format", "json", **NOBODY)
    groups = by_name(json.loads(result.stdout))

    assert imperfect(groups) == OUT_OF_REACH
    assert calls(groups["poller"], ["kernel", "native"]) == POLLER
    assert "run cairn as root" in refusal("-p", hangs.pid, executable=cairn, **NOBODY)


def test_a_stopped_process_stays_stopped_and_its_parent_hears_nothing(odd):
    pid = odd("crowd", 2)
    wait_until(lambda: states_of(pid) == ["S"] * 3)
    os.kill(pid, signal.SIGSTOP)
    os.waitpid(pid, os.WUNTRACED)

    main, parked = report_of("-p", pid)["stacks"]
    assert calls(main) == ["pause", "park", *MAIN_ROOT]
    assert [thread["state"] for thread in parked["threads"]] == ["stopped"] * 2
    wait_until(lambda: states_of(pid) == ["T"] * 3)
    assert os.waitpid(pid, os.WUNTRACED | os.WCONTINUED | os.WNOHANG) == (0, 0)
    os.kill(pid, signal.SIGCONT)
    wait_until(lambda: states_of(pid) == ["S"] * 3)


@pytest.mark.parametrize("call", [1, 2, 3, 4, 5])
def test_killing_cairn_does_not_interrupt_a_system_call(hangs, interfere, call):
    result = interfere(hangs.pid, hangs.tids["poller"], call, "kill -KILL -$1")

    assert result.returncode == -signal.SIGKILL
    hangs.assert_unharmed()


def test_an_ignored_signal_that_only_tracing_delivers_interrupts_no_call(hangs, interfere):
    poller = hangs.tids["poller"]
    command = (
        f"kill -WINCH {poller}; until grep -q 'tracing stop' /proc/{poller}/status; do :; done"
    )

    assert interfere(hangs.pid, poller, 2, command).returncode == 0
    hangs.assert_unharmed()


@pytest.mark.parametrize("call", [2, 3, 4])
@pytest.mark.parametrize("killed", ["-$1 $2", ""])
def test_a_signal_during_the_pause_arrives_once_even_if_all_of_cairn_dies(
    hangs, interfere, call, killed
):
    command = f"kill -{signal.SIGRTMIN:d} {hangs.pid}" + (killed and f"; kill -KILL {killed}")
    result = interfere(hangs.pid, hangs.tids["spinner"], call, command)

    assert result.returncode == (-signal.SIGKILL if killed else 0)
    wait_until(lambda: hangs.progress()[1])
    hangs.assert_unharmed()
    assert hangs.progress()[1] == 1


@pytest.mark.parametrize("call", [2, 3, 4])
def test_a_stopped_process_stays_stopped_if_all_of_cairn_dies(odd, interfere, call):
    pid = odd("crowd", 1)
    os.kill(pid, signal.SIGSTOP)
    os.waitpid(pid, os.WUNTRACED)

    assert interfere(pid, pid, call, "kill -KILL -$1 $2").returncode == -signal.SIGKILL
    wait_until(lambda: states_of(pid) == ["T"] * 2)


def test_a_process_that_starts_another_program_meanwhile_is_refused(interfere, tmp_path):
    with running("sh", "-c", "until [ -e go ]; do :; done; exec sleep 999", cwd=tmp_path) as shell:
        asleep = f"grep -q '(sleep) S' /proc/{shell.pid}/stat"
        os.kill(shell.pid, signal.SIGSTOP)
        os.waitpid(shell.pid, os.WUNTRACED)
        command = f"touch {tmp_path}/go; kill -CONT {shell.pid}; until {asleep}; do :; done"
        result = interfere(shell.pid, shell.pid, 1, command)

    assert (result.returncode, result.stdout) == (1, "")
    assert "it has just started another program" in result.stderr


def test_a_running_thread_that_another_tracer_holds_says_so(hangs):
    if not seize(hangs.tids["spinner"]):
        pytest.skip("ptrace is not allowed")
    try:
        groups = by_name(report_of("-p", hangs.pid))
    finally:
        hangs.process.kill()
        os.waitpid(hangs.tids["spinner"], 0)

    assert groups["spinner"]["frames"] == [] and "detach" in groups["spinner"]["remedy"]
    assert groups["sleeper"]["verdict"] == "exact"


def test_many_threads_make_one_group(odd):
    pid = odd("crowd", 200)
    wait_until(lambda: states_of(pid) == ["S"] * 201)

    assert [len(group["threads"]) for group in report_of("-p", pid)["stacks"]] == [1, 200]


@pytest.mark.parametrize("prefix", [[], WITHOUT_BPF], ids=["as it is", "without BPF"])
def test_each_of_many_threads_has_its_own_stack(odd, prefix):
    """Large stacks fill a batch of copies, and a thread that needs a second look cuts one short."""
    pid = odd("varied", 180)
    wait_until(lambda: states_of(pid) == ["S"] * 181)
    report = json.loads(run(*prefix, CAIRN, "stack", "-p", pid, "--format", "json").stdout)
    groups = by_name(report)

    assert sum(len(group["threads"]) for group in report["stacks"]) == 181
    assert imperfect(groups) == {}
    assert {t["state"] for group in report["stacks"] for t in group["threads"]} == {"sleeping"}
    for n in range(180):
        between = ["large"] * (40 <= n < 60) + ["sized_late"] * (n >= 100 and n % 5 == 0)
        nests = ["nest"] * (n % 7 + 1)
        assert calls(groups[str(n)]) == ["pause", "park", *nests, *between, "vary", *THREAD_ROOT]


def test_a_process_whose_first_thread_has_exited(odd):
    pid = odd("leaderless")
    wait_until(lambda: states_of(pid) == ["S", "Z"])

    exited, parked = report_of("-p", pid)["stacks"]
    assert (exited["threads"][0]["state"], exited["frames"]) == ("exited", [])
    assert calls(parked) == ["pause", "park", *THREAD_ROOT]


def test_a_thread_of_the_kernels_has_no_user_frames(odd):
    _, worker = report_of("-p", odd("ring"))["stacks"]

    assert (calls(worker), worker["verdict"], worker["threads"][0]["paused_ns"]) == ([], "exact", 0)


def test_memory_that_never_answers_costs_only_its_own_thread(odd):
    pid = odd("withheld")
    wait_until(lambda: states_of(pid) == ["S", "S"])

    main, withheld = report_of("-p", pid)["stacks"]
    assert main["verdict"] == "exact" and "did not answer in time" in withheld["reason"]
    assert states_of(pid) == ["S", "S"]


def test_code_that_is_loaded_meanwhile_is_found(odd, tmp_path):
    (tmp_path / "rest.c").write_text("#include <unistd.h>\nint rest(int t) { return !usleep(t); }")
    library = build(tmp_path / "rest.so", tmp_path / "rest.c", "-shared", "-nostartfiles")
    pid = odd("loading", *[shutil.copy(library, tmp_path / f"{i}.so") for i in range(300)])

    _, loading = report_of("-p", pid)["stacks"]
    assert loading["verdict"] == "exact", loading


def test_a_deleted_program_and_an_awkward_path(programs, tmp_path):
    program = pathlib.Path(shutil.copy(programs / "odd_threads", tmp_path / "a\udcff\033[1m b"))
    with running(program, "crowd", 0, **PIPES) as process:
        process.stdout.readline()
        program.unlink()
        assert calls(report_of("-p", process.pid)["stacks"][0])[-4:] == MAIN_ROOT
        assert "\033" not in stack("-p", process.pid).stdout


def test_processes_that_cannot_be_read():
    with running("true") as zombie:
        wait_until(lambda: states_of(zombie.pid) == ["Z"])
        assert "it has exited" in refusal("-p", zombie.pid)
    assert "no such process" in refusal("-p", zombie.pid)


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("", "either -p PID or --core FILE"),
        ("-p PID --core core", "either -p PID or --core FILE"),
        ("-p PID,4194303", "one at a time"),
        ("-p PID --exe app", "are for --core"),
        ("-p PID --debug-dir /dev/null", "--debug-dir"),
        ("--core core --format svg", "json"),
    ],
)
def test_wrong_usage(odd, arguments, words):
    assert words in refusal(*arguments.replace("PID", str(odd("crowd", 0))).split(), status=2)
