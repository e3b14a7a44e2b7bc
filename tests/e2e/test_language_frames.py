"""A language's frames in the history, in each format, and under --language-only."""

import re

import pytest

from harness import CAIRN, run
from history_format import LANGUAGE, Frame, Sample, Span, Task, make_block, script_frame
from history_format import write_segment
from pprof_format import Pprof
from service import query

MODULE = script_frame("<module>", "/srv/app.py", 30)
BUILD = script_frame("Report.build", "/srv/app.py", 12, 10)
UNKNOWN = Frame("[unknown]", LANGUAGE, "", 0, "/usr/bin/python3.11", "")
STACKS = [
    (["main", MODULE, BUILD], 1),
    (["main", MODULE, BUILD._replace(line=14), "sorted", "fault_[k]"], 2),
    (["main", MODULE, UNKNOWN], 4),
    (["main", "collect"], 8),
]
FOLDED = """\
py;main;<module> (app.py)_[j];Report.build (app.py)_[j] 1
py;main;<module> (app.py)_[j];Report.build (app.py)_[j];sorted;fault_[k] 2
py;main;<module> (app.py)_[j];[unknown]_[j] 4
py;main;collect 8
"""
LANGUAGE_ONLY = """\
py;<module> (app.py)_[j];Report.build (app.py)_[j] 3
py;<module> (app.py)_[j];[unknown]_[j] 4
py;main;collect 8
"""
TITLE = "Language function, with its native callees"


def write_store(store, stacks, version=5):
    samples = [Sample(0, Task(1, "py"), frames, count, count * 10**7) for frames, count in stacks]
    write_segment(store, 1, [make_block([Span(0, 1000)], samples, version)])
    return store


@pytest.fixture
def pprof(tmp_path):
    query(write_store(tmp_path, STACKS), "--since", "@0", "-o", tmp_path / "a.pb.gz")
    return tmp_path / "a.pb.gz"


@pytest.fixture
def report(tmp_path):
    def call(new, *arguments, baseline=None):
        (tmp_path / "new").write_text(new)
        (tmp_path / "old").write_text(baseline or "")
        arguments += ("--baseline", "old") if baseline else ()
        return run(CAIRN, "report", "new", *arguments, cwd=tmp_path)

    return call


def language_rows(table):
    section = table.partition(f"{TITLE}\n")[2].split("\n\n")[0]
    return [re.sub(" +", " ", line.strip()) for line in section.splitlines()]


def test_query_keeps_the_frames_apart(tmp_path):
    store = write_store(tmp_path, STACKS)

    assert query(store, "--since", "@0").text == FOLDED
    assert query(store, "--since", "@0", "--language-only").text == LANGUAGE_ONLY


@pytest.mark.parametrize("version", [1, 4])
def test_the_kind_is_damage_in_an_earlier_version(tmp_path, version):
    profile = query(write_store(tmp_path, STACKS, version), "--since", "@0")

    assert profile.text == "" and "skipped 1 torn or corrupt block" in profile.log


def test_pprof_keeps_the_kind_the_file_and_the_lines(pprof, tmp_path):
    run(CAIRN, "report", pprof, "-o", tmp_path / "again.pb.gz")
    again = Pprof((tmp_path / "again.pb.gz").read_bytes())

    assert run(CAIRN, "report", pprof).stdout == FOLDED
    assert "[language]/usr/bin/python3.11" in again.build_ids
    assert {(BUILD.name, "/srv/app.py", line, 10) for line in (12, 14)} < set(again.places)
    assert run(CAIRN, "report", pprof, "--lines", "--language-only").stdout == (
        "py;<module> (app.py:30)_[j];Report.build (app.py:12)_[j] 1\n"
        "py;<module> (app.py:30)_[j];Report.build (app.py:14)_[j] 2\n"
        "py;<module> (app.py:30)_[j];[unknown]_[j] 4\n"
        "py;main;collect 8\n"
    )


def test_go_tool_pprof_shows_whole_names(pprof):
    result = run("go", "tool", "pprof", "-top", "-sample_index=samples", pprof)

    assert result.stderr == ""
    assert re.search(r"^ +1 .* 3 +\S+ +Report\.build \(app\.py\)$", result.stdout, re.M)
    assert re.search(r"^ +0 .* 7 +\S+ +<module> \(app\.py\)$", result.stdout, re.M)


def test_names_stay_text(tmp_path):
    frame = script_frame("</svg>;\033[2J\n", "/srv/a;b\a.py", 3)
    outputs = [tmp_path / name for name in ("a.pb.gz", "a.svg", "a.txt")]
    options = [word for path in outputs for word in ("-o", path)]
    query(write_store(tmp_path, [([frame], 1)]), "--since", "@0", *options)

    assert (
        run(CAIRN, "report", outputs[0], "--lines").stdout == "py;</svg>:?[2J? (a:b?.py:3)_[j] 1\n"
    )
    assert outputs[1].read_text().count("</svg>") == 1
    assert language_rows(outputs[2].read_text()) == ["1 100.0% 100.0% </svg>:?[2J? (a:b?.py)_[j]"]


