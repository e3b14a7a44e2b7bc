"""The daemon's memory over a long run of mixed work, with its default settings.

Java, Node and Python each have processes that last and processes that keep starting, beside the
native programs of the busy benchmark.
"""

import argparse
import concurrent.futures
import contextlib
import pathlib
import statistics
import sys
import tempfile
import time

from daemon_cost import MEMORY_TARGET_MIB, family, in_turn, memory_mib, start_load
from driving import driven
from harness import ROOT, running
from jdks import SOURCES as JAVA
from jdks import jdk
from node_programs import TYPESCRIPT
from nodes import SOURCES as JAVASCRIPT
from nodes import node
from service import Daemon, inside, new_cgroup
from shop_load import shop_load
from stock_programs import COMMANDS, QUIET

STEPS = 10
LASTING_PROCESSES = 3
FAULTS = ("shed_", "worker_restarts")
PYTHON = ["/usr/bin/python3", "-B"]
PYTHON_MODULES = ["argparse", "asyncio", "decimal", "email.message", "logging", "unittest"]
RENDERS_FOR_EVER = "import pydoc, sys\nwhile True: list(map(pydoc.render_doc, sys.argv[1:]))"


def start_runtimes(stack, cgroup, directory, seconds):
    """Returns a function for each web server, which keeps it busy for some seconds."""

    def start(*command):
        stack.enter_context(running(*inside(cgroup, *command), **QUIET))

    def drive(*command):
        return stack.enter_context(driven(*inside(cgroup, *command)))

    java = [jdk().java, *jdk().build(directory, JAVA / "Shop.java", JAVA / "Compiles.java")]
    javac_arguments = ["-nowarn", "-proc:none", "-d", directory / "out", *JAVA.glob("*.java")]
    page = sorted((ROOT / "output/html").glob("*.js"))
    servers = [drive(*java, "fixture.Shop"), drive(*node().command(JAVASCRIPT / "bench/shop.js"))]
    compilers = [
        drive(*java, "fixture.Compiles", *javac_arguments),
        drive(*node().command(JAVASCRIPT / "bench/compiles.js", TYPESCRIPT, *page)),
    ]
    loads = [shop_load(server) for server in servers]

    for compiler in compilers:
        compiler.send(seconds)
    start(*PYTHON, "-c", RENDERS_FOR_EVER, *PYTHON_MODULES)
    start(*in_turn([jdk().tool("javac"), *javac_arguments], node().command(*COMMANDS["node"][1:])))
    start(*in_turn(*([*PYTHON, "-m", "pydoc", module] for module in PYTHON_MODULES)))
    start(*in_turn(["ls", "-lR", "/usr/include"], ["sort", *page], ["gzip", "-c", *page], ["date"]))
    return loads


def keep_asking(load, seconds):
    """A server hangs up on a client that is slow, but one that has died refuses the next."""
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        with contextlib.suppress(ConnectionResetError, BrokenPipeError):
            load(min(left, 10))


def readings_until(daemon, end):
    """Yields the memory once a second, and more often while a brief child compacts the history."""
    due = 0
    while (now := time.monotonic()) < end or not due:
        pids = family(daemon)
        if now >= due or len(pids) > LASTING_PROCESSES:
            due = now + 1
            with contextlib.suppress(OSError, TypeError):  # The child has exited meanwhile.
                yield memory_mib(pids)
        time.sleep(0.02)


def watch(daemon, seconds):
    """Prints the memory as it goes, and returns its peak."""
    start, peak = time.monotonic(), 0

    print("| Minutes | Samples | Incomplete | MiB: median | peak |\n|--:|--:|--:|--:|--:|")
    for step in range(1, STEPS + 1):
        readings = list(readings_until(daemon, start + seconds * step / STEPS))
        status = daemon.status()
        peak = max(peak, *readings)
        print(
            f"| {seconds * step / STEPS / 60:.1f} | {status['samples']:,} "
            f"| {status['incomplete']:,} | {statistics.median(readings):.1f} "
            f"| {max(readings):.1f} |",
            flush=True,
        )
    return peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, help="a higher one than the default stands in for time")
    options = parser.parse_args()
    seconds = options.minutes * 60

    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as path, new_cgroup() as cgroup:
        daemon = Daemon(pathlib.Path(path), cgroup)
        daemon.configure(f"rate = {options.rate}" if options.rate else "")
        with daemon.running(), contextlib.ExitStack() as stack:
            loads = start_runtimes(stack, cgroup, pathlib.Path(path), seconds)
            start_load(stack, cgroup, pathlib.Path(path))
            clients = stack.enter_context(concurrent.futures.ThreadPoolExecutor())
            requests = [clients.submit(keep_asking, load, seconds) for load in loads]
            peak = watch(daemon, seconds)
            for each in requests:
                each.result()
            status = daemon.status()

    # Memory that is saved by giving up detail does not count.
    faults = {key: count for key, count in status.items() if key.startswith(FAULTS) and count}
    if faults:
        print(f"The daemon gave something up: {faults}")
    name = f"The daemon in {options.minutes:g} minutes of mixed work"
    print(f"| {name}: peak memory | {MEMORY_TARGET_MIB} MiB | {peak:.1f} MiB |")
    return peak > MEMORY_TARGET_MIB or bool(faults)


if __name__ == "__main__":
    sys.exit(main())
