"""i386 processes on an x86-64 host: sampled, paused, and dumped."""

import os
import pathlib
import re

import pytest

from chains import FRAME_POINTERS, NO_TABLES, SOURCES, assert_only, assert_seen, sample
from chains import assert_storm_is_true
from harness import CAIRN, Profile, build, run, running, wait_until
from stack_report import calls, report_of
from test_stack_core import dump

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="i386 code runs on x86-64")

# Debian's 32-bit C library has no debug file, so its own functions have no names.
MAIN = ["_start", "__libc_start_main", "libc", "main"]
THREAD = ["libc", "libc"]
OLD_HANDLER = ["interrupted", "__kernel_sigreturn", "on_signal", "work"]
NEW_HANDLER = ["interrupted", "__kernel_rt_sigreturn", "on_signal", "work"]
ON_MAIN_STACK = [
    [*MAIN, "old_frame", *OLD_HANDLER],
    [*MAIN, "new_frame", *NEW_HANDLER],
    [*MAIN, "calls_kernel", "getppid", "__kernel_vsyscall"],
    [*MAIN, "calls_stub"],
    [*MAIN, "calls_thunk", "uses_global"],
]
ELSEWHERE = [
    [*MAIN, "old_alternate", *OLD_HANDLER],
    [*MAIN, "new_alternate", *NEW_HANDLER],
    [*THREAD, "large_frame", "work"],
]
WATCHED = ["work", "getppid", "uses_global", "calls_stub"]


def with_plain_libc(text):
    return re.sub(r"\[libc\.so\.6\+0x\w+\]", "libc", text)


def build_i386(directory, source, *flags):
    # The kernel's headers serve both modes, but only gcc-multilib shows them to this one.
    flags += ("-idirafter", "/usr/include/x86_64-linux-gnu")
    program = build(directory / "program", source, "-m32", "-fno-builtin", "-pthread", *flags)
    try:
        run("/lib/ld-linux.so.2", "--verify", program, check=False)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    return program


def record(directory, program, *options, **settings):
    profile = sample(directory, *options, "--", program, **settings)
    return Profile(with_plain_libc(profile.text), profile.stats, profile.log)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_i386(tmp_path_factory.mktemp("i386"), SOURCES / "i386.c")


def test_handlers_threads_and_the_vdso(bpf, tmp_path, program):
    profile = record(tmp_path, program)

    assert_seen(profile, *ON_MAIN_STACK, *ELSEWHERE)
    assert_only(profile, ON_MAIN_STACK + ELSEWHERE, watched=WATCHED)
    assert profile.stats["exact"] >= 0.98 * (profile.stats["exact"] + profile.stats["incomplete"])
    for stack in profile.through("toascii@plt"):
        assert stack.calls == [*MAIN, "calls_stub", "toascii@plt"]


def test_through_perf_a_page_fault_is_not_taken_for_a_system_call(bpf, tmp_path):
    program = build_i386(tmp_path, SOURCES / "like_a_system_call.c")
    profile = record(tmp_path, program, "--capture", "perf")

    assert not profile.through("just_before")
    assert_seen(profile, [*MAIN, "on_own_page"])


def test_a_storm_of_signals(bpf, tmp_path):
    program = build_i386(tmp_path, SOURCES / "signal_storm.c", "-Wl,-z,now")

    assert_storm_is_true(
        record(tmp_path, program, rate=9973),
        [*MAIN, "sends", "kill", "__kernel_vsyscall", "__kernel_sigreturn", "on_signal"],
        [*MAIN, "traps", "__kernel_rt_sigreturn", "on_trap"],
    )


def test_frame_pointers_stand_in_for_tables(bpf, tmp_path):
    program = build_i386(tmp_path, SOURCES / "i386.c", FRAME_POINTERS, *NO_TABLES)
    profile = record(tmp_path, program)

    assert_seen(profile, *ON_MAIN_STACK, *ELSEWHERE)
    assert_only(profile, ON_MAIN_STACK + ELSEWHERE, watched=WATCHED)
    assert profile.stats["frame_pointer"] > profile.stats["exact"]


def test_perf_capture_marks_what_lies_outside_its_copy(bpf, tmp_path, program):
    # Each sample takes 64 KiB of the ring, so a higher rate would lose some on a busy machine.
    profile = record(tmp_path, program, "--capture", "perf", rate=499)

    assert_seen(profile, *ON_MAIN_STACK, at_least=3)
    assert_only(profile, ON_MAIN_STACK, ELSEWHERE, watched=WATCHED)
    # The vDSO's entry point is no root.
    assert not [stack for stack in profile.stacks if stack.calls[:1] == ["__kernel_vsyscall"]]


@pytest.mark.parametrize("capture", ["bpf", "perf"])
def test_the_chain_has_words_of_32_bits(bpf, tmp_path, capture):
    program = build_i386(tmp_path, SOURCES / "chain.c", FRAME_POINTERS)
    profile = record(tmp_path, program, "--unwind", "fp", "--capture", capture)

    mark = "[incomplete: no frame pointer in libc.so.6]"
    assert_seen(profile, [mark, "libc", "main", "outer", *["middle"] * 20, "inner"], at_least=100)


@pytest.mark.parametrize("flags", ["-pie", "-fno-pie -no-pie", "-fcf-protection -Wl,-z,ibtplt"])
def test_a_stub_has_the_name_of_its_target(tmp_path, flags):
    program = build_i386(tmp_path, SOURCES / "i386.c", *flags.split())
    listing = run("objdump", "--disassemble", program).stdout
    stubs = dict(re.findall(r"^(\w+) <(\w+@plt)>:", listing, re.M))

    lines = run(CAIRN, "symbolize", "-e", program, *(f"0x{start}" for start in stubs)).stdout
    assert re.findall(r"\w+@plt", lines) == list(stubs.values())
    assert "toascii@plt" in stubs.values()


def chains_of(report):
    assert {group["verdict"] for group in report["stacks"]} == {"exact"}
    return [list(map(with_plain_libc, calls(group)))[::-1] for group in report["stacks"]]


def threads_in_calls(pid):
    """The number of each thread's system call."""
    tasks = pathlib.Path(f"/proc/{pid}/task").iterdir()
    return sorted((task / "syscall").read_text().split()[0] for task in tasks)


def test_a_running_process(program):
    futex, pause = "240", "29"
    with running(program, "wait") as process:
        wait_until(lambda: threads_in_calls(process.pid) == [futex, pause])
        first, second = sorted(chains_of(report_of("-p", process.pid)))

    assert first[:5] == [*MAIN, "pthread_join"] and first[-1] == "__kernel_vsyscall"
    assert second == [*THREAD, "large_frame", "pause", "__kernel_vsyscall"]


@pytest.mark.parametrize(
    "arguments, chain",
    [
        (["null"], [*MAIN, "outer", "fail"]),
        (["abort", "thread"], [*THREAD, "outer", "fail", "abort", "raise"]),
        (["null", "handled"], [*MAIN, "outer", "fail", "__kernel_sigreturn", "on_fault", "abort"]),
    ],
)
def test_a_core(tmp_path, arguments, chain):
    program = build_i386(tmp_path, "crashes.c")
    crashed, *others = chains_of(report_of("--core", dump(tmp_path / "dump", program, *arguments)))

    assert crashed[: len(chain)] == chain
    assert any(other[:3] == [*THREAD, "park"] for other in others)
