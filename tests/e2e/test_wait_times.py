"""A wait's time lies where the thread spent it, and not where the wait ended."""

import pytest

from harness import CAIRN, run, total
from history_format import (
    INCOMPLETE,
    MARK,
    SECOND,
    Frame,
    Sample,
    Span,
    Task,
    make_block,
    wait,
    write_segment,
)
from pprof_format import Pprof, moments
from service import query
from stores import NOON, as_json, write_store

APP = Task(10, "app")


@pytest.fixture
def store(tmp_path):
    """Two threads sleep until 12:10:00.5, for 500 s and for 200 s. Its own segment has the end."""
    work = [Sample(NOON + 5, APP, ["work"], 19, SECOND)]
    sleeps = [wait(NOON + 600, APP, ["sleep"], 700, count=2, longest=500)]
    write_segment(tmp_path, 1, [make_block([Span(NOON * 1000, 590000)], work)])
    write_segment(tmp_path, 2, [make_block([Span((NOON + 590) * 1000, 20000)], sleeps, 2)])
    return tmp_path


def between(since, until):
    return ["--mode", "wall", "--since", f"@{NOON + since}", "--until", f"@{NOON + until}"]


@pytest.mark.parametrize(
    "since, until, seconds",
    [
        (0, 610, 700),
        (0, 100, 0),
        (0, 110, 9.5),
        (200, 260, 60),
        (450, 460, 20),
        (600, 610, 1),
        (601, 610, 0),
    ],
)
def test_a_range_has_the_part_of_a_wait_that_lies_in_it(store, since, until, seconds):
    slept_us = total(query(store, *between(since, until)).through("sleep"))
    assert slept_us == pytest.approx(seconds * 1e6, abs=3)


def test_a_timeline_shows_how_many_threads_slept(store):
    timeline = as_json("query", "--store", store, *between(0, 600), "--timeline")
    threads = [round(interval["cores"], 2) for interval in timeline["intervals"]]
    assert threads == [0.1] + [0] * 9 + [0.95] + [1] * 29 + [1.95] + [2] * 19


def test_waits_that_are_cut_still_count_once_each(store, tmp_path):
    run(CAIRN, "query", "--store", store, *between(300, 500), "-o", tmp_path / "cut.pb.gz")
    (row,) = as_json("report", tmp_path / "cut.pb.gz")["waits"]
    assert (row["count"], row["longest_ns"]) == (2, 500 * SECOND)
    assert row["total_ns"] == pytest.approx(299.5 * SECOND, abs=5000)


def test_no_thread_has_more_time_in_a_tick_than_the_tick_is_long(bpf, tmp_path):
    path = tmp_path / "sleep.pb.gz"
    run(CAIRN, "record", "--mode", "wall", "-o", path, "--", "sleep", 0.85)
    again = tmp_path / "again.pb.gz"
    run(CAIRN, "report", path, "-o", again)

    for file in path, again:
        tick_ms, by_tick = moments(file.read_bytes(), "blocked")
        asleep_us = [by_tick[tick] for tick in sorted(by_tick)]
        # A short wait that is sampled weighs 1 ms, although it took less.
        assert tick_ms == 100 and max(asleep_us) < 101020
        assert sum(abs(us - 100000) < 20 for us in asleep_us) >= 7


def test_pprof_has_the_counts_and_the_longest_for_other_tools(store, tmp_path):
    path = tmp_path / "wall.pb.gz"
    run(CAIRN, "query", "--store", store, *between(0, 610), "-o", path)
    profile = Pprof(path.read_bytes())

    assert profile.types == ["wall/microseconds", "waits/count", "cpu_samples/count"]
    assert {
        (s.values, s.labels["state"], s.labels.get("longest_wait")) for s in profile.samples
    } == {
        ((1_000_000, 0, 19), "running", None),
        ((700_000_000, 2, 0), "blocked", 500 * SECOND),
    }
    assert "Type: wall" in run("go", "tool", "pprof", "-top", path).stdout


def test_the_share_of_incomplete_stacks_is_of_time(tmp_path):
    cut = wait(NOON + 30, APP, [Frame("[incomplete: no data]", MARK, "", 0, "", "")], 9)
    samples = [cut._replace(verdict=INCOMPLETE), wait(NOON + 30, APP, ["main"], 1, count=999)]
    command = ["query", *write_store(tmp_path, samples), "--mode", "off-cpu"]
    log = run(CAIRN, *command, "-o", tmp_path / "saved.pb.gz").stderr

    assert "stacks: 10.0% exact" in log and " 90.0% incomplete, no data" in log
    assert "90.0% are marked incomplete" in run(CAIRN, "report", tmp_path / "saved.pb.gz").stderr
