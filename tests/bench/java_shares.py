"""Profiles javac and a web server: how many stacks are whole, and each method's share beside JFR's.

JFR samples a thread only while it runs Java code. So of cairn's samples, those are compared whose
innermost user frame is a Java method or a stub. Both tools watch the same run.
"""

import argparse
import collections
import math
import pathlib
import re
import sys
import tempfile

import java_programs
from driving import recording
from harness import Recorder, run, total
from jdks import jdk

PROGRAMS = {name: getattr(java_programs, name) for name in ("javac", "server")}
ROWS = 20
WHOLE_TARGET = 0.995
MAX_FRAMES = 2048
# Of 80 differences, chance alone rarely makes one of this many standard errors.
STANDARD_ERRORS = 3
# Some versions of `jfr print` leave these out.
HIDDEN = re.compile(r"\$\$Lambda|^java\.lang\.invoke\.|^java\.lang\.Thread\.runWith$")
JFR_SETTINGS = """<?xml version="1.0" encoding="UTF-8"?>
<configuration version="2.0">
  <event name="jdk.ExecutionSample">
    <setting name="enabled">true</setting>
    <setting name="period">3 ms</setting>
  </event>
</configuration>
"""


def methods_in(stack):
    return [name.removesuffix("_[j]") for name in stack.frames if name.endswith("_[j]")]


def of_java_threads(profile):
    """Those with a Java frame in any sample, so that a stack that lost them all still counts."""
    threads = {stack.frames[0] for stack in profile.stacks if methods_in(stack)}
    return [stack for stack in profile.stacks if stack.frames[0] in threads]


def report_whole(stacks):
    """Returns whether the target was met."""
    marks = collections.Counter()
    for stack in stacks:
        if stack.is_marked:
            marks[stack.frames[1]] += stack.count
        elif {"[jit]_[j]", "[unknown]_[j]"} & set(stack.frames):
            marks["with a method that has no name"] += stack.count
    whole = 1 - sum(marks.values()) / total(stacks)
    print(f"{whole:.2%} of {total(stacks):,} samples of Java threads are whole", end=" ")
    print(f"(target: {WHOLE_TARGET:.1%})\n")
    for mark, count in marks.most_common():
        print(f"- {count:,} {mark}")
    return whole >= WHOLE_TARGET


def runs_java(stack):
    last = next((name for name in reversed(stack.calls) if not name.startswith("[stub: ")), "")
    return last.endswith("_[j]") and not stack.is_marked


def jfr_stacks(path):
    """Pairs of the methods from the root, and a count."""
    options = ["--events", "jdk.ExecutionSample", "--stack-depth", MAX_FRAMES]
    for event in run(jdk().tool("jfr"), "print", *options, path).stdout.split("stackTrace = [")[1:]:
        yield re.findall(r"^ +([^\s(]+)\(", event.partition("\n  ]")[0], re.MULTILINE)[::-1], 1


class Shares:
    def __init__(self, stacks):
        self.counts = {"total": collections.Counter(), "self": collections.Counter()}
        self.samples = 0
        for methods, count in stacks:
            if methods := [name for name in methods if not HIDDEN.search(name)]:
                self.counts["total"].update(dict.fromkeys(methods, count))
                self.counts["self"][methods[-1]] += count
                self.samples += count


def report_shares(measure, ours, theirs):
    """The methods are chosen by both tools' samples, so that each can show what the other lacks."""
    tools = (ours, theirs)
    names = ours.counts[measure] | theirs.counts[measure]
    shares = {name: [t.counts[measure][name] / t.samples for t in tools] for name in names}
    print(f"\n| Method, {measure} | cairn | JFR | Sampling error | Within it |")
    print("|---|--:|--:|--:|---|")
    for name in sorted(shares, key=lambda name: -sum(shares[name]))[:ROWS]:
        pooled = sum(t.counts[measure][name] for t in tools) / sum(t.samples for t in tools)
        variance = pooled * (1 - pooled) * sum(1 / t.samples for t in tools)
        error, (first, second) = STANDARD_ERRORS * math.sqrt(variance), shares[name]
        verdict = "yes" if abs(first - second) <= error else "no"
        print(f"| `{name}` | {first:.1%} | {second:.1%} | ±{error:.1%} | {verdict} |", flush=True)


def compare(name, options, directory):
    """Returns whether enough stacks are whole. A difference from JFR is for a person to explain."""

    def jcmd(*words):
        run(jdk().tool("jcmd"), pid, *words)

    def sampled():
        with recording(Recorder(directory), "--threads", "-p", pid) as session:
            work(options.seconds)
        return of_java_threads(session.profile)

    (directory / "samples.jfc").write_text(JFR_SETTINGS)
    with PROGRAMS[name](directory) as (pid, work):
        # From the start, while classes are being loaded and code is being replaced.
        print(f"\n## {name} on JDK {jdk().name}\n")
        is_whole = report_whole(sampled())
        jcmd("JFR.configure", f"stackdepth={MAX_FRAMES}")
        jcmd("JFR.start", "name=shares", f"settings={directory}/samples.jfc")
        stacks = sampled()
        jcmd("JFR.stop", "name=shares", f"filename={directory}/samples.jfr")
    ours = Shares((methods_in(stack), stack.count) for stack in stacks if runs_java(stack))
    theirs = Shares(jfr_stacks(directory / "samples.jfr"))
    print(f"\nIn Java code, cairn has {ours.samples:,} samples and JFR has {theirs.samples:,}.")
    print(f"The error is {STANDARD_ERRORS} standard errors of the difference.")
    for measure in ours.counts:
        report_shares(measure, ours, theirs)
    return is_whole


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PROGRAMS, help="may be repeated")
    parser.add_argument("--seconds", type=float, default=30, help="for each of two runs")
    options = parser.parse_args()
    results = []
    for name in options.only or PROGRAMS:
        with tempfile.TemporaryDirectory(prefix="cairn-bench-") as directory:
            results.append(compare(name, options, pathlib.Path(directory)))
    return 0 if all(results) else "too few stacks are whole"


if __name__ == "__main__":
    sys.exit(main())
