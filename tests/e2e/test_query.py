"""`query` and `status` on stores whose contents are known. None of this needs root."""

import calendar
import json
import os
import pty
import shutil

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import CAIRN, FIXTURES, run, total
from history_format import INCOMPLETE, SECOND, Sample, Span, Task, make_block, write_segment
from service import query, status

NIGHT = calendar.timegm((2026, 12, 20, 3, 0, 0))
ID = "4f1c" + "0" * 60
UNIT = "postgresql@15-main.service"
POSTGRES = Task(10, "postgres", "walwriter", "", f"/system.slice/pg.slice/{UNIT}", UNIT)
NGINX = Task(20, "nginx", "nginx", "", f"/system.slice/docker-{ID}.scope", "docker.scope", ID)
SHELL = Task(30, "a-very-long-nam", "t", "", "/user.slice")


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


def minute(number, lost=0, version=1):
    """postgres uses a core, nginx a half; in minute 12 the shell uses three more."""
    start, samples = NIGHT + 60 * number, []
    for second in range(start, start + 60):
        samples.append(Sample(second, POSTGRES, ["main", "write", "sys_write_[k]"], 20, SECOND))
        samples.append(Sample(second, NGINX, ["main", "serve"], 10, SECOND // 2))
        if number == 12:
            samples.append(Sample(second, SHELL, ["main"], 60, 3 * SECOND, verdict=INCOMPLETE))
    return make_block([Span(start * 1000, 60000, lost)], samples, version)


@pytest.fixture
def store(tmp_path):
    """03:00 to 03:30, without 03:20 to 03:25."""
    write_segment(tmp_path, 1, [minute(n) for n in range(10)])
    write_segment(tmp_path, 2, [minute(n, lost=7 * (n == 17)) for n in range(10, 20)])
    write_segment(tmp_path, 3, [minute(n) for n in range(25, 30)])
    return tmp_path


def between(since, until):
    return ["--since", f"2026-12-20 {since}", "--until", until]


def test_a_range_is_exact_to_the_second(store):
    profile = query(store, *between("03:09:58", "03:10:03"))

    assert profile.text == "nginx;main;serve 50\npostgres;main;write;sys_write_[k] 100\n"
    assert profile.log.startswith("cairn: 2026-12-20 03:09:58 to 03:10:03 UTC: 150 samples\n")
    assert "gap" not in profile.log and "lost" not in profile.log


@pytest.mark.parametrize(
    "arguments, processes",
    [
        (["--unit", "postgresql"], {"postgres"}),
        (["--unit", UNIT], {"postgres"}),
        (["--unit", "system.slice"], {"postgres", "nginx"}),
        (["--container", "4F1C"], {"nginx"}),
        (["--cgroup", "/sys/fs/cgroup/user.slice/"], {SHELL.process}),
        (["--cgroup", "system.slice"], {"postgres", "nginx"}),
        (["-p", "10,30"], {"postgres", SHELL.process}),
        (["--comm", "a-very-long-name-indeed"], {SHELL.process}),
        (["--unit", "system.slice", "--comm", "nginx"], {"nginx"}),
    ],
)
def test_filters(store, arguments, processes):
    profile = query(store, *between("03:10", "03:15"), *arguments)

    assert {stack.process for stack in profile.stacks} == processes


@pytest.mark.parametrize(
    "arguments, others",
    [
        (["--unit", "postgres"], f"{UNIT}, docker.scope"),
        (["--comm", "ngin"], "postgres, nginx"),
        (["--cgroup", "/system"], POSTGRES.cgroup),
        (["--container", "f1c"], f"[no container], {ID[:12]}"),
        (["-p", "1"], "10 (postgres), 20 (nginx)"),
        (["--container", "4f1c", "--comm", "ngin"], "nginx\n"),
        (["--unit", "postgresql", "--comm", "nginx"], "postgres\n"),
    ],
)
def test_a_filter_that_matches_nothing_lists_what_there_is(store, arguments, others):
    profile = query(store, *between("03:00", "03:01"), *arguments)

    assert profile.text == "" and f"it has: {others}" in profile.log


@pytest.mark.parametrize(
    "arguments, first, second",
    [
        (["--group-by", "unit"], "docker.scope;nginx", f"{UNIT};postgres"),
        (["--group-by", "pid"], "pid:20;nginx", "pid:10;postgres"),
        (["--group-by", "container"], f"container:{ID[:12]};nginx", "[no container];postgres"),
        (["--threads"], "nginx;nginx", "postgres;walwriter"),
    ],
)
def test_roots(store, arguments, first, second):
    profile = query(store, *between("03:00", "03:00:01"), "--no-kernel", *arguments)

    assert profile.text.splitlines() == sorted(
        [f"{first};main;serve 10", f"{second};main;write 20"]
    )


def test_gaps_and_losses_in_the_range_are_told(store):
    log = query(store, *between("03:15", "03:40")).log

    assert "nothing is stored for 2026-12-20 03:20:00 to 03:25:00 UTC (5 min)" in log
    assert "nothing is stored for 2026-12-20 03:30:00 to 03:40:00 UTC (10 min)" in log
    assert "7 samples of all processes were lost" in log


def test_an_empty_range_says_what_the_store_holds(store):
    profile = query(store)

    assert profile.text == ""
    assert "the store holds 2026-12-20 03:00:00 to 03:30:00 UTC" in profile.log


@pytest.mark.parametrize("filters", [[], ["--comm", "nginx"], ["--mode", "wall"]])
def test_a_range_inside_an_outage_is_a_gap(store, filters):
    log = query(store, *between("03:21", "03:23"), *filters).log

    assert "nothing is stored for 2026-12-20 03:21:00 to 03:23:00 UTC (2 min)" in log
    assert "what ran in it is unknown" in log and "waits = yes" not in log


def test_the_timeline_of_an_outage_has_no_data(store):
    text = run(CAIRN, "query", "--store", store, *between("03:21", "03:22"), "--timeline").stdout

    assert [line.split()[2:] for line in text.splitlines()[1:]] == [["-", "(no", "data)"]] * 60


def test_a_range_that_was_sampled_and_idle_is_no_gap(tmp_path):
    write_segment(tmp_path, 1, [make_block([Span(NIGHT * 1000, 60000)], [])])
    log = query(tmp_path, *between("03:00", "03:01")).log

    assert "0 samples" in log and "gap" not in log and "unknown" not in log


@pytest.mark.parametrize("kept_minutes", [0, 2])
def test_a_segment_that_lost_whole_blocks_is_a_gap(store, kept_minutes):
    (path,) = store.glob("0000000002-*")
    path.write_bytes(b"".join(minute(10 + n) for n in range(kept_minutes)))
    log = query(store, *between("03:14", "03:16")).log

    assert f"{path.name} has been emptied or cut short" in log
    assert "nothing is stored for 2026-12-20 03:14:00 to 03:16:00 UTC" in log


def test_brief_pauses_are_added_up(tmp_path):
    spans = [Span((NIGHT + second) * 1000, 970) for second in range(4)]
    write_segment(tmp_path, 1, [make_block(spans, [])])

    assert "paused briefly 3 times, for 90 ms in all" in query(tmp_path, "--since", "@0").log


def steady(first, end, late_ms=0, name="serve"):
    samples = [Sample(NIGHT + second, NGINX, [name], 10) for second in range(first, end)]
    return make_block([Span((NIGHT + first) * 1000 + late_ms, (end - first) * 1000)], samples)


@pytest.mark.parametrize("number", [1, 3])
@pytest.mark.parametrize(
    "copy",
    [
        pytest.param([steady(0, 30), steady(30, 60)], id="the same bytes"),
        pytest.param([steady(0, 60)], id="compacted"),
        pytest.param([steady(0, 4), steady(4, 8)], id="made while it was open"),
        pytest.param([steady(30, 60)], id="without its start"),
    ],
)
def test_a_copied_segment_counts_once(tmp_path, copy, number):
    write_segment(tmp_path, 2, [steady(0, 30), steady(30, 60)])
    path = write_segment(tmp_path, number, copy)
    for name in (path.name, f"{number:010}-open.zst"):
        path = path.rename(tmp_path / name)
        profile = query(tmp_path, "--since", "@0")

        assert profile.text == "nginx;serve 600\n" and "they count once" in profile.log


def test_a_copy_with_the_number_of_the_open_segment_hides_nothing(tmp_path):
    for number in (1, 2):
        write_segment(tmp_path, number, [steady(0, 30)])
    write_segment(tmp_path, 3, [steady(30, 60)]).rename(tmp_path / "0000000002-open.zst")

    assert query(tmp_path, "--since", "@0").text == "nginx;serve 600\n"


def test_a_segment_that_was_appended_to_itself_counts_once(tmp_path):
    write_segment(tmp_path, 1, [steady(0, 30), steady(30, 60)] * 2)
    profile = query(tmp_path, "--since", "@0")

    assert profile.text == "nginx;serve 600\n" and "they count once" in profile.log


@pytest.mark.parametrize(
    "again",
    [steady(20, 30, late_ms=7), steady(0, 10, name="other")],
    ids=["same stack", "same start"],
)
def test_time_that_the_clock_went_over_twice_counts_twice(tmp_path, again):
    write_segment(tmp_path, 1, [steady(0, 60)])
    write_segment(tmp_path, 2, [again])
    profile = query(tmp_path, "--since", "@0")

    assert total(profile.stacks) == 700 and "10 s of that time is stored twice" in profile.log


def test_only_the_segments_in_the_range_are_opened(store, tmp_path):
    trace = tmp_path / "trace"
    command = [CAIRN, "query", "--store", store, *between("03:10", "03:15")]
    run("strace", "-f", "-e", "trace=openat", "-o", trace, *command)

    assert [n for n in (1, 2, 3) if f'"{n:010}-' in trace.read_text()] == [2]


def test_the_timeline_shows_the_spike_and_the_gap(store):
    text = run(CAIRN, "query", "--store", store, "--since", "@0", "--timeline").stdout
    rows = {line.split()[1]: line.split()[2:] for line in text.splitlines()[1:]}

    assert len(rows) == 60
    assert rows["03:11:30"] == ["1.50", "#" * 10, "postgres", "(1.00)"]
    assert rows["03:12:00"] == ["4.50", "#" * 30, SHELL.process, "(3.00)"]
    assert rows["03:22:00"] == ["-", "(no", "data)"]


def test_a_change_of_rate_is_no_spike(tmp_path):
    def ten_seconds(start, rate, name):
        weight = rate * (SECOND // rate)
        samples = [Sample(start + n, NGINX, [name], rate, weight) for n in range(10)]
        return make_block([Span(start * 1000, 10000)], samples)

    write_segment(tmp_path, 1, [ten_seconds(NIGHT, 19, "a"), ten_seconds(NIGHT + 10, 99, "b")])
    profile = query(tmp_path, "--since", "@0")
    timeline = run(CAIRN, "query", "--store", tmp_path, "--since", "@0", "--timeline").stdout

    assert profile.text == "nginx;a 990\nnginx;b 990\n" and "scaled to 99 Hz" in profile.log
    assert [line.split()[2] for line in timeline.splitlines()[1:]] == ["1.00"] * 20


def test_a_terminal_gets_the_table(store):
    reader, terminal = pty.openpty()
    run(CAIRN, "query", "--store", store, *between("03:00", "03:01"), stdout=terminal)
    rows = [line.split() for line in os.read(reader, 4096).decode().splitlines()]

    assert ["1200", "66.7%", "postgres"] in rows
    assert ["600", "33.3%", "33.3%", "serve"] in rows and ["0", "0.0%", "100.0%", "main"] in rows


def flip(data, offset):
    return data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda block: flip(block, 3), id="signature"),
        pytest.param(lambda block: flip(block, 41), id="size"),
        pytest.param(lambda block: flip(block, 100), id="payload"),
        pytest.param(lambda block: bytes(len(block)), id="zeros"),
        pytest.param(lambda block: block[:30], id="torn header"),
        pytest.param(lambda block: block[:-20], id="torn payload"),
    ],
)
@pytest.mark.parametrize("position", [0, 1, 2])
def test_damage_costs_its_block_with_a_warning(tmp_path, damage, position):
    blocks = [minute(n) for n in range(3)]
    path = write_segment(tmp_path, 1, blocks)
    blocks[position] = damage(blocks[position])
    path.write_bytes(b"".join(blocks))
    profile = query(tmp_path, *between("03:00", "03:03"), "--comm", "nginx")

    assert profile.text == "nginx;main;serve 1200\n"
    assert f"{path.name}: skipped 1 torn or corrupt block\n" in profile.log
    assert f"nothing is stored for 2026-12-20 03:0{position}:00 to" in profile.log


