"""cairn top in a real terminal. A command that has exited gives a still screen, and at once."""

import gzip
import os
import pathlib
import re
import shutil
import signal

import pytest

from driving import status
from harness import CAIRN, Profile, build, child_named, is_sampling, run, running, total
from harness import cpu_seconds, wait_until
from service import inside
from test_static import STATIC
from test_top import asleep
from tmux import new_terminal

TOP = [CAIRN, "top", "-F", 999]
SHARES = r"^ +[\d.]+ +[\d.]+% +([\d.]+)% [ >]"


@pytest.fixture
def terminal(bpf, tmp_path):
    with new_terminal(tmp_path) as terminal:
        yield terminal


def samples_shown(text):
    return int(re.search(r"(\d+) samples in", text)[1])


def test_from_processes_to_functions_to_callers(terminal, shares, tmp_path):
    other = shutil.copy(shares, tmp_path / "other")
    terminal.start(*TOP, "sh", "-c", f"{other} 1; {shares} 2")
    terminal.wait_for("EXITED", r"% incomplete, [\d.]+% lost", r"\*Self +Total +Function")

    terminal.press("Left")
    whole = terminal.wait_for(r"100.0% >\(all\)\n.*pid:\d+ shares\n.*pid:\d+ other$")
    terminal.press("Down", "Down", "Enter")
    text = terminal.wait_for(r"^pid:\d+ other: [\d.]+% of one CPU", r"% >spin_ms_\[i\]")
    assert samples_shown(text) < samples_shown(whole) / 2

    terminal.press("s")
    text = terminal.wait_for(r"Self \*Total", "ten$")
    totals = [float(share) for share in re.findall(SHARES, text, re.M)]
    assert len(totals) > 5 and totals == sorted(totals, reverse=True)

    terminal.press("/", "WOR", "Enter")
    terminal.wait_for("with 'WOR'", "work$", without="sixty")
    terminal.press("/", "spin_ms", "Enter", "Enter")
    terminal.wait_for(r"Callers of spin_ms", r"work\n.*- sixty\n.* main$", "- thirty$", "- ten$")
    terminal.press("/", "thirty", "Enter", "Down", "Down")
    terminal.wait_for(r">- thirty\n.* main$", without="sixty")
    terminal.press("Enter")
    terminal.wait_for(r"Callers of thirty\s*\n.*>thirty\n.* main$")

    terminal.press("b")
    terminal.wait_for("Total +Binary", "libc.so.6")
    terminal.press("b", "b")
    terminal.wait_for("Total +Line", r"shares\.c:\d+")
    terminal.press("b", "t")
    terminal.wait_for("Total +Calls", r"main\n.*- sixty\n.* work$")
    terminal.press("?")
    terminal.wait_for("^Keys", "sort by self or by total")
    terminal.press("q", "q")
    assert terminal.wait_for_shell()[1] == 0


def test_what_is_on_the_screen_is_saved_and_nothing_is_replaced_unasked(terminal, shares, tmp_path):
    other, old = shutil.copy(shares, tmp_path / "other"), tmp_path / "old.html"
    old.write_text("precious")
    os.mkfifo(tmp_path / "pipe")
    sudo = ["env", "SUDO_UID=54321", "SUDO_GID=54321"]
    terminal.start(*sudo, *TOP, "--keep-root", "sh", "-c", f"{other} 1; {shares} 2")
    terminal.wait_for("EXITED")
    terminal.press("Left", "/", "other", "Enter", "Enter")
    shown = samples_shown(terminal.wait_for(r"^pid:\d+ other: "))

    terminal.press("w", "Enter")
    saved = tmp_path / re.search(r"wrote (\S+)", terminal.wait_for(r"wrote \S+\.pb\.gz"))[1]
    profile = Profile(run(CAIRN, "report", saved).stdout)
    assert total(profile.stacks) == shown and profile.through("sixty")
    # The process was a shell until its exec.
    assert {stack.process for stack in profile.stacks} - {"sh"} == {"other"}
    assert b"% incomplete" in gzip.decompress(saved.read_bytes())
    assert saved.stat().st_uid == 54321

    terminal.press("w")
    for name, complaint in [
        ("pipe", "not a regular"),
        ("a/b", "its directory"),
        ("x.png", "Tab offers"),
    ]:
        terminal.press("C-u", name, "Enter")
        terminal.wait_for(complaint, f"^Write .*: {name}")
    terminal.press("C-u", "old.pb.gz", "Tab", "Enter")
    terminal.wait_for("Replace it")
    terminal.press("n")
    terminal.wait_for("^Write .*: old.html")
    assert old.read_text() == "precious"
    terminal.press("Enter", "y")
    terminal.wait_for("wrote old.html")
    assert old.read_text().startswith("<!")


