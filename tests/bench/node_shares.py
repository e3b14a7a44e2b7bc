"""Profiles the TypeScript compiler and a web server: how many stacks are whole, and each function's
share beside that from `node --cpu-prof`.

Both tools watch the same run. --cpu-prof gives no stack for the time in the collector, so those of
cairn's samples are left out too. Time in native code goes to the innermost function of a script.
"""

import argparse
import itertools
import json
import os
import pathlib
import re
import sys
import tempfile
import time

import node_programs
from driving import recording
from harness import Recorder
from jit_shares import functions_in, of_language_threads, report_all_shares, report_whole
from nodes import node

PROGRAMS = {name: getattr(node_programs, name) for name in ("tsc", "server")}
COLLECTOR = re.compile(r"v8::internal::Heap::(CollectGarbage|PerformGarbageCollection)")


def cpu_prof_stacks(path, start, end):
    """Pairs of the functions from the root, and a count. Times are by the monotonic clock."""
    profile = json.loads(path.read_text())
    nodes = {each["id"]: each for each in profile["nodes"]}
    stacks = {}
    pending = [(profile["nodes"][0], [])]
    for each, callers in pending:
        name, url = (each["callFrame"][key] for key in ("functionName", "url"))
        own = [f"{name or '<anonymous>'} ({os.path.basename(url)})"] if url else []
        stacks[each["id"]] = callers + own
        pending += [(nodes[child], callers + own) for child in each.get("children", [])]
    times_us = itertools.accumulate(profile["timeDeltas"], initial=profile["startTime"])
    for leaf, time_us in zip(profile["samples"], itertools.islice(times_us, 1, None)):
        if start <= time_us / 1e6 <= end:
            yield stacks[leaf], 1


def is_compared(stack):
    return not stack.is_marked and not any(map(COLLECTOR.match, stack.frames))


def compare(name, seconds, directory):
    """Returns whether enough stacks are whole. A difference is for a person to explain."""

    def sampled():
        with recording(Recorder(directory), "--threads", "-p", pid) as session:
            work(seconds)
        return of_language_threads(session.profile)

    options = ["--cpu-prof", f"--cpu-prof-dir={directory}", "--cpu-prof-name=theirs.json"]
    with PROGRAMS[name](directory, *options) as (pid, work):
        # From the start, while functions are being compiled and deoptimized.
        print(f"\n## {name} on Node {node().name}\n")
        is_whole = report_whole(sampled())
        start, stacks, end = time.monotonic(), sampled(), time.monotonic()
    ours = ((functions_in(stack), stack.count) for stack in stacks if is_compared(stack))
    report_all_shares(ours, cpu_prof_stacks(directory / "theirs.json", start, end), "--cpu-prof")
    return is_whole


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PROGRAMS, help="may be repeated")
    parser.add_argument("--seconds", type=float, default=30, help="for each of two runs")
    options = parser.parse_args()
    results = []
    for name in options.only or PROGRAMS:
        with tempfile.TemporaryDirectory(prefix="cairn-bench-") as directory:
            results.append(compare(name, options.seconds, pathlib.Path(directory)))
    return 0 if all(results) else "too few stacks are whole"


if __name__ == "__main__":
    sys.exit(main())
