"""Runs the daemon at 999 Hz on a cgroup of abusive processes, and checks that it holds up."""

import argparse
import collections
import contextlib
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import time

from harness import LIBC_START, child_named, running, total
from service import Daemon, empty_cgroup, inside, new_cgroup

ROLES = ["forks", "threads", "binaries", "libraries", "jit", "stacks"]
ROLES += ["dwarf", "mappings", "novel", "bystander"]
BYSTANDER_CHAIN = [*LIBC_START, "main", "bystander", "bystander_outer", "bystander_inner"]
BPF_PROG_TYPE_PERF_EVENT = 7
MIB = 2**20

Reading = collections.namedtuple("Reading", "worker_bytes all_bytes descriptors")


def private_bytes(pid):
    """The rings and the code are left out: they are of a fixed size, and only fill up."""
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024


def take_reading(daemon):
    """Takes half a second, and gives the peak in it. Memory is at the ceiling only for moments."""
    pids = [daemon.worker, daemon.process.pid, child_named(daemon.process.pid, "cairn-opener")]
    sizes = [private_bytes(pid) for pid in pids]
    for _ in range(100):
        time.sleep(0.005)
        sizes[0] = max(sizes[0], private_bytes(pids[0]))
    return Reading(sizes[0], sum(sizes), sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids))


def sampling_program_id(pid):
    for path in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            text = path.read_text()
            if f"prog_type:\t{BPF_PROG_TYPE_PERF_EVENT}\n" in text:
                return int(re.search(r"prog_id:\t(\d+)", text)[1])
    raise AssertionError("the daemon holds no sampling program")


@contextlib.contextmanager
def abusers(options, directory, cgroup):
    """Each runs under the name of its role."""
    for name in ("variant", "variant.so", "variant-huge"):
        shutil.copy(options.programs / name, directory)
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[-options.cpus :]))
    with contextlib.ExitStack() as stack:
        processes = {}
        for role in ROLES:
            program = shutil.copy(options.programs / "abuse", directory / role)
            command = inside(cgroup, "taskset", "--cpu-list", cpus, program, role)
            processes[role] = stack.enter_context(running(*command, cwd=directory))
        stack.callback(pathlib.Path(f"/tmp/perf-{processes['jit'].pid}.map").unlink, True)
        stack.callback(empty_cgroup, cgroup)
        yield processes


def watch(daemon, processes, minutes):
    readings = []
    end = time.monotonic() + minutes * 60
    while time.monotonic() < end:
        for role, process in processes.items():
            assert process.poll() is None, f"the role {role} has ended"
        # A worker that dies while it is read is found by the count of restarts.
        with contextlib.suppress(OSError, TypeError):
            readings.append(take_reading(daemon))
            if len(readings) % 40 == 0:
                print(f"{end - time.monotonic():5.0f} s left: {readings[-1]}", file=sys.stderr)
    return readings


