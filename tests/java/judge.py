"""Decides whether a folded stack with lines is one that a generated program can have."""

import collections
import re

from call_graph import all_calls, ancestors_by_name
from verdicts import Wrong, native_name, user_frames

ESTIMATED = "[estimated]"
# A name has no address in it, and a generated class has no number.
FRAME = re.compile(r"((?:[\w$]+\.)+[\w$<>]+)(?: \(([^:]+)(?::(~?)(\d+))?\))?_\[j\]")
NUMBERED = re.compile(r"(\$\$Lambda\$?|\$Proxy|\.proxy|Generated\w+Accessor|Form\$\w*MH\W?)\d")
LIBRARY = re.compile(r"(java|jdk|sun|com\.sun|fixture)\.")
# What the JVM itself calls from any bytecode, to load, link or initialize a class.
UPCALL = re.compile(
    r"java\.lang\.ClassLoader\.|java\.lang\.invoke\.MethodHandleNatives\.|.*\.<clinit>$"
)

# `before` lists the native frames between it and its caller.
JavaFrame = collections.namedtuple("JavaFrame", "name file line is_estimate before")


def parse(frames):
    """Returns the Java frames, and the native frames after the last."""
    javas, natives, certain = [], [], None
    for frame in user_frames(frames):
        if frame == ESTIMATED:
            if certain is not None or natives or not javas:
                raise Wrong("the mark of an estimate does not follow one certain method")
            certain = len(javas)
        elif frame.endswith("_[j]"):
            if not (match := FRAME.fullmatch(frame)) or NUMBERED.search(frame):
                raise Wrong(f"{frame} is no method's name")
            name, file, tilde, line = match.groups()
            javas.append(JavaFrame(name, file, line and int(line), bool(tilde), natives))
            natives = []
        elif not frame.endswith("_[i]"):
            natives.append(native_name(frame))
    if not javas:
        raise Wrong("a thread of the graph has no Java frames")
    check_estimates(javas, certain, natives)
    return javas, natives


def check_estimates(javas, certain, natives):
    """Only the innermost compiled frame can be estimated. `certain` frames come before the mark."""
    if certain is None:
        certain = len(javas)
    elif certain == len(javas):
        # Before an intrinsic, it stands for inlined methods that are not known.
        if not natives or (javas[-1].line and not javas[-1].is_estimate):
            raise Wrong("the mark of an estimate stands for nothing")
    elif any(frame.before for frame in javas[certain:]):
        raise Wrong("what is estimated is not the inlined calls of one frame")
    for frame in javas[: certain - 1]:
        if frame.is_estimate:
            raise Wrong(f"the line of the caller {frame.name} is an estimate")


def calls_at(method, frame, is_innermost):
    if frame.line is None and method.file:
        if not is_innermost:
            raise Wrong(f"the caller {frame.name} has no line")
        return []
    if frame.line is not None and frame.file != method.file:
        raise Wrong(f"{frame.name} is not in {frame.file}")
    if frame.line not in method.calls:
        raise Wrong(f"line {frame.line} is not in {frame.name}")
    return method.calls[frame.line]


def call_of(calls, frame):
    return next((call for call in calls if call.callee and call.callee.name == frame.name), None)


def enter_library(calls, frame):
    """Returns the calls that can lead from this method back into the graph."""
    if not LIBRARY.match(frame.name):
        raise Wrong(f"{frame.name} is not called from there")
    if frame.before and UPCALL.match(frame.name):
        return []
    ways = [call for call in calls if call.library and re.match(call.library, frame.name)]
    if frame.before or not ways:
        raise Wrong(f"{frame.name} is not called from there, through {frame.before}")
    return ways


class Judge:
    def __init__(self, roots):
        self.roots = roots
        self.kinds = {call.kind for call in all_calls(roots) if call.callee}
        # The C functions whose place in a stack is known.
        self.landmarks = {name for call in all_calls(roots) for name in call.via}
        self.ancestors = ancestors_by_name(roots)

    def is_part_of_a_path(self, frames):
        """A marked stack may lack any frames, but the methods that it names must still fit."""
        names = [match[1] for each in frames if (match := FRAME.fullmatch(each))]
        ours = [name for name in names if name.startswith("graph.")]
        return all(outer in self.ancestors[inner] for outer, inner in zip(ours, ours[1:]))

    def landmarks_in(self, natives):
        return tuple(name for name in natives if name in self.landmarks)

    def check_way(self, call, frame, is_in_library):
        if bool(call.library) != is_in_library:
            raise Wrong(f"{frame.name} is called through the library, and that is missing")
        # Threads and reflection pass through the JVM's own functions. Other calls pass none.
        passes_jvm = is_in_library or call in self.roots
        way = self.landmarks_in(frame.before) if passes_jvm else tuple(frame.before)
        if way != call.via:
            raise Wrong(f"{frame.name} is called through {call.via}, not {way}")

    def check_leaf(self, calls, natives):
        """C may be part of the way to a callee. Stubs and the JVM's own code may be anywhere."""
        way = self.landmarks_in(natives)
        if way and not any(way == call.via[: len(way)] for call in calls):
            raise Wrong(f"the innermost Java frame does not call {way}")

    def kinds_in(self, frames):
        """Returns the kinds of call in an unmarked stack, or raises Wrong."""
        javas, natives = parse(frames)
        calls, kinds, is_in_library = self.roots, set(), False
        for frame in javas:
            if call := call_of(calls, frame):
                self.check_way(call, frame, is_in_library)
                kinds.add(call.kind)
                calls, is_in_library = calls_at(call.callee, frame, frame is javas[-1]), False
            elif frame is javas[0]:
                raise Wrong(f"no thread begins with {frame.name}")
            elif not (is_in_library and LIBRARY.match(frame.name)):
                calls, is_in_library = enter_library(calls, frame), True
        # Support names the thread through the bridge.
        if not (is_in_library and javas[-1].name == "fixture.Bridge.nameThread"):
            self.check_leaf(calls, natives)
        return kinds