def test_a_commands_names_and_output_stay_text_at_any_size(terminal, shares, tmp_path):
    hostile = shutil.copy(shares, tmp_path / "\x1b[2J%n\n日本")
    script = r'"$0" 1; read line; printf "\033]2;taken\007said %s\n" $?; echo oh >&2; exit 5'
    terminal.start(*TOP, "sh", "-c", script, hostile)
    terminal.wait_for("'sh' has exited with status 5", "o output", without="said")
    terminal.press("o")
    terminal.wait_for(r"^\?\]2;taken\?said 1\noh$")
    assert terminal.ask("pane_title") != "taken"
    terminal.press("o", "Left")
    terminal.wait_for(r"pid:\d+ \?\[2J%n\?日本$")

    terminal.press("Down", "Enter")
    terminal.resize(1, 1)
    terminal.press("h", "Down", "h", "w", "Escape")
    terminal.wait_for(r"\A.?\n\Z")
    terminal.resize(18, 3)
    terminal.wait_for(r"\A EXITED .*>\n \*Self +Function\s*\n *[\d.]+% >spin_ms_.>$")
    terminal.resize(100, 40)
    terminal.wait_for(r"\*Self +Total +Function", r"h help.*\n\Z")
    terminal.press("q")
    text, exit_status = terminal.wait_for_shell()
    assert exit_status == 5 and "said 1\noh\n" in text


def test_incomplete_stacks_are_told_with_their_remedy(terminal, tmp_path):
    flags = ["-fno-asynchronous-unwind-tables", "-fomit-frame-pointer"]
    program = build(tmp_path / "bare", "shares.c", *flags)
    terminal.start(*TOP, "--unwind", "fp", program, 1)
    terminal.wait_for(r"EXITED +[1-9]\d+\.\d% incomplete", r"\[incomplete: ", "m advice")
    terminal.press("m")
    terminal.wait_for(r"% incomplete, .*: \w+")


def test_it_follows_a_cgroup_and_outlives_its_children(terminal, shares, cgroup, tmp_path):
    with running(*inside(cgroup, shares, 10000)) as target:
        terminal.start(*TOP, "--cgroup", cgroup)
        cairn = terminal.process("cairn")
        terminal.wait_for(rf"pid:{target.pid} shares$", "Total +Process")
        terminal.press("p")
        paused = terminal.wait_for("PAUSED", "p go on").splitlines()[1]

        worker = child_named(cairn, "cairn-worker")
        os.kill(worker, signal.SIGSTOP)
        unread_from = cpu_seconds(target.pid)
        wait_until(lambda: cpu_seconds(target.pid) > unread_from + 0.1)
        for child in (worker, child_named(cairn, "cairn-viewer")):
            os.kill(child, signal.SIGKILL)
        terminal.wait_for(r"^the worker died \(Killed\).*\n(.*\n)?.*h help.*\n\Z")
        terminal.press("Enter")
        assert terminal.wait_for("Total +Function", "sixty$").splitlines()[1] == paused

        # This viewer is a fork of a process that can write the set of targets.
        viewer = child_named(cairn, "cairn-viewer")
        assert "bpf-map" in pathlib.Path(f"/proc/{cairn}/maps").read_text()
        assert pathlib.Path(f"/proc/{viewer}/maps").read_text().count(" rw-s ") == 1
        assert not [
            fd for fd in pathlib.Path(f"/proc/{viewer}/fd").iterdir() if fd.is_char_device()
        ]

    with running(*inside(cgroup, shutil.copy(shares, tmp_path / "later"), 10000)):
        terminal.press("p", "Left", "+", "+", "+")
        terminal.wait_for("60 s window", r"[1-9]\d*\.\d% lost|0\.[1-9]% lost", without="PAUSED")
        terminal.press(*"-----")
        terminal.wait_for("1 s window", r"pid:\d+ later$", without=r"PAUSED|pid:\d+ shares")
        terminal.press("q")
        text, exit_status = terminal.wait_for_shell()
    assert exit_status == 0 and "cairn: the worker died" in text


