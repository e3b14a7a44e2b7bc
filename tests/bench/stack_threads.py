"""The CPU time that all of cairn stack's processes take for 10,000 sleeping threads."""

import json
import pathlib
import statistics
import subprocess
import sys
import tempfile

from harness import CAIRN, build, run, running
from latency import cpu_ms_of

THREADS = 10_000
ROUNDS = 5
TARGET_SECONDS = 1
# A frame that is found by its frame pointer needs a register that only BPF can give.
BUILDS = {"": [], ", with frame pointers": ["-fno-omit-frame-pointer"]}


def measure(program):
    """Each target is new, since the kernel keeps the files of /proc that it has once made."""
    with running(program, "crowd", THREADS, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        command = [CAIRN, "stack", "-p", target.pid]
        seconds = cpu_ms_of(command) / 1000
        stacks = json.loads(run(*command, "--format", "json").stdout)["stacks"]
    groups = [(len(each["threads"]), each["verdict"]) for each in stacks]
    assert groups == [(1, "exact"), (THREADS, "exact")]
    return seconds


def main(directory):
    worst = 0
    for name, flags in BUILDS.items():
        program = build(directory / "crowd", "odd_threads.c", *flags)
        seconds = statistics.median(measure(program) for _ in range(ROUNDS))
        print(f"| CPU time for {THREADS:,} threads{name} | {TARGET_SECONDS} s | {seconds:.2f} s |")
        worst = max(worst, seconds)
    return worst > TARGET_SECONDS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as path:
        sys.exit(main(pathlib.Path(path)))
