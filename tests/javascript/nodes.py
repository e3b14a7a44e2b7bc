"""The Node that the tests profile."""

import functools
import os
import pathlib
import struct

from harness import FIXTURES, run

# `make test-nodes` sets it to each version in turn.
NODE = os.environ.get("CAIRN_TEST_NODE") or "/usr"
SOURCES = FIXTURES / "javascript"
SHT_SYMTAB = 2


def section_types(path):
    """In a guest, readelf runs on the host, which does not see the guest's own files."""
    with open(path, "rb") as file:
        offset, count = struct.unpack("40xQ12xH2x", file.read(64))
        file.seek(offset)
        return [kind for (kind,) in struct.iter_unpack("4xI56x", file.read(64 * count))]


class Node:
    def __init__(self, prefix):
        prefix = pathlib.Path(prefix).resolve()
        self.program = prefix / "bin/node"
        # An unpacked Debian package does not find its library by itself.
        self.launcher = ["env", f"LD_LIBRARY_PATH={prefix}/lib"] * (prefix.name == "debian")
        self.version = int(self.evaluate("parseInt(process.versions.node)"))
        self.has_maglev = self.evaluate("process.config.variables.v8_enable_maglev") == "1"
        self.name = f"{self.version} ({prefix.name})".replace(f" ({self.version})", "")
        libraries = self.evaluate("process.report.getReport().sharedObjects.join('\\n')").split()
        # The file that holds V8.
        self.binary = next(
            (pathlib.Path(path) for path in libraries if "/libnode." in path), self.program
        )
        self.is_stripped = SHT_SYMTAB not in section_types(self.binary)

    def command(self, *arguments):
        return [*self.launcher, self.program, *arguments]

    def evaluate(self, expression):
        return run(*self.command("--print", expression)).stdout.strip()


@functools.cache
def node(prefix=NODE):
    return Node(prefix)
