"""cairn top without a terminal. test_top_screen.py has its screen."""

import contextlib
import fcntl
import itertools
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys

import pytest

from driving import NEW_PID_NAMESPACE
from harness import CAIRN, TIMEOUT, child_named, is_sampling, run, running, wait_until
from test_perf import NOBODY
from test_worker import assert_has_no_privileges

NAPPER = "import time\nprint(flush=True)\nwhile True: time.sleep(0.7)"


@contextlib.contextmanager
def asleep():
    with running("sleep", 1000) as sleeper:
        wait_until(lambda: "nanosleep" in pathlib.Path(f"/proc/{sleeper.pid}/wchan").read_text())
        yield sleeper


def tables(text):
    return json.loads("[" + text.replace("}\n{", "},{") + "]")


def sum_of(all_tables, list_name, name):
    rows = [row for table in all_tables for row in table[list_name]]
    return sum(row["total"] for row in rows if row["name"] == name)


@pytest.mark.parametrize(
    "arguments, phrase",
    [
        ("", "nothing to watch"),
        ("-p 1 --unit x", "give only one"),
        ("--window 1.5 true", "whole seconds from 1 to 60"),
        ("--window 2m true", "use cairn record"),
        ("--format html true", "text or json"),
        ("-o x.html true", "press w"),
        ("--source main true", "--by line"),
        ("--debuginfod true", "cairn report --debuginfod"),
        ("--min-wait 5ms true", "add --mode"),
    ],
)
def test_a_mistake_gets_its_fix(arguments, phrase):
    result = run(CAIRN, "top", *arguments.split(), check=False)
    assert result.returncode == 2 and phrase in result.stderr


def test_each_table_has_its_own_samples_and_the_command_keeps_out_of_them(bpf, shares):
    script = f"echo its own words; {shares} 4; read line; {shares} 2; exit 7"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [CAIRN, "top", "-F", 999, "--format", "json", "sh", "-c", script]
    with running(*command, **pipes, encoding="utf-8") as cairn:
        first = "".join(itertools.takewhile(lambda line: line != "}\n", cairn.stdout))
        cairn.stdin.close()
        printed = tables(first + "}\n" + cairn.stdout.read())
        assert cairn.wait(TIMEOUT) == 7 and "its own words" in cairn.stderr.read()

    assert len(printed) >= 2
    # The program runs for 0.6 s by its own clock, however busy the machine is.
    assert sum_of(printed, "rows", "work") == pytest.approx(600, rel=0.25)
    assert sum_of(printed, "rows", "sixty") > sum_of(printed, "rows", "thirty") > 0
    assert re.match(r"\S+% incomplete, \S+% lost; \d+ samples in", printed[0]["summary"][0])


def test_a_wait_counts_in_each_second_that_it_covers_and_only_once(bpf):
    with running(
        sys.executable, "-c", NAPPER, stdout=subprocess.PIPE
    ) as napper, asleep() as sleeper:
        napper.stdout.readline()
        pids = f"{napper.pid},{sleeper.pid}"
        result = run(CAIRN, "top", "-p", pids, "--mode", "wall", "-d", 1.6, "--format", "json")
    printed = tables(result.stdout)
    whole_us = sum(table["duration_ms"] for table in printed) * 1000

    assert sum_of(printed, "roots", f"pid:{napper.pid}") == pytest.approx(whole_us, rel=0.02)
    for table in printed:
        slept_us = sum_of([table], "roots", f"pid:{sleeper.pid}")
        assert slept_us == pytest.approx(table["duration_ms"] * 1000, abs=3000)
    (parked,) = [w for w in printed[-1]["waits"] if f"pid:{sleeper.pid}" in w["stack"]]
    assert parked["count"] == 1
    assert parked["longest_ns"] / 1000 == pytest.approx(whole_us, abs=3000)


def test_all_processes_as_text_without_bpf(bpf, shares):
    options = ["-a", "--capture", "perf", "-F", 999, "--sort", "total", "--limit", 12]
    script = f'{shares} 1000 & until [ "$(cut -d" " -f14 /proc/$!/stat)" -gt 1 ]; do :; done; "$@"'
    command = [CAIRN, "top", *options, "-d", 0.5]
    text = run(*NEW_PID_NAMESPACE, "sh", "-c", script, "sh", *command).stdout

    assert re.match(r"All processes at \d{4}-\d\d-\d\dT\S+\n\S+% incomplete, \S+% lost", text)
    assert re.search(r"%  pid:2 shares$", text, re.M) and re.search("%  work$", text, re.M)


def test_a_reader_that_has_gone_ends_it_and_its_command(bpf):
    reader, writer = os.pipe()
    os.close(reader)
    assert run(CAIRN, "top", "--", "sleep", 1000, stdout=writer).stderr == ""
    os.close(writer)


def test_the_viewer_is_confined_and_a_stuck_reader_does_not_hold_off_a_signal(bpf):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    streams = {"stdout": writer, "stderr": subprocess.PIPE}
    with running(CAIRN, "top", "--", "sleep", 1000, **streams) as cairn:
        wait_until(lambda: is_sampling(cairn.pid))
        assert_has_no_privileges(child_named(cairn.pid, "cairn-viewer"))
        cairn.terminate()
        assert cairn.wait(TIMEOUT) == 1
        assert b"nothing read them" in cairn.stderr.read()
    os.close(reader)
    os.close(writer)


def test_a_user_is_told_that_the_kernel_is_not_counted(bpf, open_directory):
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    result = run(*NOBODY, shutil.copy(CAIRN, open_directory), "top", "true", cwd=open_directory)
    assert "\nnot counted: what the kernel does\n" in result.stdout