def soak(options, directory, daemon):
    """Returns the readings, and the kernel's count of samples."""
    # As the service has a cgroup, it gets a share of the CPUs apart from the abusers' session.
    with daemon.running(start_new_session=True):
        ids = [daemon.cgroup.stat().st_ino, sampling_program_id(daemon.process.pid)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with running(options.programs / "count_ticks", *ids, **pipes) as counter:
            assert counter.stdout.readline() == b"0\n"
            with abusers(options, directory, daemon.cgroup) as processes:
                readings = watch(daemon, processes, options.minutes)
            # The last of them leave their cgroup a moment before they leave the CPU.
            time.sleep(1)
            return readings, int(counter.communicate()[0])


def peaks_of_thirds(values):
    third = len(values) // 3
    return max(values[:third]), max(values[third : 2 * third]), max(values[2 * third :])


def resource_checks(readings, ceiling_mib):
    """Eviction makes a sawtooth, so it is the peaks that must level off."""
    worker = max(reading.worker_bytes for reading in readings) / MIB
    yield "Worker's peak memory", f"under {ceiling_mib} MiB", f"{worker:.1f}", worker < ceiling_mib
    share = worker / ceiling_mib
    yield "How much of the ceiling it reached", "90% or more", f"{share:.0%}", share >= 0.9
    for name, values, slack in [
        ("Memory of all processes, MiB", [reading.all_bytes / MIB for reading in readings], 1),
        ("Descriptors", [reading.descriptors for reading in readings], 16),
    ]:
        peaks = peaks_of_thirds(values)
        figure = ", ".join(f"{peak:.0f}" for peak in peaks)
        is_level = peaks[2] <= max(peaks[:2]) * 1.1 + slack
        yield f"{name}: peak in each third", "the last within 10%", figure, is_level


def shedding_checks(state):
    for name in ("inlined_calls", "mappings", "stacks"):
        count = state[f"shed_{name}"]
        yield f"Shed at the ceiling: {name.replace('_', ' ')}", "some", count, count > 0


def store_checks(daemon, since, taken):
    profile = daemon.query("--since", f"@{since}")
    stored = total(profile.stacks)
    reported = re.search(r"(\d+) samples of all processes were lost", profile.log)
    lost = int(reported[1]) if reported else 0
    yield "Samples stored + reported lost", f"{taken}, the kernel's count", (
        f"{stored} + {lost}"
    ), stored + lost == taken

    nameless = total(stack for stack in profile.stacks if stack.process.startswith("["))
    yield "Samples without their task", 0, nameless, nameless == 0

    for role in ROLES:
        count = total(stack for stack in profile.stacks if stack.process == role)
        yield f"Samples of the role {role}", "some", count, count > 0
    for kind, pattern in [("binaries", r"variant_\d+"), ("JIT functions", r"compiled_\d+")]:
        count = len(set(re.findall(pattern, profile.text)))
        yield f"Distinct {kind} named", "1000 or more", count, count >= 1000

    own = [stack for stack in profile.stacks if stack.process == "bystander"]
    broken = [
        stack
        for stack in own
        if stack.is_marked
        or (
            BYSTANDER_CHAIN[-1] in stack.calls and stack.up_to("bystander_inner") != BYSTANDER_CHAIN
        )
    ]
    print(*broken[:10], sep="\n", file=sys.stderr)
    whole = 1 - total(broken) / max(total(own), 1)
    yield "The bystander's stacks that are whole", "99.9%", f"{whole:.2%}", whole >= 0.999


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=lambda text: pathlib.Path(text).resolve())
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--cpus", type=int, default=1, help="how many the abusers may use")
    parser.add_argument("--max-memory", type=int, default=64, help="the worker's ceiling, in MiB")
    options = parser.parse_args()
    if options.minutes < 1 or options.cpus < 1:
        parser.error("it takes at least one minute and one CPU")

    with tempfile.TemporaryDirectory(prefix="cairn-soak-") as name, new_cgroup() as cgroup:
        directory = pathlib.Path(name)
        daemon = Daemon(directory, cgroup)
        daemon.configure("rate = 999", "inline_frames = yes", f"max_memory = {options.max_memory}M")
        since = int(time.time()) - 1
        readings, taken = soak(options, directory, daemon)
        print(daemon.log, file=sys.stderr)
        state = daemon.status()
        restarts = state["worker_restarts"]
        checks = [
            ("Worker restarts", 0, restarts, restarts == 0),
            *resource_checks(readings, options.max_memory),
            *shedding_checks(state),
            *store_checks(daemon, since, taken),
        ]

    print("| Measure | Target | Figure |\n|---|---|---|")
    for measure, target, figure, holds in checks:
        print(f"| {measure} | {target} | {figure}{'' if holds else ' (failed)'} |")
    return not all(holds for *_, holds in checks)


if __name__ == "__main__":
    sys.exit(main())
