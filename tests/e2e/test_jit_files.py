"""Perf maps and jitdumps, as they are while a runtime writes them, and as they should not be."""

import contextlib
import os
import pathlib
import shutil
import stat
import struct
import time

import pytest

from driving import (
    assert_calls,
    driven,
    in_container,
    in_mount_namespace,
    make_root,
    recording,
    watching_reads,
    youngest,
)
from harness import build

STRANGER, OWNER = 60001, 60002


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = make_root(tmp_path_factory.mktemp("jit") / "root")
    build(root / "jit", "names/jit.c")
    return root


class Runtime:
    """jit.c with a /tmp of its own. It has made its code."""

    def __init__(self, target, inner_pid=None, memory="anonymous"):
        self.tell = target.tell
        self.pid = youngest(target.pid)
        self.inner_pid = inner_pid or self.pid
        self.address = int(target.tell(f"generate {memory}")[0], 16)
        self.tmp = pathlib.Path(f"/proc/{self.pid}/root/tmp")
        self.perf_map = self.tmp / f"perf-{self.inner_pid}.map"


@contextlib.contextmanager
def with_own_tmp(root, *prefix, program="/tmp/jit", **options):
    # The program is opened before the new /tmp hides it.
    script = f"exec 3<{root}/jit; mount -t tmpfs tmpfs /tmp; cat <&3 >{program}; chmod +x {program}"
    with driven(*in_mount_namespace(f'{script}; exec "$@"'), *prefix, program) as target:
        yield Runtime(target, **options)


class PerfMap:
    def __init__(self, runtime):
        self.address = runtime.address
        self.file = open(runtime.perf_map, "ab", buffering=0)

    def entry(self, name):
        return b"%x 8 %s\n" % (self.address, name)


class Jitdump:
    def __init__(self, runtime):
        name = f"jit-{runtime.inner_pid}.dump"
        self.address = runtime.address
        self.file = open(runtime.tmp / name, "ab", buffering=0)
        self.file.write(struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, runtime.inner_pid, 0, 0))
        runtime.tell(f"announce /tmp/{name}")

    def entry(self, name):
        body = struct.pack("<2I4Q", 0, 0, self.address, self.address, 8, 0) + name + bytes(9)
        return struct.pack("<2IQ", 0, 16 + len(body), time.monotonic_ns()) + body


each_format = pytest.mark.parametrize("writer", [PerfMap, Jitdump])


@each_format
@pytest.mark.parametrize("place", ["host", "host, code in a memfd", "container"])
def test_the_newest_whole_entry_wins(record, root, writer, place):
    with contextlib.ExitStack() as stack:
        if place == "container":
            runtime = Runtime(stack.enter_context(driven(*in_container(root), "/jit")), 1)
        else:
            runtime = stack.enter_context(with_own_tmp(root, memory=place.split()[-1]))
        names = writer(runtime)
        stack.enter_context(names.file)
        names.file.write(names.entry(b"stale") + names.entry(b"Old.run(int; 2"))

        with recording(record, "-p", runtime.pid) as cairn:
            runtime.tell("first 30")
            entry = names.entry(b"recompiled")
            names.file.write(entry[:-4])
            cairn.catch_up()
            names.file.write(entry[-4:])
            runtime.tell("second 30")

    assert_calls(cairn.profile, "call_first", ["Old.run(int: 2_[j]", "work"])
    assert_calls(cairn.profile, "call_second", ["recompiled_[j]", "work"])


@each_format
def test_names_written_just_before_the_exit_are_found(record, root, writer):
    """The process is in a chroot, which only its parent still leads to."""
    with driven("chroot", root, "/bin/sh", "-c", "/jit; echo ready; read -r line") as target:
        with recording(record, "-p", target.pid) as cairn:
            runtime = Runtime(target)
            names = writer(runtime)
            runtime.tell("first 30")
            cairn.catch_up()
            with cairn.stopped(), names.file:
                names.file.write(names.entry(b"late"))
                runtime.tell("exit")
    assert_calls(cairn.profile, "call_first", ["late_[j]", "work"])


def test_a_jitdump_is_read_to_its_end_when_its_container_is_gone(record, root):
    with driven(*in_container(root), "/jit") as target:
        runtime = Runtime(target, inner_pid=1)
        names = Jitdump(runtime)
        with recording(record, "-p", runtime.pid) as cairn:
            runtime.tell("first 30")
            cairn.catch_up()
            with cairn.stopped(), names.file:
                names.file.write(names.entry(b"late"))
                target.end()
    assert_calls(cairn.profile, "call_first", ["late_[j]", "work"])


