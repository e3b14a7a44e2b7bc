"""Profiles the same programs with cairn and with perf, and prints what each got and cost."""

import argparse
import collections
import concurrent.futures
import contextlib
import os
import pathlib
import subprocess
import sys
import tempfile
import time

from harness import CAIRN, Profile
from stock_programs import NAMES, waiting_program

RATE_HZ = 999

# The targets are how many times less than perf dwarf,65528 cairn must take.
Run = collections.namedtuple("Run", "name seconds cpu_target memory_target")
LONG = ["sqlite3", "redis-server", "clang++"]
RUNS = [Run(name, 30, 20, 5) for name in LONG] + [Run("clang++", 8, 10, 5)]
RUNS += [Run(name, 10, 5, 0) for name in NAMES if name not in LONG]

# `perf record -g` gives few whole stacks, but is the cheapest way that people use.
CHEAPEST_SECONDS = 8
CHEAPEST_CPU_TARGET = 3

# What --bare leaves out. These two are most of what a run costs however few samples it has.
BARE_OPTIONS = ["--no-runtimes", "--no-inline"]
cairn_options = []

Cost = collections.namedtuple("Cost", "cpu_seconds peak_bytes")
Result = collections.namedtuple("Result", "samples whole_share cpu_seconds peak_bytes")


def note_peaks(pid, peaks):
    """Each process's highest resident size so far."""
    with contextlib.suppress(OSError):
        for line in open(f"/proc/{pid}/status"):
            if line.startswith("VmHWM:"):
                peaks[pid] = int(line.split()[1]) * 1024
        for child in open(f"/proc/{pid}/task/{pid}/children").read().split():
            note_peaks(int(child), peaks)


def cost_until_exit(process):
    peaks = {}
    while True:
        note_peaks(process.pid, peaks)
        pid, status, usage = os.wait4(process.pid, os.WNOHANG)
        if pid:
            assert status == 0, process.args
            return Cost(usage.ru_utime + usage.ru_stime, sum(peaks.values()))
        time.sleep(0.01)


def attach(command, name, rounds, directory):
    """The target is not the profiler's child, so its CPU time is not counted."""
    with waiting_program(name, directory, rounds) as (pid, work):
        profiler = subprocess.Popen([*command, "-p", str(pid)], stderr=subprocess.DEVNULL)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            cost = pool.submit(cost_until_exit, profiler)
            # perf gives no sign of having started.
            time.sleep(1)
            work()
            return cost.result()


def is_whole(user_frames):
    """Lenient, because after an exec perf often loses the last frame or two, inside libc."""
    starts = ("_start", "__libc_start", "start_thread", "clone", "_dl_start")
    return any(name == "main" or name.startswith(starts) for name in user_frames[:4])


def result_of(stacks, cpu_seconds, peak_bytes):
    """Takes pairs of user frames, from the root, and a count."""
    user = sum(count for frames, count in stacks if frames)
    whole = sum(count for frames, count in stacks if is_whole(frames))
    return Result(sum(count for _, count in stacks), whole / user, cpu_seconds, peak_bytes)


def run_cairn(name, rounds, directory):
    folded = directory / "cairn.folded"
    record = [CAIRN, "record", *cairn_options, "-F", str(RATE_HZ), "-o", folded]
    cost = attach(record, name, rounds, directory)
    stacks = [(stack.calls, stack.count) for stack in Profile(folded.read_text()).stacks]
    return result_of(stacks, *cost)


def read_perf_script(text):
    for sample in text.split("\n\n"):
        header, *lines = sample.strip("\n").split("\n")
        frames = [line.split(None, 1) for line in reversed(lines)]
        if header:
            yield [name for address, name in frames if int(address, 16) < 1 << 63], 1


def run_perf(call_graph, name, rounds, directory):
    data, text = directory / "perf.data", directory / "perf.txt"
    options = ["-q", "-N", "-e", "cpu-clock", "-F", str(RATE_HZ), "--call-graph", call_graph]
    record = attach(["perf", "record", *options, "-o", data], name, rounds, directory)
    with text.open("w") as output:
        command = ["perf", "script", "--no-inline", "-F", "comm,ip,sym", "-i", data]
        script = cost_until_exit(
            subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        )
    data.unlink()
    return result_of(
        list(read_perf_script(text.read_text(errors="replace"))),
        record.cpu_seconds + script.cpu_seconds,
        max(record.peak_bytes, script.peak_bytes),
    )


