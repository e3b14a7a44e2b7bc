"""make_seeds.py FIXTURES OUT: writes a folder of valid inputs for each target."""

import struct
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
SFRAME_PROGRAMS = sorted((HERE.parent / "fixtures/sframe").glob("spin-v*"))


def output_of(*command):
    """The command's last argument is to be the file that it writes."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, Path(folder, "out")], check=True)
        return Path(folder, "out").read_bytes()


def library(compiler, *flags, source="seed_program.c"):
    small = "-O2 -g -fPIC -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro".split()
    return output_of(compiler, *small, *flags, HERE / source, "-o")


def split_dwarf(compiler, version, is_packaged):
    with tempfile.TemporaryDirectory() as folder:
        for command in [
            [
                compiler,
                version,
                "-O2",
                "-gsplit-dwarf",
                "-fPIC",
                "-c",
                HERE.resolve() / "seed_program.c",
            ],
            [
                compiler,
                "-shared",
                "-nostdlib",
                "-Wl,-z,noseparate-code,-z,norelro",
                "seed_program.o",
            ],
            *([["llvm-dwp", "seed_program.dwo", "-o", "a.dwp"]] if is_packaged else []),
        ]:
            subprocess.run(command, cwd=folder, check=True)
        own = Path(folder, "a.out").read_bytes()
        split = Path(folder, "a.dwp" if is_packaged else "seed_program.dwo").read_bytes()
    return struct.pack("<I", len(own)) + own + split


def sframe_section(program):
    return output_of("objcopy", "--only-section=.sframe", "-O", "binary", program)


def go_table(magic, start_line):
    """One function of 32 bytes at 0x1000, with programs for its frame size, file and line.

    A call is inlined in all but its first 4 bytes. The table itself is the base of its data.
    """
    programs = bytes([0, 2, 4, 16, 28, 0, 2, 32, 0, 20, 32, 0, 0, 4, 2, 28, 0])
    call = struct.pack("<4I", 0, 15, 0, 7) if start_line else struct.pack("<5I", 0, 0, 0, 15, 0)
    function = struct.pack("<9I", 0, 0, 0, 0, 1, 6, 9, 3, 0) + start_line + bytes([0, 0, 0, 4])
    function += struct.pack("<7I", 0, 0, 12, 0, 0, 0, 72 + 17)
    parts = [b"runtime.goexit\0f\0" + call, bytes(4), b"a.go\0", programs]
    offsets = [72 + sum(map(len, parts[:count])) for count in range(5)]
    header = struct.pack("<IHBB8Q", magic, 0, 1, 8, 1, 1, 0x1000, *offsets)
    return header + b"".join(parts) + struct.pack("<3I", 0, 12, 32) + function


def jitdump():
    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    load = struct.pack("<2I6Q8s", 0, 64, 10, 0, 0, 0x1000, 4, 1, b"run\0")
    move = struct.pack("<2I7Q", 1, 64, 20, 0, 0, 0x1000, 0x2000, 4, 1)
    return header + load + move + load


def core(word, machine):
    """A thread that crashed, a mapped ELF header, and the stack that a program starts with."""
    wide = word == "Q"

    def words(*values):
        return struct.pack(f"<{len(values)}{word}", *values)

    def note(kind, body):
        return struct.pack("<3I8s", 5, len(body), kind, b"CORE") + body + bytes(-len(body) % 4)

    def header(kind, count):
        start = struct.pack("<4s3B9x2HI", b"\x7fELF", 1 + wide, 1, 1, kind, machine, 1)
        sizes = (64, 56) if wide else (52, 32)
        return start + words(0, sizes[0], 0) + struct.pack("<I6H", 0, *sizes, count, 0, 0, 0)

    def segment(kind, offset, address, size):
        flags, place = struct.pack("<I", 5), words(offset, address, 0, size, size)
        return struct.pack("<I", kind) + (flags + place if wide else place + flags) + words(4)

    vector = words(25, 0x9080, 9, 0x1010, 0, 0)
    notes = (
        note(1, struct.pack("<3IH2x", 11, 0, 0, 11) + words(0, 0) + words(*range(7, 46)))
        + note(3, bytes(40) + b"app".ljust(96, b"\0"))
        + note(0x53494749, struct.pack("<4I", 11, 0, 1, 0) + words(0x40))
        + note(6, vector)
        + note(0x46494C45, words(2, 4096, 0x1000, 0x2000, 0, 0x2000, 0x3000, 1) + b"/a\0/a\0")
    )
    stack = (words(1, 0x9090, 0, 0) + vector).ljust(256, b"\0")
    program = (header(3, 1) + segment(1, 0, 0, 4096)).ljust(4096, b"\0")
    table = segment(4, 256, 0, len(notes)) + segment(1, 1024, 0x9000, 256)
    start = (header(4, 3) + table + segment(1, 1280, 0x1000, 4096)).ljust(256, b"\0")
    return (start + notes).ljust(1024, b"\0") + stack + program


def cores():
    plain = [core("Q", 62), core("I", 3)]
    packed = subprocess.run(["zstd", "-c"], input=plain[0], stdout=subprocess.PIPE, check=True)
    return [*plain, packed.stdout]


def perf_record(kind, misc, body):
    return struct.pack("<IHH", kind, misc, len(body) + 16) + body + struct.pack("<Q", 99)


def perf_records():
    mapping = struct.pack("<2I3Q2I2Q2I8s", 7, 8, 0x1000, 0x2000, 0, 20, 1, 9, 1, 5, 2, b"/bin/sh")
    return [
        perf_record(10, 0, mapping),
        perf_record(10, 1 << 14, mapping),
        perf_record(7, 0, struct.pack("<4IQ", 7, 1, 8, 1, 99)),
        perf_record(17, 0, struct.pack("<QI2H8s", 0x1000, 32, 1, 0, b"bpf_1")),
    ]


def sample_record(flags, machine, *sections):
    """Each section is a tag and a payload, as bpf/sample.h defines them."""
    body = b"".join(
        struct.pack("<2I", tag, len(payload)) + payload + bytes(-len(payload) % 8)
        for tag, payload in sections
    )
    return struct.pack("<88x2IQ35Q", flags, machine, len(body), *range(0x9000, 0x9023)) + body


def sample_records():
    def words(*values):
        return struct.pack(f"<{len(values)}Q", *values)

    kernel, chain = (0, words(1 << 63, 3 << 62)), (1, words(0x9040, 0x9020, 0x1010))
    stack = (2, words(0x9000, 0, 0, 0, 0, 0) + bytes(range(100)))
    with_hole = (3, words(0x7FF0, 2, 0, 0, 0, 0) + bytes(40))
    texts = [(4, b"sh\0-c\0"), (5, b"/system.slice/")]
    go, waits = (6, words(1, 2, 3, 4, 0x7000, 0x8000, 5, 0x7FF8, 6)), (7, words(5, 5, 1, 9))
    return [
        sample_record(0, 0),
        sample_record(1, 0, waits, kernel, go, chain, with_hole, *texts, stack),
        sample_record(5, 0, (99, b"of a later kind"), stack) + b"unused room",
        sample_record(1, 183, chain),
    ]


def history_payload():
    """The first block's, in the store that every release must read."""
    segment = min((HERE.parent / "fixtures/store-v1/store").glob("*.zst"))
    return subprocess.run(["zstd", "-dc", segment], stdout=subprocess.PIPE, check=True).stdout


