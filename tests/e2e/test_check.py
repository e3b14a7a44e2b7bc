"""cairn check on files and processes. Each remedy is tried, and must close its gap."""

import json
import os
import random
import re
import shutil
import subprocess
import sys

import pytest

from chains import NO_TABLES, SOURCES
from harness import CAIRN, FIXTURES, build, run, running, wait_until

SOURCE = SOURCES / "chain.c"
SFRAME = "-Wa,--gsframe"
WITHOUT_CFI = ["-R", ".eh_frame", "-R", ".eh_frame_hdr"]
FAULTLESS = ["-g", "-fno-omit-frame-pointer"]


def check(*arguments, **options):
    result = run(CAIRN, "check", "--format", "json", *arguments, check=False, **options)
    report = json.loads(result.stdout)
    assert result.returncode == (not report["passes"]), result.stderr
    return report


def findings(program, *arguments):
    (only,) = check("--no-libraries", program, *arguments)["files"]
    return only


def paths(report):
    return {os.path.realpath(file["path"]) for file in report["files"]}


def functions(program):
    """Each one's address and size."""
    found = re.findall(r"^(\w+) (\w+) [tT] (\S+)$", run("nm", "-S", program).stdout, re.M)
    return {name: (int(start, 16), int(size, 16)) for start, size, name in found}


def section(program, name):
    """Its offset and size."""
    text = run("readelf", "-SW", program).stdout
    return [int(x, 16) for x in re.search(rf" {name} +\S+ +\w+ (\w+) (\w+)", text).groups()]


def patched(program, copy, offset, data):
    image = bytearray(program.read_bytes())
    image[offset : offset + len(data)] = data
    copy.write_bytes(image)
    return copy


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build(tmp_path_factory.mktemp("check") / "app", SOURCE, *FAULTLESS)


def test_the_facts_are_those_of_readelf(tmp_path):
    program = build(tmp_path / "app", SOURCE, SFRAME, *FAULTLESS)
    found = findings(program)

    assert f"Build ID: {found['build_id']}\n" in run("readelf", "-n", program).stdout
    assert found["tables"]["eh_frame"] == {
        "coverage": 100,
        "functions": run("readelf", "-wf", program).stdout.count(" FDE "),
        "version": 1,
        "bytes": section(program, ".eh_frame")[1],
        "in_debug_file": False,
    }
    assert found["tables"]["sframe"]["bytes"] == section(program, ".sframe")[1]
    assert found["tables"]["debug_frame"] is None
    assert (found["names"], found["lines"]) == ("symtab", "dwarf")
    assert found["frame_pointers"]["kept"] == "yes"
    assert found["remedies"] == {}


@pytest.mark.parametrize(
    "command",
    ["gcc", "gcc -s", "gcc -no-pie -s", "gcc -static", "gcc -shared -fPIC -s", "clang", "musl-gcc"]
    + [f"gcc -s -fuse-ld={linker}" for linker in ("gold", "lld", "mold")],
)
def test_the_default_passes_a_plain_build_and_fails_it_without_eh_frame(tmp_path, command):
    compiler, *flags = command.split()
    program = build(tmp_path / "app", "shares.c", *flags, compiler=compiler)
    assert check("--no-libraries", program)["passes"]
    assert compiler == "musl-gcc" or check(program)["passes"]

    run("objcopy", *WITHOUT_CFI, program)
    result = run(CAIRN, "check", "--no-libraries", program, check=False)
    assert result.returncode == 1 and "below 90%" in result.stderr
    assert ".eh_frame is missing" in result.stdout
    assert check("--no-libraries", "--min-coverage", 0, program)["passes"]


