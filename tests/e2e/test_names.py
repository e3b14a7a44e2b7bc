"""What functions, threads and processes are called in a profile."""

import collections
import os
import pathlib
import re
import unicodedata

import pytest

from driving import MAIN, SHELL, driven, named, recording
from harness import CAIRN, CLONE, FIXTURES, build, run, total


def address_of(program, symbol):
    symbols = [line.split() for line in run("nm", program).stdout.splitlines()]
    return next(int(fields[0], 16) for fields in symbols if fields[-1] == symbol)


def callers_of_spin(profile):
    counts = collections.Counter()
    for stack in profile.through("spin"):
        *above, caller, _ = stack.up_to("spin")
        assert above == MAIN, stack
        counts[caller] += stack.count
    assert min(counts.values()) >= 20
    return set(counts)


@pytest.fixture
def symbols(tmp_path):
    return build(tmp_path / "symbols", "names/symbols.c", "-fno-toplevel-reorder", "-rdynamic")


def test_symbols_without_size_aliases_and_ifuncs_are_named(record, symbols):
    public = {"untyped", "unsized", "exported", "public_name"}
    local = {"after_unsized", "after_exported", "chosen"}
    assert callers_of_spin(record("--", symbols)) == public | local


def test_a_stripped_function_never_gets_its_neighbours_name(record, symbols):
    local = ("after_unsized", "after_exported", "chosen")
    unnamed = {f"[symbols+{address_of(symbols, name):#x}]" for name in local}
    assert address_of(symbols, "exported") < address_of(symbols, "after_exported")
    run("strip", symbols)

    profile = record("--", symbols)
    assert callers_of_spin(profile) == {"untyped", "unsized", "exported", "public_name"} | unnamed
    assert f"unnamed frames in {symbols}: install its debug symbols" in profile.log


RUST_NAMES = {
    "legacy": ["mangled::shop::serve", "<mangled::shop::Till<i64> as mangled::shop::Job>::run"],
    "v0": [
        "mangled::shop::serve::<mangled::shop::Till<i64>>",
        "<mangled::shop::Till<i64> as mangled::shop::Job>::run",
    ],
}


@pytest.mark.parametrize("mangling", RUST_NAMES)
def test_rust_names_are_readable(record, tmp_path, mangling):
    spinner = named(tmp_path / "named.o", "work", "-c", "-Dmain=unused")
    flags = ["-C", f"link-arg={spinner}", "-C", "link-arg=-lc"]
    if mangling == "v0":
        flags += ["-C", "symbol-mangling-version=v0"]
    run("/usr/bin/rustc", *flags, "-o", tmp_path / "app", FIXTURES / "names/mangled.rs")

    serve, method = RUST_NAMES[mangling]
    stacks = record("--no-inline", "--", tmp_path / "app").through("work")
    assert total(stacks) >= 50
    for stack in stacks:
        *above, main, outer, closure, inner, _, _ = stack.up_to("work")
        assert above[:4] == MAIN, stack
        assert [main, outer, inner] == ["mangled::main", serve, method], stack
        assert re.fullmatch(re.escape(serve) + r"::\{+closure(#0)?\}+", closure), stack


def test_a_cxx_name_of_megabytes_is_cut(record, tmp_path):
    program = build(tmp_path / "app", "names/mangled.cpp", compiler="g++")
    stacks = record("--", program).through("shop::Till::count")

    assert total(stacks) >= 50
    for stack in stacks:
        *above, name, _ = stack.up_to("shop::Till::count")
        assert above == MAIN
        assert name.startswith("shop::serve<Pair<Pair<") and len(name) <= 1024


def bytes_read(pid):
    return int(pathlib.Path(f"/proc/{pid}/io").read_text().split()[1])


def test_bpf_programs_that_come_and_go_are_named(record, tmp_path):
    with open("/proc/sys/net/core/bpf_jit_enable") as setting:
        if setting.read() == "0\n":
            pytest.skip("BPF programs are interpreted")
    program = build(tmp_path / "app", "names/socket_filter.c")
    with driven(*SHELL) as shell, recording(record, "-p", shell.pid) as cairn:
        before = bytes_read(cairn.pid)
        shell.tell(f"{program} early late")
        cairn.catch_up()
        assert bytes_read(cairn.pid) - before < len(pathlib.Path("/proc/kallsyms").read_bytes())
    profile = cairn.profile

    for name in ("early", "late"):
        pattern = rf"bpf_prog_[0-9a-f]{{16}}_{name}_\[k\]"
        stacks = [stack for stack in profile.stacks if re.fullmatch(pattern, stack.frames[-1])]
        assert total(s for s in stacks if "unix_dgram_sendmsg_[k]" in s.frames) >= 20, profile.text
        for stack in stacks:
            assert stack.calls == [*MAIN, "send_packets", "send"], stack
            # Before the program has made its frame, the kernel finds no caller.
            has_no_callers = stack.frames[-3:-1] == ["send", "[kernel]_[k]"]
            assert has_no_callers or "unix_dgram_sendmsg_[k]" in stack.frames


