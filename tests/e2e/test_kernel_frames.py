"""A sample in the kernel has the user's frames, and then all of the kernel's."""

import re

import pytest

from chains import MAIN, THREAD, assert_only, assert_seen, build_and_sample, starting_with
from chains import is_cut_by_perf, lacks_a_table
from harness import CAPTURE, IS_ARM, total

if IS_ARM:
    SYSTEM_CALL = "el0t_64_sync;el0t_64_sync_handler;el0_svc"
    USER_FAULT, KERNEL_FAULT = "el0t_64_sync;el0t_64_sync_handler;el0_da", "el1h_64_sync"
    INTERRUPT = "el1h_64_irq;el1h_64_irq_handler;"
else:
    SYSTEM_CALL = "entry_SYSCALL_64[^;]*;do_syscall_64"
    USER_FAULT, KERNEL_FAULT = "asm_exc_page_fault;exc_page_fault", "asm_exc_page_fault"
    INTERRUPT = "asm_sysvec_[^;]*;sysvec_"


@pytest.fixture(scope="module")
def profile(bpf, tmp_path_factory):
    return build_and_sample(tmp_path_factory.mktemp("kernel"), "kernel.c", rate=9973)


def count(profile, calls, kernel_pattern):
    """The samples with just these calls, whose kernel frames begin as the pattern says."""
    found = []
    for stack in starting_with(profile, calls):
        kernel = [name[:-4] for name in stack.frames if name.endswith("_[k]")]
        assert all(
            name.endswith("_[k]") for name in stack.frames[len(stack.frames) - len(kernel) :]
        )
        if stack.calls == calls and re.match(kernel_pattern, ";".join(kernel)):
            found.append(stack)
    return total(found)


def test_a_system_call(profile):
    pattern = f"{SYSTEM_CALL};(.*;)?ksys_read;vfs_read;read_zero"
    assert count(profile, [*MAIN, "reads_zeros", "read"], pattern) >= 100


def test_a_page_fault(profile):
    pattern = f"{USER_FAULT};(.*;)?handle_mm_fault"
    assert count(profile, [*MAIN, "faults", "touches"], pattern) >= 20


def test_a_page_fault_in_a_system_call(profile):
    # An Arm kernel's walk passes over the caller of a leaf that took an exception.
    caller = "vfs_read" if IS_ARM else "read_zero"
    pattern = f"{SYSTEM_CALL};.*;{caller};(.*;)?{KERNEL_FAULT};(.*;)?handle_mm_fault"
    assert count(profile, [*MAIN, "faults", "read"], pattern) >= 20


def test_an_interrupt_that_hit_the_kernel(profile):
    pattern = f"{SYSTEM_CALL};(.*;)?{INTERRUPT}.*softirq"
    calls = [[*MAIN, "is_interrupted", name] for name in ("pipe", "close")]
    assert sum(count(profile, chain, pattern) for chain in calls) >= 1


def test_none_is_marked(profile):
    in_stubs = total(stack for stack in profile.stacks if lacks_a_table(stack.calls))
    # A stack that is growing has no page at its pointer yet, and perf then copies nothing.
    cut = total(stack for stack in profile.through("exc_page_fault_[k]") if is_cut_by_perf(stack))

    assert profile.stats["incomplete"] == cut, profile.log
    assert profile.stats["frame_pointer"] <= in_stubs, profile.text


def test_inside_execve_the_old_programs_frames_end_when_its_memory_does(bpf, tmp_path):
    profile = build_and_sample(tmp_path, "execs.c", "-Wl,-z,now")
    chains = [[*root, "runs_again", "execve"] for root in (MAIN, THREAD)]

    assert_seen(profile, *chains)
    assert_only(profile, chains)
    in_execve = [stack for stack in profile.stacks if re.search("sys_execve", stack.line)]
    assert total(stack for stack in in_execve if not stack.calls) >= 10
    # perf cannot tell the end of execve from the new program's first instruction.
    new_program = [["_start"]] if CAPTURE == "perf" else []
    for stack in in_execve:
        assert stack.calls in ([], *chains, *new_program), stack


def test_a_system_call_from_the_entry_code_is_not_taken_for_the_end_of_execve(bpf, tmp_path):
    profile = build_and_sample(tmp_path, "bare.s", "-static", "-nostdlib", rate=9973)

    assert count(profile, ["_start"], SYSTEM_CALL) >= 10
    assert not [stack for stack in profile.stacks if "getppid" in stack.line and not stack.calls]


@pytest.mark.skipif(IS_ARM, reason="the program is x86 assembly")
def test_a_page_fault_is_not_taken_for_a_system_call(bpf, tmp_path):
    profile = build_and_sample(tmp_path, "like_a_system_call.c")

    assert not profile.through("just_before")
    assert count(profile, [*MAIN, "on_own_page"], USER_FAULT) >= 10