def test_the_largest_functions_with_no_data_and_the_gate(tmp_path):
    bare = build(tmp_path / "bare.o", "-c", SOURCE, "-DPART=3", *NO_TABLES)
    parts = [build(tmp_path / f"{n}.o", "-c", SOURCE, f"-DPART={n}") for n in (1, 2, 4)]
    program = build(tmp_path / "app", bare, *parts)
    found, known = findings(program), functions(program)

    largest = found["no_unwind_data"]["largest"]
    assert [(x["function"], int(x["address"], 16), x["bytes"]) for x in largest] == [
        (name, *known[name]) for name in ("never_called", "outer")
    ]
    share = 100 - 100 * sum(x["bytes"] for x in largest) / found["code_bytes"]
    assert found["coverage"] == pytest.approx(share, abs=0.05)
    assert check("--min-coverage", found["coverage"], program)["passes"]
    assert not check("--min-coverage", found["coverage"] + 0.01, program)["passes"]

    text = run(CAIRN, "check", program, check=False).stdout
    assert re.search(
        r"No unwind data +never_called at 0x%x, %d bytes" % known["never_called"], text
    )
    assert f"Unwind data     {found['coverage']:g}% of" in text


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "gap, cause, flag",
    [
        ("unwind_data", ["-g0", *NO_TABLES], "-fasynchronous-unwind-tables"),
        ("debug_frame_only", NO_TABLES, "-fasynchronous-unwind-tables"),
        ("lines", ["-g0"], "-g"),
        ("split_dwarf", ["-gsplit-dwarf"], "-gno-split-dwarf"),
        ("build_id", ["-Wl,--build-id=none"], "-Wl,--build-id"),
        ("frame_pointers", ["-fomit-frame-pointer"], "-fno-omit-frame-pointer"),
    ],
)
def test_each_flag_mends_its_gap(tmp_path, monkeypatch, compiler, gap, cause, flag):
    monkeypatch.chdir(tmp_path)  # Where clang puts a .dwo file.

    def remedies(*flags):
        program = build(tmp_path / "app", "backtraces.c", *FAULTLESS, *flags, compiler=compiler)
        if split_files := list(tmp_path.glob("*.dwo")):
            assert gap not in findings(program)["remedies"]
            split_files[0].unlink()
        return findings(program)["remedies"]

    before = remedies(*cause)
    assert flag in re.split("[ ,;]+ | ", before.pop(gap))
    assert remedies(*cause, flag) == before


@pytest.mark.parametrize(
    "gap, harmful, mending",
    [("eh_frame", WITHOUT_CFI, "--strip-all"), ("names", ["--strip-all"], "--strip-debug")],
)
def test_each_way_to_strip_mends_its_gap(tmp_path, gap, harmful, mending):
    program = build(tmp_path / "app", SOURCE)
    run("strip", *harmful, "-o", tmp_path / "harmed", program)
    run("strip", mending, program)

    assert mending in findings(tmp_path / "harmed")["remedies"][gap]
    assert gap not in findings(program)["remedies"]


def test_debug_frame_survives_the_strip_that_is_advised(tmp_path):
    program = build(tmp_path / "app", SOURCE, "-g", *NO_TABLES)
    found = findings(program)
    assert found["coverage"] == 100 and found["tables"]["eh_frame"]["coverage"] < 10
    assert found["tables"]["debug_frame"]["bytes"] == section(program, ".debug_frame")[1]

    flag = re.search(r"--keep-section=\S+", found["remedies"]["debug_frame_only"])[0]
    run("strip", "-o", tmp_path / "plain", program)
    run("strip", flag, program)
    assert findings(tmp_path / "plain")["coverage"] < 10
    assert findings(program)["coverage"] == 100