AWKWARD = {
    b"a;b": "a:b",
    b"two\nlines 7": "two?lines_7",
    b"worker 12": "worker_12",
    "é€".encode()[:-1]: "é??",
    b"<b>&amp": "<b>&amp",
    b"\x1b[31mred\r": "?[31mred?",
}


def test_awkward_names_of_processes_threads_functions_and_files_are_inert(record, tmp_path):
    original = named(tmp_path / "app", "placeholder_name").read_bytes()
    stripped = named(tmp_path / "stripped", "work", "-s").read_bytes()
    (tmp_path / "bare").mkdir()
    paths = []
    for name in AWKWARD:
        renamed = original.replace(b"placeholder_name", name.ljust(16, b"\0"))
        for directory, content in ((tmp_path, renamed), (tmp_path / "bare", stripped)):
            paths.append(directory / os.fsdecode(name))
            paths[-1].write_bytes(content)
            paths[-1].chmod(0o755)

    profile = record("--threads", "--", *(word for path in paths for word in (path, 25)))

    assert total(profile.stacks) == profile.stats["samples"]
    for text in (profile.text, profile.log):
        assert {c for c in text if unicodedata.category(c) == "Cc"} == {"\n"}
    assert all(line.startswith("cairn: ") for line in profile.log.splitlines())
    for name in AWKWARD.values():
        stacks = [stack for stack in profile.stacks if stack.process == name]
        assert total(s for s in stacks if s.calls[:7] == [name, *MAIN, "enter", name]) >= 10
        in_file = f"[{name.replace('_', ' ')}+0x"
        assert total(s for s in stacks if s.calls[-1].startswith(in_file)) >= 10


def test_threads_are_told_apart_only_when_asked(record, tmp_path):
    family = build(tmp_path / "family", "processes/family.c")
    commands = "start-threads 20\nrelease-threads\nwork 30\n"
    merged = record("-F", 3999, "--", family, input=commands)
    merged.assert_chain([CLONE, "start_thread", "in_thread"])

    apart = record("-F", 3999, "--threads", "--", family, input=commands)
    assert {stack.process for stack in apart.stacks} == {"family"}
    assert {stack.frames[0] for stack in apart.through("serve")} == {"family"}
    threads = {stack.frames[0] for stack in apart.through("work")} - {"family"}
    assert len(threads) >= 15 and threads <= {f"t{number}" for number in range(20)}


def test_grouping_by_command_finds_the_slow_compile(record, tmp_path):
    for name, functions in (("quick", 1), ("slow", 400)):
        body = "int f%d(int n) { int s = 0; while (n--) s += s * n %% 7; return s; }\n"
        (tmp_path / f"{name}.c").write_text("".join(body % i for i in range(functions)))
    (tmp_path / "Makefile").write_text("CFLAGS = -O2\nall: quick.o slow.o\n")
    profile = record("--no-inline", "--group-by", "command", "--", "make", "-j2", cwd=tmp_path)

    groups = collections.Counter()
    for stack in profile.stacks:
        groups[stack.process] += stack.count
    slowest, samples = groups.most_common(1)[0]
    assert re.match(r"\S*/cc1 .* slow\.c ", slowest) and samples > total(profile.stacks) / 2
    assert any(re.match(r"\S*/cc1 .* quick\.c ", group) for group in groups)
    compiling = [s for s in profile.through("toplev::main") if s.process == slowest]
    assert total(compiling) > samples * 0.8
    for stack in compiling:
        assert stack.up_to("toplev::main") == ["cc1", *MAIN, "toplev::main"], stack


def test_folded_code_has_one_functions_frames_and_a_mark(record, tmp_path):
    flags = ["-g", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"]
    program = build(tmp_path / "folded", "names/folded.c", *flags, compiler="clang")
    stacks = record("--", program, 60).through("spin_ms_[i]")
    listed = run(CAIRN, "symbolize", "-e", program, "hot").stdout

    assert total(stacks) >= 20
    assert {tuple(s.frames[s.frames.index("main") + 1 :][:2]) for s in stacks} in [
        {("hot [shared]", "in_hot_[i]")},
        {("never_called [shared]", "in_never_[i]")},
    ]
    assert set(re.findall(r"\(shared by\) (.*)", listed)) == {"hot", "never_called"}
