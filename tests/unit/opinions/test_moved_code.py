"""Frames in code that a linker or compiler has folded, or that discarded code seems to overlap."""

import re
from pathlib import Path

import pytest
from tools import ask_cairn, run, symbol_addresses

TWINS = Path(__file__).resolve().parents[1] / "fixtures" / "twins.c"
SECTIONS = ["-O2", "-g", "-ffunction-sections"]
NO_CLONES = ["-fno-ipa-sra", "-fno-ipa-cp"]


def line_of(function):
    """That of its one statement."""
    lines = TWINS.read_text().split("\n")
    return 3 + next(n for n, text in enumerate(lines) if re.search(rf" {function}\(.*\)$", text))


def build_twins(folder, compiler, *flags):
    if compiler == "gcc":
        flags = [*flags, *NO_CLONES]
    for name, unit in [("first.o", "-DFIRST_UNIT"), ("second.o", "-DSECOND_UNIT")]:
        run(compiler, *SECTIONS, "-w", *flags, unit, "-c", TWINS, "-o", name, cwd=folder)
    run(compiler, "-w", *flags, "first.o", "second.o", "-o", "program", cwd=folder)
    return folder / "program"


def frames_of(program, *symbols):
    """At the first of the symbols that is still there."""
    addresses = symbol_addresses(program)
    address = next(addresses[name] for name in symbols if name in addresses)
    return [(frame.function, frame.line) for frame in ask_cairn(program, [address])[0]]


def whole(name, mark=" [shared]"):
    return [(name + mark, line_of(name)), (f"in_{name}", line_of(f"in_{name}"))]


def assert_aliases_are_not_shared(program):
    assert frames_of(program, "single") == [
        ("single", line_of("single_internal")),
        ("in_single", line_of("in_single")),
    ]


@pytest.mark.parametrize("linker", ["lld", "gold", "mold"])
@pytest.mark.parametrize(
    "compiler", ["gcc -fno-ipa-icf", "gcc -fno-ipa-icf -DLINKAGE=static", "clang -gsplit-dwarf"]
)
def test_code_that_a_linker_folded_is_one_functions_and_marked(tmp_path, linker, compiler):
    program = build_twins(tmp_path, *compiler.split(), f"-fuse-ld={linker}", "-Wl,--icf=all")
    addresses = symbol_addresses(program)

    assert frames_of(program, "ant", "zebra") in [whole("ant"), whole("zebra")]
    if addresses["near"] == addresses["distant"]:
        assert frames_of(program, "near") in [whole("near"), whole("distant")]
    else:
        assert linker != "lld" and frames_of(program, "near") == whole("near", "")
    assert_aliases_are_not_shared(program)


def test_the_lines_alone_show_folding(tmp_path):
    """mold 2 keeps neither the symbol nor the entry of a folded function."""
    program = build_twins(tmp_path, "clang", "-fuse-ld=lld", "-Wl,--icf=all")
    run("objcopy", "--strip-symbol=distant", program)

    assert frames_of(program, "near") == whole("near")


@pytest.mark.parametrize("flags", [[], ["-flto"], ["-gsplit-dwarf"]], ids=str)
def test_code_that_gcc_folded_is_one_functions_and_marked(tmp_path, flags):
    program = build_twins(tmp_path, "gcc", "-DLINKAGE=static", "-rdynamic", *flags)

    assert frames_of(program, "ant") in [whole("ant"), whole("zebra")]
    assert_aliases_are_not_shared(program)


