"""A short run of the oracle, and that it notices each way in which a stack can be falsified."""

import functools
import re

import pytest

from harness import Stack
from jdks import jdk
from judge import ESTIMATED
from trial import VARIANTS, Trial, with_lent_names
from verdicts import assert_judge_notices, kernel_frame_misplaced, places, replaced, swapped
from verdicts import with_line_moved

pytest_plugins = ["java_fixtures"]

SAMPLES = 10000


@pytest.fixture(scope="module")
def trials(bpf, graphs, tmp_path_factory):
    @functools.cache
    def trial_of(name):
        variant = VARIANTS[name]
        if jdk().version < variant.since:
            pytest.skip(f"the variant '{name}' needs JDK {variant.since}")
        graph = graphs(has_generations=variant.has_generations)
        return Trial(graph, variant, SAMPLES, tmp_path_factory.mktemp(name))

    return trial_of


@pytest.mark.parametrize("variant", VARIANTS)
def test_no_stack_is_wrong_and_nearly_all_are_right(trials, variant):
    trial = trials(variant)

    assert not list(trial.failures()), "\n".join(trial.tally.details(examples=3))


def javas(frames):
    return places(frames, r"_\[j\]$")


def callers(frames):
    """The methods of the graph that are certain, and call another such."""
    certain = frames[: frames.index(ESTIMATED)] if ESTIMATED in frames else frames
    ours = places(certain, r"^graph\.")
    return [index for index in ours if index + 1 in ours]


def callers_once(frames):
    """Inside a recursion that has not reached its end, a level more or fewer is true as well."""
    names = [frame.split()[0] for frame in frames]
    return [index for index in callers(frames) if names.count(names[index]) == 1]


def callers_with_lines(frames):
    return [index for index in callers(frames) if "(" in frames[index]]


def edited(frames, index, pattern, replacement):
    return replaced(frames, index, re.sub(pattern, replacement, frames[index]))


# Each of these yields false versions of a true stack.


def caller_dropped(frames):
    return (replaced(frames, i) for i in callers_once(frames))


def caller_doubled(frames):
    return (replaced(frames, i, frames[i], frames[i]) for i in callers_once(frames))


def level_of_recursion_dropped(frames):
    if places(frames, "^bridge_work"):
        repeated = [i for i in callers(frames) if frames.count(frames[i]) > 1]
        yield from (replaced(frames, i) for i in repeated[:1])


def native_method_dropped(frames):
    if places(frames, "^bridge_work"):
        yield replaced(frames, javas(frames)[-1])


def all_java_dropped(frames):
    yield [frame for frame in frames if not frame.endswith("_[j]") and frame != ESTIMATED]


def native_root_dropped(frames):
    yield frames[javas(frames)[0] :]


def frames_swapped(frames):
    return (swapped(frames, i, i + 1) for i in callers(frames) if frames[i] != frames[i + 1])


def caller_left_unnamed(frames):
    return (
        replaced(frames, i, name) for i in callers(frames) for name in ("[jit]_[j]", "[unknown]")
    )


def plumbing_left(frames):
    for i in places(frames, "^bridge_calls_back"):
        if i > javas(frames)[0] and i + 1 in javas(frames):
            yield replaced(frames, i, frames[i], "JavaCalls::call_helper")


def adapter_left(frames):
    return (replaced(frames, i, frames[i], "[stub: I2C/C2I adapters]") for i in callers(frames))


def library_method_made_up(frames):
    return ([*frames[: i + 1], "java.util.Map.get_[j]"] for i in callers(frames))


def method_handle_dropped(frames):
    forms = places(frames, r"^java\.lang\.invoke\.")
    if forms and places(frames[forms[0] :], r"^graph\.") and not places(frames, r"\.reflect\."):
        yield [frame for i, frame in enumerate(frames) if i not in forms]


def number_left_in_a_lambda(frames):
    return (edited(frames, i, "Lambda", "Lambda$7") for i in places(frames, r"\$\$Lambda"))


def address_left_in_a_hidden_class(frames):
    return (edited(frames, i, "MH", "MH/0x00007f12") for i in places(frames, r"LambdaForm\$MH"))