def rollup():
    """A dictionary of two stacks and a task, two sums, and a wait of a minute."""
    dictionary = [0, 0, 0, 2, *b"a\0b\0", 2, 0, 0, *[0] * 10, 2, 0, 0, 0, 0, 1, 7, 1, *[0] * 6, 0]
    sums = [13, 1, 3, 0, 0, 30, 0, 9, 1, 2]
    wait = [15, 0xAE, 0x1C, 2, 1, 0, 1, *[0x80, 0xB0, 0x9D, 0xC2, 0xDF, 1] * 2]
    parts = [(0, [], dictionary), (1, [2], sums), (2, [], wait)]
    return b"".join(
        bytes([kind, len(tasks), *tasks, len(plain), *plain]) for kind, tasks, plain in parts
    )


def message(*fields):
    return b"".join(
        bytes([number << 3, value])
        if isinstance(value, int)
        else bytes([number << 3 | 2, len(value)]) + value
        for number, value in fields
    )


def row(*values):
    return message(*enumerate(values, 1))


def pprof_of_waits():
    """One wait that covers three ticks, with cairn's own field for the timeline."""

    def timeline(*numbers):
        return b"\xda\x78" + bytes([len(numbers), *numbers])

    strings = b",wall,microseconds,waits,count,state,blocked,longest_wait,[blocked]"
    sample = row(b"\1", b"\x64\1", row(5, 6)) + message((3, row(7, 0, 99)))
    return timeline(10, 50, 50, 30, 0) + message(
        *[(1, row(1, 2)), (1, row(3, 4)), (14, 1), (2, sample + timeline(0, 20, 1, 40, 2, 40))],
        *[(4, row(1, 0, 0, row(1))), (5, row(1, 8))],
        *[(6, text) for text in strings.split(b",")],
    )


