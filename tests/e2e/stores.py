"""Small stores whose contents are known, and what `query` and `report` make of them."""

import calendar
import json

from harness import CAIRN, run
from history_format import NATIVE, Frame, Span, make_block, write_segment

NOON = calendar.timegm((2026, 12, 20, 12, 0, 0))


def code(name, binary="/srv/app", file="", line=0, kind=NATIVE, start_line=0):
    return Frame(name, kind, file, line, binary, "", start_line)


def write_store(store, samples, seconds=60, version=4):
    """Returns the options that query all of it."""
    write_segment(store, 1, [make_block([Span(NOON * 1000, seconds * 1000)], samples, version)])
    return ["--store", store, "--since", f"@{NOON}", "--until", f"@{NOON + seconds}"]


def as_json(*arguments, **options):
    return json.loads(run(CAIRN, *arguments, "--format", "json", **options).stdout)


def counts(rows):
    return [(row["name"], row["self"], row["total"]) for row in rows]
