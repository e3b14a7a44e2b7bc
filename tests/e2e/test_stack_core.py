"""cairn stack --core, on cores that the kernel and gcore write, against gdb."""

import functools
import pathlib
import platform
import re
import resource
import shutil
import signal
import struct
import subprocess

import pytest

from harness import CAIRN, FIXTURES, build, run, running
from stack_report import MAIN_ROOT, OPTIMIZED, THREAD_ROOT, calls, refusal, report_of, stack

GDB = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"]
NULL_CHAIN = ["fail", "outer", *MAIN_ROOT]
CORE_LIMIT = resource.getrlimit(resource.RLIMIT_CORE)[1]
KERNEL_DUMPS_HERE = CORE_LIMIT == resource.RLIM_INFINITY and not re.search(
    "[|/@]", pathlib.Path("/proc/sys/kernel/core_pattern").read_text()
)
needs_kernel_dump = pytest.mark.skipif(
    not KERNEL_DUMPS_HERE, reason="the host sends cores elsewhere"
)


def set_limits():
    resource.setrlimit(resource.RLIMIT_CORE, (CORE_LIMIT, CORE_LIMIT))
    # Twice what BPF would copy, and more than ten times the frames of one walk.
    resource.setrlimit(resource.RLIMIT_STACK, (2 << 20, 2 << 20))


def dump(directory, *command, by_gdb=not KERNEL_DUMPS_HERE):
    """Where the host sends cores elsewhere, gdb catches the signal and writes one."""
    directory.mkdir()
    if by_gdb:
        passing = ["-ex", "handle SIGSEGV nostop"] if "handled" in command else []
        command = [*GDB, *passing, "-ex", "run", "-ex", "gcore core", "--args", *command]
    run(*command, cwd=directory, preexec_fn=set_limits, check=False)
    (core,) = directory.iterdir()
    return core


def gdb_frames(program, core, count):
    """The address and line of each real frame: not those that gdb infers for tail calls."""
    script = f"""python
frame, frames = gdb.newest_frame(), []
while frame:
    if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
        frames.append((frame.pc(), frame.find_sal().line))
    frame = frame.older() if len(frames) < {count} else None
for pc, line in frames: print("frame", hex(pc), line)
"""
    output = run(*GDB, "-ex", "set backtrace past-main", "-ex", script, program, core).stdout
    return [(pc, int(line)) for pc, line in re.findall(r"^frame (\w+) (\d+)$", output, re.M)]


def real_frames(group):
    return [frame for frame in group["frames"] if frame["kind"] in ("native", "unknown")]


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build(tmp_path_factory.mktemp("cores") / "app", "crashes.c", *OPTIMIZED)


@pytest.fixture(scope="module")
def other_build(app):
    return build(app.with_name("other"), "crashes.c", *OPTIMIZED, "-O1")


@pytest.fixture(scope="module")
def crash(app):
    return functools.cache(lambda *how: dump(app.with_name("-".join(how)), app, *how))


@pytest.fixture
def moved(app, tmp_path):
    """A core, and the path at which its program no longer is."""
    program = pathlib.Path(shutil.copy(app, tmp_path))
    core = dump(tmp_path / "dump", program, "null")
    program.unlink()
    return core, program


@pytest.mark.parametrize(
    "how, name, verdict, chain",
    [
        ("null", "SIGSEGV", "exact", NULL_CHAIN),
        ("call", "SIGSEGV", "frame_pointer", ["[unknown]", *NULL_CHAIN]),
        ("abort", "SIGABRT", "exact", ["raise", "abort", *NULL_CHAIN]),
        ("vdso", "SIGSEGV", "exact", ["clock_gettime", *NULL_CHAIN]),
        ("null thread", "SIGSEGV", "exact", ["fail", "outer", *THREAD_ROOT]),
        ("null handled", "SIGABRT", "exact", NULL_CHAIN),
    ],
)
def test_a_crash_has_the_frames_that_gdb_finds(app, crash, how, name, verdict, chain):
    core = crash(*how.split())
    report = report_of("--core", core)
    crashed, expected = report["stacks"][0], gdb_frames(app, core, 100)

    assert (report["signal"]["name"], crashed["verdict"], report["log"]) == (name, verdict, "")
    assert calls(crashed)[-len(chain) :] == chain
    assert [frame["address"] for frame in real_frames(crashed)] == [pc for pc, _ in expected]
    for frame, (_, line) in zip(real_frames(crashed), expected):
        assert frame.get("binary") != str(app) or frame.get("line", 0) == line
    assert (crashed["threads"][0]["tid"] == report["pid"]) == ("thread" not in how)
    assert not report["truncated"] and {g["verdict"] for g in report["stacks"][1:]} == {"exact"}