def test_a_later_version_is_skipped_with_advice(tmp_path):
    write_segment(tmp_path, 1, [minute(0), minute(1, version=99)])
    profile = query(tmp_path, "--since", "@0", "--comm", "nginx")

    assert profile.text == "nginx;main;serve 600\n" and "upgrade cairn" in profile.log


def test_names_in_a_store_stay_text(tmp_path):
    task = Task(1, "a\033[2J\n;b 7", unit="\033]0;x\a")
    write_segment(tmp_path, 1, [make_block([Span(0, 1000)], [Sample(0, task, ["\udcff"])])])
    everything = ["--store", tmp_path, "--since", "@0"]

    assert query(tmp_path, "--since", "@0").text == "a?[2J?:b_7;? 1\n"
    for arguments in (["--timeline", "--group-by", "unit"], ["--format", "text"], ["--unit", "x"]):
        result = run(CAIRN, "query", *everything, *arguments)
        assert "?" in result.stdout + result.stderr and "\033" not in result.stdout + result.stderr


def test_the_version_1_store_reads_whole(tmp_path):
    fixture = FIXTURES / "store-v1"
    copy = shutil.copytree(fixture / "store", tmp_path / "store")

    for grouping in ("unit", "container", "pid"):
        profile = query(
            copy, "--since", "@0", "--until", "@4000000000", "--threads", "--group-by", grouping
        )
        assert profile.text == (fixture / f"by-{grouping}.expected").read_text()
        assert "warning" not in profile.log
    assert status(copy)["samples"] == json.loads((copy / "status.json").read_text())["samples"]


