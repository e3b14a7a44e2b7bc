"""Steps a target and a running cairn in turn, so that a test decides who gets there first."""

import contextlib
import ctypes
import functools
import os
import pathlib
import select
import shutil
import signal
import subprocess
import tempfile

from chains import PERF_COPY, is_in_signal_switch
from floods import flooding, safe_from_floods
from harness import LIBC_START, TIMEOUT, build, child_named, run, running, total, wait_until
from harness import IS_ARM, MACHINE, waits_for_samples

MAIN = [*LIBC_START, "main"]
NO_BUILD_ID = "-Wl,--build-id=none"
BUILD_IDS = {"build ID": "-Wl,--build-id", "no build ID": NO_BUILD_ID}
# A shell that prompts as tests/fixtures/commands.h does.
SHELL = ["/bin/sh", "-c", 'while echo ready && read -r line; do eval "$line" || exit; done']
NEW_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]


@functools.cache
def compile_named(name, *flags):
    with tempfile.TemporaryDirectory() as directory:
        return build(f"{directory}/app", "processes/named.c", f"-DNAME={name}", *flags).read_bytes()


def named(path, name, *flags):
    """Builds a program whose chain ends in main, enter, and this name."""
    path = pathlib.Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(compile_named(name, *flags))
    path.chmod(0o755)
    return path


def library(path, name, *flags):
    return named(path, name, "-shared", "-fPIC", *flags)


class Target:
    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        self.answer()

    def answer(self):
        lines = []
        while (line := self.process.stdout.readline()) != "ready\n":
            assert line, f"the target has ended: {lines}"
            lines.append(line.strip())
        return lines

    def send(self, command):
        print(command, file=self.process.stdin, flush=True)

    def tell(self, *commands):
        """Waits until each is done. Returns the lines that they printed."""
        lines = []
        for command in commands:
            self.send(command)
            lines += self.answer()
        return lines

    def flood(self, *commands):
        """As `tell`, for commands that make thousands of mappings."""
        with flooding():
            self.tell(*commands)

    def end(self):
        self.process.stdin.close()
        self.process.stdout.read()
        self.process.wait(TIMEOUT)


