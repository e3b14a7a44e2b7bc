"""What the frames of a runtime with a JIT cost, in the profiler's CPU and in the target's speed."""

import argparse
import contextlib
import time

from driving import children, driven, recording
from harness import Recorder, total
from python_cost import NATIVE, RATE_HZ, pauses, relative_speeds
from python_profilers import cairn

CASES = {NATIVE: ["--no-runtimes"], "cairn": [], "cairn --lines": ["--lines"]}


def cpu_seconds(*pids):
    """Of all their threads. The clock's number is made as clock_getcpuclockid makes it."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def cpu_us_per_sample(pid, work, flags, options, directory):
    """While cairn meets the target's code, and once warm. Time in the interrupt is not included."""
    with recording(Recorder(directory), *flags, "-p", pid) as session:
        ours = [session.pid, *children(session.pid)]
        # What cairn used to start is the same for any program.
        readings = [(cpu_seconds(*ours), cpu_seconds(pid))]
        for seconds in (options.warm_up, options.seconds):
            work(seconds)
            session.catch_up()
            readings.append((cpu_seconds(*ours), cpu_seconds(pid)))
    samples = total(session.profile.stacks)
    samples_a_second = samples / (readings[-1][1] - readings[0][1])
    cold, warm = (
        (after[0] - before[0]) / (after[1] - before[1]) / samples_a_second * 1e6
        for before, after in zip(readings, readings[1:])
    )
    return cold, warm, samples, session.profile.stats["incomplete"] / samples


def report_cpu(programs, target_us, options, top):
    """Returns whether the target was met."""
    print("| Program | Case | CPU a sample at first, µs | Once warm, µs | Samples | Marked |")
    print("|---|---|--:|--:|--:|--:|")
    worst = 0
    for name in options.only or programs:
        directory = top / name
        directory.mkdir()
        with programs[name](directory) as (pid, work):
            work(options.warm_up)
            for case, flags in CASES.items():
                cost = cpu_us_per_sample(pid, work, flags, options, directory)
                cells = "{:.1f} | {:.1f} | {:,} | {:.2%}".format(*cost)
                print(f"| {name} | {case} | {cells} |", flush=True)
                worst = max(worst, cost[1]) if case == "cairn" else worst
    print(f"\nOnce warm, cairn takes at most {worst:.1f} µs a sample (target: {target_us})\n")
    return worst <= target_us


def report_slowdown(command, max_slowdown, options, directory):
    """Returns whether the target was met."""
    with driven(*command) as target:
        target.tell("speed 1", "pause 1")
        profilers = {
            case: lambda *more, flags=flags: cairn(target.pid, RATE_HZ, directory, *flags, *more)
            for case, flags in CASES.items()
        }
        alone = {"alone": contextlib.nullcontext}
        speeds = relative_speeds(alone | profilers, target, options.rounds)
        seconds = pauses(profilers, target, options.rounds)
    print("| Case | The target's speed | Its pause at each tick, µs |\n|---|--:|--:|")
    for case in CASES:
        print(f"| {case} | {speeds[case]:.1%} | {seconds[case] * 1e6:.1f} |")
    slowdown = (seconds["cairn"] - seconds[NATIVE]) * RATE_HZ
    print(f"\nIt slows the target {slowdown:.2%} more than native (target: {max_slowdown:.1%})")
    return slowdown <= max_slowdown


def parse_options(description, programs):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", action="append", choices=programs, help="may be repeated")
    parser.add_argument("--warm-up", type=float, default=15, help="seconds, for the JIT and cairn")
    parser.add_argument("--seconds", type=float, default=20, help="of each run that measures CPU")
    parser.add_argument("--rounds", type=int, default=15, help="of the runs that measure speed")
    return parser.parse_args()