def test_a_debug_file_gives_names_and_lines_only_to_its_own_build(app, tmp_path):
    debug, stripped = tmp_path / "app.debug", tmp_path / "app"
    run("objcopy", "--only-keep-debug", app, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", app, stripped)
    found = findings(stripped)
    assert (found["names"], found["lines"]) == ("debug_file", "debug_file")
    assert (found["debug_file"], found["remedies"]) == (str(debug), {})

    (tmp_path / "apart").mkdir()
    debug.rename(tmp_path / "apart" / debug.name)
    assert findings(stripped, "--debug-dir", tmp_path / "apart")["remedies"] == {}
    run("objcopy", "--only-keep-debug", build(tmp_path / "other", SOURCE, "-g"), debug)
    assert set(findings(stripped)["remedies"]) == {"debug_file", "names", "lines"}


@pytest.mark.parametrize(
    "flag, kept", [("-fno-omit-frame-pointer", "yes"), ("-fomit-frame-pointer", "no")]
)
def test_frame_pointers_show_without_tables_or_symbols(tmp_path, flag, kept):
    found = findings(build(tmp_path / "app", "shares.c", "-s", *NO_TABLES, flag))["frame_pointers"]

    assert found["kept"] == kept and found["of"] >= 4


def test_the_flags_for_rust_mend_its_gaps(tmp_path):
    def remedies(*flags):
        library = ["--crate-type=cdylib", "-O", "-Cpanic=abort", "-o", tmp_path / "lib.so"]
        run("/usr/bin/rustc", *library, *flags, source)
        return findings(tmp_path / "lib.so")["remedies"]

    source = tmp_path / "lib.rs"
    source.write_text(
        "#![no_std]\n"
        "#[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! { loop {} }\n"
        '#[no_mangle] pub extern "C" fn twice(work: extern "C" fn()) { work(); work(); }\n'
    )
    before = remedies()
    flags = [
        re.search(r"with -C ([^\s;]+)", before[x])[1] for x in ("unwind_data", "frame_pointers")
    ]

    assert set(remedies(*(f"-C{flag}" for flag in flags))) == {"lines"}


def test_a_go_program(tmp_path):
    def go_build(flags):
        run("go", "build", "-buildvcs=false", f"-ldflags={flags}", "-o", "app", source, **options)
        return findings(tmp_path / "app")

    source = tmp_path / "main.go"
    source.write_text('package main\n\nfunc main() { println("up") }\n')
    options = {"cwd": tmp_path, "env": {**os.environ, "GOCACHE": str(tmp_path / "cache")}}
    found = go_build("-s -w -B=0x0123456789abcdef")

    assert found["tables"]["go"]["coverage"] > 99
    assert (found["names"], found["lines"], found["build_id"]) == ("go", "go", "0123456789abcdef")
    assert (found["frame_pointers"]["kept"], found["remedies"]) == ("yes", {})


# The oldest of the three assemblers ignores .cfi_undefined.
@pytest.mark.parametrize(
    "name, version, wrong",
    [("spin-v2", 2, ["_start"]), ("spin-v2-pcrel", 2, []), ("spin-v3", 3, [])],
)
def test_each_version_of_sframe_is_compared_with_cfi(name, version, wrong):
    found = findings(FIXTURES / "sframe" / name)

    assert found["tables"]["sframe"]["version"] == version
    assert found["tables"]["sframe"]["coverage"] > 50
    assert [x["function"] for x in found["disagreements"]["first"]] == wrong


def test_sframe_alone_covers_the_code(tmp_path):
    program = build(tmp_path / "app", SOURCE, SFRAME, *FAULTLESS)
    run("objcopy", *WITHOUT_CFI, program)
    found = findings(program)

    assert (found["coverage"], found["tables"]["eh_frame"], found["remedies"]) == (100, None, {})
    assert found["frame_pointers"]["kept"] == "yes"


def test_where_sframe_and_cfi_disagree(tmp_path):
    program = FIXTURES / "sframe" / "spin-v2-pcrel"
    # level_b's row after its sub: CFA = SP + 528, FP at -16.
    row = program.read_bytes().index(bytes.fromhex("1002f0ff"), section(program, ".sframe")[0])
    wrong = patched(program, tmp_path / "wrong", row, b"\x18")
    found = findings(wrong)

    assert found["disagreements"] == {
        "count": 1,
        "first": [
            {
                "function": "level_b",
                "address": hex(functions(program)["level_b"][0] + 8),
                "bytes": 17,
                "cfi": "cfa=sp+528 pc=[cfa-8] fp=[cfa-16]",
                "sframe": "cfa=sp+536 pc=[cfa-8] fp=[cfa-16]",
            }
        ],
    }
    assert "--gsframe" in found["remedies"]["sframe_disagrees"]
    assert re.search(r"Tables disagree 0x\w+-0x\w+ level_b", run(CAIRN, "check", wrong).stdout)


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_a_linker_that_does_not_know_sframe(tmp_path, linker):
    flags = [SOURCE, SFRAME, *FAULTLESS, f"-fuse-ld={linker}"]

    assert "-fuse-ld=bfd" in findings(build(tmp_path / "a", *flags))["remedies"]["sframe_unusable"]
    assert findings(build(tmp_path / "b", *flags, "-fuse-ld=bfd"))["remedies"] == {}


def test_the_rules_of_a_function():
    program = FIXTURES / "sframe" / "spin-v2"
    start, size = functions(program)["level_a"]
    rules = [
        (0, 1, "cfa=sp+8 pc=[cfa-8] fp=unchanged"),
        (1, 4, "cfa=sp+16 pc=[cfa-8] fp=[cfa-16]"),
        (4, size - 1, "cfa=fp+16 pc=[cfa-8] fp=[cfa-16]"),
        (size - 1, size, "cfa=sp+8 pc=[cfa-8] fp=unchanged"),
    ]
    rules = [(hex(start + first), hex(start + end), rule) for first, end, rule in rules]

    (function,) = check("--rules", "level_a", program)["functions"]
    assert [(x["start"], x["end"], x["rule"]) for x in function["rules"]] == rules
    text = run(CAIRN, "check", "--rules", "level_a", program).stdout
    assert re.findall(r"(0x\w+)-(0x\w+) +dwarf +(.*)", text) == rules


def by_the_loader(program, **options):
    found = re.findall(r"(/.*) \(0x", run("ldd", program, **options).stdout)
    return {os.path.realpath(path) for path in (program, *found)}


@pytest.mark.parametrize("tags", ["--disable-new-dtags", "--enable-new-dtags"])
def test_libraries_are_found_as_the_loader_finds_them(tmp_path, tags):
    (tmp_path / "lib").mkdir()
    shared = [SOURCE, "-shared", "-fPIC", f"-L{tmp_path}/lib"]
    build(tmp_path / "lib/libinner.so", *shared, "-DPART=1", *NO_TABLES)
    build(tmp_path / "lib/libmiddle.so", *shared, "-DPART=2", "-linner")
    parts = [build(tmp_path / f"{n}.o", "-c", SOURCE, f"-DPART={n}") for n in (3, 4)]
    links = f"-Wl,{tags},-rpath,$ORIGIN/lib,-rpath-link,{tmp_path}/lib"
    program = build(tmp_path / "app", *parts, f"-L{tmp_path}/lib", "-lmiddle", links)

    report = check(program)
    assert paths(report) == by_the_loader(program)
    # DT_RUNPATH, unlike DT_RPATH, does not serve a library's own needs.
    assert len(report["notes"]) == report["passes"] == (tags == "--enable-new-dtags")

    environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path / "lib")}
    report = check(program, env=environment)
    assert paths(report) == by_the_loader(program, env=environment)
    below = [os.path.basename(x["path"]) for x in report["files"] if x["below_minimum"]]
    assert below == ["libinner.so"]


