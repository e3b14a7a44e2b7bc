"""Builds programs, runs cairn on them as a user would, and reads what it wrote."""

import contextlib
import json
import os
import pathlib
import subprocess
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
CAIRN = str(pathlib.Path(os.environ.get("CAIRN", ROOT / "build" / "cairn")).resolve())
DEB = pathlib.Path(os.environ.get("DEB", "no-package-given-in-DEB")).resolve()
# Under software emulation everything takes far longer.
TIMEOUT = int(os.environ.get("CAIRN_TEST_TIMEOUT", 120))
# `make test-perf` sets it. Never auto, which would hide a BPF program that fails to load.
CAPTURE = os.environ.get("CAIRN_TEST_CAPTURE", "bpf")

MACHINE = os.uname().machine
SYS_PPOLL = {"x86_64": "271", "aarch64": "73"}[MACHINE]
IS_ARM = MACHINE == "aarch64"
CLONE = "thread_start" if IS_ARM else "clone3"
SIGNAL_RETURN = "__kernel_rt_sigreturn" if IS_ARM else "__restore_rt"
LIBC_START = ["_start", "__libc_start_main", "__libc_start_call_main"]


def run(*command, check=True, **options):
    options.setdefault("timeout", TIMEOUT)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    result = subprocess.run([str(word) for word in command], encoding="utf-8", **options)
    assert not check or result.returncode == 0, f"{command}: {result.returncode}\n{result.stderr}"
    return result


def build(output, *arguments, compiler="gcc"):
    """An argument that names a file under tests/fixtures stands for that file."""
    words = [FIXTURES / word if (FIXTURES / word).is_file() else word for word in arguments]
    run(compiler, "-O2", "-D_GNU_SOURCE", f"-I{ROOT}", "-o", output, *words)
    return pathlib.Path(output)


@contextlib.contextmanager
def running(*command, **options):
    """Starts a process, and ends it by its ID afterwards."""
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def child_named(pid, name):
    """Its PID, or None."""
    found = run("pgrep", "--parent", pid, "--exact", name, check=False).stdout.split()
    return int(found[0]) if found else None


def waits_for_samples(worker):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return pathlib.Path(f"/proc/{worker}/syscall").read_text().split()[0] == SYS_PPOLL


def is_sampling(pid):
    """Whether a running cairn has started to sample."""
    return waits_for_samples(child_named(pid, "cairn-worker"))


def cpu_seconds(pid):
    """Of the process's first thread."""
    return int(pathlib.Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


class Stack:
    def __init__(self, line):
        text, count = line.rsplit(" ", 1)
        self.line = line
        self.count = int(count)
        self.process, *self.frames = text.split(";")
        # Real user frames, from the root.
        self.calls = [name for name in self.frames if not name.endswith(("_[k]", "_[i]"))]
        self.is_marked = any(name.startswith("[incomplete: ") for name in self.frames)

    def __repr__(self):
        return self.line

    def up_to(self, name):
        """The calls from the root to the innermost one of this name."""
        return self.calls[: len(self.calls) - self.calls[::-1].index(name)]


def total(stacks):
    return sum(stack.count for stack in stacks)


def lost_by_cairn(stats):
    """Without the ticks that the kernel skips, which any BPF program on the host can cause."""
    return stats["lost"] - stats["skipped"]


class Profile:
    def __init__(self, text, stats=None, log=""):
        self.text = text
        self.stacks = [Stack(line) for line in text.split("\n")[:-1]]
        self.stats = stats
        self.log = log
        # Some tests choose perf whatever the suite's capture is.
        self.capture = stats["capture"] if stats else CAPTURE

    def through(self, name):
        return [stack for stack in self.stacks if name in stack.frames]

    def assert_chain(self, chain, at_least=20):
        """Every sample that has the chain's last function has exactly this chain up to it."""
        stacks = self.through(chain[-1])
        assert total(stacks) >= at_least, self.text + self.log
        for stack in stacks:
            assert stack.up_to(chain[-1]) == list(chain), stack


class Recorder:
    """Runs `cairn record` at 999 Hz, with its files in one directory."""

    def __init__(self, directory):
        self.folded = directory / "recorded.folded"
        self.stats = directory / "recorded.json"

    def command(self, *arguments):
        files = ["--capture", CAPTURE, "-o", self.folded, "--stats", self.stats]
        return [str(word) for word in (CAIRN, "record", "-F", 999, *files, *arguments)]

    def read(self, log=""):
        return Profile(self.folded.read_text("utf-8"), json.loads(self.stats.read_text()), log)

    def __call__(self, *arguments, prefix=(), **options):
        options.setdefault("stdout", subprocess.DEVNULL)
        return self.read(run(*prefix, *self.command(*arguments), **options).stderr)
