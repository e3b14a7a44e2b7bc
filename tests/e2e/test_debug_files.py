"""However debug information is packaged, and wherever it is kept, it gives the same frames."""

import os
import re

import pytest

from driving import (
    NO_BUILD_ID,
    SHELL,
    driven,
    in_container,
    make_root,
    of_process,
    recording,
)
from harness import FIXTURES, ROOT, Recorder, build, run, running, total, wait_until

SOURCE = FIXTURES / "names" / "inlined.c"
NAMES = ["main", "outer", "leaf"]
INLINES = ["main", "outer", "middle_[i]", "inner_[i]", "leaf"]


def place_of(call):
    lines = SOURCE.read_text().splitlines()
    return (
        f"(inlined.c:{next(n for n, line in enumerate(lines, 1) if line.strip().startswith(call))})"
    )


LINES = [
    f"main {place_of('outer(')}",
    f"outer {place_of('middle(')}",
    f"middle {place_of('inner(')}_[i]",
    f"inner {place_of('leaf(')}_[i]",
    f"leaf {place_of('spin_ms(')}",
]

SPLIT = "objcopy --only-keep-debug $0 $0.debug"
LINK = "objcopy --strip-all --add-gnu-debuglink=$0.debug $0"
# Leaves the debug file under $1/.build-id, and the program with no link to it.
BY_BUILD_ID = """id=$(readelf -n $0 | sed -n 's/.*Build ID: //p'); rest=${id#??}
    mkdir -p $1/.build-id/${id%$rest}; mv $0.debug $1/.build-id/${id%$rest}/$rest.debug; strip $0"""
STRANGER = "objcopy --only-keep-debug stranger $0.debug"

# The program's name, which is also its process's: the compiler's command, and what is done next.
WHOLE = {
    "gcc-dwarf-4": ("gcc -gdwarf-4", ""),
    "gcc-dwarf-5": ("gcc -gdwarf-5", ""),
    "clang-dwarf-4": ("clang -gdwarf-4", ""),
    "clang-dwarf-5": ("clang -gdwarf-5", "! readelf -S $0 | grep -q debug_aranges"),
    "zlib": ("gcc -g", "objcopy --compress-debug-sections=zlib $0"),
    "zlib-gnu": ("gcc -g", "objcopy --compress-debug-sections=zlib-gnu $0"),
    "zstd": ("gcc -g", "objcopy --compress-debug-sections=zstd $0"),
    "dwz": ("gcc -g", f"cp $0 $0.twin; dwz -m $0.shared $0 $0.twin; {SPLIT}; {LINK}"),
    "link": ("gcc -g", f"{SPLIT}; {LINK}"),
    "link-checksum": (f"gcc -g {NO_BUILD_ID}", f"{SPLIT}; {LINK}"),
    "link-subfolder": ("gcc -g", f"{SPLIT}; {LINK}; mkdir .debug; mv $0.debug .debug"),
    "dir-build-id": ("gcc -g", f"{SPLIT}; {BY_BUILD_ID}"),
    "dir-link": ("gcc -g", f"{SPLIT}; {LINK}; mv $0.debug $1"),
    "dir-unstripped": ("gcc -g", "cp $0 $1; strip $0"),
    "split-inlining": ("clang -g -gsplit-dwarf -fsplit-dwarf-inlining", "rm *inlined.dwo"),
    "split-gcc-4": ("gcc -gdwarf-4 -gsplit-dwarf", ""),
    "split-gcc-5": ("gcc -gdwarf-5 -gsplit-dwarf", ""),
    "split-clang": ("clang -g -gsplit-dwarf", ""),
    "split-in-dir": ("gcc -g -gsplit-dwarf", "mv $0-*.dwo $1"),
    "split-package": ("gcc -gdwarf-4 -gsplit-dwarf", "dwp -e $0; rm $0-*.dwo"),
    "split-linked": ("gcc -g -gsplit-dwarf", f"{SPLIT}; {LINK}"),
}
NAMES_ONLY = {
    "no-dwarf": ("gcc", ""),
    "mini-debug-info": (
        "gcc",
        f"{SPLIT}; xz $0.debug; objcopy -S --add-section .gnu_debugdata=$0.debug.xz $0",
    ),
    "split-lost": ("gcc -g -gsplit-dwarf", "rm $0-*.dwo"),
    "dwz-lost": ("gcc -g", "cp $0 $0.twin; dwz -m $0.shared $0 $0.twin; rm $0.shared"),
}
STRANGERS = {
    "other-link": ("gcc -g", f"{STRANGER}; {LINK}"),
    "other-checksum": (f"gcc -g {NO_BUILD_ID}", f"{SPLIT}; {LINK}; {STRANGER}"),
    "other-build-id": ("gcc -g", f"{STRANGER}; {BY_BUILD_ID}"),
}
PACKAGINGS = WHOLE | NAMES_ONLY | STRANGERS


def package(directory, name, recipe, store):
    """Each gets a build ID of its own, so that none can borrow another's debug file."""
    (compiler, *flags), script = recipe[0].split(), recipe[1]
    build_id = "-Wl,--build-id=0x" + name.encode().ljust(20, b".").hex()
    run(compiler, "-O2", f"-I{ROOT}", build_id, *flags, "-o", name, SOURCE, cwd=directory)
    run("sh", "-ec", script, name, store, cwd=directory)
    return directory / name


