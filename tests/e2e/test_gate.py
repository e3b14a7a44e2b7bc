"""Adding up files, noise, and --fail-above."""

import gzip
import json

import pytest

from harness import CAIRN, Profile, run, running, total
from history_format import SECOND, Sample, Task, wait
from pprof_format import Message
from stores import NOON, as_json, code, counts, write_store

APP = Task(10, "app")


@pytest.fixture
def folded(tmp_path):
    def write(**functions):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.folded"
        path.write_text("".join(f"app;main;{name} {count}\n" for name, count in functions.items()))
        return path

    return write


@pytest.fixture
def pprof(tmp_path):
    def write(samples, *options, seconds=60):
        store = tmp_path / f"store{len(list(tmp_path.iterdir()))}"
        store.mkdir()
        run(
            CAIRN, "query", *write_store(store, samples, seconds), *options, "-o", store / "p.pb.gz"
        )
        return store / "p.pb.gz"

    return write


def gate(new, baselines, threshold="10%", *options):
    words = [word for path in baselines for word in ("--baseline", path)]
    return run(CAIRN, "report", new, *words, "--fail-above", threshold, *options, check=False)


@pytest.mark.parametrize(
    "after, status, named",
    [
        (dict(parse=50003, emit=49997), 0, []),
        (dict(parse=60001, emit=49999), 0, []),  # Exactly 10% is not more than 10%.
        (dict(parse=56001, emit=55999), 3, ["+12.0%  the total, from 100000 to 112000 samples"]),
        (dict(parse=65001, emit=34999), 3, ["+15.0%  parse itself, from 50001 to 65001 samples"]),
        (
            dict(parse=39001, emit=49999, log=11000),
            3,
            ["+11.0%  log itself, from 0 to 11000 samples"],
        ),
        (dict(parse=11, emit=7), 0, []),
    ],
)
def test_the_gate_fails_on_the_total_or_one_function(folded, after, status, named):
    result = gate(folded(**after), [folded(parse=50001, emit=49999)])
    verdict, *reasons = result.stderr[result.stderr.index("cairn: check") :].splitlines()

    assert result.returncode == status and result.stdout
    assert verdict.startswith("cairn: check failed" if status else "cairn: check passed")
    assert reasons == [f"cairn:   {line}" for line in named]


def test_a_growth_within_the_noise_passes_and_says_so(folded):
    result = gate(folded(parse=26), [folded(parse=20)], "10")
    assert result.returncode == 0
    assert "so it does not count" in result.stderr and "would pass too" in result.stderr


def test_an_empty_side_is_no_pass(folded):
    for new, old in (folded(), folded(parse=9)), (folded(parse=9), folded()):
        result = gate(new, [old])
        assert result.returncode == 1 and "cannot judge" in result.stderr


def test_the_noise_of_several_runs_is_their_spread(folded):
    new = folded(parse=130001, emit=50001)
    steady = [folded(parse=count, emit=50001) for count in (99901, 100001, 100101)]
    unsteady = [folded(parse=count, emit=50001) for count in (80001, 100001, 120001)]

    assert gate(new, steady).returncode == 3
    result = gate(new, unsteady, "10%", "--format", "json")
    table = json.loads(result.stdout)
    parse = next(row for row in table["self_changes"] if row["name"] == "parse")
    assert result.returncode == 0 and table["check"]["passes"] and table["baseline_runs"] == 3
    assert parse["baseline"] == pytest.approx(100001) and parse["within_noise"]
    assert parse["noise"] == pytest.approx(3 * 20000 * (1 + 1 / 3) ** 0.5)
    assert [growth["name"] for growth in table["check"]["growths"]] == [None, "parse"]
    # One function's spread must not hide a change in another.
    assert (
        "emit itself"
        in gate(folded(parse=100001, emit=70001), unsteady).stderr.split("check failed")[1]
    )


def test_the_files_of_a_glob_are_all_runs_of_the_baseline(folded):
    new, old = folded(parse=15001), [folded(parse=count) for count in (9901, 10001, 10101)]
    table = as_json("report", new, "--baseline", *old)
    assert (table["baseline_runs"], table["total"]["new"]) == (3, 15001)

    for words in ["--baseline", *old, new], [new, "--baseline", old[0], "--threads", old[1]]:
        result = run(CAIRN, "report", *words, check=False)
        assert result.returncode == 2 and "could belong to either side" in result.stderr
    assert as_json("report", "--baseline", old[0], new)["total"]["new"] == 15001


@pytest.mark.parametrize("failed", [{}, dict(parse=1)])
def test_a_run_that_failed_does_not_switch_the_gate_off(folded, failed):
    stray = folded(**failed)
    result = gate(folded(parse=15001), [folded(parse=9901), stray, folded(parse=10001)])
    assert result.returncode == 1 and f"'{stray}' has less than a third" in result.stderr


def test_a_run_that_was_cut_short_is_no_pass(bpf, shares, tmp_path):
    run(CAIRN, "record", "-F", 999, "-o", tmp_path / "whole.pb.gz", "--", shares, 1)
    with running(shares, 10000) as endless:
        run(CAIRN, "record", "-F", 999, "-d", 0.2, "-o", tmp_path / "cut.pb.gz", "-p", endless.pid)

    result = gate(tmp_path / "cut.pb.gz", [tmp_path / "whole.pb.gz"])
    assert result.returncode == 1 and "against a part of one" in result.stderr


