"""`report` and `query` name frames afterwards by their build ID, and never by a guess."""

import gzip
import os
import pathlib
import re
import shutil

import pytest

from harness import CAIRN, FIXTURES, Profile, build, run, running, total, wait_until
from history_format import NATIVE, Frame, Sample, Span, Task, make_block, write_segment
from pprof_format import Message
from service import query
from test_debug_files import INLINES, LINES, SOURCE, assert_frames, packets_on_loopback

AFTERWARDS = "can be named afterwards"
ALL_TIME = ["--since", "@0", "--until", "@4000000000"]
LOAD_ADDRESS = 0x7F0000000000

# In assembly, so that the addresses and FDEs are as stated whatever the compiler does.
ODD_FUNCTIONS = """
.macro function name, bytes=16
    .type \\name, %function
    \\name: .fill \\bytes
    .size \\name, . - \\name
.endm
.text
.cfi_startproc; function alone; .cfi_endproc
.cfi_startproc; .fill 16; .cfi_endproc
.cfi_startproc; function first_of_two; function second_of_two; .cfi_endproc
.cfi_startproc; function ends_in_a_call; .cfi_endproc
.cfi_startproc; function comes_next; .cfi_endproc
.cfi_startproc; unsized: .fill 16; .cfi_endproc
.cfi_startproc; .fill 16; .cfi_endproc
.cfi_startproc; function one; function two; function three; function four; .cfi_endproc
"""
TWINS = """
__attribute__((noinline)) int left(int x) { return x * 77 + 5; }
__attribute__((noinline)) int right(int x) { return x * 77 + 5; }
int main(int count, char **words) { return left(count) + right(count); }
"""


class Stripped:
    """A binary as it is shipped, with its debug file in a directory of its own."""

    def __init__(self, path):
        self.path = path
        self.build_id = build_id_of(path)
        rows = (line.split() for line in run("nm", "--defined-only", path).stdout.splitlines())
        self.symbols = {name: int(address, 16) for address, _, name in rows}
        self.code = re.search(r"LOAD +(\w+) (\w+) .* R E ", run("readelf", "-lW", path).stdout)
        self.directory = path.with_suffix(".debug-dir")
        self.debug_file = self.directory / ".build-id" / self.build_id[:2] / self.build_id[2:]
        self.debug_file = self.debug_file.with_suffix(".debug")
        self.debug_file.parent.mkdir(parents=True)
        run("objcopy", "--only-keep-debug", path, self.debug_file)
        run("strip", path)

    def frame(self, address, path=None):
        """As the daemon stores it. No file is at the default path."""
        path = path or f"/gone/{self.path.name}"
        return Frame(f"[{self.path.name}+{address:#x}]", NATIVE, "", 0, str(path), self.build_id)

    def offset_of(self, address):
        return address - int(self.code[2], 16) + int(self.code[1], 16)


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def assemble(path, text, *flags):
    path.with_suffix(".s").write_text(text)
    return build(path, str(path.with_suffix(".s")), "-shared", "-nostdlib", *flags)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return Stripped(build(tmp_path_factory.mktemp("app") / "app", SOURCE, "-g"))


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    return Stripped(assemble(tmp_path_factory.mktemp("odd") / "odd", ODD_FUNCTIONS))


def write_store(directory, *seconds):
    """Each argument is the stacks of one second, from the tenth on."""
    directory.mkdir(exist_ok=True)
    samples = [
        Sample(10 + index, Task(1, "app", "app"), stack, 10)
        for index, stacks in enumerate(seconds)
        for stack in stacks
    ]
    write_segment(directory, 1, [make_block([Span(10000, 1000 * len(seconds))], samples, 4)])
    return directory


