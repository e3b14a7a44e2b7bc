"""However the debug information of a program is packaged, its frames are the same."""

import shutil
from pathlib import Path

import pytest
from tools import FIXTURES, ask_cairn, instructions, run, sample_addresses, symbol_addresses

ROOT = Path(__file__).resolve().parents[3]
ORIGINAL = FIXTURES / "templates-gcc"
SPLIT = "objcopy --only-keep-debug program program.debug"
LINK = "objcopy --strip-all --add-gnu-debuglink=program.debug program"
NO_BUILD_ID = "objcopy --remove-section=.note.gnu.build-id program"

WHOLE = {
    "zlib": ["objcopy --compress-debug-sections=zlib program"],
    "zlib in GNU's older style": ["objcopy --compress-debug-sections=zlib-gnu program"],
    "zstd": ["objcopy --compress-debug-sections=zstd program"],
    "debug link": [SPLIT, LINK],
    "debug link with only a checksum": [NO_BUILD_ID, SPLIT, LINK],
    "debug link to .debug": [SPLIT, LINK, "mkdir .debug", "mv program.debug .debug"],
    "dwz": ["cp program other", "dwz --multifile shared.debug program other"],
}
NAMES_ONLY = {
    "no DWARF": ["strip --strip-debug program"],
    "MiniDebugInfo": [
        SPLIT,
        "strip --strip-debug program.debug",
        "xz program.debug",
        "objcopy --strip-all --add-section=.gnu_debugdata=program.debug.xz program",
    ],
    "dwz with its shared file lost": WHOLE["dwz"] + ["rm shared.debug"],
}
OTHER_BUILD = "cp stranger program.debug"
STRANGERS = {
    "by build ID": [OTHER_BUILD, LINK],
    "by checksum": [NO_BUILD_ID, SPLIT, LINK, OTHER_BUILD],
}


@pytest.fixture(scope="module")
def addresses():
    return sample_addresses(ORIGINAL, 500)


@pytest.fixture
def frames_after(tmp_path, addresses):
    def package(commands):
        shutil.copy(ORIGINAL, tmp_path / "program")
        shutil.copy(FIXTURES / "templates-clang", tmp_path / "stranger")
        for command in commands:
            run(*command.split(), cwd=tmp_path)
        return ask_cairn(tmp_path / "program", addresses)

    return package


def functions(chains):
    return [chain[0].function for chain in chains]


@pytest.mark.parametrize("packaging", WHOLE)
def test_frames_are_the_same(frames_after, packaging):
    assert frames_after(WHOLE[packaging]) == frames_after([])


@pytest.mark.parametrize("packaging", NAMES_ONLY)
def test_functions_are_the_same(frames_after, packaging):
    assert functions(frames_after(NAMES_ONLY[packaging])) == functions(frames_after([]))


@pytest.mark.parametrize("packaging", STRANGERS)
def test_debug_file_of_another_build_is_refused(frames_after, packaging):
    assert frames_after(STRANGERS[packaging]) == frames_after(["strip program"])


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_exported_functions_need_no_section_headers(tmp_path, hash_style):
    names = [f"function_{number}" for number in range(100)]
    library = tmp_path / "library.so"
    flags = ["-shared", "-fPIC", f"-Wl,--hash-style={hash_style}"]
    run("gcc", *flags, "-o", library, "-xc", "-", lines=[f"void {name}() {{}}" for name in names])
    starts = symbol_addresses(library)
    run("llvm-objcopy", "--strip-sections", library)

    assert functions(ask_cairn(library, [starts[name] for name in names])) == names


SPLIT_SOURCES = [ROOT / "base" / name for name in ("intern.c", "hash_map.c")]
GATHER = "mkdir moved; mv *.dwo library.so moved; ln -s moved/library.so"
PACK = "llvm-dwp *.dwo -o library.so.dwp; rm *.dwo"


def build_library(folder, *compiler):
    """Only its first unit has its code in one piece, from whose start its ranges then count."""
    folder.mkdir()
    for source, flags in zip(SPLIT_SOURCES, [[], ["-ffunction-sections"]]):
        run(*compiler, *flags, "-O2", "-fPIC", f"-I{ROOT}", "-c", source, cwd=folder)
    run("gcc", "-shared", "-o", "library.so", "hash_map.o", "intern.o", cwd=folder)
    return folder / "library.so"


def frames_of_all_code(library):
    return ask_cairn(library.resolve(), [row[0] for row in instructions(library, "-j.text")])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_split_dwarf_gives_the_same_frames(tmp_path, compiler, version):
    whole = frames_of_all_code(build_library(tmp_path / "whole", compiler, version))
    library = build_library(tmp_path / "split", compiler, version, "-gsplit-dwarf")

    def frames_after(script):
        shutil.copytree(library.parent, tmp_path / "saved")
        run("sh", "-ec", script, cwd=library.parent)
        frames = frames_of_all_code(library)
        shutil.rmtree(library.parent)
        (tmp_path / "saved").rename(library.parent)
        return frames

    assert sum(len(chain) > 1 for chain in whole) > 100
    assert frames_after("true") == whole
    assert frames_after(GATHER) == whole
    assert frames_after(PACK) == whole

    # Without the files, or with each in the other's place, functions and lines remain.
    bare = [[chain[-1]._replace(function=chain[0].function)] for chain in whole]
    assert frames_after("rm *.dwo") == bare
    assert frames_after("mv intern.dwo x; mv hash_map.dwo intern.dwo; mv x hash_map.dwo") == bare


def test_split_dwarf_may_have_type_units(tmp_path):
    source = """struct box { int size; };
        static inline int get(box *b) { return b->size * 3; }
        extern "C" int outer(box *b) { return get(b); }"""
    flags = ["-O2", "-gdwarf-5", "-gsplit-dwarf", "-fdebug-types-section", "-shared", "-fPIC"]
    run("g++", *flags, "-xc++", "-", "-o", "library.so", lines=[source], cwd=tmp_path)
    library = tmp_path / "library.so"

    [chain] = ask_cairn(library, [symbol_addresses(library)["outer"]])
    assert [frame.function for frame in chain] == ["outer", "get"]
