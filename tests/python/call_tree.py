"""The truth about a generated program: which line calls what, and through which C functions."""

import collections
import dataclasses

# `via` lists the C functions of ours between the line and the callee, which is None if C calls no
# Python. `kind` names the sort of call, so that a run can show that it sampled each.
Call = collections.namedtuple("Call", "kind via callee")


@dataclasses.dataclass(eq=False)
class Function:
    name: str  # Qualified.
    file: str
    lines: set
    calls: dict  # By line.
    # Some instructions, such as those that clean up after an exception, belong to no line.
    has_lineless_code: bool = False


def functions_below(calls):
    for call in calls:
        if call.callee:
            yield call.callee
            yield from functions_below(call.callee.calls.values())


def all_calls(roots):
    return [*roots, *(call for each in functions_below(roots) for call in each.calls.values())]