@pytest.mark.parametrize(
    "stack, options, kept",
    [
        ("p;main;f_[j];g_[i];h;i_[j];j;k_[k]", [], "p;f_[j];i_[j]"),
        ("p;[incomplete: x];a;f_[j];b_[k];[blocked]", [], "p;[incomplete: x];f_[j];[blocked]"),
        ("p;main;f_[j];a;[jit]_[j];b", [], "p;f_[j];[jit]_[j]"),
        ("p;main;[jit]_[j];a", [], "p;main;[jit]_[j];a"),
        ("p;main;a_[i];b_[k]", [], "p;main;a_[i];b_[k]"),
        ("p;main;f_[j];b_[k]", ["--no-kernel"], "p;f_[j]"),
        ("p;thread;main;f_[j]", ["--threads"], "p;thread;f_[j]"),
    ],
)
def test_what_language_only_keeps(report, stack, options, kept):
    assert report(f"{stack} 5\n", "--language-only", *options).stdout == f"{kept} 5\n"


def test_filters_see_the_native_frames(report):
    stack = "py;<module> (app.py)_[j];Report.build (app.py)_[j]"

    assert report(FOLDED, "--language-only", "--focus", "sorted").stdout == f"{stack} 2\n"
    assert f"{stack} 1\n" in report(FOLDED, "--language-only", "--ignore", "fault").stdout


@pytest.mark.parametrize("name", ["a.svg", "a.txt", "a.pb.gz"])
def test_each_format_takes_language_only(pprof, tmp_path, name):
    run(CAIRN, "report", pprof, "--language-only", "-o", tmp_path / name)

    if name == "a.pb.gz":
        assert run(CAIRN, "report", tmp_path / name).stdout == LANGUAGE_ONLY
    else:
        text = (tmp_path / name).read_text()
        assert "Report.build" in text and "sorted" not in text and TITLE not in text


def test_the_summary_says_that_its_advice_counts_hidden_frames(tmp_path):
    unnamed = Frame("[libz.so+0x10]", 0, "", 0, "/lib/libz.so", "", 0, "install its symbols")
    store = write_store(tmp_path, [([MODULE, unnamed], 3), (["main"], 1)])
    *advice, note = query(store, "--since", "@0", "--language-only").log.splitlines()

    assert "75.0% of self time is in unnamed frames in /lib/libz.so" in "".join(advice)
    assert note.endswith("frames in 3 of 4 samples; any advice above counts those frames too")


def test_record_says_when_there_is_nothing_to_hide(record):
    profile = record("--language-only", "--", "sh", "-c", "for i in $(seq 50000); do :; done")

    assert profile.stacks and "--language-only hides nothing" in profile.log


def test_the_table_gives_native_time_to_the_innermost_function(report):
    assert language_rows(report(FOLDED, "--format", "text").stdout) == [
        "4 26.7% 26.7% [unknown]_[j]",
        "3 20.0% 20.0% Report.build (app.py)_[j]",
        "0 0.0% 46.7% <module> (app.py)_[j]",
    ]
    waits = "p;f_[j];a;f_[j];b_[k];[blocked] 3\np;[jit]_[j];a 1\n"
    assert language_rows(report(waits, "--format", "text").stdout) == ["3 75.0% 75.0% f_[j]"]


@pytest.mark.parametrize("baseline", [None, "p;main 1\n"])
def test_a_table_without_such_frames_has_no_such_list(report, baseline):
    table = report("p;main;[jit]_[j];a 1\n", "--format", "text", baseline=baseline).stdout

    assert "main" in table and TITLE not in table


def test_a_comparison_finds_the_function_whose_native_callees_grew(report):
    old, new = "p;main;f (a.py)_[j];memcpy 100\n", "p;main;f (a.py)_[j];qsort 300\n"
    table = ["--format", "text"]

    assert language_rows(report(new, *table, baseline=old).stdout) == [
        "100 300 +200 +200.0% f (a.py)_[j]"
    ]
    assert report(new, "--language-only", baseline=old).stdout == "p;f (a.py)_[j] 100 300\n"
    assert TITLE not in report(new, "--language-only", *table, baseline=old).stdout


@pytest.mark.parametrize(
    "old, new, lines",
    [
        ("f (a.py:1)_[j]", "f (a.py:2)_[j]", ["f_[j] 1 2"]),
        ("f (a.py:1)_[j]", "f (a.py)_[j]", ["f (a.py)_[j] 1 2"]),
        ("f (a.py:1)_[j]", "f (b.py)_[j]", ["f (a.py)_[j] 1 0", "f (b.py)_[j] 0 2"]),
        ("C (a.py)_[j]", "C.cold (a.py)_[j]", ["C (a.py)_[j] 1 0", "C.cold (a.py)_[j] 0 2"]),
        ("g (a.py:1)_[j];f (a.js:1)_[j]", "g (a.py)_[j];f_[j]", ["g (a.py)_[j];f_[j] 1 2"]),
    ],
)
def test_a_comparison_lines_up_functions_by_name_and_file(report, old, new, lines):
    text = report(f"p;{new} 2\n", baseline=f"p;{old} 1\n").stdout

    assert text.splitlines() == [f"p;{line}" for line in lines]
