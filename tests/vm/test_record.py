"""Runs the tests of tests/e2e on each kernel.

VM_E2E replaces the lists with pytest's arguments, such as VM_E2E='tests/e2e -k signal'.
"""

import os
import shlex

import pytest

from checkout import PYTEST, WITH_NEW_CLANG, run_in_checkout
from guest import ALL_KERNELS, OLD_KERNEL
from harness import ROOT


def selection(name):
    lines = (ROOT / "tests" / "vm" / name).read_text().splitlines()
    chosen = [f"tests/e2e/{line}" for line in lines if line and not line.startswith("#")]
    return shlex.join(shlex.split(os.environ.get("VM_E2E", "")) or chosen)


@pytest.mark.parametrize("kernel", ALL_KERNELS)
def test_the_end_to_end_tests_pass(kernel):
    if kernel == OLD_KERNEL:
        script = f"CAIRN_TEST_CAPTURE=perf {PYTEST} {selection('record-tests-without-bpf.txt')}"
    else:
        script = f"{PYTEST} {selection('record-tests.txt')}\n{WITH_NEW_CLANG}"
    if run_in_checkout(kernel, script) != 0:
        pytest.fail("see the captured output", pytrace=False)


def test_a_kernel_that_shares_perfs_header_is_asked_for_no_build_ids():
    """The guests with all updates have the fix, and so cannot show the fault."""
    script = f"""
        strace -f -v -o $TMPDIR/calls -e perf_event_open $CAIRN record -o /dev/null -- true
        grep CPU_CLOCK $TMPDIR/calls | grep -q build_id=0
        {PYTEST} tests/e2e/test_beside_perf.py tests/e2e/test_containers.py -k 'beside or overlayfs'
    """
    if run_in_checkout("6.1-frozen", script) != 0:
        pytest.fail("see the captured output", pytrace=False)