def test_steady_waits_show_a_small_change(pprof):
    def slept(seconds):
        return pprof([wait(NOON + 30, APP, [code("nap")], seconds)], "--mode", "off-cpu")

    assert gate(slept(0.7), [slept(0.5), slept(0.501), slept(0.499)]).returncode == 3


def test_a_scripts_function_is_judged_with_its_native_callees(folded):
    old = folded(**{"small (a.py)_[j];sort": 1001, "large (a.py)_[j];sort": 9001})
    new = folded(**{"small (a.py)_[j];sort": 6001, "large (a.py)_[j];sort": 4001})
    result = gate(new, [old])
    assert result.returncode == 3 and "small (a.py)_[j] with its native callees" in result.stderr


def test_several_new_runs_are_compared_run_for_run(folded):
    old = folded(parse=10001)
    total = as_json("report", folded(parse=10001), folded(parse=10003), "--baseline", old)["total"]
    assert (total["baseline"], total["new"], total["within_noise"]) == (20002, 20004, True)


def heap_profile(path, **functions):
    """As Go writes one: estimates of bytes, from a sample in each 512 KiB."""
    strings = ["", "alloc_space", "bytes", "space", *functions]
    message = Message(string_table=strings, period=512 << 10)
    message.sample_type.add(type=1, unit=2)
    message.period_type.type, message.period_type.unit = 3, 2
    for number, size in enumerate(functions.values(), 1):
        message.function.add(id=number, name=3 + number)
        message.location.add(id=number).line.add(function_id=number)
        message.sample.add(location_id=[number], value=[size])
    path.write_bytes(gzip.compress(message.SerializeToString()))
    return path


def noisy(new, old):
    rows = as_json("report", new, "--baseline", old)["self_changes"]
    return {row["name"]: row["within_noise"] for row in rows}


def test_noise_is_marked_for_bytes(tmp_path):
    old = heap_profile(tmp_path / "old", small=1048601, large=100 << 20)
    new = heap_profile(tmp_path / "new", small=2097211, large=200 << 20)
    assert noisy(new, old) == dict(small=True, large=False)


def test_noise_is_marked_for_times(pprof, folded):
    def waits(brief, long):
        samples = [
            wait(NOON + 30, APP, [code("brief")], brief),
            wait(NOON + 30, APP, [code("long")], long),
        ]
        return pprof(samples, "--mode", "off-cpu")

    assert noisy(waits(0.04, 4), waits(0.02, 2)) == dict(brief=True, long=False)
    period = 10101010
    old = folded(small=2 * period, large=101 * period, rest=7 * period)
    new = folded(small=5 * period, large=203 * period, rest=7 * period)
    assert noisy(new, old) == dict(small=True, large=False, rest=True)
    assert f"multiples of {period}" in run(CAIRN, "report", new, "--baseline", old).stderr


def test_query_has_the_gate_too(tmp_path):
    samples = [
        Sample(NOON + second, APP, ["main"], n, n * SECOND // 1000)
        for second, n in ((0, 500), (1, 900))
    ]
    store = write_store(tmp_path, samples)[:2]
    ranges = ["--since", f"@{NOON + 1}", "--until", f"@{NOON + 2}", "--baseline-since", f"@{NOON}"]

    for threshold, status in ("50%", 3), ("90%", 0):
        result = run(CAIRN, "query", *store, *ranges, "--fail-above", threshold, check=False)
        assert result.returncode == status, result.stderr


def test_files_add_up(folded):
    result = run(CAIRN, "report", folded(parse=3, emit=1), "-", input="app;main;parse 4\n")
    assert result.stdout == "app;main;emit 1\napp;main;parse 7\n"


def test_files_of_different_rates_add_up_by_time(pprof, tmp_path):
    slow = pprof([Sample(NOON, APP, ["slow"], 10, SECOND)])
    fast = pprof([Sample(NOON, APP, ["fast"], 100, SECOND)], seconds=30)
    run(CAIRN, "report", slow, fast, "-o", tmp_path / "sum.pb.gz")

    for table in as_json("report", slow, fast), as_json("report", tmp_path / "sum.pb.gz"):
        assert counts(table["rows"]) == [("fast", 100, 100), ("slow", 100, 100)]
        assert table["duration_ms"] == 90000


def test_scaling_to_one_rate_loses_nothing_to_rounding(pprof):
    slow = pprof([Sample(NOON, APP, [f"f{n}"], 1, SECOND // 700) for n in range(700)])
    fast = pprof([Sample(NOON, APP, ["fast"], 1000, SECOND)])
    assert total(Profile(run(CAIRN, "report", slow, fast).stdout).stacks) == 2000


def test_files_that_measure_different_things_do_not_add_up(pprof, folded):
    cpu = pprof([Sample(NOON, APP, ["main"])])
    waits = pprof([wait(NOON + 1, APP, ["main"], 0.1)], "--mode", "off-cpu")

    for other, cause in (waits, "only profiles of one mode"), (folded(parse=1), "into folded text"):
        result = run(CAIRN, "report", cpu, other, check=False)
        assert result.returncode == 1 and cause in result.stderr and not result.stdout
