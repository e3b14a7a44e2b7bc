"""cairn, its target or both in a time namespace, whose clocks differ from the kernel's own."""

import struct
import time

import pytest

from driving import SHELL, assert_calls, assert_runs, driven, named, recording
from harness import build, total
from history_format import SECOND, read_samples, read_segment
from service import inside

# A namespace's clocks may not begin below zero, so the second offset has to be small.
each_offset = pytest.mark.parametrize("offset", [300, -4])


@pytest.fixture(scope="module")
def jit(tmp_path_factory):
    return build(tmp_path_factory.mktemp("jit") / "jit", "names/jit.c")


def shifted(seconds):
    """A prefix. The two clocks get different offsets, so that they cannot be mixed up."""
    return ["unshare", "--time", f"--monotonic={seconds}", f"--boottime={seconds + 1}"]


@each_offset
def test_wall_time_is_as_long_as_the_run(record, offset):
    profile = record("--mode", "wall", "--", "sleep", 0.2, prefix=shifted(offset))

    assert 200_000 <= total(profile.stacks) <= (profile.stats["duration_ms"] + 1) * 1000


@each_offset
def test_the_daemon_files_samples_under_the_time_when_they_were_taken(daemon, shares, offset):
    start = int(time.time())
    with daemon.running(prefix=shifted(offset)):
        daemon.work(shares, 1)
    end = time.time()

    samples = read_samples(daemon.store)
    spans = [s for path in daemon.store.glob("*.zst") for b in read_segment(path) for s in b.spans]
    assert sum(sample.count for sample in samples) >= 20
    assert all(start <= sample.second <= end for sample in samples)
    assert all(
        start <= s.start_ms / 1000 <= (s.start_ms + s.length_ms) / 1000 <= end for s in spans
    )


@each_offset
@pytest.mark.parametrize("capture", ["bpf", "perf"])
def test_each_program_of_a_process_gets_its_own_samples(record, cgroup, tmp_path, capture, offset):
    """Records of mappings have to be applied in step with the samples."""
    first, second = named(tmp_path / "first", "one"), named(tmp_path / "second", "two")
    arguments = ["--capture", capture, "--cgroup", cgroup]
    with driven(*inside(cgroup, *SHELL)) as shell:
        with recording(record, *arguments, prefix=shifted(offset)) as cairn, cairn.stopped():
            for program in (first, second):
                shell.tell(f"echo work 40 | {program} > /dev/null")

    assert_runs(cairn.profile, "first", "one")
    assert_runs(cairn.profile, "second", "two")


@pytest.mark.parametrize("capture", ["bpf", "perf"])
@pytest.mark.parametrize("own, targets", [(0, 300), (0, -4), (300, 300)])
def test_a_jitdump_is_read_by_its_writers_clock(record, jit, tmp_path, capture, own, targets):
    """One address has two names in turn, and only the times tell which sample has which."""
    path = tmp_path / "jit-1.dump"
    with driven(*shifted(targets), "--fork", "--kill-child", jit) as runtime:
        address = int(runtime.tell("generate anonymous")[0], 16)
        path.write_bytes(struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0))
        runtime.tell(f"announce {path}")

        def load(name):
            body = struct.pack("<2I4Q", 0, 0, address, address, 8, 0) + name + bytes(9)
            now = time.monotonic_ns() + targets * SECOND
            with path.open("ab") as dump:
                dump.write(struct.pack("<2IQ", 0, 16 + len(body), now) + body)

        arguments = ["--capture", capture, "-p", runtime.pid]
        with recording(record, *arguments, prefix=shifted(own)) as cairn, cairn.stopped():
            load(b"old")
            runtime.tell("first 30")
            load(b"new")
            runtime.tell("second 30")

    assert_calls(cairn.profile, "call_first", ["old_[j]", "work"])
    assert_calls(cairn.profile, "call_second", ["new_[j]", "work"])
