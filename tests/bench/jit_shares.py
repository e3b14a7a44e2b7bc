"""How whole a runtime's stacks are, and each function's share beside another profiler's."""

import collections
import math

from harness import total

ROWS = 20
WHOLE_TARGET = 0.995
# Of 80 differences, chance alone rarely makes one of this many standard errors.
STANDARD_ERRORS = 3


def functions_in(stack):
    return [name.removesuffix("_[j]") for name in stack.frames if name.endswith("_[j]")]


def of_language_threads(profile):
    """Those with a language's frame in any sample, so a stack that lost them all counts too."""
    threads = {stack.frames[0] for stack in profile.stacks if functions_in(stack)}
    return [stack for stack in profile.stacks if stack.frames[0] in threads]


def report_whole(stacks):
    """Returns whether the target was met."""
    marks = collections.Counter()
    for stack in stacks:
        if stack.is_marked:
            marks[stack.frames[1]] += stack.count
        elif {"[jit]_[j]", "[unknown]_[j]"} & set(stack.frames):
            marks["with a function that has no name"] += stack.count
    whole = 1 - sum(marks.values()) / total(stacks)
    print(f"{whole:.2%} of {total(stacks):,} samples of its threads are whole", end=" ")
    print(f"(target: {WHOLE_TARGET:.1%})\n")
    for mark, count in marks.most_common():
        print(f"- {count:,} {mark}")
    return whole >= WHOLE_TARGET


class Shares:
    def __init__(self, stacks):
        self.counts = {"total": collections.Counter(), "self": collections.Counter()}
        self.samples = 0
        for functions, count in stacks:
            if functions:
                self.counts["total"].update(dict.fromkeys(functions, count))
                self.counts["self"][functions[-1]] += count
                self.samples += count


def report_shares(measure, ours, theirs, their_name):
    """Both tools' samples choose the functions, so that each can show what the other lacks."""
    tools = (ours, theirs)
    names = ours.counts[measure] | theirs.counts[measure]
    shares = {name: [t.counts[measure][name] / t.samples for t in tools] for name in names}
    print(f"\n| Function, {measure} | cairn | {their_name} | Sampling error | Within it |")
    print("|---|--:|--:|--:|---|")
    for name in sorted(shares, key=lambda name: -sum(shares[name]))[:ROWS]:
        pooled = sum(t.counts[measure][name] for t in tools) / sum(t.samples for t in tools)
        variance = pooled * (1 - pooled) * sum(1 / t.samples for t in tools)
        error, (first, second) = STANDARD_ERRORS * math.sqrt(variance), shares[name]
        verdict = "yes" if abs(first - second) <= error else "no"
        print(f"| `{name}` | {first:.1%} | {second:.1%} | ±{error:.1%} | {verdict} |", flush=True)


def report_all_shares(ours, theirs, their_name):
    """Both are pairs of the functions from the root, and a count."""
    ours, theirs = Shares(ours), Shares(theirs)
    print(f"\nOf those compared, cairn has {ours.samples:,} and {their_name} {theirs.samples:,}.")
    print(f"The error is {STANDARD_ERRORS} standard errors of the difference.")
    for measure in ours.counts:
        report_shares(measure, ours, theirs, their_name)