def line_off_by_one(frames):
    last = callers_with_lines(frames)[-2:]
    return (with_line_moved(frames, i, step) for i in last for step in (-1, 1))


def line_missing(frames):
    return (edited(frames, i, r" \(.*\)", "") for i in callers_with_lines(frames))


def line_of_leaf_elsewhere(frames):
    if places(frames[-1:], r"^graph\..*\d\)_\[j\]$"):
        yield with_line_moved(frames, len(frames) - 1, 1000)


def line_of_caller_estimated(frames):
    return (edited(frames, i, ":", ":~") for i in callers_with_lines(frames))


def estimate_spans_c(frames):
    for i in places(frames, r"^fixture\.Bridge\.through"):
        if javas(frames)[-1] > i and ESTIMATED not in frames:
            yield replaced(frames, i, ESTIMATED, frames[i])


def estimate_of_nothing(frames):
    """It is true only before an intrinsic, and after a frame that has no exact line."""
    last = javas(frames)[-1]
    if last == len(frames) - 1 or re.search(r":\d+\)", frames[last]):
        yield replaced(frames, last, frames[last], ESTIMATED)


def estimate_off_the_graph(frames):
    """It skips a method."""
    inner = [i for i in callers_once(frames) if i - 1 in callers(frames)]
    return ([*frames[:i], ESTIMATED, frames[i + 1]] for i in inner)


def next_generation(frame):
    return re.sub(r"(?<=\bG)\d", lambda number: str(int(number[0]) ^ 1), frame)


def one_name_of_another_generation(frames):
    return (replaced(frames, i, next_generation(frames[i])) for i in places(frames, r"^graph\.G"))


def all_names_of_another_generation(frames):
    if places(frames, r"^graph\.G"):
        yield list(map(next_generation, frames))


def file_of_another_generation(frames):
    return (edited(frames, i, r"\(G1", "(G0") for i in places(frames, r"\(G1\.java:"))


def c_frame_misplaced(frames):
    for i in places(frames, "^bridge_(calls_back|work)"):
        if earlier := javas(frames[:i]):
            yield swapped(frames, earlier[-1], i)


def c_frame_dropped(frames):
    return (
        replaced(frames, i) for i in places(frames, "^bridge_calls_back") if i < javas(frames)[-1]
    )


FALSIFIERS = [
    *(caller_dropped, caller_doubled, level_of_recursion_dropped, native_method_dropped),
    *(all_java_dropped, native_root_dropped, frames_swapped, caller_left_unnamed),
    *(plumbing_left, adapter_left, library_method_made_up, method_handle_dropped),
    *(number_left_in_a_lambda, address_left_in_a_hidden_class),
    *(line_off_by_one, line_missing, line_of_leaf_elsewhere, line_of_caller_estimated),
    *(estimate_spans_c, estimate_of_nothing, estimate_off_the_graph),
    *(one_name_of_another_generation, all_names_of_another_generation, file_of_another_generation),
    *(c_frame_misplaced, c_frame_dropped, kernel_frame_misplaced),
]


@pytest.mark.parametrize("falsify", FALSIFIERS)
def test_a_falsified_stack_is_wrong(trials, falsify):
    trial = trials("unloading")
    wrong = {stack for stack, _ in trial.tally.wrong}

    assert_judge_notices(trial.judge, [s for s in trial.stacks if s not in wrong], falsify)


def test_a_mark_does_not_excuse_a_lent_name(trials):
    def marked(thread, *frames):
        return Stack(";".join([thread, "[incomplete: Java]", *frames]) + " 1")

    trial = trials("unloading")
    stacks = [s for s in trial.stacks if not s.is_marked and ";graph.G1$" in s.line]
    entry, inner = (stacks[0].frames[i] for i in places(stacks[0].frames, r"^graph\.G1")[:2])
    lent = [marked("graph-G2", inner), marked("graph-G1", inner, "[unknown]_[j]", entry)]

    assert with_lent_names(trial.judge, [marked("graph-G1", entry, inner), *lent]) == lent
