"""The truth about a generated program: which line calls what, and through which other frames."""

import collections
import dataclasses

# `kind` names the sort of call, so that a run can show that it sampled each. `callee` is a Method.
# `via` lists the C functions that lie before it. `library` is a pattern for the first of the
# methods outside the graph that lie before it. With either of those, `callee` may be None.
Call = collections.namedtuple("Call", "kind callee via library", defaults=[None, (), None])


@dataclasses.dataclass(eq=False)
class Method:
    name: str  # With its package and class.
    file: str  # None for a native method, and for one that the JVM generates.
    # For each of its lines, the calls that may be made there. Without a file, the only key is None.
    calls: dict


def all_calls(calls):
    for call in calls:
        yield call
        if call.callee:
            for below in call.callee.calls.values():
                yield from all_calls(below)