@pytest.mark.parametrize("debug", ["-g", "-g0"])
@pytest.mark.parametrize("linker", ["bfd", "lld", "gold"])
def test_cxx_symbols_show_folding_but_a_constructors_two_do_not(tmp_path, debug, linker):
    source = """extern volatile int sink;
        #define APART __attribute__((noinline))
        struct Box { APART Box() { sink = 1; } };
        template <typename T> APART void put(T *) { sink = 2; }
        void NAME() { Box box; put<int>(0); put<long>(0); }"""
    main = "volatile int sink; void first(), second(); int main() { first(); second(); }"
    (tmp_path / "main.cpp").write_text(main)
    for name in ("first", "second"):
        flags = [*SECTIONS, debug, "-fno-ipa-icf", *NO_CLONES, f"-DNAME={name}"]
        run("g++", *flags, "-c", "-xc++", "-", "-o", f"{name}.o", lines=[source], cwd=tmp_path)
    link = [f"-fuse-ld={linker}", *(["-Wl,--icf=all"] if linker != "bfd" else [])]
    run("g++", *link, "main.cpp", "first.o", "second.o", cwd=tmp_path)

    [(constructor, _)] = frames_of(tmp_path / "a.out", "_ZN3BoxC1Ev")
    [(put, _)] = frames_of(tmp_path / "a.out", "_Z3putIlEvPT_")
    assert constructor == "Box::Box"
    assert re.fullmatch(r"put<long>" if linker == "bfd" else r"put<(int|long)> \[shared\]", put)


def test_folded_methods_that_are_private_to_a_file_keep_their_class(tmp_path):
    source = """volatile int sink; struct Job { virtual void run() = 0; };
        namespace { struct Reader : Job { void run() override { sink = 1; } };
                    struct Writer : Job { void run() override { sink = 1; } }; }
        Job *volatile jobs[] = { new Reader, new Writer };
        int main() { jobs[0]->run(); }"""
    run("g++", "-O2", "-g", "-xc++", "-", lines=[source], cwd=tmp_path)

    [(name, line)] = frames_of(tmp_path / "a.out", "_ZN12_GLOBAL__N_16Reader3runEv")
    assert name == f"(anonymous namespace)::{ {2: 'Reader', 3: 'Writer'}[line]}::run [shared]"


DEAD = "-Wl,-z,dead-reloc-in-nonalloc="
MINUS_ONE, MINUS_TWO = hex(2**64 - 1), hex(2**64 - 2)
TOMBSTONES = {
    "bfd": ["-fuse-ld=bfd"],
    "gold": ["-fuse-ld=gold"],
    "mold": ["-fuse-ld=mold"],
    "lld": ["-fuse-ld=lld"],
    # In .debug_ranges, -1 has another meaning.
    "lld with -1": ["-fuse-ld=lld", f"{DEAD}*={MINUS_ONE}", f"{DEAD}.debug_ranges={MINUS_TWO}"],
    "lld with -2": ["-fuse-ld=lld", f"{DEAD}*={MINUS_TWO}"],
}


@pytest.fixture(scope="module", params=["gcc -gdwarf-4", "clang -gdwarf-5"])
def with_dead_code(request, tmp_path_factory):
    """Unused functions fill 16 KiB of one section, each at an offset where live code may land."""
    folder = tmp_path_factory.mktemp("dead")
    lines = ["static inline __attribute__((always_inline)) void step(int *p) { *p += 7; }"]
    lines += ['__attribute__((section(".text.live"))) int main(int c, char **v) {']
    lines += ["step((int *)v); return 0; }"]
    lines += [f"int dead_{n}(int x) {{ return x * {n + 3}; }}" for n in range(1024)]
    (folder / "main.c").write_text("\n".join(lines))
    run(*request.param.split(), "-O1", "-falign-functions=16", "-c", "main.c", cwd=folder)
    return folder


@pytest.mark.parametrize("linker", TOMBSTONES)
def test_discarded_code_hides_no_line_or_call(with_dead_code, linker):
    run("gcc", *TOMBSTONES[linker], "-Wl,--gc-sections", "main.o", cwd=with_dead_code)
    addresses = symbol_addresses(with_dead_code / "a.out")

    assert "dead_0" not in addresses and addresses["main"] < 16 << 10
    assert frames_of(with_dead_code / "a.out", "main") == [("main", 3), ("step", 1)]
    assert frames_of(with_dead_code / "a.out", "_start") == [("_start", 0)]
