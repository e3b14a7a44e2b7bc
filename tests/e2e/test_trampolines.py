"""The trampolines through which Python calls each function with -X perf."""

import pytest

from chains import MAIN, assert_whole, build_and_sample
from harness import IS_ARM, LIBC_START, run, total
from test_runtimes import sample_runtime


@pytest.mark.skipif(IS_ARM, reason="there they have a frame record")
@pytest.mark.parametrize("stride", [11, 16, 272], ids=["3.12", "3.13", "3.13 with a jitdump"])
def test_each_instruction_of_one_has_its_caller(bpf, tmp_path, stride):
    profile = build_and_sample(tmp_path, "trampolines.c", arguments=[stride])
    trampoline = [*MAIN, "calls_function", "[jit]_[j]"]

    assert_whole(profile, [*trampoline, "evaluates"])
    assert any(stack.calls == trampoline for stack in profile.stacks)


def test_a_real_python_is_whole(bpf, tmp_path):
    if run("python3", "-c", "import sys; sys.activate_stack_trampoline", check=False).returncode:
        pytest.skip("-X perf needs Python 3.12, which test-newer-runtimes installs")
    program = "import time\nwhile time.process_time() < 0.3: sum(i for i in range(99))"
    profile = sample_runtime(
        tmp_path, "python3", "-X", "perf", "-c", program, options=["--no-runtimes"]
    )
    stacks = [stack for stack in profile.stacks if any("py::" in name for name in stack.calls)]

    assert total(stacks) >= 100
    assert all(stack.calls[: len(LIBC_START)] == LIBC_START for stack in stacks), profile.text
