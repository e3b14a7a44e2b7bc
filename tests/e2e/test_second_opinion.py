"""At instants of real programs, cairn's stacks agree with eu-stack's.

A stopped process cannot be sampled, so fixtures/stacks/parks.c keeps each instant under a signal
handler in a copy of the process. cairn samples the copy, which then stops for eu-stack.
CAIRN_INSTANTS sets how many there are for each program.
"""

import array
import collections
import functools
import os
import pathlib
import re
import signal

import pytest

from chains import SOURCES, sample
from harness import build, run
from stock_programs import COMMANDS

INSTANTS = int(os.environ.get("CAIRN_INSTANTS", 15))


@functools.cache
def function_ranges(path):
    """The address ranges under each name that a frame may have, according to binutils."""
    ranges = collections.defaultdict(list)
    frames = run("readelf", "--debug-dump=frames,no-follow-links", path).stdout
    for start, end in re.findall(r"FDE cie=\w+ pc=(\w+)\.\.(\w+)", frames):
        ranges[f"[{os.path.basename(path)}+{int(start, 16):#x}]"].append(
            range(int(start, 16), int(end, 16))
        )

    build_id = re.search(r"Build ID: (\w\w)(\w+)", run("readelf", "--notes", path).stdout)
    debug = ["/usr/lib/debug/.build-id/{}/{}.debug".format(*build_id.groups())] if build_id else []
    symbols = run("nm", "-S", path, *debug, check=False).stdout + run("nm", "-SD", path).stdout
    for start, size, name in re.findall(r"^(\w+) (\w+) [TtWi] ([^@\n]+)", symbols, re.M):
        ranges[name].append(range(int(start, 16), int(start, 16) + int(size, 16)))
    # A symbol with no size, as some C runtimes' _start, reaches as far as its FDE.
    for start, name in re.findall(r"^(\w+) [Tt] ([^@\n]+)", symbols, re.M):
        ranges[name] += ranges[f"[{os.path.basename(path)}+{int(start, 16):#x}]"]

    stubs = run("objdump", "-d", "-j.plt", "-j.plt.got", "-j.plt.sec", path, check=False).stdout
    for start, name in re.findall(r"^(\w+) <(.*@plt)>:", stubs, re.M):
        ranges["@plt" if "*ABS*" in name else name].append(
            range(int(start, 16), int(start, 16) + 16)
        )
    return ranges


@functools.cache
def is_relocated(path):
    with open(path, "rb") as file:
        return file.read(18)[16] == 3  # ET_DYN


def place_of(pid, address):
    """The file that an address is in, and the address within that file."""
    bases = {}
    for line in pathlib.Path(f"/proc/{pid}/maps").read_text().splitlines():
        start, end, path = re.match(r"(\w+)-(\w+)(?: +\S+){4} *(.*)", line).groups()
        bases.setdefault(path, int(start, 16))
        if int(start, 16) <= address < int(end, 16):
            return path, address - (bases[path] if path[0] == "/" and is_relocated(path) else 0)
    raise AssertionError(f"{address:#x} is not mapped")


def their_places(pid):
    """From the root to the interrupted frame. Each address is inside an instruction that ran."""
    text = run("eu-stack", "-q", "-a", "-n", 0, "-p", pid).stdout
    frames = re.findall(r"^#\d+ +0x(\w+)( - 1)?", text, re.M)
    places = [place_of(pid, int(address, 16) - bool(returns)) for address, returns in frames]
    handler = max(i for i, (path, _) in enumerate(places) if path.endswith("parks.so"))
    return places[: handler + 1 : -1]


def is_at(name, path, address):
    if path == "[vdso]":
        return "clock_gettime" in name or "time" in name or "vdso" in name
    ranges = function_ranges(path)
    # objdump does not name the stubs of indirect functions.
    return any(address in r for r in ranges[name] + ranges["@plt"] * name.endswith("@plt"))


@pytest.mark.parametrize("name", ["sqlite3", "python3", "xz", "openssl"])
def test_stacks_agree_with_eu_stack(bpf, tmp_path, name):
    library = build(tmp_path / "parks.so", SOURCES / "parks.c", "-shared", "-fPIC")
    listed = tmp_path / "pids"
    listed.touch()
    settings = [f"LD_PRELOAD={library}", f"PARKS_LIST={listed}", f"PARKS_COUNT={INSTANTS}"]
    # A copy has only the thread that forked, so the work must be on the first.
    command = ["-T1" if word == "-T2" else word for word in COMMANDS[name]]

    try:
        options = ["--group-by", "pid", "--no-runtimes"]
        profile = sample(tmp_path, *options, "--", "env", *settings, *command)
        pids = array.array("i", listed.read_bytes())
        assert len(pids) >= min(INSTANTS, 15)
        frames = 0
        for pid in pids:
            stacks = [s for s in profile.through("parked") if s.process == f"pid:{pid}"]
            (ours,) = {tuple(stack.up_to("on_timer")[1:-2]) for stack in stacks}
            theirs = their_places(pid)
            assert len(ours) == len(theirs), (ours, theirs)
            for frame, place in zip(ours, theirs):
                assert is_at(frame, *place), (frame, place, ours)
            frames += len(ours)
        print(f"{name}: {len(pids)} stacks with {frames} frames agree")
    finally:
        for pid in array.array("i", listed.read_bytes()):
            os.kill(pid, signal.SIGKILL)
