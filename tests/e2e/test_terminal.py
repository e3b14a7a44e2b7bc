"""What a user at a terminal sees."""

import os
import pty
import re

from driving import driven
from harness import CAIRN, build, run, running


def read_until(terminal, pattern):
    shown = ""
    while not re.search(pattern, shown):
        shown += os.read(terminal, 4096).decode()
    return shown


def test_progress_then_ctrl_c_then_the_summary(bpf, tmp_path):
    with running(build(tmp_path / "shares", "shares.c"), 10000) as target:
        pid, terminal = pty.fork()
        if pid == 0:
            os.chdir(tmp_path)
            arguments = ["record", "-p", str(target.pid), "-d", "2m"]
            os.execve(CAIRN, [CAIRN, *arguments], {"TERM": "xterm"})
        read_until(terminal, r"\d+ s left, [1-9]\d+ samples, 100.0% whole")
        os.write(terminal, b"\x03")
        shown = read_until(terminal, r"--callers .*\n")
        assert os.waitpid(pid, 0)[1] == 0

    assert re.search(r"\r\033\[Kcairn: \d+ samples in .* at 99 Hz, \d+ lost\r\n", shown)
    assert "fell behind" not in shown
    assert "100.0% exact" in shown and "main;" not in shown
    assert ";main;sixty;work" in (tmp_path / "cairn.folded").read_text()
    assert "cairn:   cairn report cairn.folded -o cairn.html\r\n" in shown


def test_the_progress_of_a_heap_shows_the_slowdown(bpf, tmp_path):
    terminal, device = pty.openpty()
    with driven(build(tmp_path / "heap", "heap.c")) as target:
        target.send(f"storm {1 << 50}")
        command = [CAIRN, "record", "--mode", "heap", "--max-slowdown", "none", "-p", target.pid]
        with running(*command, "-o", "/dev/null", stderr=device, env={"TERM": "xterm"}) as cairn:
            read_until(terminal, r"s so far, target \w+ \d{3}% slower, [1-9]\d* samples")
            cairn.terminate()
            assert re.search(r"target \w+ \d{3}% slower", read_until(terminal, r"CPU time.*\n"))


def test_the_closing_lines_name_functions_and_commands_that_work(bpf, tmp_path):
    script = "def hot():\n    return sum(n * n for n in range(10**4))\nwhile True:\n    hot()"
    name = "-it's $(late).pb.gz"
    with running("/usr/bin/python3", "-c", script) as target:
        terminal, device = pty.openpty()
        command = [CAIRN, "record", "-F", 999, "-d", 0.3, "-p", target.pid, "-o", name]
        with running(*command, cwd=tmp_path, stderr=device) as cairn:
            shown = read_until(terminal, r"--callers .*\n")
            assert cairn.wait() == 0

    top = re.search(r"top functions, each with .*\ncairn: +[\d.]+%  (.*)\r", shown)[1]
    assert top == "hot.<locals>.<genexpr> (<string>)_[j]"
    page, callers = re.findall(r"cairn:   (cairn report .*)\r", shown)
    for line in page, callers:
        result = run("sh", "-c", line.replace("cairn", CAIRN, 1), cwd=tmp_path)
    assert (tmp_path / "cairn.html").exists()
    assert f"Callers of {top}" in result.stdout and "  hot (<string>)_[j]\n" in result.stdout


def test_a_log_gets_no_closing_lines_but_a_table_that_was_asked_for(record, shares):
    assert "top functions" not in record("--", shares).log
    log = record("--callers", "^work$", "--", shares).log
    assert re.search(r"Callers of work\n.*%  work\n.*%  \|- sixty\n", log)
