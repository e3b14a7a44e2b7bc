"""What a user at a terminal sees."""

import os
import pty
import re

from harness import CAIRN, build, running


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
        shown = read_until(terminal, "wrote cairn.folded")
        assert os.waitpid(pid, 0)[1] == 0

    assert re.search(r"\r\033\[Kcairn: \d+ samples in .* at 99 Hz, \d+ lost\r\n", shown)
    assert "fell behind" not in shown
    assert "100.0% exact" in shown and "main;" not in shown
    assert ";main;sixty;work" in (tmp_path / "cairn.folded").read_text()
