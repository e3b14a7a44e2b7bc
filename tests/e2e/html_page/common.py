"""Profiles and readings that several of the page's tests use."""

import calendar
import re

import pytest

from pprof_format import Message

STACKS = """\
app;main;parse;read;sys_read_[k] 100
app;main;parse;lex_[i] 200
app;main;render;read;sys_read_[k] 50
app;main;render;walk;walk;walk 400
app;main;render;script_[j] 150
app;[incomplete: no unwind data in libz.so];deflate 100
"""
NIGHT = calendar.timegm((2026, 12, 20, 3, 0, 0))
PHONE = (360, 640)

# For the tests of what browsers do each in their own way: input, layout, history and the clipboard.
in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


def write_wall_profile(path, nanoseconds):
    message = Message(
        string_table=["", "waits", "count", "wall", "nanoseconds", "nap", "[blocked]"]
    )
    message.sample_type.add(type=1, unit=2)
    message.sample_type.add(type=3, unit=4)
    for number in (1, 2):
        message.function.add(id=number, name=4 + number)
        message.location.add(id=number).line.add(function_id=number)
    message.sample.add(location_id=[2, 1], value=[1, nanoseconds])
    path.write_bytes(message.SerializeToString())
    return path


def write_jumpy_runs(directory):
    """Returns report's arguments. Two functions grow alike, but "jumpy" varied as much before."""
    counts = [(1500, 1500), (1000, 500), (1010, 1500), (990, 1000)]
    new, *runs = paths = [directory / f"{number}.folded" for number in range(len(counts))]
    for path, (steady, jumpy) in zip(paths, counts):
        path.write_text(f"app;steady {steady}\napp;jumpy {jumpy}\n")
    return [new, *(word for path in runs for word in ("--baseline", path))]


def shares_of(page):
    return {path: round(box.share, 3) for path, box in page.boxes().items()}


def leaves(page):
    return {path.split(";")[-1] for path in page.boxes() if ";main;" in path}


def distance(a, b):
    return sum(abs(x - y) for x, y in zip(a, b))


def nearest_in_legend(page, colour):
    entries = page.evaluate(
        "return Array.from(legend.children, (li) => [li.innerText, li.firstChild.style.background])"
    )
    legend = {name: [int(part) for part in re.findall(r"\d+", rgb)] for name, rgb in entries}
    return min(legend, key=lambda name: distance(legend[name], colour))


def pick_row(page, name, rows="#rows"):
    number = [row[0] for row in page.table(rows)].index(name) + 1
    page.push(f"{rows} tr:nth-child({number})")
