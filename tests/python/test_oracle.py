"""A short run of the oracle, and that it notices each way in which a stack can be falsified."""

import re

import pytest

from interpreters import VARIANTS, interpreter
from judge import JIT_CODE, LOOP, parse_python
from trial import Trial
from verdicts import assert_judge_notices, kernel_frame_misplaced, native_name, places, replaced
from verdicts import swapped, with_line_moved

# The fixtures of the end-to-end tests.
pytest_plugins = ["conftest"]

SAMPLES = 10000


@pytest.fixture(scope="module")
def trials(bpf, tmp_path_factory):
    done = {}

    def trial_of(variant):
        if variant not in done:
            python, directory = interpreter(), tmp_path_factory.mktemp(variant)
            command = python.command(variant, directory)
            if not command:
                pytest.skip(f"this Python has no variant '{variant}'")
            done[variant] = Trial(python, variant, command, variant, SAMPLES, directory)
        return done[variant]

    return trial_of


@pytest.mark.parametrize("variant", VARIANTS)
def test_no_stack_is_wrong_and_nearly_all_are_right(trials, variant):
    trial = trials(variant)

    assert not list(trial.failures()), "\n".join(trial.tally.details(examples=3))


def callers(frames):
    return places(frames, r"_\[j\]$")[:-1]


# Each of these yields false versions of a true stack.


def caller_dropped(frames):
    # Inside a recursion that has not reached its end, one level fewer is true as well.
    names = [frame.split()[0] for frame in frames]
    return (replaced(frames, i) for i in callers(frames) if names.count(names[i]) == 1)


def level_of_recursion_dropped(frames):
    if places(frames, "^bridge_work"):
        repeated = [i for i in callers(frames) if frames.count(frames[i]) > 1]
        yield from (replaced(frames, i) for i in repeated[:1])


def leaf_dropped(frames):
    if places(frames, "^bridge_work"):
        yield replaced(frames, places(frames, r"_\[j\]$")[-1])


def all_python_dropped(frames):
    if places(frames, "^(bridge_holding|Py_RunMain)"):
        yield [frame for frame in frames if not parse_python(frame)]


def frames_swapped(frames):
    pairs = zip(callers(frames), callers(frames)[1:])
    return (swapped(frames, a, b) for a, b in pairs if frames[a] != frames[b])


def caller_left_as_the_loop(frames):
    return (replaced(frames, i, LOOP) for i in callers(frames))


def line_off_by_one(frames):
    return (with_line_moved(frames, i, step) for i in callers(frames)[-2:] for step in (-1, 1))


def line_missing(frames):
    return (replaced(frames, i, re.sub(r":\d+", "", frames[i])) for i in callers(frames)[-1:])


def line_of_leaf_elsewhere(frames):
    if places(frames[-1:], r":\d+\)_\[j\]$"):
        yield with_line_moved(frames, len(frames) - 1, 1000)


def stale_name(frames):
    return (
        replaced(frames, i, frames[i].replace("short", "brief"))
        for i in places(frames, r"short \(two")
    )


def stale_file(frames):
    for i in places(frames, r"\(two\.py"):
        yield replaced(frames, i, frames[i].replace("two.py", "one.py"))


def stale_line_table(frames):
    return (with_line_moved(frames, i, -3) for i in places(frames, r"brief \(two\.py:6"))


def c_frame_misplaced(frames):
    for i in places(frames, "^bridge_(holding|releasing|work)"):
        if earlier := places(frames[:i], r"_\[j\]$"):
            yield swapped(frames, earlier[-1], i)


def c_frame_dropped(frames):
    last = max(places(frames, r"_\[j\]$"), default=0)
    return (replaced(frames, i) for i in range(last) if native_name(frames[i]) == "bridge_holding")


def trampoline_left(frames):
    return (replaced(frames, i, JIT_CODE, frames[i]) for i in callers(frames)[:1])


FALSIFIERS = [
    *(caller_dropped, level_of_recursion_dropped, leaf_dropped, all_python_dropped),
    *(frames_swapped, caller_left_as_the_loop, trampoline_left),
    *(line_off_by_one, line_missing, line_of_leaf_elsewhere),
    *(stale_name, stale_file, stale_line_table),
    *(c_frame_misplaced, c_frame_dropped, kernel_frame_misplaced),
]


@pytest.mark.parametrize("falsify", FALSIFIERS)
def test_a_falsified_stack_is_wrong(trials, falsify):
    trial = trials("plain")

    assert_judge_notices(trial.judge, trial.profile.stacks, falsify)
