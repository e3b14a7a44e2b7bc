"""Running the drivers that rules.mk builds, and the tools that they are compared with."""

import collections
import json
import os
import random
import subprocess
from pathlib import Path

BUILD = Path(os.environ.get("UNIT_BUILD", "build")).resolve()
DRIVERS = BUILD / "tests/unit/opinions"
FIXTURES = BUILD / "unit-fixtures"

Frame = collections.namedtuple("Frame", "function file line")


def run(*command, lines=(), **options):
    """Gives a command the lines to read, and returns those that it prints."""
    text = "".join(f"{line}\n" for line in lines)
    options.update(input=text, stdout=subprocess.PIPE, check=True, text=True)
    return subprocess.run(command, **options).stdout.splitlines()


def system_library(name, *flags):
    return Path(run("gcc", *flags, f"-print-file-name={name}")[0]).resolve()


def instructions(path, *options):
    """Yields the address, length and text of each instruction, according to objdump."""
    for line in run("objdump", "--disassemble", "--insn-width=16", *options, path):
        fields = line.split("\t")
        if len(fields) == 3:
            yield int(fields[0].rstrip(":"), 16), len(fields[1].split()), fields[2].strip()


def sample_addresses(path, count):
    every = [address for address, _, _ in instructions(path, "--section=.text")]
    return sorted(random.Random(1).sample(every, count))


def symbol_addresses(path):
    rows = map(str.split, run("nm", "--defined-only", path))
    return {row[2]: int(row[0], 16) for row in rows}


def make_frame(function, file, line):
    """Line 0 stands for no place at all, so its file does not count."""
    return Frame(function, os.path.normpath(file) if int(line) else "", int(line))


def ask_cairn(path, addresses):
    """Returns the frames of each address, outermost first."""
    chains = []
    for line in run(DRIVERS / "symbolize", path, lines=map(hex, addresses)):
        fields = line.split("\t")
        chains.append(list(map(make_frame, fields[0::3], fields[1::3], fields[2::3])))
    assert len(chains) == len(addresses)
    return chains


def ask_llvm(path, addresses, names):
    command = ["llvm-symbolizer", f"--obj={path}", "--output-style=JSON", "--no-demangle"]
    environment = {**os.environ, "DEBUGINFOD_URLS": ""}
    for line in run(*command, f"--functions={names}", lines=map(hex, addresses), env=environment):
        frames = reversed(json.loads(line)["Symbol"])
        yield [make_frame(each["FunctionName"], each["FileName"], each["Line"]) for each in frames]
