"""Sampling without BPF, and without root."""

import os
import pathlib
import shutil
import signal
import struct

import pytest

import test_calls
import test_large_stacks
import test_signals
from chains import ASSEMBLY, FRAME_POINTERS, MAIN, PERF_COPY, PERF_MISSES_PARENTS, SOURCES, THREAD
from chains import assert_only, assert_seen, assert_whole, sample
from driving import SHELL, driven, recording
from harness import CAIRN, IS_ARM, SYS_PPOLL, Recorder, build, is_sampling, run, total
from harness import wait_until
from service import inside

PERF = ["--capture", "perf"]
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class UserRecorder(Recorder):
    def __init__(self, directory):
        super().__init__(directory)
        self.cairn = shutil.copy(CAIRN, directory)

    def command(self, *arguments):
        return [*NOBODY, self.cairn, *super().command("--capture", "auto", *arguments)[1:]]


@pytest.fixture
def as_user(bpf, open_directory):
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2; the guests' tests set it")
    return UserRecorder(open_directory)


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return build(tmp_path_factory.mktemp("family") / "family", "processes/family.c")


def sample_with_perf(directory, source, *flags, arguments=()):
    program = build(directory / "program", SOURCES / source, *flags)
    return sample(directory, *PERF, "--", program, *arguments, rate=1999)


def kernel_defers_callchains():
    """It takes the unwinder, which is optional from Linux 6.17, and perf's flag, from 6.19."""
    has_unwinder = " unwind_deferred_request\n" in pathlib.Path("/proc/kallsyms").read_text()
    has_flag = b"\0defer_callchain\0" in pathlib.Path("/sys/kernel/btf/vmlinux").read_bytes()
    return has_unwinder and has_flag


def test_a_user_records_a_command_and_its_descendants(as_user, shares, open_directory):
    program = shutil.copy(shares, open_directory)
    profile = as_user("--", "sh", "-c", f"{program} 2; true")

    assert_whole(profile, *[[*MAIN, name, "work"] for name in ("sixty", "thirty", "ten")])
    assert {stack.process for stack in profile.through("work")} == {"shares"}
    assert profile.stats["capture"] == "perf" and "_[k]" not in profile.text
    (line,) = [line for line in profile.log.splitlines() if "through perf" in line]
    assert all(cost in line for cost in ("64 KiB", "red zone", "kernel", "sudo"))


def test_a_user_attaches_to_threads_and_follows_an_orphan(as_user, family, open_directory):
    with driven(*NOBODY, shutil.copy(family, open_directory)) as target:
        target.tell("hand-to-thread")
        with recording(as_user, "-p", target.pid, "-d", "10m") as cairn:
            target.tell("work 60")
            target.tell("hand-to-orphan")
            target.tell("child 60")
            target.end()

    chains = [[*THREAD, "serve", "work"], [*THREAD, "serve", "in_child", "work"]]
    assert_whole(cairn.profile, *chains, watched=["work"])


@pytest.mark.parametrize(
    "arguments, phrase",
    [
        (["-p", os.getpid()], "another user's"),
        (["--mode", "wall", "true"], "waits can be recorded only with BPF"),
        (["-e", "context-switches", "true"], "perf_event_paranoid to 1"),
    ],
    ids=["process", "waits", "switches"],
)
def test_a_user_is_told_what_takes_root(as_user, arguments, phrase):
    result = run(*as_user.command(*arguments), check=False)

    assert result.returncode == 1
    assert phrase in result.stderr.splitlines()[-1] and "sudo" in result.stderr.splitlines()[-1]


def test_a_user_may_not_sample_a_cgroup(as_user, cgroup):
    result = run(*as_user.command("--cgroup", cgroup, "-d", 1), check=False)
    assert result.returncode == 1 and "no permission to sample a cgroup" in result.stderr


def test_without_btf_root_gets_perf_and_kernel_frames(record):
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"']
    copy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000"]
    profile = record("--capture", "auto", "--", *copy, prefix=[*hide, "sh"])

    assert "through perf" in profile.log and "BTF is missing" in profile.log
    stacks = profile.through("vfs_read_[k]")
    assert total(s for s in stacks if s.calls[-1] == "read" and not s.is_marked) >= 10