@contextlib.contextmanager
def driven(*command, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with running(*command, **pipes, **options) as process:
        yield Target(process)


def status(pid):
    lines = pathlib.Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


def seize(tid):
    """Becomes the thread's tracer, without stopping it. Returns whether that was allowed."""
    ptrace_seize = 0x4206
    return ctypes.CDLL(None).ptrace(ptrace_seize, tid, None, None) == 0


def children(pid):
    return [int(word) for word in run("pgrep", "--parent", pid, check=False).stdout.split()]


def youngest(pid):
    """The end of a line of only children."""
    return next((youngest(child) for child in children(pid)), pid)


class Session:
    """A running cairn. `profile` is set when it has ended."""

    def __init__(self, process, pid):
        self.process = process
        self.pid = pid
        self.worker = None
        self.profile = None

    def wait_for_start(self):
        def has_started():
            self.worker = child_named(self.pid, "cairn-worker")
            return self.sleeps()

        wait_until(has_started)
        # In heap mode, it waits for nothing else once the probes are set.
        if b"\0heap\0" in pathlib.Path(f"/proc/{self.pid}/cmdline").read_bytes():
            wait_until(lambda: waits_for_samples(child_named(self.pid, "cairn-prober")))

    def interrupt(self):
        """Returns what it wrote to standard error."""
        os.kill(self.pid, signal.SIGINT)
        log = self.process.communicate(timeout=TIMEOUT)[1]
        assert self.process.returncode == 0, log
        return log

    def sleeps(self):
        """How often its worker has gone to sleep, if it is waiting for samples now."""
        assert self.process.poll() is None, self.process.stderr.read()
        if not waits_for_samples(self.worker):
            return 0
        count = int(status(self.worker)["voluntary_ctxt_switches"])
        return count if waits_for_samples(self.worker) else 0

    def catch_up(self):
        """Waits until it has dealt with all samples so far."""
        before = wait_until(self.sleeps)
        wait_until(lambda: self.sleeps() > before)

    @contextlib.contextmanager
    def stopped(self):
        """As Ctrl-Z would."""
        with safe_from_floods():
            for pid in (self.pid, self.worker):
                os.kill(pid, signal.SIGSTOP)
                wait_until(lambda: status(pid)["State"][0] == "T")
            yield
            for pid in (self.worker, self.pid):
                os.kill(pid, signal.SIGCONT)

    def open_files(self):
        paths = []
        for entry in os.scandir(f"/proc/{self.worker}/fd"):
            with contextlib.suppress(FileNotFoundError):
                paths.append(os.readlink(entry))
        return paths


@contextlib.contextmanager
def recording(record, *arguments, prefix=()):
    """Records while the block runs. A prefix must end by calling exec."""
    command = [*prefix, *record.command(*arguments)]
    with running(*command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        session = Session(process, process.pid)
        session.wait_for_start()
        yield session
        session.profile = record.read(session.interrupt())


@contextlib.contextmanager
def watching_reads(path):
    """Yields a function that tells whether the file has been read."""
    libc = ctypes.CDLL(None)
    in_access = 1
    with open(libc.inotify_init1(os.O_CLOEXEC), "rb") as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(path), in_access) > 0
        yield lambda: bool(select.select([events], [], [], 0)[0])


def of_process(profile, name):
    return [stack for stack in profile.stacks if stack.process == name]


def is_cut_at_new_page(stack):
    """A new process passes over stack pages before it writes them, and perf's copy ends there."""
    return stack.calls[:1] == [PERF_COPY] and "enter" not in stack.calls


def is_in_copy_on_write(stack):
    """After a fork, the kernel unmaps a shared stack page before it maps the copy."""
    return {"[incomplete: stack page not in memory]", "do_wp_page_[k]"} <= set(stack.frames)


def is_marked_at_start(stack, capture):
    """Nor can perf tell whose the registers are while execve is halfway through clearing them."""
    in_execve = capture == "perf" and stack.frames[-1] == "load_elf_binary_[k]"
    return (
        is_cut_at_new_page(stack) or is_in_copy_on_write(stack) or (stack.is_marked and in_execve)
    )


def assert_runs(profile, process, name, at_least=20):
    """The process's samples in named.c are whole and have this name, and none is marked there."""
    stacks = of_process(profile, process)
    inside = [stack for stack in stacks if "enter" in stack.calls[:-1]]
    assert total(inside) >= at_least, profile.text + profile.log
    for stack in inside:
        assert stack.calls[: len(MAIN) + 2] == [*MAIN, "enter", name], stack
    marked = [s for s in stacks if s.is_marked and not is_marked_at_start(s, profile.capture)]
    assert not marked, profile.log


def assert_none_incomplete(profile):
    excused = [
        stack
        for stack in profile.stacks
        if is_marked_at_start(stack, profile.capture) or is_in_signal_switch(stack)
    ]
    marked = [s.line for s in profile.stacks if s.is_marked and s not in excused]
    assert profile.stats["incomplete"] == total(excused), marked
    assert total(filter(is_in_signal_switch, excused)) <= 5, profile.log


def callees(profile, caller, depth=1):
    """Counts the samples by what is `depth` calls below the caller. They must be whole."""
    counts = {}
    for stack in profile.through(caller):
        assert stack.up_to(caller) == [*MAIN, caller], stack
        below = tuple(stack.calls[len(MAIN) + 1 :][:depth])
        if len(below) == depth:
            counts[below] = counts.get(below, 0) + stack.count
    return counts


def assert_calls(profile, caller, chain, at_least=20):
    """main calls the caller, and that calls only this chain."""
    counts = callees(profile, caller, len(chain))
    assert list(counts) == [tuple(chain)], profile.text + profile.log
    assert counts[tuple(chain)] >= at_least, profile.text


def make_root(root):
    """Fills a directory with what a shell and a C program need in order to run in it."""
    loader = "lib/ld-linux-aarch64.so.1" if IS_ARM else "lib64/ld-linux-x86-64.so.2"
    for path in ("bin/sh", loader, f"lib/{MACHINE}-linux-gnu/libc.so.6"):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"/{path}", root / path)
    for name in ("tmp", "old"):
        (root / name).mkdir(exist_ok=True)
    return root


def in_mount_namespace(script):
    """A prefix that runs the script in a new mount namespace. The command is in its "$@"."""
    return ["unshare", "--mount", "/bin/sh", "-ec", script, "sh"]


def in_container(root):
    """A prefix for new mount and PID namespaces, rooted in an overlay of the directory."""
    top = root.with_name(root.name + "-top")
    top.mkdir(exist_ok=True)
    steps = [
        f"mount -t tmpfs tmpfs {top}; cd {top}; mkdir upper work merged",
        f"mount -t overlay -o lowerdir={root},upperdir=upper,workdir=work overlay merged",
        "cd merged",
        """exec unshare -p --kill-child /bin/sh -ec 'pivot_root . old; exec "$@"' sh "$@" """,
    ]
    return in_mount_namespace("; ".join(steps))
