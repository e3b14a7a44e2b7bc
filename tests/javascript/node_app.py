"""Runs tests/fixtures/javascript/scenes.js, and compares stacks with what it says that they are."""

import json
import os
import re

from driving import driven, recording
from harness import total
from nodes import SOURCES, node

BLOCKED = "[blocked]"
SCENES = SOURCES / "scenes.js"
INLINING_TIERS = ["maglev", "turbofan"]
NO_MAGLEV = ["--no-maglev"] * node().has_maglev
# scenes.js compiles each scene before it plays it. The options keep it from going on to another
# tier.
TIERS = {
    "interpreter": ["--no-sparkplug", "--no-opt", *NO_MAGLEV],
    "baseline": ["--sparkplug", "--no-opt", *NO_MAGLEV],
    "maglev": ["--maglev", "--no-opt"],
    "turbofan": [],
}


def scene(name, *arguments):
    return f"{name} {json.dumps(arguments)}"


def tell(app, *commands):
    """Returns the stacks that the app said. Each has (function, path, line), from the root."""
    return [tuple(map(tuple, json.loads(line))) for line in app.tell(*commands)]


def play(record, command, *acts, options=("--lines",)):
    """Attaches for the acts, each a list of scenes. Returns the profile, and what Node said."""
    said = []
    with driven(*command) as app, recording(record, *options, "-p", app.pid) as session:
        for act in acts:
            said += tell(app, *act)
            session.catch_up()
    return session.profile, said


def frame(name, path="scenes.js", line=None):
    return f"{name} ({os.path.basename(path)}{f':{line}' if line else ''})_[j]"


def folded(said, has_lines=True):
    return ";".join(frame(name, path, has_lines and line) for name, path, line in said)


def plain_calls(stack):
    """Without lines, which a native frame has in brackets of their own."""
    calls = (re.sub(r":~?\d+(?=\)_\[j\])", "", name) for name in stack.calls)
    return [re.sub(r" \([^()]*:\d+\)$", "", name) for name in calls]


def script_frames(stack):
    return [name for name in stack.frames if name.endswith("_[j]")]


def through(profile, name, at_least=5):
    stacks = [stack for stack in profile.stacks if name in plain_calls(stack)]
    assert total(stacks) >= at_least, f"{name}\n{profile.text}{profile.log}"
    return stacks


def is_at_work(stack):
    """Whether the sample is on a line that the app has said, and past the printing."""
    calls = plain_calls(stack)
    hangs = frame("hang") in calls and stack.frames[-1] == BLOCKED
    return hangs or "addon_spin" in calls or "addon_nap" in calls


def assert_as_said(profile, said, has_lines=True, counts_as_work=is_at_work):
    """The samples at work have the stacks that the app said, each of them and no other.

    A stack lasts for 15 periods of sampling, by a clock that leaves out the machine's pauses.
    """
    found = set()
    for stack in filter(counts_as_work, profile.stacks):
        assert not stack.is_marked and "[estimated]" not in stack.frames, stack
        found.add(";".join(script_frames(stack)))
    expected = {folded(each, has_lines) for each in said}
    unseen, unsaid = ("\n".join(each) for each in (expected - found, found - expected))
    assert said and found == expected, f"unseen:\n{unseen}\nunsaid:\n{unsaid}\n{profile.log}"