def rounds_for(name, seconds, directory):
    with waiting_program(name, directory) as (_, work):
        start = os.times()
        work()
    end = os.times()
    used = end.children_user + end.children_system - start.children_user - start.children_system
    # Of redis-server's work, the client has about half.
    return max(1, round(seconds / used * (2 if name == "redis-server" else 1)))


def compare(run, directory):
    """Prints the run's row, and returns whether it met its targets."""
    rounds = rounds_for(run.name, run.seconds, directory)
    cairn = run_cairn(run.name, rounds, directory)
    perf = run_perf("dwarf,65528", run.name, rounds, directory)
    usual = run_perf("dwarf", run.name, max(1, rounds // 5), directory)

    ours, theirs = (result.cpu_seconds / result.samples * 1e6 for result in (cairn, perf))
    cpu_ratio, memory_ratio = theirs / ours, perf.peak_bytes / cairn.peak_bytes
    print(
        f"| {run.name}, {run.seconds} s | {cairn.samples}"
        f" | {cairn.whole_share:.1%} / {perf.whole_share:.1%} / {usual.whole_share:.1%}"
        f" | {ours:.1f} / {theirs:.0f} | 1/{cpu_ratio:.1f} (1/{run.cpu_target})"
        f" | {cairn.peak_bytes / 2**20:.0f} / {perf.peak_bytes / 2**20:.0f}"
        f" | 1/{memory_ratio:.1f} |",
        flush=True,
    )
    return cpu_ratio >= run.cpu_target and memory_ratio >= run.memory_target


def compare_with_cheapest(name, directory):
    """Prints the program's row, and returns whether it met the target."""
    rounds = rounds_for(name, CHEAPEST_SECONDS, directory)
    cairn, perf = run_cairn(name, rounds, directory), run_perf("fp", name, rounds, directory)
    ratio = cairn.cpu_seconds / cairn.samples / (perf.cpu_seconds / perf.samples)
    print(
        f"| {name}, {CHEAPEST_SECONDS} s | {cairn.samples} / {perf.samples}"
        f" | {cairn.whole_share:.1%} / {perf.whole_share:.1%}"
        f" | {cairn.cpu_seconds * 1000:.0f} / {perf.cpu_seconds * 1000:.0f}"
        f" | {ratio:.2f} (1/{CHEAPEST_CPU_TARGET}) |",
        flush=True,
    )
    return ratio <= 1 / CHEAPEST_CPU_TARGET


def beside_dwarf(names, directory):
    print(
        "| Run | Samples | Whole: cairn / perf / perf at 8 KiB | CPU a sample, µs: cairn / perf"
        " | Ratio (target) | Peak MiB: cairn / perf | Ratio |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    return [run.name for run in RUNS if run.name in names and not compare(run, directory)]


def beside_cheapest(names, directory):
    print(
        "\n| Run | Samples: cairn / perf -g | Whole | CPU, ms | Ratio for a sample (target) |"
        "\n|---|--:|--:|--:|--:|"
    )
    return [f"{name} (-g)" for name in names if not compare_with_cheapest(name, directory)]


def main():
    peers = {"dwarf": beside_dwarf, "fp": beside_cheapest}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", choices=peers, help="only this one of perf's call graphs")
    parser.add_argument("--bare", action="store_true", help="give cairn " + " ".join(BARE_OPTIONS))
    parser.add_argument("names", nargs="*", default=NAMES, metavar="PROGRAM")
    options = parser.parse_args()

    cairn_options.extend(BARE_OPTIONS if options.bare else [])
    os.environ.pop("DEBUGINFOD_URLS", None)
    missed = []
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as directory:
        for peer in [options.peer] if options.peer else peers:
            missed += peers[peer](options.names, pathlib.Path(directory))
    return f"missed a target: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