def write_foreign(path, binary, stacks, file=None):
    """pprof with no names, and the addresses of a process. A stack has its root first."""
    file = str(file or f"/gone/{binary.path.name}")
    message = Message(string_table=["", "samples", "count", file, binary.build_id])
    message.sample_type.add(type=1, unit=2)
    message.mapping.add(
        id=1, memory_start=LOAD_ADDRESS, memory_limit=LOAD_ADDRESS + 2**24, filename=3, build_id=4
    )
    for stack in stacks:
        first = len(message.location) + 1
        for number, address in enumerate(reversed(stack), first):
            address = LOAD_ADDRESS + binary.offset_of(address)
            message.location.add(id=number, mapping_id=1, address=address)
        message.sample.add(location_id=range(first, first + len(stack)), value=[10])
    path.write_bytes(gzip.compress(message.SerializeToString()))
    return path


def report(*arguments, **options):
    result = run(CAIRN, "report", *arguments, **options)
    return Profile(result.stdout, log=result.stderr)


def lines_of(profile):
    return sorted(stack.line.rsplit(" ", 1)[0].removeprefix("app;") for stack in profile.stacks)


def test_a_recording_gets_the_frames_that_it_would_have_had(record, app, tmp_path):
    saved = tmp_path / "saved.pb.gz"
    recorded = record("-o", saved, "--", app.path, 60)
    assert not recorded.through("outer") and AFTERWARDS in recorded.log
    assert report(saved).log.count(AFTERWARDS) == 1

    named = report(saved, "--debug-dir", tmp_path, "--debug-dir", app.directory)
    assert_frames(named, "app", INLINES)
    assert total(named.stacks) == total(recorded.stacks)
    assert re.search(
        rf"named (\d+) of \1 addresses in {app.path}, from {app.debug_file}", named.log
    )
    assert f"unnamed frames in {app.path}" not in named.log and AFTERWARDS not in named.log

    with_lines = report(saved, "--debug-dir", app.directory, "--lines", "--focus", "^inner")
    assert_frames(with_lines, "app", LINES)


def test_history_gets_functions_but_no_lines_or_inlined_calls(app, tmp_path):
    store = write_store(
        tmp_path / "store", [[app.frame(app.symbols[n]) for n in ("main", "outer")]]
    )
    assert AFTERWARDS in query(store, *ALL_TIME).log

    named = query(store, *ALL_TIME, "--debug-dir", app.directory, "--focus", "^outer$")
    assert lines_of(named) == ["main;outer"]
    assert "named 2 of 2 addresses in /gone/app" in named.log and "unnamed" not in named.log

    query(store, *ALL_TIME, "-o", tmp_path / "later.pb.gz")
    later = report(tmp_path / "later.pb.gz", "--lines", "--debug-dir", app.directory)
    assert lines_of(later) == ["main;outer"] and "unnamed" not in later.log


def test_both_sides_of_a_comparison_are_named(app, tmp_path):
    old, new = ([[app.frame(app.symbols[name])]] for name in ("outer", "leaf"))
    store = write_store(tmp_path / "store", old, new)
    flags = ["--debug-dir", app.directory, "--format", "folded"]
    ranges = ["--since", "@11", "--until", "@12", "--baseline-since", "@10"]
    expected = "app;leaf 0 10\napp;outer 10 0\n"
    assert run(CAIRN, "query", "--store", store, *ranges, *flags).stdout == expected

    for name, second in ("old", 10), ("new", 11):
        second = ["--since", f"@{second}", "--until", f"@{second + 1}"]
        query(store, *second, "-o", tmp_path / f"{name}.pb.gz")
    files = [tmp_path / "new.pb.gz", "--baseline", tmp_path / "old.pb.gz"]
    assert run(CAIRN, "report", *files, *flags).stdout == expected


