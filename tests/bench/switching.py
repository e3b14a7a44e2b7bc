"""How much recording waits slows a target that switches 100,000 times a second."""

import pathlib
import statistics
import sys
import tempfile

from harness import CAIRN, ROOT, build, run

TARGET = 0.03
TARGET_WITH_WAKERS = 0.08
SWITCHES_A_SECOND = 100_000
ROUNDS = 20_000  # Each is two switches.
TURNS = 15


def seconds_of(*command):
    lines = run(*command).stdout.splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("asks ")) / 1e6


def report(name, prefix, target, goal=""):
    pairs = [(seconds_of(*target), seconds_of(*prefix, *target)) for _ in range(TURNS)]
    slowdown = statistics.median(slowed / alone for alone, slowed in pairs) - 1
    rate = 2 * ROUNDS / statistics.median(alone for alone, _ in pairs)
    print(f"| {name}, {rate:,.0f} switches a second | {goal} | {slowdown:.1%} |")
    return slowdown


def main(directory):
    program = build(directory / "waits", "waits.c")
    bare_ns = seconds_of(program, "switch", ROUNDS, 0) / ROUNDS * 1e9
    # A round works for twice this, on average.
    target = [program, "switch", ROUNDS, int((2e9 / SWITCHES_A_SECOND - bare_ns) / 2)]
    if b"\0btf_trace_sched_exit_tp\0" in pathlib.Path("/sys/kernel/btf/vmlinux").read_bytes():
        hooked = build(directory / "hooked", ROOT / "tests" / "bench" / "hooked.c", "-lbpf")
        report("Empty programs on the same hooks", [hooked, "empty"], target)
        report("The same, reading the clock", [hooked, "clock"], target)
    record = [CAIRN, "record", "-o", directory / "out.folded", "--mode"]
    report("cairn, keeping no wait", [*record, "off-cpu", "--min-wait", "1m", "--"], target)
    misses = 0
    for option, goal in (("", TARGET), (" --wakers", TARGET_WITH_WAKERS)):
        for mode in ("off-cpu" + option, "wall" + option):
            prefix = [*record, *mode.split(), "--"]
            misses += report(f"`--mode {mode}`", prefix, target, f"{goal:.0%} slower") > goal
    return misses > 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as scratch:
        sys.exit(main(pathlib.Path(scratch)))
