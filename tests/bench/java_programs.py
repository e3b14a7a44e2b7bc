"""The Java programs of the benchmarks.

Each yields the JVM's process ID, and a function that makes it work for some seconds.
"""

import contextlib
import sys
import time
import zipfile

from driving import driven
from jdks import SOURCES, jdk
from shop_load import shop_load
from trial import Graph


def command(directory, name, *arguments):
    options = jdk().build(directory, SOURCES / f"{name}.java")
    return [jdk().java, *options, "-Xmx1g", f"fixture.{name}", *arguments]


@contextlib.contextmanager
def graph(directory):
    """The oracle's call graph."""

    def work(seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            app.tell("work")

    with driven(*Graph(jdk(), "bench", False, directory).command()) as app:
        yield app.pid, work


@contextlib.contextmanager
def server(directory):
    with driven(*command(directory, "Shop")) as app:
        yield app.pid, shop_load(app)


@contextlib.contextmanager
def javac(directory):
    """It compiles java.util and the packages below that, from the JDK's own sources."""
    archives = [jdk().home / place / "src.zip" for place in ("lib", ".")]
    if not (archive := next((path for path in archives if path.exists()), None)):
        sys.exit(f"{jdk().home} has no src.zip; set CAIRN_TEST_JDK to a JDK that has")
    module = "java.base/" if jdk().version > 8 else ""
    with zipfile.ZipFile(archive) as sources:
        names = [name for name in sources.namelist() if name.startswith(f"{module}java/util/")]
        paths = [sources.extract(name, directory) for name in names if name.endswith(".java")]
    (directory / "out").mkdir()
    options = ["-nowarn", "-proc:none", "-XDignore.symbol.file", "-d", directory / "out"]
    if module:
        options += ["--patch-module", f"java.base={directory / module}"]

    with driven(*command(directory, "Compiles", *options, *paths)) as app:
        yield app.pid, app.tell