@pytest.fixture(scope="module")
def packaged(bpf, tmp_path_factory):
    """One recording of all the packagings."""
    directory, store = tmp_path_factory.mktemp("packaged"), tmp_path_factory.mktemp("store")
    build(directory / "stranger", SOURCE, "-g", "-Dleaf=strange")
    programs = [package(directory, name, recipe, store) for name, recipe in PACKAGINGS.items()]
    script = "; ".join(f"{program} 25" for program in programs)
    return Recorder(directory)("--lines", "--debug-dir", store, "--", "sh", "-c", script)


def assert_frames(profile, process, expected, frames_of=lambda stack: stack.frames):
    """The leaf's callers are always these. Its own line differs in its prologue."""
    stacks = of_process(profile, process)
    inside = 0
    for stack in stacks:
        frames = frames_of(stack)
        if any(frame.startswith("leaf") for frame in frames):
            assert frames[0] == "_start" and frames[2].startswith("__libc_start_call_main"), stack
            assert frames[3:][: len(expected) - 1] == expected[:-1], stack
            inside += stack.count * (frames[3:][: len(expected)] == expected)
    assert inside >= 12, stacks


@pytest.mark.parametrize("name", WHOLE)
def test_lines_and_inlined_calls_are_the_same(packaged, name):
    assert_frames(packaged, name, LINES)


@pytest.mark.parametrize("name", NAMES_ONLY)
def test_functions_are_named_in_any_case(packaged, name):
    assert_frames(packaged, name, NAMES, lambda stack: [call.split()[0] for call in stack.calls])


def assert_unnamed(profile, name):
    pattern = rf"(\[{name}\+0x[0-9a-f]+\];)__libc_start_main[^;]*;[^;]*(;\[{name}\+0x\w+\]){{3}}"
    stacks = of_process(profile, name)
    assert total(s for s in stacks if re.match(pattern, ";".join(s.calls))) >= 12, stacks


@pytest.mark.parametrize("name", STRANGERS)
def test_the_debug_file_of_another_build_is_refused(packaged, name):
    assert_unnamed(packaged, name)
    causes = packaged.stats["unnamed_causes"]
    reasons = [cause["reason"] for cause in causes if cause["binary"].endswith(f"/{name}")]
    assert reasons == ["debug file of another build"]


@pytest.mark.parametrize(
    "flags, frames",
    [([], INLINES), (["--no-inline"], NAMES), (["--no-inline", "--lines"], LINES[:2] + LINES[4:])],
    ids=["default", "no-inline", "no-inline lines"],
)
def test_inlined_calls_are_shown_unless_refused(record, tmp_path, flags, frames):
    profile = record(*flags, "--", build(tmp_path / "app", SOURCE, "-g"), 30)
    assert_frames(profile, "app", frames)


def test_debug_files_are_found_inside_a_container_and_on_its_host(record, tmp_path):
    root = make_root(tmp_path / "root")
    store = root / "usr/lib/debug"
    store.mkdir(parents=True)
    recipes = {name: WHOLE[name] for name in ("link", "dwz", "dir-build-id", "dir-link")}
    for name, recipe in recipes.items():
        package(root, name, recipe, store)

    with driven(*in_container(root), *SHELL) as shell, recording(record, "-p", shell.pid) as cairn:
        with cairn.stopped():
            shell.tell(*(f"/{name} 25" for name in recipes))
    # Only the host has the C library's, which names __libc_start_call_main.
    for name in recipes:
        assert_frames(cairn.profile, name, INLINES)


def packets_on_loopback(pid):
    with open(f"/proc/{pid}/net/dev") as table:
        return next(int(line.split()[2]) for line in table if line.split()[0] == "lo:")


def test_debuginfod_is_asked_only_with_the_flag(record, tmp_path):
    served = tmp_path / "served"
    served.mkdir()
    script = (
        f"cp $0 twin; dwz -m $1/shared.debug -M /lost $0 twin; {SPLIT}; strip $0; mv $0.debug $1"
    )
    program = package(tmp_path, "app", ("gcc -g", script), served)

    # In a network namespace of its own there is nothing but loopback, and nobody else uses that.
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    serve = f"ip link set lo up; exec debuginfod -vvv -p 8002 -d :memory: -c 1 -C 2 -F {served}"
    log = tmp_path / "server.log"
    with (
        open(log, "w") as stream,
        running("unshare", "--net", "sh", "-ec", serve, env=environment, stderr=stream) as server,
    ):
        wait_until(lambda: log.read_text().count(" atype=") >= 2)
        prefix = ["nsenter", "--net", "--target", server.pid]
        environment["DEBUGINFOD_URLS"] = "http://127.0.0.1:8002"

        profile = record("--", program, 30, prefix=prefix, env=environment)
        assert_unnamed(profile, "app")
        assert packets_on_loopback(server.pid) == 0

        flags = ["--debuginfod", "--lines"]
        assert_frames(
            record(*flags, "--", program, 30, prefix=prefix, env=environment), "app", LINES
        )
        assert packets_on_loopback(server.pid) > 0