@pytest.mark.parametrize("dumped", ["other code", "the code that was there before"])
def test_a_perf_map_goes_on_where_a_jitdump_has_stalled(record, root, dumped):
    with with_own_tmp(root) as runtime:
        dump, perf_map = Jitdump(runtime), PerfMap(runtime)
        dump.address += 64 * (dumped == "other code")
        with dump.file, perf_map.file:
            dump.file.write(dump.entry(b"stub"))
            perf_map.file.write(perf_map.entry(b"current"))
            if dumped != "other code":
                os.utime(dump.file.fileno(), (time.time() - 5,) * 2)
        with recording(record, "-p", runtime.pid) as cairn:
            runtime.tell("first 30")
    assert_calls(cairn.profile, "call_first", ["current_[j]", "work"])


def test_a_jitdump_that_keeps_up_comes_before_the_perf_map(record, root):
    with with_own_tmp(root) as runtime:
        dump, perf_map = Jitdump(runtime), PerfMap(runtime)
        with dump.file, perf_map.file:
            perf_map.file.write(perf_map.entry(b"mapped"))
            dump.file.write(dump.entry(b"dumped"))
        with recording(record, "-p", runtime.pid) as cairn:
            runtime.tell("first 30")
    assert_calls(cairn.profile, "call_first", ["dumped_[j]", "work"])


@pytest.fixture(scope="module")
def old_runtimes(bpf, root):
    """A map cannot be older than its process, so this lets 11 seconds pass, without using a CPU."""
    with with_own_tmp(root) as unknown, with_own_tmp(root, program="/tmp/node") as node:
        unknown.started = node.started = time.time()
        time.sleep(11)
        yield unknown, node


@pytest.mark.parametrize("state", ["old", "new", "renewed during the run", "quiet, of Node"])
def test_names_from_an_old_perf_map_come_with_a_warning(record, old_runtimes, state):
    runtime, name = old_runtimes["Node" in state], "before"
    runtime.perf_map.write_text(f"{runtime.address:x} 8 {name}\n")
    if state != "new":
        os.utime(runtime.perf_map, (runtime.started,) * 2)
    with recording(record, "-p", runtime.pid) as cairn:
        runtime.tell("first 30")
        cairn.catch_up()
        if state.startswith("renewed"):
            name = "after"
            runtime.perf_map.write_text(f"{runtime.address:x} 8 {name}\n")

    log = cairn.profile.log
    assert_calls(cairn.profile, "call_first", [f"{name}_[j]", "work"])
    is_warned = f"the perf map of process {runtime.pid} was last written" in log
    assert is_warned == state.startswith(("old", "renewed"))
    assert ("1 perf map older than the run" in log) == (state == "old")


def test_a_perf_map_left_by_an_earlier_process_is_ignored(record, root):
    with with_own_tmp(root) as runtime, recording(record, "-p", runtime.pid) as cairn:
        runtime.perf_map.write_text(f"{runtime.address:x} 8 stale\n")
        os.utime(runtime.perf_map, (time.time() - 60,) * 2)
        runtime.tell("first 30")
    assert_calls(cairn.profile, "call_first", ["[jit]_[j]", "work"])


def plant_gigabyte(path, secret):
    shutil.copy(secret, path)
    os.truncate(path, 1 << 30)


PLANTS = {
    "FIFO": lambda path, secret: os.mkfifo(path),
    "device": lambda path, secret: os.mknod(path, stat.S_IFCHR, os.stat("/dev/zero").st_rdev),
    "symbolic link": lambda path, secret: path.symlink_to(secret.name),
    "hard link": lambda path, secret: os.link(secret, path),
    "gigabyte": plant_gigabyte,
}


@pytest.mark.parametrize("plant", PLANTS)
def test_a_perf_map_that_is_no_ordinary_file_of_its_user_is_not_read(record, root, plant):
    as_owner = ["setpriv", f"--reuid={OWNER}", f"--regid={OWNER}", "--clear-groups"]
    with with_own_tmp(root, *as_owner) as runtime:
        secret = runtime.tmp / "secret"
        secret.write_text(f"{runtime.address:x} 8 secret\n")
        secret.chmod(0o600)
        PLANTS[plant](runtime.perf_map, secret)
        os.chown(runtime.perf_map, OWNER, OWNER, follow_symlinks=False)
        os.chown(secret, STRANGER, STRANGER)

        with watching_reads(runtime.perf_map) as was_read:
            with recording(record, "-p", runtime.pid) as cairn:
                runtime.tell("first 30")
            assert not was_read()

    assert_calls(cairn.profile, "call_first", ["[jit]_[j]", "work"])
    assert "its perf map or jitdump was refused" in cairn.profile.log