def test_sleeping_threads_are_shown_with_what_is_not_counted(terminal):
    with asleep() as sleeper:
        terminal.start(*TOP, "--mode", "off-cpu", "--min-wait", "50ms", "-p", sleeper.pid)
        terminal.wait_for("^not counted: time on a CPU, waits under 50 ms$", "1.00 never woke$")
        terminal.wait_for(
            rf"^cairn top: PID {sleeper.pid} \(sleep\),", "Threads +.Self", " nanosleep$"
        )
        terminal.press("i")
        terminal.wait_for("50 ms, threads that never woke$", "0.00 blocked$", without="nanosleep")


def test_ctrl_z_stops_the_command_too_and_q_ends_it(terminal):
    terminal.start(*TOP, "sleep", 1000)
    cairn = terminal.process("cairn")
    command = wait_until(lambda: child_named(cairn, "sleep"))
    terminal.wait_for("^cairn top: sleep")
    terminal.press("C-z")
    terminal.wait_for("Stopped")
    terminal.wait_for_shell()
    wait_until(lambda: status(command)["State"].startswith("T"))

    terminal.press("bg", "Enter")
    wait_until(lambda: status(command)["State"].startswith("S"))
    terminal.wait_for(r"^\[1\] sh command")
    terminal.wait_for_shell()
    terminal.press("fg", "Enter")
    terminal.wait_for("^cairn top: sleep", "h help")
    terminal.press("Left")
    terminal.wait_for("Total +Process")
    terminal.press("q")
    assert terminal.wait_for_shell()[1] == 0
    assert not os.path.exists(f"/proc/{command}")


@pytest.mark.parametrize(
    "ending, exit_status", [("C-c", 0), ("C-\\", 0), (signal.SIGTERM, 0), (signal.SIGUSR2, 140)]
)
def test_each_ending_restores_the_terminal(terminal, ending, exit_status):
    with running("sleep", 1000) as target:
        terminal.start(*TOP, "-p", target.pid)
        cairn = terminal.process("cairn")
        terminal.wait_for(f"^cairn top: PID {target.pid}")
        if isinstance(ending, str):
            terminal.press(ending)
        else:
            os.kill(cairn, ending)
        assert terminal.wait_for_shell()[1] == exit_status


def test_it_ends_with_its_terminal_even_under_nohup(terminal):
    with running("sleep", 1000) as target:
        terminal.start("env", "--ignore-signal=HUP", *TOP, "-p", target.pid)
        cairn = terminal.process("cairn")
        wait_until(lambda: is_sampling(cairn))
        worker = child_named(cairn, "cairn-worker")
        terminal.tmux("kill-server")
        wait_until(lambda: not os.path.exists(f"/proc/{worker}"))


def test_after_a_time_limit_the_last_tables_stay(terminal, shares):
    terminal.start(*TOP, "-d", "1h", "--limit", 3, shares, 1)
    terminal.wait_for(r"%  spin_ms_\[i\]")
    assert terminal.wait_for_shell()[1] == 0


@pytest.mark.parametrize("name, is_told", [("dumb", False), ("no-such-terminal", True)])
def test_a_terminal_that_cannot_have_a_screen_gets_tables(terminal, shares, name, is_told):
    terminal.start("env", f"TERM={name}", *TOP, "--limit", 3, shares, 1)
    assert ("not in this host's terminfo" in terminal.wait_for(r"%  spin_ms_\[i\]")) == is_told
    assert terminal.wait_for_shell()[1] == 0


@pytest.mark.parametrize("locale, shown", [("xx_XX.UTF-8", "größe"), ("C", r"gr\?\?e")])
def test_the_static_file_finds_the_hosts_terminfo(terminal, shares, tmp_path, locale, shown):
    program = shutil.copy(shares, tmp_path / "größe")
    terminal.start("env", f"LC_ALL={locale}", STATIC, "top", "-F", 999, program, 1)
    terminal.wait_for(f"^cairn top: {shown},", r">spin_ms_\[i\]")
