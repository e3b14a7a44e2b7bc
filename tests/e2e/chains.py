"""Samples programs whose call chains are known, and judges every stack against those."""

import os
import re
import warnings

import pytest

from harness import (
    CAPTURE,
    CLONE,
    FIXTURES,
    IS_ARM,
    LIBC_START,
    Recorder,
    build,
    lost_by_cairn,
    run,
    total,
)

SOURCES = FIXTURES / "stacks"
ASSEMBLY = SOURCES / "aarch64" if IS_ARM else SOURCES
MAIN = [*LIBC_START, "main"]
THREAD = [CLONE, "start_thread"]
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
FRAME_POINTERS = "-fno-omit-frame-pointer"
READS_CLOCK_OFTEN = "-DSPINS_PER_CLOCK_READ=400"
# The compiler's start files have no CFI, so a step out of them cannot be exact.
WITHOUT_TABLES = {"_init", "_fini", "frame_dummy", "__do_global_dtors_aux"}
WITHOUT_TABLES |= {"register_tm_clones", "deregister_tm_clones", "call_weak_fn"}
WITHOUT_TABLES |= {"__kernel_clock_gettime"} if IS_ARM else set()  # Nor has Arm's vDSO.
PERF_COPY = "[incomplete: callers are outside perf's copy of the stack]"
# A prime, so that samples do not keep step with the kernel's tick.
RATE = 3989
MAX_TRIES = 4
# Through perf, a parent's part of a period is lost with each brief child before Linux 6.12.
PERF_MISSES_PARENTS = list(map(int, re.findall(r"\d+", os.uname().release)[:2])) < [6, 12]


class FellBehind(UserWarning):
    """A recording lost samples or stack bytes. pytest lists each of these in its summary."""


def needs_bpf(reason):
    return pytest.mark.skipif(CAPTURE == "perf", reason=reason)


def lacks_a_table(calls):
    return not WITHOUT_TABLES.isdisjoint(calls)


def is_cut_by_perf(stack):
    return CAPTURE == "perf" and stack.calls[:1] in ([PERF_COPY], ["[incomplete: stack too deep]"])


def is_in_signal_switch(stack):
    """The kernel had set one of the PC and SP, and not the other, to enter or leave a handler."""
    return stack.frames[0].startswith("[incomplete: switching stacks") and any(
        re.search(r"(sigreturn|do_signal\w*|do_notify_resume)_\[k\]", name) for name in stack.frames
    )


def assert_storm_is_true(profile, *chains):
    """Whole stacks follow the chains, and only the kernel's own switches are marked."""
    watched = {name for chain in chains for name in chain[chain.index("main") + 1 :]}
    watched.discard("__kernel_vsyscall")  # The clock goes through it too.
    switching = list(filter(is_in_signal_switch, profile.stacks))

    assert_seen(profile, *chains)
    assert total(switching) <= total(profile.stacks) / 200, profile.log
    profile.stacks = [stack for stack in profile.stacks if stack not in switching]
    assert_only(profile, chains, watched=watched)


def sample(directory, *arguments, rate=RATE, **options):
    """Records on one CPU, where cairn comes before its target, so that it does not fall behind."""
    cpus = sorted(os.sched_getaffinity(0))
    prefix = ["taskset", "-c", cpus[os.getpid() % len(cpus)]]
    # cairn can still fall behind while it waits for the disk, and large stacks then fill the ring.
    for attempt in range(1, MAX_TRIES + 1):
        profile = Recorder(directory)(
            "-F", rate, *arguments, prefix=prefix, cwd=directory, **options
        )
        samples, bare = profile.stats["samples"], profile.stats["without_stack_bytes"]
        lost = lost_by_cairn(profile.stats)
        is_usable = bare == 0 and lost <= samples / 10
        if lost or bare:
            warnings.warn(
                f"try {attempt} of {MAX_TRIES} is {'accepted' if is_usable else 'thrown away'}:"
                f" {samples} samples, {lost} lost, {bare} without stack bytes",
                FellBehind,
                stacklevel=2,
            )
        if is_usable:
            return profile
    raise AssertionError(f"cairn keeps falling behind\n{profile.log}")


def build_and_sample(directory, source, *flags, arguments=(), compiler="gcc", **options):
    folder = ASSEMBLY if source.endswith(".s") else SOURCES
    program = build(directory / source.split(".")[0], folder / source, *flags, compiler=compiler)
    return sample(directory, "--", program, *arguments, **options)


def run_other_compiler(*command, **options):
    """These have an environment of their own, since they bring another gcc."""
    if "OTHER_COMPILERS" not in os.environ:
        pytest.skip(f"only test-newer-runtimes installs {command[0]}")
    run("micromamba", "run", "--prefix", os.environ["OTHER_COMPILERS"], *command, **options)


def text_of(calls):
    return ";" + ";".join(calls) + ";"


def starting_with(profile, chain):
    return [stack for stack in profile.stacks if stack.calls[: len(chain)] == chain]


def assert_seen(profile, *chains, at_least=10):
    """Each chain is the root's end of enough samples. A chain may begin with a mark."""
    for chain in chains:
        assert total(starting_with(profile, chain)) >= at_least, f"{chain}\n{profile.text[:9000]}"


def assert_seen_or_cut(profile, *chains, at_least=10):
    """For chains past perf's limits. Through perf, a mark and the chain's inner end count too."""
    for chain in chains:
        found = starting_with(profile, chain)
        found += [
            stack
            for stack in profile.stacks
            if is_cut_by_perf(stack)
            and chain[-1] in stack.calls
            and text_of(chain).endswith(text_of(stack.up_to(chain[-1])[1:]))
        ]
        assert total(found) >= at_least, f"{chain}\n{profile.text[:9000]}"


def assert_only(profile, whole=(), may_be_marked=(), watched=None):
    """No stack has an invented or a missing frame, up to the innermost function that is watched.

    A stack must be the start of one of the chains. Under a mark it must be a piece of one that may
    be marked. By default all functions of the chains are watched, except for the roots.
    """
    chains = [*whole, *may_be_marked]
    watched = set(watched or {name for chain in chains for name in chain} - {*LIBC_START, *THREAD})
    texts, markable = list(map(text_of, chains)), list(map(text_of, may_be_marked))

    for stack in profile.stacks:
        calls = list(stack.calls)
        while calls and calls[-1] not in watched:
            calls.pop()
        if stack.is_marked and calls:
            piece = text_of(calls[1:])
            assert any(
                piece in text for text in (texts if is_cut_by_perf(stack) else markable)
            ), stack
        elif calls:
            assert any(text.startswith(text_of(calls)) for text in texts), stack


def assert_whole(profile, *chains, watched=None):
    assert_seen(profile, *chains)
    assert_only(profile, whole=chains, watched=watched)
