"""What Python's frames cost under cairn and under py-spy, in CPU and in the target's speed."""

import argparse
import contextlib
import pathlib
import statistics
import sys
import tempfile

from driving import driven
from harness import FIXTURES, total
from interpreters import PYTHON
from python_profilers import cairn, py_spy

RATE_HZ = 999
# Pauses are told by their period, which must differ from that of the kernel's own tick.
PAUSE_RATE_HZ = 1117
FRAMES = 40
CPU_RATIO_TARGET = 20
SLOWDOWN_TARGET = 0.01
NATIVE = "cairn --no-runtimes"


def cpu_us_per_sample(profiler, target, seconds):
    """Start-up and names are included. Time in the interrupt is not: it shows in the speed."""
    with profiler() as result:
        target.tell(f"speed {seconds}")
    samples = total(result.stacks)
    whole = total(s for s in result.stacks if sum(".py" in name for name in s.frames) == FRAMES)
    return result.cpu_seconds / samples * 1e6, samples, whole / samples


def relative_speeds(profilers, target, rounds):
    """The cases take turns, so that a drift in the machine's speed touches all alike."""
    ratios = {name: [] for name in profilers}
    for _ in range(rounds):
        speeds = {}
        for name, profiler in profilers.items():
            with profiler():
                target.tell("speed 0.2")
                speeds[name] = float(*target.tell("speed 1"))
            ratios[name].append(speeds[name] / speeds["alone"])
    return {name: statistics.median(values) for name, values in ratios.items()}


def pauses(profilers, target, rounds):
    """A machine's speed drifts by more than 1%, but the time that a sample takes can be seen."""
    seconds = {name: [] for name in profilers}
    for _ in range(rounds):
        for name, profiler in profilers.items():
            with profiler("-F", PAUSE_RATE_HZ):
                seconds[name].append(float(*target.tell(f"pause {PAUSE_RATE_HZ}")))
    return {name: statistics.median(values) for name, values in seconds.items()}


def measure(options, target, other, directory):
    def cairn_on(process, *flags):
        return lambda *more: cairn(process.pid, RATE_HZ, directory, *flags, *more)

    profilers = {
        "alone": contextlib.nullcontext,
        NATIVE: cairn_on(target, "--no-runtimes"),
        "cairn": cairn_on(target),
        "cairn --lines": cairn_on(target, "--lines"),
        "py-spy": lambda: py_spy(options.tools, target.pid, RATE_HZ, directory),
        f"{NATIVE} on another Python": cairn_on(other, "--no-runtimes"),
        "cairn on another Python": cairn_on(other),
    }
    costs = {
        name: cpu_us_per_sample(profilers[name], target, options.seconds)
        for name in (NATIVE, "cairn", "py-spy")
    }
    of_cairn = {name: each for name, each in profilers.items() if name.startswith("cairn")}
    speeds = relative_speeds(
        {name: profilers[name] for name in ["alone", *costs]}, target, options.rounds
    )
    return costs, speeds, pauses(of_cairn, target, options.rounds)


def report(costs, speeds, pause_seconds):
    """Returns whether the targets were met."""
    print(f"| Case | Speed | CPU a sample, µs | Samples | With all {FRAMES} frames |")
    print("|---|--:|--:|--:|--:|")
    for name, speed in speeds.items():
        cost = "{:.1f} | {:,} | {:.1%}".format(*costs[name]) if name in costs else "| |"
        print(f"| {name} | {speed:.1%} | {cost} |")
    print("\n| Case | The target's pause at each tick, µs |\n|---|--:|")
    for name, seconds in pause_seconds.items():
        print(f"| {name} | {seconds * 1e6:.1f} |")
    ratio = costs["py-spy"][0] / costs["cairn"][0]
    slowdown = (pause_seconds["cairn"] - pause_seconds[NATIVE]) * RATE_HZ
    print(f"\ncairn takes 1/{ratio:.1f} of py-spy's CPU (target: 1/{CPU_RATIO_TARGET})")
    print(f"It slows the target {slowdown:.2%} more than native (target: {SLOWDOWN_TARGET:.0%})")
    return ratio >= CPU_RATIO_TARGET and slowdown <= SLOWDOWN_TARGET and costs["cairn"][2] > 0.99


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=pathlib.Path, help="the directory that has py-spy")
    parser.add_argument("--seconds", type=float, default=30, help="of the run that measures CPU")
    parser.add_argument("--rounds", type=int, default=15, help="of the runs that measure speed")
    options = parser.parse_args()
    program = [PYTHON, FIXTURES / "python" / "forty_frames.py"]
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as directory:
        with driven(*program) as target, driven(*program) as other:
            results = measure(options, target, other, pathlib.Path(directory))
    return 0 if report(*results) else "missed a target"


if __name__ == "__main__":
    sys.exit(main())
