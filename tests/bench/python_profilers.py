"""Attaches cairn or py-spy to a process for as long as a block runs."""

import contextlib
import os
import signal
import subprocess
import types

from harness import CAIRN, Stack, is_sampling, running, wait_until


@contextlib.contextmanager
def attached(command, output, wait_for_start):
    """Afterwards the result has `stacks`, and the `cpu_seconds` of all the profiler's processes."""
    result = types.SimpleNamespace()
    with running(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        wait_for_start(process)
        yield result
        process.send_signal(signal.SIGINT)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
    result.cpu_seconds = usage.ru_utime + usage.ru_stime
    # py-spy does not begin a line with the process, so each line is given a first field.
    result.stacks = [Stack(f";{line}") for line in output.read_text().splitlines()]


def cairn(pid, rate_hz, directory, *options):
    output = directory / "cairn.folded"
    command = [CAIRN, "record", "--capture", "bpf", "-F", rate_hz, "-p", pid, "-o", output]
    return attached([*command, *options], output, lambda p: wait_until(lambda: is_sampling(p.pid)))


def py_spy(tools, pid, rate_hz, directory, *options):
    def wait_for_start(process):
        assert any(b"Sampling process" in line for line in process.stdout), "py-spy did not start"

    output = directory / "py-spy.folded"
    command = [tools / "py-spy", "record", "-f", "raw", "-r", rate_hz, "-p", pid, "-o", output]
    return attached([*command, *options], output, wait_for_start)
