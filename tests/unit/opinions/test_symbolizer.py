"""Names, lines and chains of inlined calls against llvm-symbolizer."""

import collections
import os
import re

import pytest
from tools import FIXTURES, ask_cairn, ask_llvm, run, sample_addresses, system_library

ADDRESS_COUNT = 10_000
LONGEST_NAME = 1023


def demangle(symbols):
    """LLVM's demangler cannot leave out the parameters, and spells types in its own way."""
    return dict(zip(symbols, run("c++filt", "--no-params", "--no-verbose", lines=symbols)))


def debug_file_of(path):
    build_id = re.search(r"Build ID: (\w+)", "\n".join(run("readelf", "--notes", path)))[1]
    separate = f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    return separate if os.path.exists(separate) else path


def symbol_ranges(path):
    ranges = collections.defaultdict(list)
    for line in run("nm", "--defined-only", "--print-size", debug_file_of(path)):
        fields = line.split()
        if len(fields) == 4:
            start, size = int(fields[0], 16), int(fields[1], 16)
            ranges[fields[3].split("@")[0]].append(range(start, start + size))
    return ranges


def explain_file(ours, theirs):
    directory, name = os.path.split(ours)
    if not os.path.isabs(ours) and theirs == os.path.join(directory, directory, name):
        return "file: LLVM 14 puts a relative compilation directory before the name twice"
    return None


def without_template_arguments(name):
    name = re.sub(
        r"operator(<=>|<<|>>|<|>|->)", lambda m: m[0].replace("<", "\1").replace(">", "\2"), name
    )
    replaced = 1
    while replaced:
        name, replaced = re.subn(r"<[^<>]*>", "\0", name)
    return name.translate({0: "<...>", 1: "<", 2: ">"})


def explain_name(ours, theirs, is_inlined, source_name, covers):
    if len(theirs) > LONGEST_NAME and ours == without_template_arguments(theirs):
        return "name: past cairn's limit, so its template arguments are left out"
    if is_inlined:
        return "name: as in the source, not the assembler label" if ours == source_name else None
    if covers(ours) and covers(theirs):
        return "name: the most public of several symbols at one address"
    if covers(ours) and re.search(r"\.(cold|part|isra|constprop)\b", ours):
        return "name: the symbol of a part that the compiler split off, not the source function"
    if covers(ours) and theirs == source_name:
        return "name: the symbol, where LLVM gives a DWARF name that is no symbol"
    return None


@pytest.mark.parametrize("name", ["libc.so.6", "templates-gcc", "templates-clang", "library-lto"])
def test_frames_agree(name):
    path = system_library(name) if ".so" in name else FIXTURES / name
    addresses = sample_addresses(path, ADDRESS_COUNT)
    ours = ask_cairn(path, addresses)
    theirs = list(ask_llvm(path, addresses, "linkage"))
    short = list(ask_llvm(path, addresses, "short"))
    readable = demangle(sorted({frame.function for chain in theirs for frame in chain}))
    ranges = symbol_ranges(path)
    assert sum(len(chain) > 1 for chain in theirs) > 1000, "no DWARF: install libc6-dbg"
    assert list(map(len, ours)) == list(map(len, theirs))

    classes = collections.Counter()
    unexplained = []
    for address, *chains in zip(addresses, ours, theirs, short):

        def covers(symbol):
            return any(address in each for each in ranges[symbol])

        for depth, (our, their, source) in enumerate(zip(*chains)):
            their_name = readable[their.function]
            reasons = ["frames"]
            if our.line != their.line:
                reasons.append(None)
            if our.file != their.file:
                reasons.append(explain_file(our.file, their.file))
            if our.function != their_name:
                reasons.append(
                    explain_name(our.function, their_name, depth > 0, source.function, covers)
                )
            classes.update(reasons)
            if None in reasons:
                unexplained.append((hex(address), our, their))

    for reason, count in classes.most_common():
        print(f"{count:6} {reason}")
    assert unexplained == []
