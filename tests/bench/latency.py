"""How long `cairn record` makes its user wait, before the first sample and after the last."""

import pathlib
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time

from harness import Recorder, run
from stock_programs import COMMANDS

ROUNDS = 7
START_TARGET_MS = 100
END_TARGET_MS = 250


def waits_ms(record, name):
    """The command starts once sampling is on. cairn reports a file once that is in its place."""
    work = shlex.join(map(str, COMMANDS[name]))
    script = f"echo $EPOCHREALTIME; {work} >/dev/null; echo $EPOCHREALTIME"
    command = record.command("--", "env", "LC_ALL=C", "bash", "-c", script)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    start = time.time()
    with subprocess.Popen(command, **pipes) as cairn:
        written = [time.time() for line in cairn.stderr if "wrote" in line][-1]
        first, last = map(float, cairn.stdout)
    assert cairn.returncode == 0 and record.read().stats["samples"]
    return (first - start) * 1000, (written - last) * 1000


def cpu_ms_of(command):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    run(*command)
    return (used() - before) * 1000


def main(record):
    starts, ends = [], {}
    for name in ("sqlite3", "clang++"):
        firsts, lasts = zip(*(waits_ms(record, name) for _ in range(ROUNDS)))
        starts += firsts
        ends[name] = statistics.median(lasts)
    start = statistics.median(starts)
    cpu = statistics.median(cpu_ms_of(record.command("--", "true")) for _ in range(ROUNDS))

    print(f"| From the command to the first sample | {START_TARGET_MS} ms | {start:.0f} ms |")
    for name, end in ends.items():
        print(f"| From the last sample to the file, {name} | {END_TARGET_MS} ms | {end:.0f} ms |")
    print(f"| CPU time of a run that samples nothing | | {cpu:.0f} ms |")
    return start > START_TARGET_MS or max(ends.values()) > END_TARGET_MS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as path:
        sys.exit(main(Recorder(pathlib.Path(path))))