@pytest.mark.parametrize("mode", ["cpu", "off-cpu", "wall"])
def test_the_version_2_store_reads_whole(mode):
    fixture = FIXTURES / "store-v2"
    options = ["--since", "@0", "--until", "@4000000000", "--mode", mode, "--group-by", "unit"]
    profile = query(fixture / "store", *options)

    assert profile.text == (fixture / f"{mode}.expected").read_text()
    assert "warning" not in profile.log


@pytest.mark.parametrize("name", ["store-v5", "store-v6"])
def test_the_stores_of_versions_3_to_6_read_whole(tmp_path, name):
    fixture = FIXTURES / name
    profile = query(fixture / "store", "--since", "@0", "-o", tmp_path / "a.pb.gz")
    text = run(CAIRN, "report", tmp_path / "a.pb.gz", "--lines", "--group-by", "container").stdout

    assert text == (fixture / "lines.expected").read_text()
    assert "warning" not in profile.log


def test_status_of_a_store_with_no_daemon(store):
    text = run(CAIRN, "status", "--store", store).stdout
    metrics = run(CAIRN, "status", "--store", store, "--format", "prometheus").stdout
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
    }

    assert "stopped" in text and "2026-12-20 03:00:00 to 03:30:00 UTC (30 min)" in text
    assert values["cairn_health", "stopped"] == 1 and values["cairn_health", "ok"] == 0
    assert values["cairn_history_oldest_timestamp_seconds",] == NIGHT
    assert values["cairn_history_bytes",] == status(store)["disk_bytes"] > 0


@pytest.mark.parametrize(
    "arguments, exit_status, phrase",
    [
        (["query", "--store", "absent"], 1, "no history in 'absent'"),
        (["status", "--store", "absent"], 1, "systemctl start cairn"),
        (["query", "--store", "/dev/null"], 1, "a store's directory"),
        (["query", "--since", "teatime"], 2, "'yesterday 23:50'"),
        (["query", "--since", "yesterday", "23:50"], 2, "needs quotes"),
        (["query", "--since", "1h", "--until", "2h"], 2, "--since must be before --until"),
        (["query", "--group-by", "command"], 2, "secrets"),
        (["status", "--format", "xml"], 2, "text, json or prometheus"),
    ],
)
def test_mistakes(tmp_path, arguments, exit_status, phrase):
    result = run(CAIRN, *arguments, check=False, cwd=tmp_path)

    assert result.returncode == exit_status
    assert phrase in result.stderr and result.stderr.count("\n") == 1