def pprof_of_heap():
    """100 bytes, of which 60 are freed a tick later, with cairn's own fields for the times."""
    strings = b",alloc_space,bytes,inuse_space,samples,count,[allocated]"
    sample = row(b"\1", b"\x64\x28\1") + b"\xe2\x78" + bytes([10, 0, 1, 40, 100, 0, 1, 0, 0, 0, 60])
    return b"\xda\x78\2\x0a\x32" + message(
        *[(1, row(1, 2)), (1, row(3, 2)), (1, row(4, 5)), (14, 3), (2, sample)],
        *[(4, row(1, 0, 0, row(1))), (5, row(1, 6))],
        *[(6, text) for text in strings.split(b",")],
    )


def pprof():
    """Two samples over a kernel frame, an inlined call and an address without a name."""
    strings = b",samples,count,cpu,nanoseconds,/bin/a,[kernel.kallsyms],main,f,a.c,process,pid"
    return message(
        *[(1, row(1, 2)), (1, row(3, 4)), (9, 100), (10, 100), (13, 7), (14, 3)],
        *[(2, row(b"\1\2", b"\2\x64", row(10, 7))), (2, row(3, b"\1\x32", row(11, 0, 9)))],
        *[(3, row(1, 16, 96, 8, 5, 9)), (3, row(2, 0, 0, 0, 6))],
        *[(4, row(1, 2, 0, row(2))), (4, row(2, 1, 32, row(2, 5)) + message((4, row(1, 9))))],
        *[(4, row(3, 1, 48)), (5, row(1, 7, 7, 9)), (5, row(2, 0, 8, 9))],
        *[(6, text) for text in strings.split(b",")],
    )


