"""Samples are in proportion to CPU time, and none goes missing unnoticed."""

import math
import re
import types

import pytest

import chains
from driving import assert_runs, driven, named, of_process, recording
from harness import LIBC_START, build, lost_by_cairn, total


def test_a_split_of_60_30_10_is_reported_within_sampling_error(record, tmp_path):
    # The program's own CPU clock reads low on a busy machine, so perf measures its time.
    timer = ["env", "LC_ALL=C", "perf", "stat", "--event", "task-clock", "--field-separator", ";"]
    profile = record("--", *timer, build(tmp_path / "shares", "shares.c"), 40)
    seconds = float(re.search(r"([\d.]+);msec;task-clock", profile.log)[1]) / 1000

    assert total(profile.stacks) == profile.stats["samples"]
    samples = total(of_process(profile, "shares"))
    assert abs(samples - seconds * 999) <= 0.03 * seconds * 999
    for name, share in (("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)):
        profile.assert_chain([*LIBC_START, "main", name])
        deviation = math.sqrt(samples * share * (1 - share))
        assert abs(total(profile.through(name)) - samples * share) <= 3 * deviation


def test_no_sample_is_lost_while_the_ring_has_room(record, tmp_path):
    """One try. Each burst fits in the ring, and cairn is stopped meanwhile, so no race decides."""
    bursts, burst_ms = 12, 100
    with driven(named(tmp_path / "app", "busy")) as app, recording(record, "-p", app.pid) as cairn:
        for _ in range(bursts):
            with cairn.stopped():
                app.tell(f"work {burst_ms}")
            cairn.catch_up()

    stats = cairn.profile.stats
    assert (lost_by_cairn(stats), stats["without_stack_bytes"], stats["worker_restarts"]) == (
        0,
        0,
        0,
    )
    assert total(cairn.profile.stacks) == stats["samples"]
    assert_runs(cairn.profile, "app", "busy", at_least=0.8 * bursts * burst_ms)


def test_the_tests_own_retries_and_losses_are_reported(monkeypatch, tmp_path):
    tries = iter([(0, 1), (11, 0), (10, 0)])

    def record(*arguments, **options):
        lost, bare = next(tries)
        stats = {"samples": 100, "lost": lost, "skipped": 0, "without_stack_bytes": bare}
        return types.SimpleNamespace(stats=stats)

    monkeypatch.setattr(chains, "Recorder", lambda directory: record)
    with pytest.warns(chains.FellBehind) as reports:
        chains.sample(tmp_path)

    assert [str(report.message) for report in reports] == [
        "try 1 of 4 is thrown away: 100 samples, 0 lost, 1 without stack bytes",
        "try 2 of 4 is thrown away: 100 samples, 11 lost, 0 without stack bytes",
        "try 3 of 4 is accepted: 100 samples, 10 lost, 0 without stack bytes",
    ]
