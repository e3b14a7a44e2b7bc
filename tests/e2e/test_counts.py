"""Samples are in proportion to CPU time."""

import math
import re

from driving import of_process
from harness import LIBC_START, build, total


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