@pytest.mark.parametrize(
    "link, library_path",
    [
        ("-rpath,$ORIGIN/$LIB", ""),
        ("-rpath,/absent:", ""),
        ("-soname,$ORIGIN/${LIB}/libbare.so", ""),
        ("-O1", "$ORIGIN/$LIB"),
        ("-O1", "/absent;."),
        ("-O1", ":/absent"),
    ],
)
def test_each_spelling_of_a_path_leads_the_gate_to_the_library(tmp_path, link, library_path):
    loader = re.search(r"interpreter: (.*)\]", run("readelf", "-l", "/bin/true").stdout)[1]
    lib = tmp_path / re.search('dl_dst_lib="(.*)"', run(loader, "--list-diagnostics").stdout)[1]
    lib.mkdir(parents=True)
    shared = [SOURCE, "-shared", "-fPIC", "-DPART=1", *NO_TABLES]
    build(lib / "libbare.so", *shared, *[f"-Wl,{link}"] * ("soname" in link))
    links = [f"-L{lib}", f"-Wl,--no-as-needed,{link}", "-lbare"]
    program = build(tmp_path / "app", "backtraces.c", *links)
    place = {"env": {**os.environ, "LD_LIBRARY_PATH": library_path}, "cwd": lib}

    run(program, **place)
    report = check(program, **place)
    below = [os.path.basename(x["path"]) for x in report["files"] if x["below_minimum"]]
    assert (below, report["notes"]) == (["libbare.so"], [])


def test_the_libraries_of_a_stock_program():
    assert paths(check(shutil.which("sqlite3"))) == by_the_loader(shutil.which("sqlite3"))


def maps_of(process):
    with open(f"/proc/{process.pid}/maps") as maps:
        return maps.read()


