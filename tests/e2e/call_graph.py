"""The truth about a generated program: which line calls what, and through which other frames."""

import collections
import dataclasses

# `kind` names the sort of call, so that a run can show that it sampled each. `callee` is a Method.
# `via` lists the native frames that lie before it. `library` is a pattern for the first of the
# methods outside the graph that lie before it. With either of those, `callee` may be None.
Call = collections.namedtuple("Call", "kind callee via library", defaults=[None, (), None])
# One line of source, and the calls that it may make.
Line = collections.namedtuple("Line", "text calls", defaults=[()])


@dataclasses.dataclass(eq=False)
class Method:
    name: str  # In Java, with its package and class.
    file: str  # None for a native method, and for one that the JVM generates.
    # For each of its lines, the calls that may be made there. Without a file, the only key is None.
    calls: dict


def all_calls(calls):
    for call in calls:
        yield call
        if call.callee:
            for below in call.callee.calls.values():
                yield from all_calls(below)


def ancestors_by_name(roots):
    """For each method's name, the names of those that can lie above it in a stack."""
    ancestors = collections.defaultdict(set)

    def note(calls, above):
        for callee in (call.callee for call in calls if call.callee):
            ancestors[callee.name] |= above
            for below in callee.calls.values():
                note(below, above | {callee.name})

    note(roots, set())
    return ancestors


def indented(lines):
    return [Line("    " + line.text, line.calls) for line in lines]


def block(head, body, calls=()):
    return [Line(head + " {", calls), *indented(body), Line("}")]


def nested(random, kinds, leaves):
    """Lines that make each of the kinds of call, nested at random.

    A kind takes the lines of a new method's body, and returns lines that call it.
    """
    waiting = []
    for kind in random.sample(kinds, len(kinds)):
        count = min(len(waiting), random.choice([0, 0, 1, 1, 1, 2]))
        parts = [waiting.pop() for _ in range(count)] + [random.choice(leaves)]
        random.shuffle(parts)
        waiting.append(kind([line for part in parts for line in part]))
    return [line for part in waiting for line in part]
