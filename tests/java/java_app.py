"""Runs tests/fixtures/java/Scenes.java, and compares stacks with what it says that they are."""

import collections
import contextlib
import re

from driving import driven, recording
from harness import total
from jdks import compile_commands

SPIN = "fixture.Bridge.spin_[j]"
# The JVM leaves these out of its own stack traces.
HIDDEN = re.compile(r".*\$\$Lambda[.$/]|java\.lang\.Thread\.runWith\b")
# Each method of the fixtures is compiled before its first call.
COMPILED = ["-Xcomp", *compile_commands("compileonly,fixture.*::*")]
TIERS = {
    "interpreted": ["-Xint"],
    "C1": [*COMPILED, "-XX:TieredStopAtLevel=1"],
    "C2": [*COMPILED, "-XX:-TieredCompilation"],
}


def frame(name):
    """Takes the part after the class Scenes, such as .main or $Report.build."""
    return f"fixture.Scenes{name}_[j]"


OBSERVED = frame(".observed")


def play(record, command, *scenes, options=("--lines",), before=(), stops_worker=False):
    """Attaches to the JVM for the scenes. Returns the profile, and the lines that it printed."""
    with driven(*command) as app:
        said = app.tell(*before)
        with recording(record, *options, "-p", app.pid) as session:
            for scene in scenes:
                with session.stopped() if stops_worker else contextlib.nullcontext():
                    said += app.tell(scene)
                session.catch_up()
        app.end()
    return session.profile, said


def without_lines(text):
    return re.sub(r" \([^();]*\)", "", text)


def plain_calls(stack):
    return [without_lines(name) for name in stack.calls]


def java_frames(stack):
    return [name for name in stack.frames if name.endswith("_[j]")]


def through(profile, name, at_least=0):
    stacks = [stack for stack in profile.stacks if name in plain_calls(stack)]
    assert total(stacks) >= at_least, f"{name}\n{profile.text}{profile.log}"
    return stacks


def is_marked_for_java(stack):
    return any(name.startswith("[incomplete: Java") for name in stack.frames)


def callers_of_observed(frames):
    shown = [name for name in frames if not HIDDEN.match(name)]
    return ";".join(shown[: list(map(without_lines, shown)).index(OBSERVED)])


def is_at_work(stack):
    """Not in the printing that comes first, where a sample may strike anywhere in the JVM."""
    return bool({"bridge_spin", "[blocked]"} & set(plain_calls(stack)))


def assert_as_said(profile, said, at_least=20):
    """The samples in `observed` have the stacks that the app printed, each of them and no other."""
    counts = collections.Counter()
    for stack in profile.stacks:
        if "bridge_spin" in plain_calls(stack):
            assert not stack.is_marked and OBSERVED in plain_calls(stack), stack
    for stack in filter(is_at_work, through(profile, OBSERVED)):
        assert not stack.is_marked, stack
        counts[callers_of_observed(java_frames(stack))] += stack.count
    unseen, unsaid = set(said) - set(counts), set(counts) - set(said)
    assert said and not unseen and not unsaid, f"unseen: {unseen}\nunsaid: {unsaid}\n{profile.log}"
    assert min(counts.values()) >= at_least, counts
