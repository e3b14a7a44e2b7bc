"""Profiles a web application and a numpy job with cairn and py-spy, and compares the shares."""

import argparse
import collections
import concurrent.futures
import contextlib
import http.client
import json
import os
import pathlib
import re
import socket
import sys
import tempfile
import time

from driving import children, driven
from harness import FIXTURES, running, total, wait_until
from python_profilers import cairn, py_spy

# py-spy keeps up with this on any machine. It is a prime, so as not to keep step with the work.
RATE_HZ = 251
CLIENTS = 4
ROWS = 15
# Chance alone gives about a point.
MAX_DIFFERENCE = 0.05
MAX_ERROR = 0.02
TIMED_FUNCTION = "items_under (shop.py)"
# py-spy also counts a thread that waits for a CPU, so the target has one to itself.
*OTHER_CPUS, TARGET_CPU = sorted(os.sched_getaffinity(0))
PINNED = ["taskset", "-c", TARGET_CPU]


@contextlib.contextmanager
def web_application(tools, directory):
    """Yields the process to attach to, and a function that makes it work for some seconds.

    That returns the true share of TIMED_FUNCTION, by the application's own CPU clock.
    """

    def get(path):
        with contextlib.closing(http.client.HTTPConnection(*address)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            assert response.status == 200
            return response.read()

    def client(seconds):
        end, limit = time.monotonic() + seconds, 0
        while time.monotonic() < end:
            limit = (limit + 37) % 1000
            for view in ("page", "search"):
                get(f"/{view}/{limit}")

    def work(seconds):
        before = json.loads(get("/clocks"))
        with concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(client, [seconds] * CLIENTS))
        after = json.loads(get("/clocks"))
        return (after[0] - before[0]) / (after[1] - before[1])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, fd = listener.getsockname(), listener.fileno()
        command = [*PINNED, tools / "python", "-B", "-m", "gunicorn", "shop:app"]
        command += ["--bind", f"fd://{fd}", "--log-level", "warning"]
        environment = {"HOME": directory, "PYTHONPATH": FIXTURES / "python"}
        with running(*command, pass_fds=[fd], cwd=directory, env=environment) as server:
            try:
                # The worker alone, as py-spy takes the idle arbiter for busy now and then.
                (worker,) = wait_until(lambda: children(server.pid))
                yield worker, work
            finally:
                server.terminate()
                server.wait()


@contextlib.contextmanager
def numpy_job(tools, directory):
    # The threads of BLAS have no Python frames, and py-spy does not see them.
    environment = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = [*PINNED, tools / "python", FIXTURES / "python" / "numeric.py"]
    with driven(*command, env=environment) as job:
        yield job.pid, job.tell


def functions_in(stack):
    """As both tools can name them: without the class, and with the file's base name."""
    matches = (re.fullmatch(r"(\S+) \((.*)\)(?:_\[j\])?", name) for name in stack.frames)
    return {f"{m[1].split('.')[-1]} ({os.path.basename(m[2])})" for m in matches if m}


def shares(stacks):
    """Each function's share, with its callees, of the samples that have Python frames."""
    stacks = [stack for stack in stacks if functions_in(stack)]
    counts, samples = collections.Counter(), total(stacks)
    for stack in stacks:
        counts.update(dict.fromkeys(functions_in(stack), stack.count))
    return collections.Counter({name: count / samples for name, count in counts.items()})


def compare(program, options, directory):
    """Prints the functions on which the tools differ most, and returns whether cairn passes."""
    with program(options.tools, directory) as (pid, work):
        work(2)
        with cairn(pid, RATE_HZ, directory) as first:
            truth = work(options.seconds)
        with py_spy(options.tools, pid, RATE_HZ, directory, "--nolineno") as second:
            their_truth = work(options.seconds)
    ours, theirs = shares(first.stacks), shares(second.stacks)
    differences = {name: abs(ours[name] - theirs[name]) for name in ours | theirs}

    print(
        f"\n{program.__name__}: {len(differences)} functions; {total(first.stacks):,} samples by"
        f" cairn and {total(second.stacks):,} by py-spy\n"
    )
    marked = [stack for stack in first.stacks if stack.is_marked]
    for mark in sorted({stack.frames[1] for stack in marked}):
        print(f"{total(s for s in marked if s.frames[1] == mark):,} marked {mark}\n")
    print("| Function | cairn | py-spy |\n|---|--:|--:|")
    for name in sorted(differences, key=differences.get, reverse=True)[:ROWS]:
        print(f"| `{name}` | {ours[name]:.1%} | {theirs[name]:.1%} |", flush=True)
    if not truth:
        return max(differences.values()) <= MAX_DIFFERENCE
    # Here the tools disagree, so the application's clock decides.
    print(f"| `{TIMED_FUNCTION}` by its own clock, in that run | {truth:.1%} | {their_truth:.1%} |")
    return abs(ours[TIMED_FUNCTION] - truth) <= MAX_ERROR


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=pathlib.Path, help="the directory with py-spy and python")
    parser.add_argument("--seconds", type=float, default=30, help="for each tool and program")
    options = parser.parse_args()
    os.sched_setaffinity(0, OTHER_CPUS or [TARGET_CPU])
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as directory:
        programs = [web_application, numpy_job]
        agreements = [compare(program, options, pathlib.Path(directory)) for program in programs]
    return 0 if all(agreements) else "a share is off"


if __name__ == "__main__":
    sys.exit(main())