@pytest.mark.parametrize(
    "version, binary, address, build_id",
    [
        (1, "liblzma.so.5.4.1", 0xCCD0, "72a44fc3edc93188d045e65d92d28d50e373dbcb"),
        (2, "dash", 0x6110, "be6397ddffc3e384c505d7deab3bed190c884df9"),
    ],
)
def test_released_stores_are_named(tmp_path, version, binary, address, build_id):
    text = ".text; .cfi_startproc; .type found, %function; found: .fill 16; .size found, 16\n"
    flags = [f"-Wl,--build-id=0x{build_id},-Ttext={address:#x}"]
    stand_in = Stripped(assemble(tmp_path / "stand-in", text + ".cfi_endproc\n", *flags))
    store = FIXTURES / f"store-v{version}" / "store"
    before = query(store, *ALL_TIME)
    after = query(store, *ALL_TIME, "--debug-dir", stand_in.directory)

    label = f"[{binary}+{address:#x}]"
    assert total(after.through("found")) == total(before.through(label)) > 0
    assert total(after.stacks) == total(before.stacks) and label not in after.text


def test_the_c_library_is_named_from_its_debug_package(tmp_path):
    path = pathlib.Path(re.search(r"/\S+/libc\.so\.6", run("ldd", "/bin/sh").stdout)[0])
    build_id = build_id_of(path)
    symbols = run("nm", f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug").stdout
    names = ["__libc_start_call_main", "_int_malloc"]
    starts = [int(re.search(rf"(\w+) t {name}$", symbols, re.M)[1], 16) for name in names]
    stacks = [
        [Frame(f"[libc.so.6+{start:#x}]", NATIVE, "", 0, file, build_id) for start in starts]
        for file in (str(path), "/gone/libc.so.6")
    ]
    for index, stack in enumerate(stacks):
        store = write_store(tmp_path / str(index), [stack])
        assert lines_of(query(store, *ALL_TIME, "--debug-dir", tmp_path)) == [";".join(names)]


def test_a_debug_file_of_another_build_is_refused(app, tmp_path):
    stranger = build(tmp_path / "stranger", SOURCE, "-g", "-Dleaf=strange")
    run("objcopy", "--only-keep-debug", stranger, tmp_path / "app.debug")
    frame = app.frame(app.symbols["leaf"])._replace(remedy="install app-dbgsym")
    profile = query(write_store(tmp_path / "store", [[frame]]), *ALL_TIME, "--debug-dir", tmp_path)

    assert lines_of(profile) == [frame.name]
    assert f"found no debug file for /gone/app with build ID {app.build_id}" in profile.log
    assert "frames in /gone/app: the debug file that was found is from another" in profile.log


@pytest.mark.parametrize("place", ["app.debug", "gone/app", "usr/lib/debug/.build-id"])
def test_debug_files_are_found_by_name_and_in_an_unpacked_package(app, tmp_path, place):
    directory = tmp_path / "symbols"
    (directory / place).parent.mkdir(parents=True)
    shutil.copy(app.path, directory)
    if place.endswith(".build-id"):
        shutil.copytree(app.directory / ".build-id", directory / place)
    else:
        shutil.copy(app.debug_file, directory / place)
    store = write_store(tmp_path / "store", [[app.frame(app.symbols["leaf"])]])

    assert lines_of(query(store, *ALL_TIME, "--debug-dir", "symbols/", cwd=tmp_path)) == ["leaf"]


def test_an_address_that_tells_no_one_function_stays_unnamed(odd, tmp_path):
    """In no symbol, in an FDE of two functions, and past the FDE of a symbol that has no size."""
    at = odd.symbols
    doubtful = [odd.frame(a, odd.path) for a in (at["alone"] + 16, at["first_of_two"])]
    doubtful += [odd.frame(at["unsized"] + 16, odd.path)]
    stacks = [[frame._replace(remedy="install odd-dbgsym")] for frame in doubtful]
    store = write_store(tmp_path / "store", [[odd.frame(at["alone"], odd.path)], *stacks])
    shutil.copy(odd.path, tmp_path)
    profile = query(store, *ALL_TIME, "--debug-dir", odd.directory, "--debug-dir", tmp_path)

    assert lines_of(profile) == [*(frame.name for frame in doubtful), "alone"]
    assert re.search("named 1 of 4 .*; 2 are in no symbol; 1 is in one of several", profile.log)
    assert re.search(r"50.0% of self time .*odd: its symbol table leaves this code", profile.log)
    assert "odd-dbgsym" not in profile.log and AFTERWARDS not in profile.log

    # Without the unwind table, the count of FDEs shows only that some functions share one.
    alone = query(store, *ALL_TIME, "--debug-dir", odd.directory)
    assert all(line.startswith("[odd+0x") for line in lines_of(alone))
    assert "put the binary itself in a --debug-dir" in alone.log


def test_the_first_stub_does_not_stand_for_all_in_its_fde(tmp_path):
    program = build(tmp_path / "app", SOURCE, "-g")
    sections = run("readelf", "-SW", program).stdout
    starts = [int(start, 16) for start in re.findall(r"\] \.plt\S* +\w+ +(\w+)", sections)]
    app = Stripped(program)
    store = write_store(tmp_path / "store", [[app.frame(start)] for start in starts])
    profile = query(store, *ALL_TIME, "--debug-dir", app.directory, "--debug-dir", tmp_path)

    assert starts and f"named 0 of {len(starts)} " in profile.log


def test_folded_code_is_marked(tmp_path):
    (tmp_path / "twins.c").write_text(TWINS)
    flags = [
        "-g",
        "-fno-ipa-icf",
        "-ffunction-sections",
        "-fuse-ld=lld",
        "-Wl,--icf=all,--build-id",
    ]
    twins = Stripped(build(tmp_path / "twins", str(tmp_path / "twins.c"), *flags))
    assert twins.symbols["left"] == twins.symbols["right"]
    store = write_store(tmp_path / "store", [[twins.frame(twins.symbols["right"])]])

    named = query(store, *ALL_TIME, "--debug-dir", twins.directory)
    assert lines_of(named) in (["left [shared]"], ["right [shared]"])


@pytest.mark.parametrize("linking", ["-pie", "-no-pie", "-fuse-ld=lld"])
def test_the_addresses_of_another_tool_are_offsets_in_the_file(tmp_path, linking):
    program = build(tmp_path / "app", SOURCE, "-g", linking, "-Wl,--build-id")
    code = run("objdump", "--disassemble=outer", program).stdout
    returns_to = int(re.search(r"<leaf>\n *(\w+):", code)[1], 16)
    app = Stripped(program)
    stack = [returns_to - 1, app.symbols["leaf"] + 1]

    for file in None, program:
        foreign = write_foreign(tmp_path / "foreign.pb.gz", app, [stack], file)
        (named,) = lines_of(report(foreign, "--debug-dir", app.directory, "--lines"))
        assert named.startswith(";".join(LINES[1:4]) + ";leaf (inlined.c:")
    assert AFTERWARDS in report(foreign).log


def test_a_binary_with_symbols_names_what_another_tool_left_unnamed(app, tmp_path):
    whole = build(tmp_path / "app", SOURCE, "-g", f"-Wl,--build-id=0x{app.build_id}")
    foreign = write_foreign(tmp_path / "foreign.pb.gz", app, [[app.symbols["leaf"]]], whole)
    log = report(foreign).log

    assert "that binary has symbols" in log and AFTERWARDS in log
    assert lines_of(report(foreign, "--debug-dir", "/")) == ["leaf"]


def test_offsets_that_were_saved_again_are_not_taken_for_addresses(tmp_path):
    """lld puts code a page above its offset, so each offset here is another function's address."""
    functions = (f"f{n}: .fill 0x1000; .size f{n}, 0x1000; .type f{n}, %function" for n in range(3))
    flags = ["-fuse-ld=lld", "-Wl,--build-id,-z,max-page-size=4096"]
    big = Stripped(assemble(tmp_path / "big", "\n".join(functions) + "\n", *flags))
    foreign = write_foreign(tmp_path / "foreign.pb.gz", big, [[big.symbols["f2"] + 8]])
    report(foreign, "-o", tmp_path / "saved.pb.gz")

    assert lines_of(report(foreign, "--debug-dir", big.directory)) == ["f2"]
    saved = report(tmp_path / "saved.pb.gz", "--debug-dir", big.directory)
    assert lines_of(saved) == lines_of(report(foreign))


def test_history_that_was_saved_is_not_taken_for_offsets(tmp_path):
    app = Stripped(build(tmp_path / "app", SOURCE, "-g", "-fuse-ld=lld", "-Wl,--build-id"))
    stack = [app.frame(app.symbols[name]) for name in ("outer", "leaf")]
    query(write_store(tmp_path / "store", [stack]), *ALL_TIME, "-o", tmp_path / "saved.pb.gz")

    assert lines_of(report(tmp_path / "saved.pb.gz", "--debug-dir", app.directory)) == [
        "outer;leaf"
    ]


def test_a_caller_at_the_edge_of_two_functions_is_given_to_neither(odd, tmp_path):
    edge = odd.symbols["comes_next"]
    foreign = write_foreign(tmp_path / "foreign.pb.gz", odd, [[edge - 1, edge], [edge, edge + 1]])

    assert lines_of(report(foreign, "--debug-dir", odd.directory)) == [
        f"[odd+{odd.offset_of(edge):#x}];comes_next",
        "ends_in_a_call;comes_next",
    ]


def test_frames_without_a_build_id_are_explained(app, tmp_path):
    frame = app.frame(app.symbols["leaf"], app.path)._replace(build_id="")
    flags = ["--debug-dir", app.directory]
    stored = query(write_store(tmp_path / "store", [[frame]]), *ALL_TIME, *flags)
    assert lines_of(stored) == [frame.name] and "no build ID was stored" in stored.log
    plain = query(tmp_path / "store", *ALL_TIME).log
    assert "unnamed frames" in plain and AFTERWARDS not in plain

    folded = report("-", *flags, input=stored.text)
    assert folded.text == stored.text
    assert re.search(r"folded text, which has no build IDs.* \.pb\.gz", folded.log)


@pytest.mark.parametrize("command", [["report", "-"], ["query"]], ids=["report", "query"])
def test_a_source_that_cannot_work_is_refused(tmp_path, command):
    for flags, cause in (
        (["--debug-dir", tmp_path / "absent"], "absent': No such file"),
        (["--debuginfod"], "DEBUGINFOD_URLS=URL"),
    ):
        result = run(CAIRN, *command, *flags, input="", check=False)
        assert result.returncode == 1 and cause in result.stderr


def test_debuginfod_is_asked_only_with_the_flag(bpf, app, odd, tmp_path):
    frames = [app.frame(app.symbols["leaf"]), odd.frame(odd.symbols["alone"])]
    store = write_store(tmp_path / "store", [frames])
    query(store, *ALL_TIME, "-o", tmp_path / "saved.pb.gz")

    # In a network namespace of its own there is nothing but loopback, and nobody else uses that.
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    serve = "ip link set lo up; exec debuginfod -vvv -p 8002 -d :memory: -c 1 -C 2 -F $0"
    command = ["unshare", "--net", "sh", "-ec", serve, app.directory]
    log = tmp_path / "server.log"
    with open(log, "w") as stream, running(*command, env=environment, stderr=stream) as server:
        wait_until(lambda: " atype=" in log.read_text())
        environment["DEBUGINFOD_URLS"] = "http://127.0.0.1:8002"

        def cairn(*arguments):
            return run("nsenter", "--net", "-t", server.pid, CAIRN, *arguments, env=environment)

        commands = [["query", "--store", store, *ALL_TIME], ["report", tmp_path / "saved.pb.gz"]]
        for command in commands:
            assert "leaf" not in cairn(*command, "--debug-dir", tmp_path).stdout
        assert packets_on_loopback(server.pid) == 0

        for command in commands:
            result = cairn(*command, "--debuginfod")
            assert result.stdout == f"app;leaf;{frames[1].name} 10\n"
            assert "named 1 of 1 address in /gone/app, from debuginfod" in result.stderr
            assert f"{odd.build_id}, here or through DEBUGINFOD_URLS" in result.stderr
