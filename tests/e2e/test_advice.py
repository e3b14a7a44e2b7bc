"""Remedies fit the target: its flags, its version, its compiler and its distribution."""

import os
import pathlib
import re
import subprocess

import pytest

from driving import driven, in_container, make_root, named, recording
from harness import CAIRN, FIXTURES, build, run, running
from history_format import INCOMPLETE, Frame, Sample, Span, Task, make_block, write_segment
from service import query
from test_check import findings

SPIN_JAVA = """public class Spin { public static void main(String[] a) throws Exception {
    System.out.println("up"); for (long i = 0; i >= 0; i++) Thread.onSpinWait(); } }"""
SPIN_NODE = "console.log('up'); for (;;);"
SPIN_PYTHON = "print('up', flush=True)\nwhile True: pass"
SQL = (
    "with recursive c(x) as (select 1 union all select x + 1 from c limit 1e6) select max(x) from c"
)
PRESERVE, UNLOCK = "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions"
DUMP = "-XX:+DumpPerfMapAtExit"


def record_running(record, *command, options=(), **variables):
    """Samples a program that prints a line and then spins, and outlives the recording."""
    with running(*command, stdout=subprocess.PIPE, env={**os.environ, **variables}) as process:
        process.stdout.readline()
        try:
            for _ in range(20):
                profile = record(*options, "-p", process.pid, "-d", "200ms")
                if profile.stats["samples"] >= 30:
                    return profile
        finally:
            pathlib.Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)
    pytest.fail("it got no CPU time")


@pytest.fixture(scope="module")
def spin_class(tmp_path_factory):
    directory = tmp_path_factory.mktemp("spin")
    (directory / "Spin.java").write_text(SPIN_JAVA)
    run("javac", directory / "Spin.java")
    return ["-cp", directory, "Spin"]


@pytest.mark.parametrize(
    "arguments, variable, advised",
    [([PRESERVE], "", [UNLOCK, DUMP]), ([], f"{PRESERVE} {UNLOCK} {DUMP}", [])],
    ids=["arguments", "environment"],
)
def test_a_jvm_is_told_only_of_the_flags_that_it_lacks(
    record, spin_class, arguments, variable, advised
):
    command, options = ["java", *arguments, *spin_class], ["--no-runtimes"]
    profile = record_running(record, *command, options=options, JAVA_TOOL_OPTIONS=variable)

    assert re.findall(r"-XX:\+\w+", profile.log) == advised and "jcmd" in profile.log


def test_node_is_told_only_of_the_flag_that_it_lacks(record):
    command, flag = ["node", "-e", SPIN_NODE], "--interpreted-frames-native-stack"
    profile = record_running(record, *command, options=["--no-runtimes"], NODE_OPTIONS=flag)

    assert "run node with --perf-basic-prof\n" in profile.log


def test_python_is_told_of_its_flag_only_if_it_has_it_and_it_is_off(record):
    has_flag = run("python3", "-c", "import sys; sys.activate_stack_trampoline", check=False)
    command, no_bpf = ["python3", "-c", SPIN_PYTHON], ["--capture", "perf"]
    plain = record_running(record, *command, options=no_bpf)
    flagged = record_running(record, *command, options=no_bpf, PYTHONPERFSUPPORT="1")

    assert "Python is an interpreter" in plain.log and "-X perf" not in flagged.log
    assert ("with -X perf, or with PYTHONPERFSUPPORT=1" in plain.log) == (has_flag.returncode == 0)
    assert "the script's functions need BPF" in plain.log


def test_a_jvm_from_before_jdk_16_is_not_told_of_later_flags(record, tmp_path):
    """Debian 12 has no such JDK, so a JIT of that name stands in. It knows none of the flags."""
    with driven(build(tmp_path / "libjvm.so", "names/jit.c")) as target:
        with recording(record, "-p", target.pid) as cairn:
            target.tell("generate", "first 50")
            cairn.catch_up()

    assert "needs HotSpot of JDK 16" in cairn.profile.log and "-XX" not in cairn.profile.log


def test_a_runtime_is_searched_for_its_version_once_for_all_its_processes(record, tmp_path):
    python = build(tmp_path / "python3", "large_constants.c", "-rdynamic")
    size, processes = python.stat().st_size, 8

    def bytes_read(count):
        # A shell's count includes the reads of the processes that it has waited for.
        counting = ["sh", "-c", '"$@" && grep rchar /proc/$$/io >&2', "sh"]
        script = ";".join(f"{python} {step}" for step in range(count))
        log = record("--", "sh", "-c", script, prefix=counting).log
        assert "this build is not known" in log
        return int(re.search(r"rchar: (\d+)", log)[1])

    # Half, because a sample in the loader or the shell may cause reads of their debug files.
    assert bytes_read(processes) - bytes_read(1) < size * processes / 2


