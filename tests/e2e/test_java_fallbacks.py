"""Where Java's frames are not read: stacks stay as those of any JIT, and the summary says why."""

import contextlib
import pathlib
import re
import shutil
import struct
import subprocess

import pytest

from harness import CAIRN, build, run, running, total
from test_perf import NOBODY, as_user  # noqa: F401

SPIN = """public class Spin { public static void main(String[] a) {
    System.out.println("up");
    var threads = java.lang.management.ManagementFactory.getThreadMXBean();
    while (threads.getCurrentThreadCpuTime() < Long.parseLong(a[0]) * 1000000) work(); }
    static volatile int sink;
    static void work() { for (int i = 0; i < 100000; i++) sink = i; } }"""
BRIEFLY, FOR_LONG = 600, 600_000
# Only root may then read the process's memory. perf's events, which it has already, stay.
UNDUMPABLE = """#include <sys/prctl.h>
__attribute__((constructor)) static void hide(void) { prctl(PR_SET_DUMPABLE, 0); }"""


@pytest.fixture
def spin(open_directory):
    """A command that still lacks its time in milliseconds."""
    (open_directory / "Spin.java").write_text(SPIN)
    run("javac", open_directory / "Spin.java")
    return ["java", "-cp", open_directory, "Spin"]


@contextlib.contextmanager
def spinning(spin):
    with running(*spin, FOR_LONG, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process.pid


def libjvm():
    home = pathlib.Path(shutil.which("java")).resolve().parents[1]
    return next(home.glob("lib/**/server/libjvm.so"))


def assert_unread(profile, reason):
    assert total(profile.through("[jit]_[j]")) >= 50 and "Spin" not in profile.text
    assert re.search(f"{reason}.*-XX:\\+DumpPerfMapAtExit", profile.log), profile.log
    assert profile.stats["worker_restarts"] == 0


def test_under_no_runtimes_the_summary_says_to_leave_it_out(record, spin):
    assert_unread(record("--no-runtimes", "--", *spin, BRIEFLY), "leave out --no-runtimes")

    profile = record("--", *spin, BRIEFLY)
    assert total(profile.through("Spin.main_[j]")) >= 50 and "--no-runtimes" not in profile.log


def test_a_user_who_may_not_read_the_jvm_is_told_so(as_user, spin, open_directory):  # noqa: F811
    if run(*NOBODY, "test", "-r", libjvm(), check=False).returncode:
        pytest.skip("this JDK is not open to other users")
    (open_directory / "hide.c").write_text(UNDUMPABLE)
    library = build(open_directory / "hide.so", open_directory / "hide.c", "-shared", "-fPIC")
    profile = as_user("--", "env", f"LD_PRELOAD={library}", *spin, BRIEFLY)

    assert_unread(profile, "may not read the JVM's memory")


def set_version(pid, version):
    symbols = run("nm", libjvm()).stdout
    symbol = re.search(r"^(\w+) \w _ZN19Abstract_VM_Version17_vm_major_versionE$", symbols, re.M)
    maps = pathlib.Path(f"/proc/{pid}/maps").read_text()
    start = re.search(r"^(\w+)-.*/libjvm\.so$", maps, re.M)
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(start[1], 16) + int(symbol[1], 16))
        memory.write(struct.pack("<i", version))


def test_a_jvm_of_an_unknown_version_is_not_read(record, spin):
    with spinning(spin) as pid:
        set_version(pid, 99)
        profile = record("-p", pid, "-d", "1s")

    assert_unread(profile, "this version of HotSpot is not known")


def test_check_names_the_runtime():
    text = run(CAIRN, "check", libjvm(), check=False).stdout

    assert re.search(r"Runtime +Java \(HotSpot\), known", text), text


def test_check_asks_nothing_of_a_jvms_generated_code(spin):
    with spinning(spin) as pid:
        result = run(CAIRN, "check", "-p", pid, check=False)

    assert "Java (HotSpot)" in result.stdout and "perf map" not in result.stdout + result.stderr
