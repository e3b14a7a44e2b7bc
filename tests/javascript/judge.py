"""Decides whether a folded stack is one that a generated program can have."""

import collections
import itertools
import re

from call_graph import Call, all_calls, ancestors_by_name
from generator import CACHE_MISS, JSON_PARSE, NATIVE, POW, REGEXP
from verdicts import Wrong, user_frames

ESTIMATED = "[estimated]"
FRAME = re.compile(r"(.+) \((.+?)(?::(~?)(\d+))?\)_\[j\]")
# The files whose calls are not known: the driver, and Node's own.
LIBRARY = re.compile(r"graph_driver\.js$|node:|[a-z_]+$")
# By the first frame of a run of native frames.
LANDMARKS = {POW: re.compile(r"(.*::|_*)pow\b"), JSON_PARSE: re.compile(r".*Builtin_JsonParse")}
NAMELESS_BUILTIN = re.compile(r"Builtins_|\[builtin\]")
NO_CODE = re.compile(r"\[(unknown|jit|wasm)")

# `before` lists the other frames between it and its caller.
ScriptFrame = collections.namedtuple("ScriptFrame", "name file line is_estimate before")


def parse(frames):
    """Returns the JavaScript frames, the other frames after the last, and the mark's place.

    That is the number of JavaScript frames before the mark of an estimate, or None.
    """
    scripts, others, certain = [], [], None
    for frame in user_frames(frames):
        if frame == ESTIMATED:
            if certain is not None or others or not scripts:
                raise Wrong("the mark of an estimate does not follow one certain function")
            certain = len(scripts)
        elif match := FRAME.fullmatch(frame):
            name, file, tilde, line = match.groups()
            scripts.append(ScriptFrame(name, file, line and int(line), bool(tilde), others))
            others = []
        elif frame.endswith("_[j]") or NO_CODE.match(frame):
            raise Wrong(f"{frame} is no function's name")
        elif not frame.endswith("_[i]"):
            others.append(frame)
    return scripts, others, certain


def check_estimates(scripts, certain):
    """Only the innermost frame, with the calls that are inlined into it, can be estimated."""
    if any(frame.before for frame in scripts[certain:]):
        raise Wrong("what is estimated is not the inlined calls of one frame")
    if callers := [frame.name for frame in scripts[: certain - 1] if frame.is_estimate]:
        raise Wrong(f"the line of the caller {callers[0]} is an estimate")


def is_builtin(step):
    return step.startswith("[builtin: ")


def way_of(frames):
    """In the terms of a call's `via`."""
    way = []
    for is_named, run in itertools.groupby(frames, lambda each: is_builtin(each) or each == REGEXP):
        run = list(run)
        landmarks = [name for name, pattern in LANDMARKS.items() if pattern.match(run[0])]
        way += run if is_named else landmarks or [NATIVE]
    return way


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(step in rest for step in part)


class Judge:
    """`compilers` names the optimizing ones that may run. Only they can inline a builtin away."""

    def __init__(self, main, has_lines, compilers, has_symbols):
        self.roots = [Call("phase", main)]
        self.has_lines = has_lines
        self.compilers = compilers
        self.has_symbols = has_symbols
        self.kinds = {call.kind for call in all_calls(self.roots) if call.callee}
        self.ancestors = ancestors_by_name(self.roots)

    def is_part_of_a_path(self, frames):
        """A marked stack may lack any frames, but the functions that it names must still fit."""
        matches = filter(None, map(FRAME.fullmatch, frames))
        ours = [match[1] for match in matches if not LIBRARY.match(match[2])]
        return all(outer in self.ancestors[inner] for outer, inner in itertools.pairwise(ours))

    def calls_at(self, method, frame, is_exact, may_lack_line):
        if frame.file != method.file:
            raise Wrong(f"{frame.name} is not in {frame.file}")
        lines = [*method.calls, *[None] * may_lack_line] if self.has_lines else [None]
        if frame.line not in lines:
            raise Wrong(f"line {frame.line} is not in {frame.name}")
        if frame.line and is_exact:
            return method.calls[frame.line]
        return [call for calls in method.calls.values() for call in calls]

    def fits(self, via, way):
        if CACHE_MISS in via:
            return way in ([], [NATIVE])
        if not self.has_symbols:
            via, way = ([NATIVE if x in LANDMARKS else x for x in each] for each in (via, way))
        inlined = [step for step in via if not is_builtin(step)]
        return way == list(via) or (bool(self.compilers) and way == inlined)

    def follow(self, calls, frame):
        """Returns the call that leads to the frame."""
        named = [call for call in calls if call.callee and call.callee.name == frame.name]
        if not named:
            raise Wrong(f"{frame.name} is not called from there")
        if any(map(NAMELESS_BUILTIN.match, frame.before)):
            raise Wrong(f"a builtin that only passed the call on is shown before {frame.name}")
        way = way_of(frame.before)
        for call in named:
            if self.fits(call.via, way):
                return call
        raise Wrong(f"{frame.name} is called through {named[0].via}, not {way}")

    def check_last_mark(self, frame):
        """Maglev's code may have no positions. The mark then stands for unknown inlined calls."""
        if "maglev" not in self.compilers or (self.has_lines and not frame.is_estimate):
            raise Wrong("the mark of an estimate stands for nothing")

    def check_library(self, calls, scripts):
        if scripts[0].before or scripts[0].name not in [call.library for call in calls]:
            raise Wrong(f"{scripts[0].name} is not called from there")
        if ours := [frame.name for frame in scripts if not LIBRARY.match(frame.file)]:
            raise Wrong(f"the driver does not call {ours[0]}")

    def check_leaf(self, calls, others, is_exact):
        """V8's own code may be anywhere. What is known must be part of the way to a callee."""
        way = [step for step in way_of(others) if step != NATIVE]
        if not is_exact:
            # Inlined calls that the estimate has missed may have led there.
            calls = list(all_calls(calls))
        if way and not any(is_subsequence(way, call.via) for call in calls):
            raise Wrong(f"the innermost function does not call {way} there")

    def kinds_in(self, frames):
        """Returns the kinds of call in an unmarked stack, or raises Wrong."""
        scripts, others, certain = parse(frames)
        if not scripts or scripts[0].name != "processImmediate":
            raise Wrong("the thread's first function is missing")
        if not any(frame.startswith("node::Start") for frame in scripts[0].before):
            raise Wrong("the native frames at the root are missing")
        check_estimates(scripts, certain or len(scripts))
        if certain == len(scripts):
            self.check_last_mark(scripts[-1])

        calls, kinds = self.roots, set()
        is_exact = certain is None and not scripts[-1].is_estimate
        for index, frame in enumerate(scripts[1:], 1):
            if LIBRARY.match(frame.file):
                self.check_library(calls, scripts[index:])
                return kinds
            call = self.follow(calls, frame)
            kinds.add(call.kind)
            is_caller = frame is not scripts[-1]
            # Maglev's table has wrong lines for the calls that it has inlined in a peeled loop.
            calls_estimate = is_caller and certain is not None and index >= certain - 1
            may_lack_line = calls_estimate and "maglev" in self.compilers
            calls = self.calls_at(call.callee, frame, is_exact or is_caller, may_lack_line)
        if not kinds:
            raise Wrong("main is missing, although it never returns")
        self.check_leaf(calls, others, is_exact)
        return kinds