def test_unnamed_frames_rank_by_self_time(record, tmp_path):
    library = build(tmp_path / "libhot.so", "hot_thread.c", "-DLIBRARY", "-shared", "-fPIC", "-s")
    profile = record("--", build(tmp_path / "app", "hot_thread.c", library, "-pthread", "-s"))
    first = profile.stats["unnamed_causes"][0]

    (share,) = re.findall(
        r"([\d.]+)% of self time is in unnamed frames in \S+/libhot.so", profile.log
    )
    assert float(share) > 80 and f"frames in {tmp_path}/app" not in profile.log
    assert first["binary"] == str(library) and first["stacks"] >= first["samples"] > 200


def test_a_stock_library_is_given_its_package_and_server(record):
    profile = record("--", "sqlite3", ":memory:", SQL)

    remedy = r"libsqlite3\S+: install libsqlite3-0-dbgsym .*=https://debuginfod.debian.net\n"
    assert re.search(remedy, profile.log), profile.log
    assert "install coreutils-dbgsym" in findings("/bin/ls")["remedies"]["names"]


def test_a_container_is_given_its_own_distributions_package(record, tmp_path):
    root = make_root(tmp_path / "root")
    program = named(root / "usr/bin/app", "work", "-Wl,--build-id")
    run("objcopy", "--only-keep-debug", program, tmp_path / "app.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/app.debug", program)
    for path, text in [
        ("etc/os-release", "ID=ubuntu\n"),
        ("var/lib/dpkg/info/shop.list", "/usr\n/usr/bin/app\n"),
    ]:
        (root / path).parent.mkdir(parents=True)
        (root / path).write_text(text)

    with driven(*in_container(root), "/usr/bin/app") as target:
        with recording(record, "-p", target.pid) as cairn:
            target.tell("work 100")
            cairn.catch_up()

    cause = cairn.profile.stats["unnamed_causes"][0]
    assert cause["remedy"].startswith("in its container, install shop-dbgsym")
    assert cause["remedy"].endswith("https://debuginfod.ubuntu.com")


def test_each_language_is_given_its_own_compilers_flags(record, tmp_path):
    program = tmp_path / "chains"
    run("/usr/bin/rustc", "-O", "-Cstrip=symbols", "-o", program, FIXTURES / "stacks/chains.rs")
    advice = record("--unwind", "fp", "--", program).log + str(findings(program)["remedies"])

    assert "-C force-frame-pointers=yes" in advice and "-C strip=none" in advice
    assert not re.search(r"chains: .*-fno-omit|'frame_pointers': [^}]*-fno-omit|with -g", advice)


def test_query_gives_the_remedies_that_the_daemon_found(daemon):
    with daemon.running():
        daemon.work("sqlite3", ":memory:", SQL)
    log = daemon.query("--since", "1h").log

    assert re.search(r"self time is in unnamed frames in \S+: install libsqlite3-0-dbgsym", log)


def test_query_gives_remedies_for_history_that_has_none(tmp_path):
    def frame(name, kind=0, binary="", build_id=""):
        return Frame(name, kind, "", 0, binary, build_id)

    sqlite = frame(
        "[sqlite3+0x10]", 0, "/usr/bin/sqlite3", findings("/usr/bin/sqlite3")["build_id"]
    )
    upgraded = frame("[ls+0x10]", 0, "/usr/bin/ls", "00")
    jit = [
        frame("[incomplete: no frame pointer in JIT code]", 4),
        frame("[jit]", 3, "/j/libjvm.so"),
    ]
    task = Task(1, "a", "a")
    samples = [
        Sample(10, task, [sqlite], 50),
        Sample(10, task, [upgraded], 30),
        Sample(10, task, jit, 20, verdict=INCOMPLETE),
    ]
    write_segment(tmp_path, 1, [make_block([Span(10000, 1000)], samples)])
    page = tmp_path / "page.pb.gz"
    log = query(tmp_path, "--since", "@0", "-o", page).log

    assert re.search(r"50.0% of self time .*/sqlite3: install sqlite3-dbgsym", log), log
    assert re.search(r"30.0% of self time .*/ls: install its debug symbols, if", log)
    assert re.search(rf"20.0% incomplete, no frame .*{re.escape(PRESERVE)}, unless", log)
    assert re.search(r"20.0% of self time .*libjvm.so: from HotSpot of JDK 16 on", log)
    assert "sqlite3-dbgsym" in run(CAIRN, "report", page).stderr