def test_a_process_with_a_deleted_library_and_generated_code(tmp_path):
    library = build(tmp_path / "plugin.so", SOURCE, "-shared", "-fPIC", *NO_TABLES)
    build_id = findings(library)["build_id"]
    (tmp_path / "jit").write_bytes(bytes(32768))
    script = (
        "import ctypes, mmap, os, sys; ctypes.CDLL(sys.argv[1]);"
        "fd = os.open(sys.argv[2], os.O_RDONLY);"
        "code = mmap.mmap(-1, 65536, mmap.MAP_PRIVATE, 7), mmap.mmap(fd, 0, mmap.MAP_PRIVATE, 5);"
        "print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(sys.executable, "-c", script, library, tmp_path / "jit", **pipes) as process:
        process.stdout.readline()
        mapped = re.findall(r" r-xp .* (/.*|\[vdso])", maps_of(process))
        if os.geteuid() == 0:
            library.unlink()
        report = check("-p", process.pid)

    assert len(report["files"]) == len(mapped) - 1 and report["errors"] == []
    assert [x["build_id"] for x in report["files"] if x["below_minimum"]][:1] == [build_id]
    assert any("has 96 KiB for code made at run time" in note for note in report["notes"])


def test_a_process_is_read_in_the_sandbox_and_as_its_files_are(bpf, tmp_path):
    sleep = shutil.which("sleep")
    with running(sleep, 600) as first, running(sleep, 600) as second:
        wait_until(lambda: all("libc" in maps_of(process) for process in (first, second)))
        pids = f"{first.pid},{second.pid}"
        report = check("-p", pids)
        trace = ["strace", "-f", "-o", tmp_path / "trace", "-e", "trace=seccomp,sendmsg"]
        run(*trace, CAIRN, "check", "-p", pids)

    by_name = {x.pop("path"): x for x in report["files"]}
    assert len(by_name) == len(report["files"]) and by_name.pop("[vdso]")["remedies"] == {}
    assert by_name == {os.path.realpath(x.pop("path")): x for x in check(sleep)["files"]}
    calls = (tmp_path / "trace").read_text()
    assert (
        re.search(r"^(\d+) +seccomp\(SECCOMP_SET_MODE_FILTER, 0, \{", calls, re.M)[1]
        == re.search(r"^(\d+) +sendmsg\(1,", calls, re.M)[1]
    )


def test_a_user_checks_only_their_own_processes(bpf, open_directory):
    command = [shutil.copy(CAIRN, open_directory), "check", "-p"]
    with running("sleep", 600, user=65534, group=65534) as own, running("sleep", 600) as other:
        wait_until(lambda: "libc" in maps_of(own))
        result = run(*command, f"{own.pid},{other.pid}", user=65534, group=65534, check=False)

    assert result.returncode == 1 and "libc.so.6\n" in result.stdout
    assert f"no permission to read process {other.pid}; use sudo" in result.stderr


def test_a_name_cannot_command_the_terminal(app, tmp_path):
    program = tmp_path / os.fsdecode(b"a\033[2J\n\xff")
    run("objcopy", *WITHOUT_CFI, "--redefine-sym", "never_called=b\033[2J", app, program)
    result = run(CAIRN, "check", program, check=False)

    assert "[2J at 0x" in result.stdout and "\033" not in result.stdout + result.stderr
    assert findings(program)["no_unwind_data"]["largest"][0]["function"].endswith("[2J")


def assert_refused(command, phrase, status=1):
    result = run(CAIRN, *command, check=False)

    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert phrase in result.stderr


@pytest.mark.parametrize("command", [["check"], ["symbolize", "0", "-e"]], ids=lambda x: x[0])
def test_a_file_that_cannot_be_read_gets_one_line_that_says_why(app, tmp_path, command):
    bad = tmp_path / "bad"

    assert_refused([*command, SOURCE], "not an ELF file")
    assert_refused([*command, tmp_path], "a directory")
    assert_refused([*command, patched(app, bad, 18, b"\xf3\0")], "another architecture (RISC-V")
    assert_refused([*command, patched(app, bad, 5, b"\2")], "another architecture")
    assert_refused([*command, build(bad, "-c", SOURCE)], "an object file")
    for size in (5, 40, 100, 1000, app.stat().st_size // 2, app.stat().st_size - 1):
        bad.write_bytes(app.read_bytes()[:size])
        assert_refused([*command, bad], "cut short")
    bad.unlink()
    os.mkfifo(bad)
    assert_refused([*command, bad], "not a regular file")


def test_each_damaged_file_gets_findings_or_an_error(tmp_path):
    original, chance = (FIXTURES / "sframe" / "spin-v3").read_bytes(), random.Random(1)
    for number in range(200):
        image = bytearray(original)
        for _ in range(8):
            image[chance.randrange(len(image))] = chance.choice([0, 0x7F, 0xFF])
        (tmp_path / str(number)).write_bytes(image)
    report = check(*tmp_path.iterdir())

    assert len(report["files"]) + len(report["errors"]) == 200
    assert all(0 <= file["coverage"] <= 100 for file in report["files"])


def test_a_bad_file_does_not_stop_the_others(app):
    report = check("--no-libraries", SOURCE, app)

    assert (report["passes"], len(report["errors"]), paths(report)) == (False, 1, {str(app)})


def test_mistakes(app, tmp_path):
    run("objcopy", "--only-keep-debug", app, tmp_path / "debug")

    assert_refused(["check", tmp_path / "debug"], "it is a debug file")
    assert_refused(["check", "--rules", "absent", app], "no function is called 'absent'")
    assert_refused(["check", "-p", 4194303], "no process 4194303")
    assert_refused(["check", "--min-coverage", 99], "give a file", 2)
    for value in ("101", "-1", "nan", "most", ""):
        assert_refused(["check", "--min-coverage", value, app], "from 0 to 100", 2)
