"""The Python that the tests profile, and the ways in which one can be built and run."""

import functools
import json
import os
import pathlib

from harness import build, run

# `make test-runtimes` sets it to each version in turn.
PYTHON = os.environ.get("CAIRN_TEST_PYTHON", "/usr/bin/python3")
VARIANTS = ["plain", "stripped", "linked", "dlopen", "perf", "jit"]

DESCRIBE = """
import json, sys, sysconfig
print(json.dumps([sys.version_info[:2], sys.base_prefix, sysconfig.get_config_vars()], default=str))
"""


def build_bridge(directory):
    return build(directory / "bridge.so", "python/bridge.c", "-shared", "-fPIC", "-pthread")


def has_symbols(path):
    return ".symtab" in run("readelf", "--sections", "--wide", path).stdout


class Interpreter:
    """A variant's method returns the command that stands for `python`, or None if there is none."""

    def __init__(self, path):
        self.path = pathlib.Path(path).resolve()
        version, self.home, self.config = json.loads(run(path, "-c", DESCRIBE).stdout)
        self.version = tuple(version)
        self.name = self.config["LDVERSION"]
        library = pathlib.Path(self.config["LIBDIR"], f"libpython{self.name}.so.1.0")
        self.library = library if library.exists() else None

    def function_name(self, qualified):
        """Code objects have no qualified name before 3.11."""
        return qualified if self.version >= (3, 11) else qualified.rsplit(".", 1)[-1]

    def command(self, variant, directory):
        return getattr(self, f"_{variant}")(directory)

    def copy_in(self, directory):
        """The command for copies of the program and its library."""
        return self._at_home(f"LD_LIBRARY_PATH={directory}", directory / self.path.name)

    def linked_with(self, source, directory):
        """The command for a program that is built with the library."""
        flags = ["-Wl,--no-as-needed", str(self.library), f"-Wl,-rpath,{self.library.parent}"]
        return self._at_home(build(directory / "linked", source, *flags))

    def _at_home(self, *words):
        return ["env", f"PYTHONHOME={self.home}", *words]

    def _plain(self, directory):
        return [self.path]

    def _stripped(self, directory):
        if not has_symbols(self.path):
            return None
        for path in filter(None, [self.path, self.library]):
            run("strip", "-o", directory / path.name, path)
        return self.copy_in(directory)

    def _linked(self, directory):
        return self.library and self.linked_with("python/embeds.c", directory)

    def _dlopen(self, directory):
        if not self.library:
            return None
        program = build(directory / "loads", "python/embeds.c")
        return self._at_home(f"LIBPYTHON={self.library}", program)

    def _perf(self, directory):
        return [self.path, "-X", "perf"] if self.config.get("PY_HAVE_PERF_TRAMPOLINE") else None

    def _jit(self, directory):
        # A build may be configured with the JIT and still leave it out, as free-threaded ones do.
        is_built = "--enable-experimental-jit" in self.config["CONFIG_ARGS"]
        if not is_built or self.config.get("Py_GIL_DISABLED"):
            return None
        return ["env", "PYTHON_JIT=1", self.path]


@functools.cache
def interpreter(path=PYTHON):
    return Interpreter(path)
