"""The page for --mode heap and for --wakers."""

import re

from harness import build
from heap_runs import EXACT, as_input

CONVOY = """\
db;main;locks;[blocked];[woken by holder];main;holds;unlock;futex_wake_[k] 700
db;main;locks;[blocked];[woken by a timer] 200
db;main;holds;[blocked];[woken by a device] 100
"""


def test_the_timeline_shows_the_bytes_that_are_live(record, show, tmp_path):
    steps = ["parent", "sleep 300", "child", "sleep 300", "drop 1", "sleep 300", "hoard 0"]
    program = build(tmp_path / "heap", "heap.c")
    options = [*EXACT, "--focus", "^in_", "-o", tmp_path / "heap.pb.gz"]
    record(*options, "--", program, input=as_input(*steps))
    page = show("report", tmp_path / "heap.pb.gz")
    levels = []
    for step in range(40):
        page.mouse(page.timeline_point((step + 0.5) / 40))
        for level in re.findall(r"heap: (.*) live", page.text("#tooltip")):
            levels += [level] * (levels[-1:] != [level])

    assert levels == ["100,032 bytes", "300,096 bytes", "200,064 bytes"]
    assert page.table()[0] == ["in_child", "100.0%", "100.0%"]


def test_many_bytes_are_also_given_in_mebibytes(report):
    page = report("app;main;malloc;[allocated] 52428800\n")

    assert page.text("#totals") == "52,428,800 bytes ≈ 50 MiB"


def test_a_waker_is_ranked_apart_and_takes_no_time_of_its_own(report):
    page = report(CONVOY)

    assert page.table()[:2] == [["locks", "90.0%", "90.0%"], ["holds", "10.0%", "10.0%"]]
    assert "It ended these waits" in page.hover("[woken by holder]")
    page.push("#listings :last-child")
    times = {row[0]: row[-1] for row in page.table()}
    assert (times["holds"], times["[woken by a timer]"]) == ("700 µs", "200 µs")
    assert "locks" not in times and "futex_wake" not in times
