"""The JavaScript programs of the benchmarks.

Each takes options for Node, and yields its process ID and a function that makes it work for some
seconds.
"""

import contextlib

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
    with started("shop.js", options=options) as app:
        yield app.pid, shop_load(app)


@contextlib.contextmanager
def tsc(directory, *options):
    """The TypeScript compiler checks and compiles the scripts of cairn's own page, over and over."""
    page = sorted((SOURCES.parents[2] / "output/html").glob("*.js"))
    with started("compiles.js", TYPESCRIPT, *page, options=options) as app:
        yield app.pid, app.tell
