"""Runs the oracle and the tests of tests/e2e that apply to AArch64, a guest to each part.

The parts named "short" are for CI. VM_E2E replaces them all with pytest's arguments.
"""

import os
import re
import shlex

import pytest

from checkout import BUILD, PYTEST, WITH_NEW_CLANG, run_in_checkout
from guest import ONE_STEADY_CPU
from harness import ROOT, run

# A file, and what pytest's -k is to choose from it.
PARTS = {
    "short end-to-end": {
        "test_calls.py": "fomit",
        "test_signals.py": "fomit or storm",
        "test_kernel_frames.py": "not execve",
        "test_builds.py": "signed or (data_alone and (sframe or pointers))",
        "test_perf.py": "unusual_shapes",
        "test_beside_perf.py": "ordinary",
        "test_static.py": "small or empty_root or notice",
        "test_daemon.py": "keeps_who_and_when",
        "test_stack.py": "every_thread_has or kernel_frames or only_the_running",
        "test_stack_core.py": "crash_first",
        "test_symbolize.py": "signal_struck",
        "test_check.py": "those_of_readelf",
        "test_python.py": "traceback and forked",
        "test_heap.py": "exact and glibc and not static",
    },
    "hard cases": {
        "test_calls.py": "not fomit and not retpoline and not ibt",
        "test_signals.py": "not fomit and not storm",
        "test_kernel_frames.py": "execve",
        "test_large_stacks.py": "another or no_other or past_the_limit",
        "test_builds.py": "pages",
        "test_waits.py": "from_before_the_run",
    },
    "python": {
        "test_python.py": "traceback or plumbing or did_not_start",
        "test_python_names.py": "freed or any_script",
        "test_python_processes.py": "(until_it_is_known or attaching) and not linked",
        "test_python_stack.py": "sleep_and_run or not_woken",
    },
    "go": {"test_go.py": "plain or each_other or switch_to_c"},
}


def selection(part):
    files = [f"tests/e2e/{name}" for name in part]
    return [*files, "-k", " or ".join(f"({name} and ({part[name]}))" for name in part)]


# The oracle builds its programs beside itself, and the checkout is read-only.
WITH_ORACLE = (
    f"mkdir $TMPDIR/oracle; cp {os.environ['ORACLE_BUILD']}/oracle* $TMPDIR/oracle\n"
    "export ORACLE_BUILD=$TMPDIR/oracle\n"
)
JAVA_HOME = BUILD / "java"
JAVA_TESTS = [
    "test_oracle.py::test_no_stack_is_wrong_and_nearly_all_are_right[interpreter]",
    "test_oracle.py::test_no_stack_is_wrong_and_nearly_all_are_right[C1]",
    "test_oracle.py::test_no_stack_is_wrong_and_nearly_all_are_right[mixed]",
    "test_modes.py::test_stack_shows_threads_that_sleep_and_run[interpreted-as it is]",
    "test_modes.py::test_stack_shows_threads_that_sleep_and_run[C2-as it is]",
]
NODE_TEST = "test_frames.py::test_javascript_builtins_c_and_the_kernel_are_in_one_order[turbofan]"
SCRIPTS = {
    "java": f"CAIRN_TEST_JDK={JAVA_HOME} {PYTEST} "
    + shlex.join(f"tests/java/{test}" for test in JAVA_TESTS),
    "whole oracle": f"{WITH_ORACLE}python3 -B -m host_tools tests/oracle/run.py",
    "short oracle": f"{WITH_ORACLE}{PYTEST} tests/oracle",
    "short with a new clang": WITH_NEW_CLANG,
    # Each of CI's two workers takes two in a row, so the quickest comes just before the longest.
    "short node": f"{PYTEST} 'tests/javascript/{NODE_TEST}'",
    **{name: f"{PYTEST} {shlex.join(selection(part))}" for name, part in PARTS.items()},
}
if chosen := os.environ.get("VM_E2E"):
    SCRIPTS = {"chosen": f"{PYTEST} {chosen}"}


@pytest.mark.parametrize("part", SCRIPTS)
def test_in_the_guest(kernel, part):
    if part == "java" and not JAVA_HOME.exists():
        run(ROOT / "tests/vm/arm64/fetch-java", JAVA_HOME, timeout=None)
    # Stepping through a process is far slower with the steady clock.
    cpus = [("-smp", 1)] if "oracle" in part else ONE_STEADY_CPU
    if run_in_checkout(kernel, SCRIPTS[part], cpus) != 0:
        pytest.fail("see the captured output", pytrace=False)


@pytest.mark.parametrize("build", [BUILD, BUILD / "new-clang"], ids=["short", "short, new clang"])
def test_the_only_atomic_instruction_is_one_that_linux_5_15_has(build):
    """That is an addition which returns nothing. The others have a code in their last 4 bytes."""
    listing = run("llvm-objdump", "--disassemble", build / "generated/sampler.o").stdout
    codes = re.findall(r":\t(?:c3|db)(?: \w\w){3}((?: \w\w){4})", listing)

    assert set(codes) == {" 00 00 00 00"}