def opener_requests():
    """Each kind of file by each route, then reads at both ends of the code, and of pieces."""

    def request(kind, file_kind=0, route=0, offset=0, size=0, path=b""):
        # The last bytes give a build ID, so that no inode has to match.
        return (
            struct.pack("<4BhH", 1, kind, file_kind, route, offset, size)
            + path
            + b"\0" * 17
            + b"\1" * 80
        )

    def pieces(*numbers):
        return struct.pack(f"<4BhHx{len(numbers)}Q", 1, 8, 0, 0, 0, len(numbers) // 2, *numbers)

    paths = (b"/usr/bin/true", b"/usr/bin/../../etc/passwd")
    files = [request(0, kind, path=path) for kind in range(12) for path in paths]
    files.append(request(0, 11, 1, path=b"/etc/os-release"))
    routes = [request(0, 2, route, path=paths[0]) for route in range(7)]
    reads = [request(1, offset=offset, size=256) for offset in (0, 3840, 3841)]
    reads += [pieces(0, 48 << 10), pieces(65530, 9, 1 << 63, 8, 0, 0, 8, 100), pieces(*[1] * 256)]
    return files + routes + reads + [request(kind) for kind in range(2, 8)]


def like_python(minor, hash_style):
    """A library that exports what cairn looks for in CPython."""
    version = f"const long Py_Version = 0x03{minor:02x}00f0;" if minor >= 11 else ""
    source = f"""{version} const char suffix[] = ".cpython-3{minor}";
        struct {{ char cookie[8]; long words[200]; }} _PyRuntime = {{ "xdebugpy" }};
        void PyEval_EvalFrameEx(void) {{}}
        void _PyEval_EvalFrameDefault(void) {{}}"""
    with tempfile.NamedTemporaryFile("w", suffix=".c") as file:
        print(source, file=file, flush=True)
        return library("gcc", "-g0", f"-Wl,--hash-style={hash_style}", file.name)


def python_states():
    """Each version sound, and with its inner frame made its own caller."""
    versions = [*range(9, 16), 0x1D, 0x1E, 0x1F]
    cycle = b"".join(struct.pack("<HBH", 10240 + link, 0, 10240) for link in (8, 24, 48))
    return [bytes([version]) + changes for version in versions for changes in (b"", cycle)]


def hotspot_scripts(is_arm):
    """Without their first byte. Each blob of mock_add_thread has 256 bytes, and code from 144."""
    set_field, add_to_field, write_code, move_pc, move_return, count_events = 0, 1, 4, 5, 6, 7
    sample, sample_late, act_during_sample = 9, 10, 11
    interpreter, adapters, deoptimizer, compiled = 1, 3, 4, 8
    events = [count_events, 0b1111]
    call_end, deopt_handler, fp_field = (156, 184, 3) if is_arm else (151, 173, 26)

    yield [sample, *events, sample_late, act_during_sample, 2, sample, *events]
    for blob in range(compiled + 1):
        yield [sample, move_pc, 144, blob, *events]
    # A frame that has been deoptimized, one that is about to be, and one that calls nothing.
    yield [move_return, 1, deopt_handler, compiled, move_return, 3, call_end, compiled]
    yield [move_return, 1, call_end, deoptimizer]
    at_main = [add_to_field, fp_field, 0, 80] * 2
    yield [*at_main, set_field, 78, 0, *bytes(8), move_pc, 144, interpreter]

    # Branches to a call, and the ways in which stubs jump out.
    arm = ["480000b4 000020d4 00013fd6", "08000090 08010091 00011fd6", "9fee7c92 00011fd6"]
    for code in map(bytes.fromhex, arm if is_arm else ["74039090f4ffd0", "585affe2", "4c89ecffe0"]):
        for blob in (interpreter, adapters, deoptimizer, compiled):
            yield [write_code, 144, blob, len(code), *code, move_pc, 144, blob]


def language_function(version, character_bytes, lines):
    text = "f/é.py".encode({1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}[character_bytes])
    sizes = [len(text), character_bytes, 0] * 2 + [len(lines), 1, 0]
    head = struct.pack("<2Q2Hi" + "I2H" * 3, 1, 2, 1, version, 10, *sizes)
    return head + text.ljust(512, b"\0") * 2 + lines


def javascript_function():
    """Its texts come in segments, and one of those has a surrogate pair."""
    parts = [(b"f/", 1), ("\U0001d6fc.js".encode("utf-16-le"), 2)]
    text = b"".join(struct.pack("<2H", len(part), width) + part for part, width in parts)
    head = struct.pack("<2Q2Hi" + "I2H" * 3, 1, 1, 3, 0, 0, *[len(text), 0, 1] * 2, 0, 0, 0)
    return head + text.ljust(512, b"\0") * 2


def v8_heaps():
    """Each version and machine, with each of these lists of actions."""
    add_to_field, move_pc, set_fp, call, enter, enter_stub, from_cpp, move = (
        1,
        5,
        6,
        8,
        9,
        10,
        11,
        12,
    )
    optimized, baseline, builtin, other = range(4)
    scripts = [
        [],
        [call, optimized, 0],
        [call, builtin, 8, move, 0, move, 4],
        [move_pc, baseline, 4, add_to_field, 9, 0, 4, 1],
        [enter_stub, 3, builtin, 8, set_fp, 0, 0],
        [enter_stub, 4, other, 8, from_cpp, 1, builtin, 8, enter, 3, builtin, 16],
    ]
    return [
        bytes([entry << 2 | image, *script])
        for image in range(4)
        for entry, script in enumerate(scripts)
    ]


def v8_tables():
    """Optimized code of each kind and header, baseline code, a script, and a prologue."""

    def description(version, kind, *parts):
        parts += (b"",) * (7 - len(parts))
        head = struct.pack("<BH8I24x", version, 100, kind, *map(len, parts))
        return head + b"".join(part + bytes(-len(part) % 8) for part in parts)

    def optimized(version, kind, *safepoint_header):
        functions = struct.pack("<4Q", 1, 8, 2, 16)
        positions = bytes.fromhex("0218 208880808010 7f8880808010")
        calls = struct.pack("<4Q", 4, 0, 6 | 1 << 31, 0xFFFFFFFF)
        safepoints = struct.pack(f"<{len(safepoint_header)}I", *safepoint_header) + b"\x28\1\x65\0"
        return description(version, kind, functions, b"", positions, calls, safepoints)

    def with_exit(version, begin, frame, run):
        """The exit's translation takes both its frames from the one before."""
        basis = bytes([begin, 0, 4, 4, *frame, *frame])
        translations = basis + bytes([begin, len(basis), 4, 4, run + 2])
        functions, branch = struct.pack("<4Q", 1, 8, 2, 16), bytes.fromhex("a801 7402")
        safepoints = struct.pack(
            "<4I4B", *([1, 0x91, 3, 4], [6, 1, 0x91, 3])[version > 12], 100, 1, 0, 0
        )
        exits = struct.pack("<6I", 0, 0, 0, len(basis), 0, 106)
        return description(version, 5, functions, branch, b"", b"", safepoints, exits, translations)

    return [
        with_exit(12, 12, [1, 8, 0, 6], 40),
        with_exit(14, 14, [1, 8, 0, 0, 3], 45),
        optimized(10, 6, 1, 0x91),
        optimized(14, 6, 6, 1, 0x91),
        optimized(12, 5, 1, 0x91, 3, 4),
        optimized(13, 5, 6, 1, 0x91, 3),
        description(12, 4, b"", bytes([2, 0, 0, 2, 0, 0, 4]), bytes([20, 40, 30, 50])),
        description(12, 7, b"", b"", struct.pack("<3I", 0, 50, 200)),
        bytes.fromhex("0c0000 488b4de8 4883f903 7f03 488be5 5d c21800"),
        bytes.fromhex("0c0000 5f2403d5 09020054 fd7bbfa9 fd030091 20023fd6"),
    ]


def seeds(fixtures):
    programs = [fixtures / "frames-no-index", fixtures / "frames-debug-frame", *SFRAME_PROGRAMS]
    libraries = [library("gcc", "-Wa,--gsframe"), library("clang", "-gdwarf-4")]
    return {
        "advice": [
            b"java\0-cp\0a\0-XX:+PreserveFramePointer\0JAVA_TOOL_OPTIONS=-a '-b'\0-X\0perf\0",
            b"a:i386.list/b-1-2/\nID=debian\n/usr/bin/a\nusr/bin/a\n",
            b"ID=alpine\nP:a\no:b\nF:usr/bin\nR:a\n",
        ],
        "cfi": [
            bytes.fromhex("01 78 10 05 0c07089001 410e108602430d060a480c0708c6410b"),
            bytes.fromhex("01 78 10 05 0c07089001 0f03767806 1006027600 091005 0710"),
        ],
        "core": cores(),
        "demangle": [
            b"_ZNKSt6vectorIiSaIiEE12_M_check_lenEmPKc@@GLIBCXX_3.4",
            b"_ZZN1A1fIJidEEEvDpT_ENKUlvE_clEv.cold",
            b"_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.7",
            b"_Z13with_requiresIiQsr3stdE8integralIT_EEvS0_",
            b"_ZZNH1S1fITkSt8integraliEEvRS_T_ENKUlTyT_E_clIiEEDaS3_",
            b"_D1m__T1STiZQf3getMxFiZ5innerMFNaNbNiNfiZi",
            b"hello__p__Oadd__2SO__aTKB.3",
            b"_RINvNtCs1234_3app3foo3sumTjRNtB2_3BarEKj1_E",
        ],
        "elf": libraries
        + [like_python(9, "sysv"), like_python(14, "gnu")]
        + [program.read_bytes() for program in programs],
        "expression": [
            bytes.fromhex("770880003f1a3b2a332422"),
            bytes.fromhex("35311c1228faff7678061617"),
        ],
        "folded": [
            b"# note\r\napp;main;f_[k] 1.5e+03\r\napp;main;[blocked] 7\n 2\n",
            "app;f 1 2\napp;\U0001d6fc 0 3\n".encode("utf-16"),
        ],
        "go_table": [go_table(0xFFFFFFF0, b""), go_table(0xFFFFFFF1, bytes(4))],
        "history_payload": [history_payload()],
        "rollup": [rollup()],
        "hotspot": [bytes([jvm, *s]) for jvm in range(12) for s in hotspot_scripts(jvm % 2)],
        "jitdump": [jitdump()],
        "opener": opener_requests(),
        "language_function": [
            language_function(9, 1, bytes([0, 1, 6, 255, 4, 3])),
            language_function(10, 2, bytes([4, 1, 2, 128, 6, 254])),
            language_function(11, 4, bytes.fromhex("8000 d90405 e84301 f003010203 f8")),
            javascript_function(),
        ],
        "pattern": [b"^(\\w+)::\\1$|[^][:digit:]]{2,5}(a|b*)+\\>\nMap::Map\nns::aab x"],
        "perf_map": [b"1000 20 JS:*f a.js:1\n0x1010 0x800 void g()\r\n7f0000001000 4 h\n"],
        "perf_script": [
            p.read_bytes() for p in sorted(HERE.parent.glob("fixtures/perf-script/*.txt"))
        ],
        "pprof": [pprof(), pprof_of_waits(), pprof_of_heap()],
        "probe_plan": [
            library(name, "-g0", source="seed_allocator.c") for name in ("gcc", "clang")
        ],
        "proc_maps": [b"7f0000001000-7f0000002000 r-xp 0001f000 fd:01 1234    /a b (deleted)"],
        "python_state": python_states(),
        "splice": [bytes([flags, 5, 0, 4, 1, 2, 1, 0, 3, 0, 5]) for flags in range(16)],
        "sample_record": sample_records(),
        "side_band_record": perf_records(),
        "sframe": [sframe_section(program) for program in SFRAME_PROGRAMS],
        "split_dwarf": [
            split_dwarf("gcc", "-gdwarf-5", False),
            split_dwarf("gcc", "-gdwarf-4", True),
            split_dwarf("clang", "-gdwarf-5", True),
        ],
        "unwind": [bytes(i * step % 251 for i in range(600)) for step in (1, 7, 12, 100)],
        "v8_heap": v8_heaps(),
        "v8_tables": v8_tables(),
    }


def main(fixtures, out):
    for target, inputs in seeds(fixtures).items():
        (out / target).mkdir(parents=True)
        for number, data in enumerate(inputs):
            (out / target / str(number)).write_bytes(data)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
