"""Samples one generated program under one Node and one set of options."""

import collections
import contextlib
import json

from driving import driven, recording
from generator import Program
from harness import IS_ARM, Recorder, Stack, cpu_seconds, total
from judge import Judge
from nodes import SOURCES
from verdicts import Tally, allowed_rate

# The promise is for all variants together. One trial has a lower limit, that chance cannot reach.
MIN_RIGHT_SHARE_OF_ALL = 0.99
MIN_RIGHT_SHARE = 0.97
# How often the driver must have seen what a variant is for, and how long it may take.
MIN_SIGHTINGS = 10
MAX_WARMING_BATCHES = 300
# A rare kind of call gets about ten samples in a short recording, and so at times none.
MAX_RECORDINGS = 4
# At this rate the ring holds the samples of a batch while the worker is stopped.
LATE_RATE_HZ = 1999

EAGER_DEOPTIMIZATION = "--deopt-every-n-times=20000"
COMPILERS = ["maglev", "turbofan"]
TIERS = ["interpreter", "sparkplug", *COMPILERS]

# `shows` lists counts of the driver's that must be reached. No function may get beyond `top_tier`.
# With `is_hasty`, functions are optimized after few calls.
Variant = collections.namedtuple(
    "Variant",
    "shows options disturbance top_tier is_hasty has_lines",
    defaults=[(), "none", "turbofan", False, True],
)
VARIANTS = {
    "default": Variant(["turbofan"]),
    "interpreter": Variant(["interpreter"], ["--no-sparkplug"], top_tier="interpreter"),
    "sparkplug": Variant(
        ["sparkplug"], ["--sparkplug", "--always-sparkplug"], top_tier="sparkplug"
    ),
    "maglev": Variant(["maglev"], ["--maglev"], top_tier="maglev", is_hasty=True),
    "turbofan": Variant(["turbofan"], is_hasty=True),
    "no inlining": Variant(["turbofan"], ["--no-turbo-inlining"], is_hasty=True),
    "no lines": Variant(["turbofan"], has_lines=False),
    "scavenges": Variant(["turbofan", "disturbed"], ["--max-semi-space-size=1"], "scavenge"),
    "collections": Variant(["turbofan", "disturbed"], [], "collect", is_hasty=True),
    "compaction": Variant(
        ["turbofan", "disturbed"], ["--stress-compaction"], "collect", is_hasty=True
    ),
    "flushing": Variant(
        ["flushed"], ["--stress-flush-code", "--flush-baseline-code"], "collect", "sparkplug"
    ),
    "eager deoptimization": Variant(
        ["deoptimized"], [EAGER_DEOPTIMIZATION], "watch", is_hasty=True
    ),
    "maglev under stress": Variant(
        ["maglev", "deoptimized", "disturbed"],
        ["--maglev", "--stress-compaction"],
        "deoptimize",
        "maglev",
        is_hasty=True,
    ),
    "lazy deoptimization": Variant(["deoptimized", "disturbed"], [], "deoptimize", is_hasty=True),
}


def obstacle(node, variant):
    """Why the variant cannot run, or None."""
    if variant.top_tier == "maglev" and not node.has_maglev:
        return "this Node was built without Maglev"
    if IS_ARM and EAGER_DEOPTIMIZATION in variant.options:
        return "TurboFan has that option only on x86-64"
    return None


def compilers_of(node, variant):
    """The optimizing compilers that may run. A hasty variant has only its top tier's."""
    if variant.top_tier == "turbofan" and node.has_maglev and not variant.is_hasty:
        return COMPILERS
    return [name for name in COMPILERS if name == variant.top_tier]


def node_options(node, variant):
    compilers = compilers_of(node, variant)
    options = [] if "turbofan" in compilers else ["--no-opt"]
    if node.has_maglev and "maglev" not in compilers:
        options.append("--no-maglev")
    if variant.is_hasty:
        # The compiler's thread may get little time on a busy machine.
        options.append("--no-concurrent-recompilation")
        if node.version < 22:
            options.append("--interrupt-budget=20000")
        else:
            options += [f"--invocation-count-for-{tier}=200" for tier in COMPILERS]
    return [*options, *variant.options]


def of_graph(profile):
    """From a profile by threads, the stacks of the one that runs the graph."""
    split = (stack.line.partition(";")[2] for stack in profile.stacks)
    return [Stack(line) for line in split if line.startswith("graph")]


class Trial:
    """The scripts and the profile are left in the directory.

    If the worker `is_late`, it is stopped while each batch runs.
    """

    def __init__(self, node, seed, variant, samples, directory, is_late=False):
        program = Program(seed)
        for name, lines in program.scripts.items():
            (directory / name).write_text("\n".join([*lines, ""]), "utf-8")
        command = node.command(
            *("--allow-natives-syntax", "--expose-gc"),
            *node_options(node, variant),
            *(SOURCES / "graph_driver.js", variant.disturbance),
            *(directory / name for name in program.scripts),
        )
        self.variant = variant
        self.counts = collections.Counter()
        self.is_late = is_late
        rate = LATE_RATE_HZ if is_late else allowed_rate()
        options = ["-F", rate, "--threads", *["--lines"] * variant.has_lines]
        compilers = compilers_of(node, variant)
        self.judge = Judge(program.main, variant.has_lines, compilers, not node.is_stripped)
        self.stacks = []
        with driven(*command) as target:
            for _ in range(1 if is_late else MAX_RECORDINGS):
                with recording(Recorder(directory), *options, "-p", target.pid) as session:
                    self.work(target, session, samples / rate)
                self.stacks += of_graph(session.profile)
                self.tally = Tally(self.judge, self.stacks)
                if self.tally.wrong or not self.tally.unseen_kinds:
                    break

    def work(self, target, session, seconds):
        """At least one batch runs after the variant has taken hold, however slow the CPU is."""

        def run_batch():
            if self.counts:
                # On a busy machine the ring would otherwise fill, and stacks be cut for that.
                session.catch_up()
            with session.stopped() if self.is_late else contextlib.nullcontext():
                self.counts = json.loads(target.tell("work")[-1])

        end = cpu_seconds(target.pid) + seconds
        for _ in range(MAX_WARMING_BATCHES):
            if self.not_shown():
                run_batch()
        run_batch()
        while cpu_seconds(target.pid) < end:
            run_batch()

    def not_shown(self):
        return [name for name in self.variant.shows if self.counts[name] < MIN_SIGHTINGS]

    def with_lent_names(self):
        """The stacks that name a function which cannot have been there. A mark is no excuse."""
        return [stack for stack in self.stacks if not self.judge.is_part_of_a_path(stack.frames)]

    def failures(self):
        yield from self.tally.failures(MIN_RIGHT_SHARE)
        if lent := self.with_lent_names():
            yield f"{total(lent)} samples have a lent name, such as {lent[0]}"
        higher = TIERS[TIERS.index(self.variant.top_tier) + 1 :]
        if self.not_shown() or any(self.counts[tier] for tier in higher):
            yield f"V8 did not run as the variant asks: {self.counts}"
