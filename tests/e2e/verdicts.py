"""What the oracles of all runtimes share: the count of verdicts, their table, and false stacks.

A judge has `kinds`, the sorts of call that its program makes, and `kinds_in(frames)`, which returns
those in one unmarked stack or raises Wrong.
"""

import collections
import pathlib
import re

from harness import Stack

# A prime, so that samples do not keep step with the kernel's tick.
RATE_HZ = 9973


class Wrong(Exception):
    pass


def allowed_rate():
    limit = pathlib.Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text()
    return min(RATE_HZ, int(limit))


def native_name(frame):
    """Without its line, or a suffix such as .cold."""
    return re.split(r"[ .]|_\[i\]", frame)[0]


def user_frames(frames):
    user = [frame for frame in frames if not frame.endswith("_[k]")]
    if user != frames[: len(user)]:
        raise Wrong("a kernel frame is not last")
    return user


class Tally:
    """The verdicts on a profile, in samples."""

    def __init__(self, judge, stacks):
        self.right = 0
        self.marks = collections.Counter()
        self.wrong = []  # Each stack, with the reason.
        self.unseen_kinds = set(judge.kinds)
        for stack in stacks:
            if stack.is_marked:
                self.marks[stack.frames[0]] += stack.count
                continue
            try:
                self.unseen_kinds -= judge.kinds_in(stack.frames)
                self.right += stack.count
            except Wrong as reason:
                self.wrong.append((stack, str(reason)))
        self.marked = sum(self.marks.values())
        self.wrong_count = sum(stack.count for stack, _ in self.wrong)
        self.samples = self.right + self.marked + self.wrong_count

    def failures(self, min_right_share):
        if self.wrong:
            yield f"{self.wrong_count} samples are wrong"
        if self.right < min_right_share * self.samples:
            yield f"under {min_right_share:.1%} are right"
        if self.unseen_kinds:
            yield f"no right sample has these calls: {', '.join(sorted(self.unseen_kinds))}"

    def details(self, examples):
        for mark, count in self.marks.most_common():
            yield f"{count} marked {mark}"
        for stack, reason in sorted(self.wrong, key=lambda pair: -pair[0].count)[:examples]:
            yield f"wrong, as {reason}: {stack}"


def add_trial_options(parser, variants, samples):
    parser.add_argument("--samples", type=int, default=samples, help="for each variant")
    parser.add_argument("--only", action="append", choices=variants, help="may be repeated")
    parser.add_argument("--seed", type=int, default=1, help="of the programs")
    parser.add_argument("--examples", type=int, default=3, help="wrong stacks to show for each")
    parser.add_argument("--keep", type=pathlib.Path, help="leave programs and profiles here")


def print_row(name, right, marked, wrong):
    # Rounded down, so that 100% means all.
    share = right * 100_000 // max(1, right + marked + wrong) / 1000
    print(f"| {name} | {right:,} | {marked:,} | {wrong:,} | {share:.3f}% |", flush=True)


def print_table(runtime, trials, min_right_share, examples):
    """Takes pairs of a name and a trial, which has `tally` and `failures()`. Returns for exit."""
    print(f"| {runtime} | Right | Marked | Wrong | Share right |\n|---|--:|--:|--:|--:|")
    rows, details, failures = [], [], []
    for name, trial in trials:
        rows.append((trial.tally.right, trial.tally.marked, trial.tally.wrong_count))
        print_row(name, *rows[-1])
        details += [f"{name}: {line}" for line in trial.tally.details(examples)]
        failures += [f"FAILED {name}: {line}" for line in trial.failures()]
    if not rows:
        return f"no {runtime} has such a variant"
    totals = [*map(sum, zip(*rows))]
    print_row("All", *totals)
    if totals[0] < min_right_share * sum(totals):
        failures.append(f"FAILED: of all, under {min_right_share:.1%} are right")
    print("", *details, sep="\n", flush=True)
    return "\n".join(failures) or 0


def places(frames, pattern):
    return [index for index, frame in enumerate(frames) if re.search(pattern, frame)]


def replaced(frames, index, *others):
    return [*frames[:index], *others, *frames[index + 1 :]]


def swapped(frames, first, second):
    return replaced(replaced(frames, first, frames[second]), second, frames[first])


def with_line_moved(frames, index, distance):
    moved = re.sub(r"\d+(?=\)_\[j\])", lambda line: str(int(line[0]) + distance), frames[index])
    return replaced(frames, index, moved)


def kernel_frame_misplaced(frames):
    return (swapped(frames, i - 1, i) for i in places(frames, r"_\[k\]$")[:1] if i)


def assert_judge_notices(judge, stacks, falsify):
    """`falsify` yields false versions of a true stack's frames."""
    false = []
    for stack in stacks:
        if not stack.is_marked and len(false) < 500:
            false += [Stack(";".join(["false", *each]) + " 1") for each in falsify(stack.frames)]
    caught = {stack for stack, _ in Tally(judge, false).wrong}
    missed = [stack for stack in false if stack not in caught]

    assert false, "no stack could be falsified in this way"
    assert not missed, missed[:3]
