"""What the daemon costs at 19 Hz, on a cgroup of its own: `busy` or `idle`."""

import contextlib
import os
import pathlib
import re
import shlex
import sys
import tempfile
import time

from driving import status
from harness import cpu_seconds, running, wait_until
from service import Daemon, inside, new_cgroup
from stock_programs import COMMANDS, QUIET

RATE_HZ = 19
WARM_UP_SECONDS = 12
BUSY_SECONDS = 48
IDLE_SECONDS = 20
CPU_TARGET = 0.001
MEMORY_TARGET_MIB = 48
WAKEUP_TARGET = 1
MIN_SHARE_OF_SAMPLES = 0.8
CPUS = os.cpu_count()


def family(daemon):
    pid = daemon.process.pid
    # The list may repeat a child while another starts or ends.
    return {pid, *map(int, pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split())}


def memory_mib(pids):
    """The kernel's ring counts once and whole, however much of it is mapped how often."""
    kib, rings = 0, {}
    for pid in pids:
        for mapping in re.split(r"\n(?=[0-9a-f]+-)", open(f"/proc/{pid}/smaps").read()):
            is_ring = "bpf-map" in mapping and " r--s 00001000 " in mapping
            kib += 0 if is_ring else int(re.search(r"\nPss: +(\d+)", mapping)[1])
        for path in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir():
            with contextlib.suppress(OSError):
                fields = dict(re.findall(r"(\w+):\t(\w+)", path.read_text()))
                if fields.get("map_type") == "27":  # BPF_MAP_TYPE_RINGBUF
                    rings[fields["map_id"]] = int(fields["max_entries"])
    return (kib * 1024 + sum(rings.values())) / 2**20


def in_turn(*commands):
    """A command that runs these one after another, for ever."""
    steps = "; ".join(shlex.join(map(str, command)) for command in commands)
    return ["sh", "-c", f"while :; do {steps}; done"]


def start_load(stack, cgroup, directory):
    def start(*command):
        stack.enter_context(running(*inside(cgroup, *command), **QUIET))

    def repeat(*commands):
        start(*in_turn(*commands))

    socket = directory / "redis.socket"
    start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "")
    wait_until(socket.exists)
    repeat(["redis-benchmark", "-s", socket, "-t", "set,get,zadd", "-P", 8, "-q"])
    repeat(COMMANDS["sqlite3"], COMMANDS["python3"])
    for _ in range(CPUS):
        repeat(COMMANDS["clang++"], COMMANDS["g++"])


def busy(daemon, directory):
    with daemon.running(), contextlib.ExitStack() as stack:
        start_load(stack, daemon.cgroup, directory)
        time.sleep(WARM_UP_SECONDS)
        pids, peak = family(daemon), 0
        start, before, samples = time.monotonic(), sum(map(cpu_seconds, pids)), daemon.status()
        while (elapsed := time.monotonic() - start) < BUSY_SECONDS:
            time.sleep(1)
            peak = max(peak, memory_mib(pids))
        share = (sum(map(cpu_seconds, pids)) - before) / elapsed / CPUS
        rate = (daemon.status()["samples"] - samples["samples"]) / elapsed

    name = f"The daemon at {RATE_HZ} Hz, all CPUs busy"
    print(f"| {name}: CPU | {CPU_TARGET:.1%} | {share:.3%}, at {rate:.0f} samples a second |")
    print(f"| {name}: memory | {MEMORY_TARGET_MIB} MiB | {peak:.1f} MiB |")
    is_crowded = rate < MIN_SHARE_OF_SAMPLES * RATE_HZ * CPUS
    if is_crowded:
        print("Other work took the CPUs, so the daemon had too few samples for this to count.")
    return share > CPU_TARGET or peak > MEMORY_TARGET_MIB or is_crowded


def wakeups(pids):
    return sum(int(status(pid)["voluntary_ctxt_switches"]) for pid in pids)


def timer_interrupts():
    line = next(line for line in open("/proc/interrupts") if line.lstrip().startswith("LOC:"))
    return sum(int(word) for word in line.split() if word.isdigit())


def per_second(*counters):
    before = [counter() for counter in counters]
    time.sleep(IDLE_SECONDS)
    return [(counter() - first) / IDLE_SECONDS for counter, first in zip(counters, before)]


def idle(daemon, _):
    (without,) = per_second(timer_interrupts)
    with daemon.running():
        time.sleep(2)
        pids = family(daemon)
        woken, interrupts = per_second(lambda: wakeups(pids), timer_interrupts)

    print(f"| The daemon, idle: wake-ups a second | {WAKEUP_TARGET} | {woken:.2f} |")
    print(
        f"| The daemon, idle: timer interrupts a second on each CPU | "
        f"| {interrupts / CPUS:.0f}, and {without / CPUS:.0f} without it |"
    )
    return woken > WAKEUP_TARGET


def main():
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as path, new_cgroup() as cgroup:
        daemon = Daemon(pathlib.Path(path), cgroup)
        daemon.configure(f"rate = {RATE_HZ}")
        return {"busy": busy, "idle": idle}[sys.argv[1]](daemon, pathlib.Path(path))


if __name__ == "__main__":
    sys.exit(main())
