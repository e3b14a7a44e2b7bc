"""`status --check` exits 3 for each way in which the daemon can fail at its job."""

import contextlib
import errno
import fcntl
import json
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import CAIRN, run
from history_format import Sample, Span, Task, make_block, write_segment

HOUR = 3600


def check(store, *arguments):
    return run(CAIRN, "status", "--check", "--store", store, *arguments, check=False)


@contextlib.contextmanager
def acting_as_daemon(store, blocks=((4, 1000, 0),), started=HOUR, stored=0, **state):
    """Holds the daemon's lock. Times are seconds ago; a block is a time, samples and losses."""
    now = int(time.time())
    for number, (age, samples, lost) in enumerate(blocks, 1):
        rows = [Sample(now - age, Task(1, "a", "a"), ["f"], samples)] if samples else []
        write_segment(store, number, [make_block([Span((now - age) * 1000, 4000, lost)], rows)])
    times = {"started_ms": (now - started) * 1000, "stored_ms": (now - stored) * 1000}
    with open(store / "status.json", "w") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        json.dump({"pid": 1, "rate_hz": 19, **times, **state}, file)
        file.flush()
        yield


def assert_fails(store, cause, phrase):
    text, data, metrics = (check(store, "--format", f) for f in ("text", "json", "prometheus"))
    for result in text, data, metrics:
        assert result.returncode == 3 and result.stderr.count("\n") == 1
        assert f"not healthy: {cause}: " in result.stderr and phrase in result.stderr

    verdict = json.loads(data.stdout)["check"]
    families = {family.name: family for family in text_string_to_metric_families(metrics.stdout)}
    failed = [s.labels["cause"] for s in families["cairn_check_failed"].samples if s.value]
    assert f"Check:    failed: {cause}\n" in text.stdout and failed == [cause]
    assert (verdict["passed"], verdict["cause"]) == (False, cause) and phrase in verdict["reason"]


@pytest.mark.parametrize(
    "daemon_is, cause, phrase",
    [
        ({"write_errno": errno.ENOSPC}, "paused", "No space left"),
        ({"write_errno": errno.EROFS}, "paused", "Read-only"),
        ({"stored": 40}, "stalled", "nothing has been stored"),
        ({"stored": -HOUR}, "stalled", "nothing has been stored"),
        ({"blocks": [(8, 500, 0), (4, 400, 100)]}, "losing", "100 samples of the last minute"),
        ({"blocks": [(4, 0, 100)], "started": 10}, "losing", "100.0%"),
        ({"blocks": [(HOUR, 1000, 0)]}, "unreadable", "can be read back"),
    ],
)
def test_each_cause_fails_the_check_but_not_plain_status(tmp_path, daemon_is, cause, phrase):
    with acting_as_daemon(tmp_path, **daemon_is):
        assert_fails(tmp_path, cause, phrase)
        assert "Check" not in run(CAIRN, "status", "--store", tmp_path).stdout


def test_damaged_history_fails_the_check(tmp_path):
    with acting_as_daemon(tmp_path):
        (segment,) = tmp_path.glob("*.zst")
        segment.write_bytes(segment.read_bytes()[:-4] + b"oops")
        assert_fails(tmp_path, "unreadable", "check the disk")


@pytest.mark.parametrize(
    "daemon_is",
    [
        {"blocks": [(120, 10, 5000), (4, 1000, 0)], "lost_in_ring": 5000, "worker_restarts": 3},
        {"blocks": [(20, 10, 5000), (4, 1000, 0)], "started": 10},
        {"blocks": [(-HOUR, 10, 5000), (4, 1000, 0)]},
        {"blocks": [(4, 10000, 100)]},
        {"blocks": [(4, 10, 10)]},
        {"blocks": [(4, 0, 0)]},
        {"blocks": [], "started": 0},
    ],
    ids=[
        "lost long ago",
        "lost before a restart",
        "lost before the clock was set back",
        "a small share",
        "a few",
        "idle",
        "just begun",
    ],
)
def test_what_needs_nobody_to_act_passes(tmp_path, daemon_is):
    with acting_as_daemon(tmp_path, **daemon_is):
        result = check(tmp_path, "--format", "json")

    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout)["check"] == {"passed": True, "cause": None, "reason": None}


def test_a_store_that_is_absent_fails_but_one_that_is_wrong_cannot_be_checked(tmp_path):
    assert_fails(tmp_path / "absent", "stopped", "there is no history in")
    assert check("/dev/null").returncode == 1


def test_a_real_daemon_passes_until_it_stops(daemon):
    with daemon.running():
        daemon.reload()
        result = check(daemon.store)
        assert result.returncode == 0 and "Check:    passed\n" in result.stdout, result.stderr
    assert_fails(daemon.store, "stopped", "systemctl start cairn")
