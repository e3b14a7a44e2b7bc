"""Runs tests/fixtures/python/app.py, and compares stacks with what it says that they are."""

import collections
import re

from driving import Session, driven, is_in_copy_on_write, recording
from harness import FIXTURES, total
from interpreters import interpreter

APP = FIXTURES / "python" / "app.py"
LOOP = "_PyEval_EvalFrameDefault"
MODULE = "<module> (app.py)_[j]"
OBSERVED = "observed (app.py)_[j]"


def app_command(bridge, python=None):
    return [*(python or [interpreter().path]), "-B", APP, bridge]


def play(record, bridge, *scenes, options=("--lines",), python=None):
    """Attaches to the app for the scenes. Returns the profile, and the lines that it printed."""
    with driven(*app_command(bridge, python)) as app:
        with recording(record, *options, "-p", app.pid) as session:
            said = app.tell(scenes[0])
            for scene in scenes[1:]:
                session.catch_up()
                said += app.tell(scene)
    return session.profile, said


def wait_for_worker(process):
    """Until a cairn that `recording` did not start has dealt with all samples so far."""
    session = Session(process, process.pid)
    session.wait_for_start()
    session.catch_up()


def frame(name, file="app.py"):
    return f"{interpreter().function_name(name)} ({file})_[j]"


def without_lines(text):
    return re.sub(r":\d+(?=\)_\[j\])", "", text)


def plain_calls(stack):
    """Without lines, which a native frame has in brackets of their own."""
    return [re.sub(r" \([^()]*\)$", "", without_lines(name)) for name in stack.calls]


def python_frames(stack):
    return [name for name in stack.frames if name.endswith("_[j]")]


def landmarks(stack):
    """The Python frames and those of the bridge."""
    return [name for name in plain_calls(stack) if re.search(r"^bridge_|_\[j\]$", name)]


def through(profile, name):
    return [stack for stack in profile.stacks if name in plain_calls(stack)]


def is_marked_for_python(stack):
    return stack.is_marked and "Python" in stack.frames[0]


def callers_of_observed(stack):
    frames = python_frames(stack)
    return ";".join(frames[: list(map(without_lines, frames)).index(OBSERVED)])


def misses_page_in_copy_on_write(stack):
    """The page that is unmapped for that moment may hold the stack, or Python's objects."""
    return is_in_copy_on_write(stack) or (
        is_marked_for_python(stack) and "do_wp_page_[k]" in stack.frames
    )


def assert_as_said(profile, said, at_least=20):
    """The samples in `observed` have the stacks that the app printed, each of them and no other."""
    counts = collections.Counter()
    for stack in through(profile, OBSERVED):
        if not misses_page_in_copy_on_write(stack):
            assert not stack.is_marked, stack
            counts[callers_of_observed(stack)] += stack.count
    unseen, unsaid = set(said) - set(counts), set(counts) - set(said)
    assert said and not unseen and not unsaid, f"unseen: {unseen}\nunsaid: {unsaid}\n{profile.log}"
    assert min(counts.values()) >= at_least, counts


def in_c_work(profile):
    """The stacks in bridge_work_released, whatever became of their Python frames."""
    stacks = through(profile, "bridge_work_released")
    assert total(stacks) >= 20, profile.text + profile.log
    return stacks


def assert_native(profile):
    assert "_[j]" not in profile.text
    for stack in in_c_work(profile):
        assert LOOP in plain_calls(stack) and not stack.is_marked, stack
