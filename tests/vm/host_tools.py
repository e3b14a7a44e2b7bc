"""A pytest plugin for the guest that has the host run its compilers, and the host's side of it.

Emulated, a compiler is about 50 times slower. The tests' files are under one path on both
machines, and the changes in the directories that a command names travel with it.

`python3 -m host_tools SCRIPT [ARGUMENT]...` does the same for a script.
"""

import marshal
import os
import pathlib
import re
import runpy
import subprocess
import sys
import threading

TOOLS = re.compile(
    r"gcc|g\+\+|clang|clang\+\+|musl-gcc|as|ld|go|rustc|javac|dwz"
    r"|(llvm-|eu-)?(objcopy|objdump|strip|readelf|nm|dwp|addr2line)"
)
PORT = "/dev/vport*p2"


class Mirror:
    def __init__(self, root):
        self.root = str(root)
        self.known = {}

    def is_new(self, path):
        status = path.lstat()
        version = (status.st_ino, status.st_ctime_ns, status.st_size)
        previous, self.known[path] = self.known.get(path), version
        return previous != version

    def changes(self, words):
        """Maps paths to a mode and the content, which is None for a directory."""
        changes = {}
        for top in set(re.findall(re.escape(self.root) + r"/\w+/[\w.-]+", " ".join(words))):
            for path in [pathlib.Path(top), *sorted(pathlib.Path(top).rglob("*"))]:
                if path.is_dir():
                    changes[str(path)] = (0, None)
                elif path.is_file() and self.is_new(path):
                    changes[str(path)] = (path.stat().st_mode & 0o777, path.read_bytes())
        return changes

    def apply(self, changes):
        for name, (mode, content) in changes.items():
            path = pathlib.Path(name)
            assert path.is_relative_to(self.root)
            if content is None:
                path.mkdir(parents=True, exist_ok=True)
                continue
            # As a linker does, since the old file may be running.
            path.unlink(missing_ok=True)
            path.write_bytes(content)
            path.chmod(mode)
            self.is_new(path)


def send(stream, *message):
    data = marshal.dumps(message)
    stream.write(len(data).to_bytes(4, "little") + data)
    stream.flush()


def receive(stream):
    return marshal.loads(stream.read(int.from_bytes(stream.read(4), "little")))


def cross_tool(name, machine):
    """The words that run a tool for a machine that is not the host's."""
    prefix, sysroot = f"{machine}-linux-gnu", f"--sysroot={os.environ['SYSROOT']}"
    if name in ("gcc", "g++"):
        lld = pathlib.Path("/usr/bin/ld.lld").resolve()
        return [f"{prefix}-{name}-12", sysroot, f"-B{lld.parent}"]
    if name in ("clang", "clang++"):
        # The sysroot's libc.so is a script with absolute paths, so another must come first.
        libraries = [f"-L/usr/{prefix}/lib", f"-L{os.environ['SYSROOT']}/usr/lib/{prefix}"]
        return [name, f"--target={prefix}", *libraries]
    if name == "go":
        compiler = " ".join(cross_tool("gcc", machine))
        return ["env", f"GOARCH={os.environ['VM_ARCH']}", "CGO_ENABLED=1", f"CC={compiler}", name]
    return [name if name.startswith(("llvm-", "eu-", "dwz", "javac")) else f"{prefix}-{name}"]


def serve_one(stream, mirror):
    machine, command, directory, variables, options, changes = receive(stream)
    assert TOOLS.fullmatch(command[0])
    mirror.apply(changes)
    if machine != os.uname().machine:
        command = [*cross_tool(command[0], machine), *command[1:]]
    environment = {**os.environ, **variables}
    result = subprocess.run(command, cwd=directory, env=environment, capture_output=True, **options)
    changes = mirror.changes([*command, directory])
    send(stream, result.returncode, result.stdout, result.stderr, changes)


def forward_tools():
    [port] = pathlib.Path("/").glob(PORT.lstrip("/"))
    fd = os.open(port, os.O_RDWR)
    requests, replies = open(fd, "wb", closefd=False), open(fd, "rb", closefd=False)
    mirror = Mirror(os.environ["SCRATCH"])
    one_at_a_time = threading.Lock()
    run_here = subprocess.run

    def run(command, **options):
        is_captured = options.get("stdout") == options.get("stderr") == subprocess.PIPE
        is_captured = is_captured or options.get("capture_output")
        if not is_captured or not TOOLS.fullmatch(str(command[0])):
            return run_here(command, **options)

        command = [str(word) for word in command]
        directory = os.path.abspath(options.get("cwd") or ".")
        environment = options.get("env") or {}
        variables = {k: str(v) for k, v in environment.items() if os.environ.get(k) != v}
        kept = {name: options.get(name) for name in ("input", "encoding", "text", "timeout")}
        with one_at_a_time:
            changes = mirror.changes([*command, directory])
            send(requests, os.uname().machine, command, directory, variables, kept, changes)
            *result, changes = receive(replies)
            mirror.apply(changes)
        return subprocess.CompletedProcess(command, *result)

    subprocess.run = run


def pytest_configure():
    forward_tools()


if __name__ == "__main__":
    forward_tools()
    del sys.argv[0]
    sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[0])))
    runpy.run_path(sys.argv[0], run_name="__main__")
