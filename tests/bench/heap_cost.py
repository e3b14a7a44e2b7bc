"""Runs the same work under --mode heap and under heaptrack, and compares the CPU time in all.

Each tool ends with folded stacks of what was not freed. Arguments are the names of programs.
"""

import json
import os
import pathlib
import resource
import statistics
import sys
import tempfile

from harness import CAIRN, build, run
from heap_runs import LIBRARIES, heaptrack_allocated
from stock_programs import COMMANDS

TURNS = 5
PAIRS = 2_000_000


def programs(directory):
    """Each has a command, and what it reads."""
    storm = f"storm {PAIRS}\n"
    chosen = {"malloc and free": ([build(directory / "heap", "heap.c")], storm)}
    for name, library in LIBRARIES.items():
        program = build(directory / name, "heap.c", f"-l:{library}")
        chosen[f"malloc and free, {name}"] = ([program], storm)
    chosen.update({name: (COMMANDS[name], "") for name in ("sqlite3", "python3", "node")})
    # heaptrack does not follow a fork, so clang must compile in its first process.
    chosen["clang++"] = ([*COMMANDS["clang++"], "-fintegrated-cc1"], "")
    return chosen


def cpu_seconds(*command, **options):
    def so_far():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = so_far()
    run(*command, **options)
    return so_far() - before


def one_turn(command, text, directory):
    folded, stats = directory / "out.folded", directory / "stats.json"
    record = ["record", "--mode", "heap", "--max-slowdown", "none", "-o", folded, "--stats", stats]
    alone = cpu_seconds(*command, input=text)
    cairn = cpu_seconds(CAIRN, *record, "--", *command, input=text)
    recording = cpu_seconds("heaptrack", "-o", directory / "peer", *command, input=text)
    (saved,) = directory.glob("peer.*")
    printing = cpu_seconds("heaptrack_print", saved, "--flamegraph-cost-type=leaked", "-F", folded)
    heap = json.loads(stats.read_text())["heap"]
    agreement = heap["allocated_bytes"] / heaptrack_allocated(saved)
    slowed = heap["target_cpu_ms"] / 1000 / alone - 1
    return alone, cairn, recording, recording + printing, slowed, heap["slowdown"], agreement


def compare(name, command, text, directory):
    """Prints the program's row, and returns whether it met the target."""
    turns = [one_turn(command, text, directory) for _ in range(TURNS)]
    alone, cairn, recording, peer, slowed, told, agreement = map(statistics.median, zip(*turns))
    print(
        f"| {name} | {alone:.2f} | {cairn:.2f} | {peer:.2f} ({recording:.2f}) | {cairn / peer:.2f}"
        f" | {slowed:.0%} / {told:.0%} | {agreement:.3f} |",
        flush=True,
    )
    return cairn <= peer


def main(directory):
    os.environ.pop("DEBUGINFOD_URLS", None)
    print(
        "| Program | Alone, s | cairn | heaptrack (recording only) | Ratio (target 1)"
        " | Slowdown: measured / told | Bytes allocated, cairn / heaptrack |"
        "\n|---|--:|--:|--:|--:|--:|--:|"
    )
    missed = [
        name
        for name, work in programs(directory).items()
        if name in (sys.argv[1:] or [name]) and not compare(name, *work, directory)
    ]
    return f"missed the target: {'; '.join(missed)}" if missed else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as scratch:
        sys.exit(main(pathlib.Path(scratch)))
