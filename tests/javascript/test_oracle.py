"""A short run of the oracle, and that it notices each way in which a stack can be falsified."""

import functools
import re

import pytest

from judge import ESTIMATED
from nodes import node
from trial import VARIANTS, Trial, obstacle
from verdicts import assert_judge_notices, kernel_frame_misplaced, places, replaced, swapped
from verdicts import with_line_moved

pytest_plugins = ["conftest"]

SAMPLES = 1000
OF_GRAPH = r"\(graph\d\.js"


@pytest.fixture(scope="module")
def trials(bpf, tmp_path_factory):
    @functools.cache
    def trial_of(name):
        if reason := obstacle(node(), VARIANTS[name]):
            pytest.skip(reason)
        return Trial(node(), "tests", VARIANTS[name], SAMPLES, tmp_path_factory.mktemp("graph"))

    return trial_of


@pytest.mark.parametrize("variant", VARIANTS)
def test_no_stack_is_wrong_and_nearly_all_are_right(trials, variant):
    trial = trials(variant)
    failures = list(trial.failures())

    assert not failures, "\n".join([*failures, *trial.tally.details(examples=3)])


def callers(frames):
    """The functions of the graph that call the next frame, which is another such."""
    ours = places(frames, OF_GRAPH)
    return [index for index in ours if index + 1 in ours]


def callers_outside_recursion(frames):
    """Inside a recursion that has not reached its end, a level more or fewer is true as well."""
    names = [frame.partition(" (")[0] for frame in frames]
    return [index for index in callers(frames) if names.count(names[index]) == 1]


def each_edited(frames, indices, pattern, replacement):
    return (replaced(frames, i, re.sub(pattern, replacement, frames[i])) for i in indices)


def before_callee(frames, pattern):
    """The frames that match, and lie on the way to a function of the graph."""
    return places(frames[: max(places(frames, OF_GRAPH), default=0)], pattern)


# Each of these yields false versions of a true stack.


def caller_dropped_or_doubled(frames):
    for i in callers_outside_recursion(frames):
        yield from (replaced(frames, i), replaced(frames, i, frames[i], frames[i]))


def level_of_recursion_dropped_or_added(frames):
    if places(frames, r"^\[builtin: set\]") and not places(frames, "graph_driver"):
        for i in [i for i in callers(frames) if frames[i] == frames[i + 1]][:1]:
            yield from (replaced(frames, i), replaced(frames, i, frames[i], frames[i]))


def innermost_function_dropped(frames):
    copies = places(frames, r"^\[builtin: set\]")
    return (replaced(frames, i - 1) for i in copies if i - 1 in places(frames, OF_GRAPH))


def all_javascript_dropped(frames):
    yield [frame for frame in frames if not frame.endswith("_[j]")]


def root_dropped(frames):
    return (frames[i:] for i in places(frames, r"^(processImmediate|main) .*_\[j\]"))


def frames_swapped(frames):
    return (swapped(frames, i, i + 1) for i in callers_outside_recursion(frames))


def function_left_unnamed(frames):
    names = ["[jit]_[j]", "[unknown]_[j]", "[unknown]"]
    return (replaced(frames, i, name) for i in places(frames, OF_GRAPH)[-2:] for name in names)


def name_of_another_function(frames):
    return each_edited(frames, callers(frames), r"^[^(]*", "f9999 ")


def file_of_another_function(frames):
    return each_edited(frames, places(frames, r"\(graph1\.js"), "graph1", "graph2")


def line_off_by_one(frames):
    return (with_line_moved(frames, i, step) for i in callers(frames)[-2:] for step in (-1, 1))


def line_missing(frames):
    return each_edited(frames, places(frames, OF_GRAPH), r":~?\d+\)", ")")


def line_of_leaf_elsewhere(frames):
    return (with_line_moved(frames, i, 1000) for i in places(frames, OF_GRAPH)[-1:])


def line_of_caller_estimated(frames):
    return each_edited(frames, callers(frames), ":", ":~")


def trampoline_left(frames):
    names = ["Builtins_InterpreterEntryTrampoline", "[builtin]"]
    return (replaced(frames, i, frames[i], name) for i in callers(frames)[-1:] for name in names)


def builtin_dropped(frames):
    return (replaced(frames, i) for i in before_callee(frames, r"^\[builtin: "))


def builtin_made_up(frames):
    for i in callers(frames)[-1:]:
        yield replaced(frames, i, frames[i], "[builtin: map]")
        yield [*frames[: i + 1], "[builtin: filter]"]


def native_frames_dropped(frames):
    for i in before_callee(frames, "Builtin_JsonParse|MicrotaskQueue::RunMicrotasks")[:1]:
        caller, callee = places(frames[:i], OF_GRAPH)[-1], i + places(frames[i:], OF_GRAPH)[0]
        yield [*frames[: caller + 1], *frames[callee:]]


def native_frame_misplaced(frames):
    for i in before_callee(frames, "MicrotaskQueue::RunMicrotasks")[:1]:
        yield swapped(frames, places(frames[:i], OF_GRAPH)[-1], i)


def driver_called_from_elsewhere(frames):
    return ([*frames[: i + 1], "disturb (graph_driver.js:1)_[j]"] for i in callers(frames))


def estimate_of_nothing(frames):
    return (replaced(frames, i, frames[i], ESTIMATED) for i in places(frames, r"_\[j\]$")[-1:])


def estimate_spans_a_builtin(frames):
    for i in before_callee(frames, r"^\[builtin: "):
        if i - 2 in callers(frames):
            yield replaced(frames, i - 1, ESTIMATED, frames[i - 1])


def estimate_skips_a_function(frames):
    inner = [i for i in callers_outside_recursion(frames) if i - 1 in callers(frames)]
    return ([*frames[:i], ESTIMATED, frames[i + 1]] for i in inner)


FALSIFIERS = [
    *(caller_dropped_or_doubled, level_of_recursion_dropped_or_added, innermost_function_dropped),
    *(all_javascript_dropped, root_dropped, frames_swapped, function_left_unnamed),
    *(name_of_another_function, file_of_another_function),
    *(line_off_by_one, line_missing, line_of_leaf_elsewhere, line_of_caller_estimated),
    *(trampoline_left, builtin_dropped, builtin_made_up, driver_called_from_elsewhere),
    *(native_frames_dropped, native_frame_misplaced, kernel_frame_misplaced),
    *(estimate_of_nothing, estimate_spans_a_builtin, estimate_skips_a_function),
]


@pytest.mark.parametrize("falsify", FALSIFIERS)
def test_a_falsified_stack_is_wrong(trials, falsify):
    if node().is_stripped and falsify in (native_frames_dropped, native_frame_misplaced):
        pytest.skip("it finds the frames by their symbols")
    trial = trials("sparkplug")
    wrong = {stack for stack, _ in trial.tally.wrong}

    assert_judge_notices(trial.judge, [s for s in trial.stacks if s not in wrong], falsify)


def test_a_mark_does_not_excuse_a_lent_name(trials):
    trial = trials("sparkplug")
    deepest = max(trial.stacks, key=lambda stack: len(places(stack.frames, OF_GRAPH))).frames
    outer, *_, inner = (deepest[i] for i in places(deepest, OF_GRAPH))

    assert trial.judge.is_part_of_a_path([outer, "[unknown]_[j]", inner])
    assert not trial.judge.is_part_of_a_path([inner, "[unknown]_[j]", outer])