@pytest.mark.parametrize("where, root", [("main", MAIN_ROOT), ("thread", THREAD_ROOT)])
def test_an_overflow_has_both_ends_and_the_depth_that_gdb_finds(app, crash, where, root):
    core = crash("overflow", where)
    crashed = report_of("--core", core)["stacks"][0]
    (gap,) = [frame for frame in crashed["frames"] if frame["kind"] == "omitted"]
    addresses = [frame["address"] for frame in real_frames(crashed)]
    # gdb takes many seconds to walk it all, but the fixture's argument counts the calls.
    depth = run(*GDB, "-ex", "frame 1", "-ex", "print depth", app, core).stdout.split()[-1]

    assert crashed["verdict"] == "exact"
    assert calls(crashed)[-len(root) - 3 :] == ["recurse", "fail", "outer", *root]
    assert addresses[:50] == [pc for pc, _ in gdb_frames(app, core, 50)]
    assert calls(crashed).count("recurse") + gap["count"] == int(depth) + 2
    text = stack("--core", core).stdout
    assert f"... {gap['count']} frames omitted" in text and text.count("\n") < 40


def test_a_smashed_stack_stops_where_gdb_begins_to_invent(app, crash):
    crashed = report_of("--core", crash("smash"))["stacks"][0]
    expected = [pc for pc, _ in gdb_frames(app, crash("smash"), 2)]

    assert [frame["address"] for frame in real_frames(crashed)] == expected[:1]
    assert (calls(crashed), expected[1]) == (["smash"], "0x4141414141414141")
    assert crashed["verdict"] == "incomplete" and "corrupt" in crashed["remedy"]


@needs_kernel_dump
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it edits x86-64's registers")
@pytest.mark.parametrize("sp", [0, 6, 1 << 47, (1 << 64) - 8])
def test_a_jump_to_a_ruined_context_is_incomplete(crash, tmp_path, sp):
    data = bytearray(crash("null").read_bytes())
    registers = data.index(b"CORE") + 8 + 112
    struct.pack_into("<Q", data, registers + 16 * 8, 0)
    struct.pack_into("<Q", data, registers + 19 * 8, sp)
    (tmp_path / "core").write_bytes(data)
    crashed = report_of("--core", tmp_path / "core")["stacks"][0]

    assert (calls(crashed), crashed["verdict"]) == (["[unknown]"], "incomplete")


def test_a_smash_that_the_protector_caught_leads_to_the_culprit(tmp_path):
    program = build(tmp_path / "app", "crashes.c", *OPTIMIZED, "-fstack-protector-strong")
    crashed = report_of("--core", dump(tmp_path / "dump", program, "smash"))["stacks"][0]

    assert calls(crashed)[-2:] == ["__stack_chk_fail", "smash"]
    assert crashed["verdict"] == "incomplete"


def test_text_puts_the_crash_first_and_groups_the_rest(crash):
    lines = stack("--core", crash("null", "thread")).stdout.split("\n")

    assert re.fullmatch(r"Process \d+ \(app\), 4 threads", lines[0])
    assert re.fullmatch(r"Thread \d+ got SIGSEGV \(Segmentation fault\) at address 0x0", lines[2])
    assert re.fullmatch(rf"  #0 +\(inlined\) +store at {FIXTURES}/crashes.c:\d+", lines[3])
    assert any(re.fullmatch(r"2 threads: \d+, \d+", line) for line in lines)


@pytest.mark.parametrize("flags", ["-no-pie", "-static", "-fuse-ld=lld", "-Wl,--build-id=none"])
def test_other_ways_to_link(tmp_path, other_build, flags):
    program = build(tmp_path / "app", "crashes.c", *OPTIMIZED, flags)
    core = dump(tmp_path / "dump", program, "null")
    crashed = report_of("--core", core)["stacks"][0]

    assert (crashed["verdict"], calls(crashed)[:3]) == ("exact", NULL_CHAIN[:3])
    assert "another build" in refusal("--core", core, "--exe", other_build)