def test_calls_of_unusual_shapes_are_whole(bpf, tmp_path):
    profile = sample_with_perf(tmp_path, "calls.c", ASSEMBLY / "shapes.s", FRAME_POINTERS)

    for case, chain in test_calls.WHOLE.items():
        if case != "vfork" or not PERF_MISSES_PARENTS:
            assert_seen(profile, MAIN + chain, at_least=3)
    test_calls.test_those_functions_are_in_no_other_stack(profile)


def test_a_handler_on_another_stack_is_marked(bpf, tmp_path):
    profile = sample_with_perf(tmp_path, "signals.c", ASSEMBLY / "shapes.s")
    cases = {**test_signals.WHOLE, **test_signals.MAY_BE_MARKED}
    # A signal's frame can span a page that was never written, where perf's copy ends.
    plain = {name: cases.pop(name) for name in ("plain", "at_first_instruction")}
    whole, marked = map(test_signals.chains_of, (plain, cases))

    assert_seen(profile, *whole, [PERF_COPY, *test_signals.TRAP, "work"], at_least=3)
    assert_only(profile, whole, marked, watched=["work", "large_work"])


@pytest.mark.parametrize("flags", [[], [FRAME_POINTERS]], ids=["cfi", "fp"])
def test_beyond_64_kib_the_stack_is_marked(bpf, tmp_path, flags):
    """Frame pointers go on up to perf's limit on frames, which counts the kernel's frames too."""
    limit = int(pathlib.Path("/proc/sys/kernel/perf_event_max_stack").read_text())
    # So deep that every sample in a system call reaches the usual limit, 127.
    depth, in_copy = 124, 55
    profile = sample_with_perf(tmp_path, "wide.c", *flags, arguments=[depth])
    chains = [root + test_large_stacks.wide(depth) for root in test_large_stacks.ROOTS]

    assert_only(profile, may_be_marked=chains)
    stacks = profile.through("work")
    assert total(stacks) >= 20
    for stack in stacks:
        room = limit - len(stack.frames[stack.frames.index("work") :])
        kept = max(in_copy, min(depth, room)) if flags else in_copy
        assert stack.calls[0] == PERF_COPY and stack.calls.count("wide") >= kept, stack


@pytest.mark.skipif(IS_ARM, reason="the program is x86-64 assembly")
def test_entry_code_beyond_the_copy_is_not_blamed(record, tmp_path):
    program = build(tmp_path / "app", SOURCES / "unwritten_page.s", "-nostdlib", "-static")
    with driven(*SHELL) as shell, recording(record, *PERF, "-p", shell.pid) as cairn:
        with cairn.stopped():
            shell.tell(str(program))

    cairn.profile.assert_chain([PERF_COPY, "_start", "work"], at_least=10)


def test_the_kernels_callchains_are_joined_to_their_samples(record, tmp_path):
    program = build(tmp_path / "events", "events.c", FRAME_POINTERS)
    # Each sample is taken as the thread goes to sleep, and its callchain comes when it wakes.
    options = ["--unwind", "fp", "-e", "context-switches", "--period", 1]
    profile = record(*PERF, *options, "--", program, 0, 40)

    # The C library keeps no frame pointers, so the function that called it is missing.
    for caller, naps in (("most", 120), ("rest", 40)):
        stacks = [s for s in profile.through(caller) if "do_nanosleep_[k]" in s.frames]
        assert 0.9 * naps <= total(stacks) <= 1.5 * naps, profile.text
        assert all(stack.up_to(caller)[-2:] == ["main", caller] for stack in stacks)
    deferred = profile.stats["deferred_chains"]
    assert deferred >= 160 if kernel_defers_callchains() else deferred == 0


def test_a_sample_whose_callchain_never_comes_is_kept(record):
    options = ["--unwind", "fp", "-e", "context-switches", "--period", 1]
    with driven(*SHELL) as shell, recording(record, *PERF, *options, "-p", shell.pid) as cairn:
        shell.send("exec sleep 1000")
        wait_until(lambda: "nanosleep" in pathlib.Path(f"/proc/{shell.pid}/wchan").read_text())
    (stack,) = cairn.profile.through("do_nanosleep_[k]")

    assert stack.is_marked and stack.calls[-1] == "clock_nanosleep"


def test_every_sample_is_kept_or_counted_as_lost(record, family):
    with driven(family) as target, recording(record, *PERF, "-p", target.pid) as cairn:
        with cairn.stopped():
            target.tell("work 600")
            target.end()
    stats = cairn.profile.stats

    assert stats["lost"] > 0
    assert stats["samples"] + stats["lost"] == pytest.approx(600, rel=0.3)


