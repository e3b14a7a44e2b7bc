"""Decides whether a folded stack with lines is one that a generated program can have."""

import collections
import re

from call_tree import all_calls
from generator import MAIN_THREAD
from verdicts import Wrong, native_name, user_frames

LOOP = "_PyEval_EvalFrameDefault"
JIT_CODE = "[jit]_[j]"
# The interpreter's own functions have names only if it has symbols.
NAMED_IF_SYMBOLS = {"builtin_sorted"}

PythonFrame = collections.namedtuple("PythonFrame", "name file line")


def parse_python(frame):
    match = re.fullmatch(r"(\S+) \(([^:]+)(?::(\d+))?\)_\[j\]", frame)
    return match and PythonFrame(match[1], match[2], match[3] and int(match[3]))


class Judge:
    def __init__(self, roots, python, profile, has_jit):
        self.roots = roots
        self.python = python
        self.has_jit = has_jit
        self.kinds = {call.kind for call in all_calls(roots) if call.callee}
        unnamed = {name for name in NAMED_IF_SYMBOLS if name not in profile.text}
        # The C functions whose place in a stack is known.
        self.landmarks = {name for call in all_calls(roots) for name in call.via} - unnamed

    def split(self, frames):
        """Returns the Python frames, and the landmarks and loops before each and after the last."""
        pythons, gaps = [], [[]]
        for frame in user_frames(frames):
            if parsed := parse_python(frame):
                pythons.append(parsed)
                gaps.append([])
            elif frame.endswith("_[j]") and not (self.has_jit and frame == JIT_CODE):
                raise Wrong(f"{frame} is no function of the program")
            elif native_name(frame) in self.landmarks or native_name(frame) == LOOP:
                gaps[-1].append(native_name(frame))
        return pythons, gaps

    def via(self, call):
        return [name for name in call.via if name in self.landmarks]

    def follow(self, calls, gap, frame):
        """Returns the one of the calls that leads to the frame."""
        for call in calls:
            callee = call.callee
            if callee and (self.python.function_name(callee.name), callee.file) == frame[:2]:
                if gap != self.via(call):
                    raise Wrong(f"{frame.name} is called through {self.via(call)}, not {gap}")
                return call
        raise Wrong(f"{frame.name} of {frame.file} is not called from there")

    def calls_at(self, function, line, is_innermost):
        if line is None:
            if not is_innermost or not (self.has_jit or function.has_lineless_code):
                raise Wrong(f"{function.name} has no line")
            return list(function.calls.values()) if self.has_jit else []
        if line not in function.lines:
            raise Wrong(f"line {line} is not in {function.name}")
        return [function.calls[line]] if line in function.calls else []

    def check_leaf(self, calls, gap):
        """C may be part of the way to a callee, or in a loop that is starting or ending it."""
        for call in calls:
            way = self.via(call) + ([LOOP] if call.callee else [])
            if gap == way[: len(gap)]:
                return
        if gap:
            raise Wrong(f"the innermost Python frame does not call {gap} there")

    def kinds_in(self, frames):
        """Returns the kinds of call in an unmarked stack, or raises Wrong."""
        pythons, gaps = self.split(frames)
        if not pythons and MAIN_THREAD[0] in gaps[0]:
            raise Wrong("the main thread has no Python frames")
        calls, kinds = self.roots, set()
        for index, (gap, frame) in enumerate(zip(gaps, pythons), 1):
            call = self.follow(calls, gap, frame)
            kinds.add(call.kind)
            calls = self.calls_at(call.callee, frame.line, index == len(pythons))
        self.check_leaf(calls, gaps[-1])
        return kinds