@needs_kernel_dump
def test_a_go_panic_leads_from_the_signal_stack_to_its_goroutine(tmp_path):
    (tmp_path / "main.go").write_text("package main\nvar p *int\nfunc main() { *p = 1 }\n")
    run("go", "build", "-o", "app", "main.go", cwd=tmp_path)
    core = dump(tmp_path / "dump", "env", "GOTRACEBACK=crash", tmp_path / "app")
    crashed = report_of("--core", core)["stacks"][0]

    assert crashed["verdict"] == "exact"
    assert calls(crashed)[-3:] == ["main.main", "runtime.main", "runtime.goexit"]


def test_a_crash_that_gdb_dumped(app, tmp_path):
    report = report_of("--core", dump(tmp_path / "dump", app, "null", "thread", by_gdb=True))

    assert (report["signal"]["name"], report["log"]) == ("SIGSEGV", "")
    assert calls(report["stacks"][0]) == ["fail", "outer", *THREAD_ROOT]


def test_gcore_of_a_process_that_did_not_crash(tmp_path):
    program = build(tmp_path / "app", "odd_threads.c", *OPTIMIZED)
    with running(program, "crowd", 0, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        run(*GDB, "-p", process.pid, "-ex", f"gcore {tmp_path}/core")
    report = report_of("--core", tmp_path / "core")

    assert "signal" not in report and report["log"] == ""
    assert calls(report["stacks"][0])[-4:] == MAIN_ROOT


@pytest.mark.parametrize("command", ["zstd -qc", "zstd -qc --long=31", "pzstd -qc"])
def test_a_compressed_core_reads_the_same(crash, tmp_path, command):
    with open(tmp_path / "core.zst", "wb") as packed, open(crash("abort"), "rb") as core:
        run(*command.split(), stdin=core, stdout=packed)

    assert report_of("--core", tmp_path / "core.zst") == report_of("--core", crash("abort"))


def test_a_missing_program_is_named_with_its_build_id(app, moved):
    core, program = moved
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", app).stdout)[1]
    report = report_of("--core", core)

    assert f"cannot find '{program}', of build ID {build_id}" in report["log"]
    assert report["stacks"][0]["verdict"] == "incomplete"
    assert "--exe" in report["stacks"][0]["remedy"]


@pytest.mark.parametrize(
    "option, place",
    [
        ("--exe", "{root}"),
        ("--sysroot", "{root}{path}"),
        ("--sysroot", "{root}/usr/lib/.build-id/{id}"),
        ("--debug-dir", "{root}/app"),
        ("--debug-dir", "{root}/.build-id/{id}"),
    ],
)
def test_options_lead_to_the_build_that_crashed(app, other_build, moved, tmp_path, option, place):
    core, program = moved
    shutil.copy(other_build, program)
    build_id = "/".join(
        re.search(r"Build ID: (..)(\w+)", run("readelf", "-n", app).stdout).groups()
    )
    copy = pathlib.Path(place.format(root=tmp_path / "root", path=program, id=build_id))
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(app, copy)
    report = report_of("--core", core, option, tmp_path / "root")

    assert (calls(report["stacks"][0]), report["log"]) == (NULL_CHAIN, "")


def test_a_stripped_program_gets_names_from_a_debug_directory(app, moved, tmp_path):
    core, program = moved
    first, rest = re.search(r"Build ID: (..)(\w+)", run("readelf", "-n", app).stdout).groups()
    (tmp_path / ".build-id" / first).mkdir(parents=True)
    run("objcopy", "--only-keep-debug", app, tmp_path / ".build-id" / first / f"{rest}.debug")
    run("strip", "-o", program, app)

    assert calls(report_of("--core", core)["stacks"][0])[0].startswith("[app+0x")
    assert calls(report_of("--core", core, "--debug-dir", tmp_path)["stacks"][0]) == NULL_CHAIN


def test_another_build_gives_no_frame(other_build, moved):
    core, program = moved
    shutil.copy(other_build, program)
    report = report_of("--core", core)
    crashed = report["stacks"][0]

    assert f"refused '{program}': it is from another build" in report["log"]
    assert crashed["verdict"] == "incomplete"
    assert len(calls(crashed)) == 1 and calls(crashed)[0].startswith("[app+0x")
    assert "its build ID is" in refusal("--core", core, "--exe", other_build)


@needs_kernel_dump
def test_a_truncated_core_gives_only_true_frames(crash, tmp_path):
    whole, data = report_of("--core", crash("abort")), crash("abort").read_bytes()
    truth = {t["tid"]: calls(group) for group in whole["stacks"] for t in group["threads"]}
    notes = re.search(r"NOTE +(\w+) +\w+ +\w+ +(\w+)", run("readelf", "-lW", crash("abort")).stdout)
    notes_end = int(notes[1], 16) + int(notes[2], 16)
    outcomes = set()

    for size in (notes_end - 100, notes_end, len(data) // 2, len(data) - 150000, len(data) - 1):
        (tmp_path / "core").write_bytes(data[:size])
        report = report_of("--core", tmp_path / "core")
        assert report["truncated"] and "is cut short" in report["log"]
        assert report["signal"] == whole["signal"]
        for group in report["stacks"]:
            found, expected = calls(group), truth[group["threads"][0]["tid"]]
            assert found and found == expected[: len(found)]
            assert group.get("reason") == (None if found == expected else "the core is cut short")
        outcomes.add(frozenset(group["verdict"] for group in report["stacks"]))
    assert outcomes == {*map(frozenset, [["incomplete"], ["incomplete", "exact"], ["exact"]])}


@needs_kernel_dump
def test_a_truncated_compressed_core(crash, tmp_path):
    run("zstd", "-q", crash("abort"), "-o", tmp_path / "core.zst")
    (tmp_path / "cut.zst").write_bytes((tmp_path / "core.zst").read_bytes()[:-20])
    report = report_of("--core", tmp_path / "cut.zst")

    assert report["truncated"] and report["signal"]["name"] == "SIGABRT"

    (tmp_path / "cut.zst").write_bytes((tmp_path / "core.zst").read_bytes()[:1000])
    assert "cut short" in refusal("--core", tmp_path / "cut.zst")


@needs_kernel_dump
def test_the_right_program_is_not_blamed_for_a_core_that_lost_its_notes(app, crash, tmp_path):
    data = crash("null").read_bytes()
    (tmp_path / "core").write_bytes(data[: data.index(b"IGISCORE")])
    report = report_of("--core", tmp_path / "core", "--exe", app)

    assert report["signal"]["name"] == "SIGSEGV" and "ends before its list" in report["log"]
    assert [group["reason"] for group in report["stacks"]] == ["the core is cut short"]


def test_operands_in_the_manner_of_gdb_are_led_to_the_options():
    result = run(CAIRN, "stack", "app", "core", check=False)

    assert result.returncode == 2 and "a core after --core" in result.stderr


@needs_kernel_dump
@pytest.mark.parametrize(
    "change, words",
    [
        (lambda core: b"", "not an ELF file"),
        (lambda core: b"#!/bin/sh\n" * 20, "not an ELF file"),
        (lambda core: core[:30], "ELF header is cut short"),
        (lambda core: core[:200], "program headers are cut short"),
        (lambda core: core[:16] + b"\2" + core[17:], "not a core dump"),
        (lambda core: core[:18] + b"\xf3" + core[19:], "another architecture"),
        (lambda core: core[:5] + b"\2" + core[6:], "another architecture"),
        (lambda core: core[: core.index(b"CORE") + 50], "cut short before its first thread"),
    ],
)
def test_a_bad_core_gets_one_line_that_says_why(crash, tmp_path, change, words):
    (tmp_path / "core").write_bytes(change(crash("null").read_bytes()[: 1 << 16]))

    assert words in refusal("--core", tmp_path / "core")


def test_bad_paths_get_one_line(app, crash, tmp_path):
    core = ["--core", crash("null")]
    (tmp_path / "cut").write_bytes(app.read_bytes()[:5000])
    (tmp_path / "foreign").write_bytes(app.read_bytes()[:18] + b"\xf3" + app.read_bytes()[19:])

    assert "No such file" in refusal("--core", tmp_path / "absent\n")
    assert "not a regular file" in refusal("--core", tmp_path)
    assert "not a directory" in refusal(*core, "--sysroot", app)
    assert "No such file" in refusal(*core, "--exe", tmp_path / "absent")
    assert "not an ELF" in refusal(*core, "--exe", __file__)
    assert "cut short" in refusal(*core, "--exe", tmp_path / "cut")
    assert "another architecture" in refusal(*core, "--exe", tmp_path / "foreign")