@pytest.mark.parametrize(
    "options, phrase",
    [(["-F", 49], "s of CPU time"), (["-e", "page-faults", "--period", 1000], "page-faults")],
    ids=["time", "events"],
)
def test_the_summary_tells_what_brief_processes_hide(record, family, options, phrase):
    profile = record(*PERF, *options, "--", family, input="child 1\n" * 400)

    (note,) = [note for note in profile.stats["notes"] if "the samples cover only" in note]
    assert phrase in note and "used no CPU" not in profile.log


def test_a_user_is_told_of_time_in_the_kernel(as_user):
    profile = as_user("--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=30")
    assert "of CPU time: perf misses time in the kernel" in profile.log


def test_events_that_are_all_sampled_get_no_such_note(record, family):
    profile = record(*PERF, "-e", "page-faults", "--period", 1, "--", family, input="child 1\n")
    assert profile.stats["samples"] > 20 and "cover only" not in profile.log


def test_a_cgroup_is_sampled_without_a_bystander(record, family, cgroup):
    with driven(family) as bystander, driven(*inside(cgroup, family, "a;b")) as target:
        with recording(record, *PERF, "--cgroup", cgroup, "--group-by", "command") as cairn:
            bystander.tell("work 60")
            target.tell("work 60")

    assert {stack.process for stack in cairn.profile.stacks} == {f"{family} a:b"}


def test_a_process_that_is_gone_before_its_first_sample_is_read_has_its_name(record, family):
    with driven(family) as target, recording(record, *PERF, "-p", target.pid) as cairn:
        with cairn.stopped():
            target.tell("work 30")
            target.end()

    assert {stack.process for stack in cairn.profile.stacks} == {"family"}


def test_the_last_samples_of_an_exiting_process_are_not_marked(record, family, cgroup):
    with driven(*inside(cgroup, family)) as target:
        with recording(record, *PERF, "-F", 19997, "--cgroup", cgroup) as cairn:
            target.tell(*["child 0"] * 600)

    exiting = cairn.profile.through("do_exit_[k]")
    assert total(exiting) >= 20
    assert not [s for s in exiting if "[incomplete: code in no known mapping]" in s.frames]


def test_too_many_threads_for_the_descriptors_is_an_error(record, family):
    with driven(family) as target:
        target.tell("start-threads 200")
        command = record.command(*PERF, "-p", target.pid)
        result = run("prlimit", "--nofile=256:256", *command, check=False)

    assert result.returncode == 1 and "raise ulimit -Hn" in result.stderr


def test_a_new_worker_attaches_again(record, family):
    with driven(family) as target, recording(record, *PERF, "-p", target.pid) as cairn:
        target.tell("hand-to-child")
        worker = cairn.worker
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: not os.path.exists(f"/proc/{worker}") and is_sampling(cairn.process.pid))
        target.tell("work 60")
        target.end()

    cairn.profile.assert_chain([*MAIN, "serve", "work"])


def test_the_daemon_obeys_its_rules_and_finds_new_cgroups(daemon, shares):
    daemon.capture = "perf"
    daemon.configure("rate = 499", "waits = yes", f"exclude_cgroups = {daemon.cgroup}/b.service")

    def whole_samples():
        return total(s for s in daemon.query().through("work") if s.calls[:4] == MAIN)

    def work_until_stored():
        for unit in ("b.service", "a.service"):
            daemon.work(shares, 1, below=unit)
        return whole_samples() >= 100

    with daemon.running():
        wait_until(work_until_stored)
    profile = daemon.query("--group-by", "unit")

    assert "waits can be recorded only with BPF" in daemon.log
    assert {stack.process for stack in profile.stacks} == {"a.service"}


def test_an_idle_daemon_does_not_sleep_through_a_search_for_cgroups(daemon):
    def timeout_seconds():
        call = pathlib.Path(f"/proc/{worker}/syscall").read_text()
        if call.split()[0] != SYS_PPOLL:
            return None
        with open(f"/proc/{worker}/mem", "rb", buffering=0) as memory:
            whole, part = struct.unpack(
                "qq", os.pread(memory.fileno(), 16, int(call.split()[3], 16))
            )
        return whole + part / 1e9

    def steady_timeout():
        first = timeout_seconds()
        return first == timeout_seconds() and first

    daemon.capture = "perf"
    with daemon.running():
        worker = daemon.worker
        assert wait_until(steady_timeout) <= 1
