"""A real terminal with a shell in it: a tmux server of the test's own."""

import contextlib
import re
import shlex
import time

from harness import TIMEOUT, child_named, run, wait_until

PROMPT = "shell>"


class Terminal:
    def __init__(self, directory):
        self.directory = directory
        self.socket = directory / "tmux"

    def tmux(self, *arguments, **options):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments, **options).stdout

    def ask(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def start(self, *command):
        """Through a file, so that nothing of the command is echoed and taken for its output."""
        (self.directory / "command").write_text("exec " + shlex.join(map(str, command)))
        self.press("clear; sh command", "Enter")

    def process(self, name):
        return wait_until(lambda: child_named(self.ask("pane_pid"), name))

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def text(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, *patterns, without=r"(?!)"):
        """Returns the text once it has all the patterns. ^ and $ are those of a line."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            text = self.text()
            if all(re.search(p, text, re.M) for p in patterns) and not re.search(
                without, text, re.M
            ):
                return text
            assert time.monotonic() < deadline, f"{patterns}\n{text}"
            time.sleep(0.01)

    def wait_for_shell(self):
        """Checks that the terminal is as it was at first. Returns its text and the last status."""
        text = self.wait_for(rf"{PROMPT}\s*\Z")
        assert [self.ask(flag) for flag in ("alternate_on", "cursor_flag", "keypad_flag")] == list(
            "010"
        )
        assert self.settings() == self.first_settings
        return text, int(re.findall(rf"(\d+) {PROMPT}", text)[-1])

    def settings(self):
        return run("stty", "-g", "-F", self.ask("pane_tty")).stdout


@contextlib.contextmanager
def new_terminal(directory):
    """dash, unlike bash, does not mend a terminal that a program has left in a mess."""
    terminal = Terminal(directory)
    shell = ["env", f"PS1=$? {PROMPT} ", "LC_ALL=C.UTF-8", "TERM=screen", "dash", "-i"]
    terminal.tmux("new-session", "-d", "-x", 100, "-y", 40, "-c", directory, *shell)
    try:
        terminal.wait_for(PROMPT)
        terminal.first_settings = terminal.settings()
        yield terminal
    finally:
        terminal.tmux("kill-server", check=False)
