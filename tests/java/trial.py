"""Samples one generated program under one JDK and one set of options."""

import collections
import math
import re

from driving import driven, recording
from generator import GENERATIONS, THREADS, Program
from harness import Recorder, Stack, total
from jdks import SOURCES, compile_commands
from judge import Judge
from verdicts import Tally, allowed_rate

# The promise is for all variants together. One trial has a lower limit, that chance cannot reach.
MIN_RIGHT_SHARE_OF_ALL = 0.995
MIN_RIGHT_SHARE = 0.99

Variant = collections.namedtuple(
    "Variant", "java cairn has_generations since", defaults=[(), (), False, 8]
)
# Calls between all tiers go on for ever, through the adapters.
MIXED = compile_commands("dontinline,*::apart*", "exclude,*::interpreted*")
DEOPTIMIZED = ["-Ddeoptimize=true", *compile_commands("dontinline,*::apart*")]
VARIANTS = {
    "interpreter": Variant(["-Xint"]),
    "C1": Variant(["-XX:TieredStopAtLevel=1"]),
    "default": Variant(),
    "mixed": Variant([*MIXED, "-XX:+UseG1GC"]),
    "deoptimization": Variant(DEOPTIMIZED),
    # Code is flushed, and its addresses are used again.
    "flushing": Variant([*DEOPTIMIZED, "-XX:ReservedCodeCacheSize=4m"]),
    "unloading": Variant(has_generations=True),
    "Parallel": Variant(["-XX:+UseParallelGC"]),
    "ZGC": Variant(["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"], since=11),
    "perf": Variant(cairn=["--capture", "perf"]),
}


class Graph:
    """A generated program, built in the directory."""

    def __init__(self, jdk, seed, has_generations, directory):
        def written(source):
            path = directory / f"{source.name}.java"
            path.write_text(source.text)
            return path

        self.jdk = jdk
        self.program = Program(seed, has_generations)
        self.judge = Judge(self.program.roots)
        self.options = jdk.build(directory, SOURCES / "Support.java", written(self.program.app))
        self.options += [f"-Dthreads={THREADS}", f"-Dgenerations={directory}/generations"]
        if has_generations:
            sources = map(written, self.program.generations)
            jdk.compile(directory / "generations", "-cp", directory / "classes", *sources)

    def command(self, *options):
        return [self.jdk.java, *self.options, *options, "graph.App"]

    def work(self, target, midway=lambda: None):
        """Runs one batch. Returns how many generations have been unloaded so far.

        It calls `midway` after the last generation is unloaded, and before the next is loaded.
        """
        # The JVM prints its warnings to the same stream, such as that the code cache is full.
        unloaded = next(int(line) for line in target.tell("work") if line.isdigit())
        midway()
        if self.program.generations:
            target.tell("work")
        return unloaded


def of_graph(profile):
    """From a profile by threads, the stacks of those that run the graph."""
    stacks = [stack for stack in profile.stacks if stack.frames[0].startswith("graph")]
    return [Stack(stack.line.partition(";")[2]) for stack in stacks]


def with_lent_names(judge, stacks):
    """Those that name a method which cannot have been there. A mark does not excuse that."""

    def is_lent(stack):
        generations = re.findall(r";graph\.(G\d)", stack.line)
        is_foreign = any(stack.process != f"graph-{name}" for name in generations)
        return is_foreign or not judge.is_part_of_a_path(stack.frames)

    return list(filter(is_lent, stacks))


class Trial:
    """The profile is left in the directory.

    With `races`, a generation may be unloaded before the worker has read its last samples. How many
    are marked then depends on the machine.
    """

    def __init__(self, graph, variant, samples, directory, races=False):
        rate = allowed_rate()
        batches = max(GENERATIONS, math.ceil(samples / rate / graph.program.batch_seconds))
        options = ["-F", rate, "--lines", "--threads", *variant.cairn]
        with driven(*graph.command(*variant.java)) as target:
            with recording(Recorder(directory), *options, "-p", target.pid) as session:
                for _ in range(batches):
                    # On a busy machine the ring would otherwise fill, and stacks be cut for that.
                    self.unloaded = graph.work(target, session.catch_up)
                    if variant.has_generations and not races:
                        session.catch_up()
            target.end()
        self.variant = variant
        self.judge = graph.judge
        self.stacks = of_graph(session.profile)
        self.tally = Tally(self.judge, self.stacks)

    def failures(self):
        yield from self.tally.failures(MIN_RIGHT_SHARE)
        if lent := with_lent_names(self.judge, self.stacks):
            yield f"{total(lent)} samples have a lent name, such as {lent[0]}"
        if self.variant.has_generations and not self.unloaded:
            yield "the JVM unloaded no generation"
