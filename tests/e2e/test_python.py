"""Python's functions in the native stack, against what Python itself says the stack is."""

import re

import pytest

from harness import LIBC_START, run, total
from interpreters import interpreter
from python_app import LOOP, MODULE, OBSERVED, assert_as_said, frame, in_c_work
from python_app import landmarks, plain_calls, play, python_frames, through

MAX_FRAMES = 2048
RING_FULL = "[incomplete: no room for the stack bytes]"
SCENES = ["plain", "generators", "coroutines", "without_the_gil", "thread_of_c", "forked"]
SCENES += ["finalizer", "signal_handler", "class_body"]


@pytest.mark.parametrize("scene", SCENES)
def test_names_files_and_lines_are_those_of_a_traceback(record, bridge, scene):
    assert_as_said(*play(record, bridge, scene))


def test_a_greenlet_has_its_own_frames_only(record, bridge):
    if run(interpreter().path, "-c", "import greenlet", check=False).returncode:
        pytest.skip("this Python has no greenlet")

    assert_as_said(*play(record, bridge, "greenlets"))


def test_c_python_and_the_kernel_are_in_one_order(record, bridge):
    profile, _ = play(record, bridge, "callbacks", "plain", options=())
    expected = [MODULE, frame("callbacks"), "bridge_holding", frame("callbacks.<locals>.middle")]
    expected += ["bridge_releasing", "bridge_acquiring", frame("callbacks.<locals>.innermost")]
    expected += [OBSERVED, "bridge_work_released"]

    for stack in in_c_work(profile):
        assert stack.calls[: len(LIBC_START)] == LIBC_START and landmarks(stack) == expected, stack
    assert any(stack.frames[-1].endswith("_[k]") for stack in through(profile, frame("spin")))
    assert not re.search(r"_\[k\];.*_\[j\]", profile.text)
    assert "is an interpreter" not in profile.log


def test_the_loop_and_the_plumbing_of_calls_are_left_out(record, bridge):
    profile, _ = play(record, bridge, "plain", options=())
    stacks = through(profile, frame("spin"))

    assert total(stacks) >= 20
    for stack in stacks:
        between = stack.calls[stack.calls.index(MODULE) : stack.calls.index(frame("spin"))]
        assert frame("Report.build") in between
        assert not re.search(f"{LOOP}|_Vectorcall|_PyEval_Vector", ";".join(between)), stack


def recurse(record, bridge, depth):
    # In brief turns, since before 3.11 each sample has hundreds of kilobytes of C stack.
    profile, said = play(record, bridge, *[f"recursion {depth}, 6"] * 5)
    # Even so, the last samples of a turn may find the ring full if cairn has to wait for a CPU.
    profile.stacks = [stack for stack in profile.stacks if stack.frames[0] != RING_FULL]
    return profile, said


def test_a_thousand_frames(record, bridge):
    profile, said = recurse(record, bridge, 1000)

    assert said[0].count("descend") == 1000
    assert_as_said(profile, said, at_least=10)


def test_past_the_limit_the_innermost_frames_are_kept_under_a_mark(record, bridge):
    profile, _ = recurse(record, bridge, MAX_FRAMES + 100)
    stacks = through(profile, frame("spin"))

    assert total(stacks) >= 10, profile.log
    for stack in stacks:
        assert stack.is_marked and "too deep" in stack.frames[0], stack.frames[0]
        assert set(landmarks(stack)[:-2]) == {frame("recursion.<locals>.descend")}
        assert landmarks(stack)[-2:] == [OBSERVED, frame("spin")]
        # Older versions recurse in C too, and reach the limit of native frames first.
        if interpreter().version >= (3, 11):
            assert stack.frames[0] == "[incomplete: Python stack too deep]"
            assert MAX_FRAMES - 2 <= len(python_frames(stack)) <= MAX_FRAMES


def test_an_exception_thrown_into_a_generator(record, bridge):
    profile, _ = play(record, bridge, "thrown")
    generators = [frame(f"thrown.<locals>.{name}") for name in ("outer", "inner")]
    expected = [MODULE, frame("thrown"), "bridge_holding", *generators, "bridge_work_released"]

    for stack in in_c_work(profile):
        if interpreter().version == (3, 9):
            assert stack.frames[0] == "[incomplete: Python has unlinked the callers]", stack
            assert landmarks(stack) == expected[3:], stack
        else:
            assert not stack.is_marked and landmarks(stack) == expected, stack


def test_a_subinterpreter_is_in_its_place_and_leaves_no_harm(record, bridge):
    profile, said = play(record, bridge, "subinterpreter", "plain")
    outer = [MODULE, frame("subinterpreter"), "bridge_in_subinterpreter"]
    inner = [frame(name, "<string>") for name in ("<module>", "inside")]

    for stack in in_c_work(profile):
        assert landmarks(stack) == [*outer, *inner, "bridge_work_released"], stack
        assert not stack.is_marked, stack
    assert_as_said(profile, said)


def test_a_thread_that_python_did_not_start_has_its_c_callers(record, bridge):
    stacks = through(play(record, bridge, "thread_of_c")[0], OBSERVED)
    expected = ["bridge_acquiring", frame("thread_of_c.<locals>.<lambda>"), OBSERVED]

    assert total(stacks) >= 20
    for stack in stacks:
        assert plain_calls(stack)[1] == "start_thread" and landmarks(stack)[:3] == expected, stack
