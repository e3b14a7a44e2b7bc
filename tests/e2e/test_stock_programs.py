"""Whole stacks from programs as Debian ships them, with no option."""

import subprocess
import xml.etree.ElementTree

import pytest

from chains import is_cut_by_perf
from harness import CAPTURE, is_sampling, lost_by_cairn, run, running, total, wait_until
from stock_programs import NAMES, reaches_root, waiting_program

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
# SHA-512, up to half of the run, needs the red zone. Compilers have deep frames with unused pages.
CUT_BY_PERF = {"openssl": 0.7, "clang++": 0.1, "g++": 0.1}


@pytest.mark.parametrize("name", NAMES)
def test_stacks_reach_their_root_and_flamegraph_reads_them(record, tmp_path, name):
    with waiting_program(name, tmp_path) as (pid, work):
        # These are native stacks. A Python that starts meanwhile has its first few marked.
        with running(
            *record.command("--no-runtimes", "-p", pid), stderr=subprocess.DEVNULL
        ) as cairn:
            wait_until(lambda: is_sampling(cairn.pid))
            work()
            assert cairn.wait() == 0
    profile = record.read()

    user = [stack for stack in profile.stacks if stack.calls]
    whole = [stack for stack in user if reaches_root(stack.calls) and not stack.is_marked]
    assert total(user) >= 200
    cut = list(filter(is_cut_by_perf, user))
    assert total(whole + cut) >= 0.99 * total(user), set(user) - set(whole + cut)
    assert total(cut) <= CUT_BY_PERF.get(name, 0.02) * total(user), cut
    # perf's ring holds a quarter of a second.
    assert lost_by_cairn(profile.stats) <= (total(user) / 10 if CAPTURE == "perf" else 0)

    graph = run("perl", FLAMEGRAPH, record.folded)
    assert graph.stderr == ""
    titles = [title.text for title in xml.etree.ElementTree.fromstring(graph.stdout).iter()]
    assert f"all ({total(profile.stacks):,} samples, 100%)" in titles


def test_kernel_frames_follow_the_user_frames(record):
    profile = record("--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")

    stacks = profile.through("vfs_read_[k]")
    assert total(stacks) >= 20
    for stack in stacks:
        kernel = [name.endswith("_[k]") for name in stack.frames]
        assert reaches_root(stack.calls) and "read" in stack.calls[-1]
        assert kernel == sorted(kernel)


def test_no_kernel_keeps_the_samples(record):
    command = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100"]
    profile = record("--no-kernel", "--", *command)

    assert "_[k]" not in profile.text
    assert total(s for s in profile.stacks if s.calls and "read" in s.calls[-1]) >= 20


def test_the_summary_says_that_an_interpreter_shows_c_frames(record):
    log = record("--", "perl", "-e", "$i++ while (times)[0] < 0.2").log

    assert "Perl is an interpreter: its stacks show C frames\n" in log
