"""The daemon rolls up the history that it finds, and no query's answer changes for that."""

import os
import pathlib
import random
import re
import shutil
import signal
import time

from harness import CAIRN, run, wait_until
from history_format import SECOND, Sample, Span, Task, make_block, wait, write_segment

HOUR = 3600
TASKS = [
    Task(10 + number, name, f"worker-{number}", "", f"/{name}.service", f"{name}.service")
    for number, name in enumerate(["web", "web", "db"])
]


def write_hours(store, hours):
    """Segments of 20 minutes around the first hours of the day before yesterday, in UTC."""
    midnight = int(time.time()) // 86400 * 86400 - 2 * 86400
    chance = random.Random(1)
    store.mkdir()
    for number, start in enumerate(range(midnight - 500, midnight + hours * HOUR, 1200), 1):
        samples = []
        for second in sorted(chance.sample(range(start, start + 1200), 40)):
            task, frames = chance.choice(TASKS), ["main", *chance.sample("abcdef", 3)]
            # Counts are alike, so that writers have many ties to settle.
            samples.append(Sample(second, task, frames, 1900, 100 * SECOND))
            samples.append(wait(second, task, frames, chance.choice([0.1, 7, 900])))
        spans = [Span(start * 1000, 1200_000, lost=number % 2)]
        write_segment(store, number, [make_block(spans, samples, version=2)])
    return midnight


def rollups(store):
    return {path.name for path in store.iterdir() if path.suffix in (".totals", ".stacks")}


def answers(store, midnight):
    since, until = f"@{midnight - 77}", f"@{midnight + 6 * HOUR + 200}"
    found = []
    for options in [
        [],
        ["--format", "text", "--threads", "--unit", "web"],
        ["--mode", "wall", "--group-by", "pid"],
        ["--mode", "off-cpu", "--format", "json"],
        ["--tree", "--callers", "^a$", "--limit", "50"],
        ["--format", "svg"],
        ["--format", "html"],
        ["--format", "pprof", "--mode", "wall"],
        ["--timeline"],
        ["--timeline", "--mode", "off-cpu", "--focus", "^a$", "--ignore", "^b$"],
        ["--comm", "wbe"],
    ]:
        query = ["query", "--store", store, "--since", since, "--until", until, *options]
        result = run(CAIRN, *query, errors="surrogateescape")
        found.append((result.stdout, result.stderr))
    return found


def test_the_daemon_rolls_up_old_history_and_mends_its_rollups(daemon, tmp_path):
    midnight = write_hours(daemon.store, 7)
    segments = {path: path.read_bytes() for path in daemon.store.iterdir()}
    plain = answers(daemon.store, midnight)
    assert plain[0][0] and plain[0][0] != plain[2][0]
    longest = daemon.store / f"{midnight}-{midnight + 6 * HOUR}-21600.stacks"
    totals = daemon.store / f"{midnight}-{midnight + HOUR}-60.totals"

    with daemon.running():
        daemon.reload()
        wait_until(longest.exists)
        assert answers(daemon.store, midnight) == plain
        on_disk = sum(path.stat().st_blocks * 512 for path in daemon.store.glob("*-*-*"))
        assert daemon.status()["disk_bytes"] >= on_disk
    assert {path: path.read_bytes() for path in segments} == segments
    assert answers(shutil.copytree(daemon.store, tmp_path / "copy"), midnight) == plain

    made, whole = rollups(daemon.store), longest.read_bytes()
    totals.unlink()
    longest.write_bytes(whole[:-9] + bytes(9))
    assert answers(daemon.store, midnight) == plain
    with daemon.running():
        daemon.reload()
        wait_until(lambda: not longest.read_bytes().endswith(bytes(9)))
    assert rollups(daemon.store) >= made
    assert answers(daemon.store, midnight) == plain


def test_status_says_how_many_days_the_limit_holds(daemon):
    write_hours(daemon.store, 2)
    # Seven segments of 20 minutes and ten rollups take a block of the disk each: 175 a day.
    # An eighth of the limit is kept for the open segment.
    block = next(daemon.store.iterdir()).stat().st_blocks * 512
    daemon.configure(f"max_size = {80 * block // 1024}K", "max_age = 30d")
    with daemon.running():
        daemon.reload()
        wait_until(lambda: len(rollups(daemon.store)) == 10)
        text = run(CAIRN, "status", "--store", daemon.store).stdout
        state = daemon.status()
    assert round(state["capacity_days"], 2) == 0.4
    assert (state["rollup_bytes"], round(state["rollup_share"], 2)) == (10 * block, 0.86)
    assert re.search(
        r"Room: .* about 0\.4 days \(9 h \d+ min\); to keep 30 d, raise max_size", text
    )
    assert re.search(r"Rollups: .* they make 86% of the history quick to query\n", text), text


def test_status_says_where_to_learn_why_hours_have_no_rollups(tmp_path):
    store = tmp_path / "store"
    midnight = write_hours(store, 6)
    (store / f"{midnight}-{midnight + HOUR}-3600.stacks").write_bytes(bytes(100))
    text = run(CAIRN, "status", "--store", store).stdout
    assert "16% of the history quick to query; a running daemon makes the rest, or logs" in text


def test_rollups_give_way_to_samples_on_a_full_disk(daemon, tmp_path):
    midnight = write_hours(tmp_path / "old", 2)
    damaged = f"{midnight}-{midnight + HOUR}-3600.stacks"
    (tmp_path / "old" / damaged).write_bytes(bytes(65536))
    daemon.store.mkdir()
    script = 'mount -t tmpfs -o size=256k none "$0" && cp "$1"/* "$0" && shift && exec "$@"'
    mounting = ["unshare", "--mount", "sh", "-c", script, daemon.store, tmp_path / "old"]
    with daemon.running(prefix=mounting):
        daemon.store = store = pathlib.Path(f"/proc/{daemon.process.pid}/root{daemon.store}")
        daemon.reload()
        wait_until(lambda: "would leave less than 256 MiB free" in daemon.log)
        wait_until(lambda: not rollups(store))
        assert "Rollups:  none" in run(CAIRN, "status", "--store", store).stdout

        # The next block then starts a segment, and needs a page. This one keeps its own.
        with next(store.glob("*-open.zst")).open("rb") as segment:
            daemon.process.send_signal(signal.SIGSTOP)
            (store / damaged).write_bytes(bytes(65536))
            run("sh", "-c", f"cat /dev/zero > {store}/filler", check=False)
            os.unlink(segment.name)
            daemon.process.send_signal(signal.SIGCONT)
            daemon.reload()
            daemon.reload()
            assert not rollups(store) and daemon.status()["health"] == "ok"
        assert "No space left" not in daemon.log


def test_a_page_of_much_history_has_steps_of_an_hour(tmp_path):
    store = tmp_path / "store"
    midnight = write_hours(store, 2)
    options = ["--since", f"@{midnight}", "--until", f"@{midnight + 2 * HOUR}", "--format", "html"]
    assert "steps of" not in run(CAIRN, "query", "--store", store, *options).stderr
    os.truncate(min(store.iterdir()), 256 << 20)
    assert "steps of 3600 s" in run(CAIRN, "query", "--store", store, *options).stderr
