"""Code that runs on a stack of its own, or shares one: its stack ends where it really began."""

import glob
import shutil

import pytest

from chains import (
    FRAME_POINTERS,
    MAIN,
    SOURCES,
    assert_only,
    assert_seen,
    assert_whole,
    needs_bpf,
    run_other_compiler,
    sample,
)
from harness import CAPTURE, IS_ARM, build, run, total

pytestmark = pytest.mark.skipif(IS_ARM, reason="the programs are for x86-64")


@pytest.fixture(scope="module")
def coroutines(bpf, tmp_path_factory):
    boost = glob.glob("/usr/lib/x86_64-linux-gnu/libboost_context.so.*")[0]
    output = tmp_path_factory.mktemp("coroutines") / "coroutines"
    return build(output, SOURCES / "coroutines.c", FRAME_POINTERS, boost)


def test_a_greenlet_ends_at_its_own_first_frame(bpf, tmp_path):
    profile = sample(tmp_path, "--no-runtimes", "--", "/usr/bin/python3", SOURCES / "greenlets.py")
    first = "greenlet::UserGreenlet::inner_bootstrap"

    assert_seen(profile, [first], at_least=200)
    assert all(stack.calls[0] == first for stack in profile.through(first)), profile.text
    assert "wrong unwind data" not in profile.text


def test_a_fiber_of_boost_ends_at_its_entry(coroutines, tmp_path):
    profile = sample(tmp_path, "--", coroutines, "boost")

    assert_whole(profile, ["make_fcontext", "entry", "work"], watched=["work"])


@needs_bpf("perf does not tell a fiber's stack from the thread's")
def test_a_fiber_that_returns_to_zero_is_whole_but_not_called_exact(coroutines, tmp_path):
    profile = sample(tmp_path, "--", coroutines, "zero")

    assert_whole(profile, ["entry", "work"], watched=["work"])
    assert profile.stats["frame_pointer"] >= total(profile.through("work"))


def test_a_fiber_is_not_joined_to_the_frames_that_made_it(coroutines, tmp_path):
    profile = sample(tmp_path, "--", coroutines, "inherit")
    own = ["[incomplete: no unwind data in coroutines]", "launches", "entry", "work"]

    assert_seen(profile, own, at_least=total(profile.through("work")) or 1)


def chains_from_perf(directory, *command):
    """Each stack of `perf record -g`, from the root."""
    data = directory / "perf.data"
    run("perf", "record", "-q", "-g", "-e", "cpu-clock:u", "-F", 999, "-o", data, *command)
    stacks = run("perf", "script", "-i", data, "-F", "ip,sym").stdout.strip().split("\n\n")
    return [[line.split()[-1] for line in reversed(stack.strip().splitlines())] for stack in stacks]


def test_frame_pointers_are_followed_from_stack_to_stack_as_by_perf(coroutines, tmp_path):
    profile = sample(tmp_path, "--", coroutines, "ocaml")
    fiber = ["main", "on_stack", "like_ocaml", "in_fiber"]
    chains = [[*fiber, "work"], [*fiber, "on_stack", "back_in_c", "work"]]

    by_perf = chains_from_perf(tmp_path, coroutines, "ocaml")
    assert all(any(stack[-len(chain) :] == chain for stack in by_perf) for chain in chains)
    for chain in chains:
        found = [stack for stack in profile.stacks if stack.calls[-len(chain) :] == chain]
        assert total(found) >= 50, profile.text
    whole = [MAIN[:-1] + chain for chain in chains]
    assert_only(profile, whole, watched=["work"])
    assert CAPTURE == "perf" or not any(stack.is_marked for stack in profile.through("work"))


def test_the_collector_of_ocaml_has_its_callers(bpf, tmp_path):
    shutil.copy(SOURCES / "collects.ml", tmp_path)
    run_other_compiler("ocamlopt", "-g", "-o", "collects", "collects.ml", cwd=tmp_path)
    stacks = sample(tmp_path, "--", tmp_path / "collects").through("caml_call_gc")

    assert total(stacks) >= 100
    for stack in stacks:
        assert {"main", "caml_program"} <= set(stack.calls), stack
        assert CAPTURE == "perf" or not stack.is_marked, stack
