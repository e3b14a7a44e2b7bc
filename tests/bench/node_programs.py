"""The JavaScript programs of the benchmarks.

Each takes options for Node, and yields its process ID and a function that makes it work for some
seconds.
"""

import contextlib
import os

from driving import driven
from nodes import SOURCES, node
from shop_load import shop_load

TYPESCRIPT = "/usr/share/nodejs/typescript/lib/typescript.js"


@contextlib.contextmanager
def started(name, *arguments, options):
    with driven(*node().command(*options, SOURCES / "bench" / name, *arguments)) as app:
        yield app
        app.end()


@contextlib.contextmanager
def server(directory, *options):
    """It gets a CPU to itself: --cpu-prof also counts the time in which a client has taken it."""
    cpus = os.sched_getaffinity(0)
    with started("shop.js", options=options) as app:
        os.sched_setaffinity(app.pid, {min(cpus)})
        os.sched_setaffinity(0, cpus - {min(cpus)} or cpus)
        yield app.pid, shop_load(app)
        os.sched_setaffinity(0, cpus)


@contextlib.contextmanager
def tsc(directory, *options):
    """The TypeScript compiler compiles the scripts of cairn's own page, over and over."""
    page = sorted((SOURCES.parents[2] / "output/html").glob("*.js"))
    with started("compiles.js", TYPESCRIPT, *page, options=options) as app:
        yield app.pid, app.tell
