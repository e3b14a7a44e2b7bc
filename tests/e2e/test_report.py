"""Reading profiles, narrowing them, and comparing two."""

import bz2
import gzip
import lzma
import re
import resource
import struct

import pytest
import zstandard

from harness import CAIRN, Profile, build, run, total
from history_format import SECOND, Sample, Span, Task, make_block, write_segment
from service import query

CLEAN = """\
app;[incomplete: no unwind data in libx.so];[libx.so+0x10] 3
app;main;parse;lex_[i] 20
app;main;parse;read;ksys_read_[k] 5
app;main;run;JS:*f a.js:1_[j] 12
"""


@pytest.fixture
def report(tmp_path):
    def call(new, *arguments, baseline=None, **options):
        for name, content in {"new": new, "old": baseline or ""}.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        arguments += ("--baseline", "old") if baseline else ()
        return run(CAIRN, "report", "new", *arguments, cwd=tmp_path, **options)

    return call


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# made on 2026 12 25\n\n" + CLEAN.replace("\n", " \n\n  # note\n"),
        re.sub(r" (\d+)\n", r"\t\1.0\n", CLEAN),
        "".join(reversed(CLEAN.replace("20\n", "8\napp;main;parse;lex_[i] 12\n").splitlines(True))),
        zstandard.compress(CLEAN[:70].encode()) + zstandard.compress(CLEAN[70:].encode()),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace(" 20", " 2e+01").replace(" 12", " 1.2E1").replace(" 5", " .5e1"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(("\ufeff" + CLEAN).encode("utf-16-be")),
    ],
    ids=["clean", "no last LF", "Windows", "comments", "tabs", "unsorted", "zstd", "gzip"]
    + ["exponents", "PowerShell", "big-endian"],
)
def test_folded_text_reads_the_same_however_it_was_saved(report, content):
    result = report(content)
    assert result.stdout == CLEAN and "warning" not in result.stderr
    assert "40 samples, of which 7.5% are marked incomplete" in result.stderr


@pytest.mark.parametrize(
    "content, phrase",
    [
        ("a 1\n\na;b\n", "line 3: it ends in 'a;b', not in a count"),
        ("a 1,000\n", "line 1: it ends in '1,000'"),
        ("a -1\n", "line 1: it ends in '-1'"),
        ("a 1\n7\n", "line 2: there is a count and no stack"),
        ("a 1\rb 2\r", "CR alone"),
        ("a 99999999999999999\n", "more than the limit"),
        ("a;" * 200000 + "b 1\n", "100000 frames"),
        ("a 1e999\n", "more than the limit"),
        ("a 1e+\n", "line 1: it ends in '1e+'"),
        ("a 0x10\n", "line 1: it ends in '0x10'"),
        (CLEAN.encode("utf-16")[:-1], "save it as UTF-8"),
        (CLEAN.encode("utf-32"), "save it as UTF-8"),
        ("a\ud800 1".encode("utf-16", "surrogatepass"), "save it as UTF-8"),
        (struct.pack("<9Q", 0, 3, 0, 10000, 0, 5, 1, 0x1234, 0), "go tool pprof -proto"),
        (struct.pack("<9I", 0, 3, 0, 10000, 0, 5, 1, 0x1234, 0), "go tool pprof -proto"),
        ("heap profile:    155:    33444 [   222:    77293] @ heapprofile\n", "legacy"),
        ("goroutine profile: total 1\n1 @ 0x442bd1\n", "legacy"),
        ("--- mutex:\ncycles/second=2595970302\n", "legacy"),
        ("heap_v2/524288\n  t*: 1: 80 [0: 0]\n", "jeprof --collapsed"),
        (make_block([Span(1000, 1000)], []), "part of a history"),
        (zstandard.compress(CLEAN.encode())[:-9], "cut short"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (lzma.compress(CLEAN.encode()), "unpack it first"),
        (bz2.compress(CLEAN.encode()), "unpack it first"),
        ('{"shared": {"frames": []}}', "it is JSON"),
        (b"PERFILE2\0", "perf script"),
        (b"\x7fELF\2\1\0", "not folded text"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_bad_file_is_refused_and_the_output_is_kept(report, tmp_path, content, phrase):
    (tmp_path / "out.folded").write_text("kept")
    result = report(content, "-o", "out.folded", check=False)
    assert result.returncode == 1 and phrase in result.stderr and result.stderr.count("\n") == 1
    assert (tmp_path / "out.folded").read_text() == "kept"


@pytest.mark.parametrize("packer", ["pzstd", "zstd --long=31"])
def test_what_zstds_other_modes_write(packer):
    script = f'{packer} | "$0" report -'
    assert run("sh", "-c", script, CAIRN, input=CLEAN).stdout == CLEAN


def test_names_in_utf16_keep_their_letters(report):
    text = "main;größe;計算;𝛼 1000000\n"
    assert report(text.replace("1000000", "1e+06").encode("utf-16")).stdout == text


def test_py_spys_samples_with_no_stack_count(report):
    result = report("<module> (w.py:5);f (w.py:4) 8\n 2\n")
    assert result.stdout == "<module> (w.py:5);f (w.py:4) 8\n[no stack] 2\n"
    assert "10 samples" in result.stderr


def test_two_counts_are_a_comparison(report):
    both = "app;f 90 10\napp;fresh 0 7\napp;gone 3 0\n"
    result = report(both + " 1 2\n")
    assert result.stdout == "[no stack] 1 2\n" + both
    assert "as a comparison" in result.stderr and "baseline: 94 samples; new: 19" in result.stderr
    assert "two numbers" in report("app;f 90 10\n").stderr
    numbered = "app;GC Thread 1 500\napp;GC Thread 2 30\n"
    assert report(numbered).stdout == numbered.replace("Thread ", "Thread_")

    for arguments in (["--baseline", "new"], ["-o", "x.pb.gz"]):
        result = report(both, *arguments, check=False)
        assert result.returncode == 1
        newer = run("sh", "-c", re.search("sed .*", result.stderr)[0], input=both).stdout
        assert report(newer).stdout == "app;f 10\napp;fresh 7\n"


def test_fractions_are_rounded_with_a_warning_and_a_pipe_can_be_read():
    result = run(CAIRN, "report", "-", input="a;worker 7 1.6\nb 2.2\n")
    assert result.stdout == "a;worker_7 2\nb 2\n" and "each was rounded" in result.stderr


@pytest.mark.parametrize(
    "arguments, counts",
    [
        (["--focus", "^parse$"], [20, 5]),
        (["--focus", "lex|JS", "--ignore", "^run"], [20]),
        (["--ignore", "incomplete|ksys"], [20, 12]),
        (["--thread", "main"], [20, 5, 12]),
        (["--focus", "nothing"], []),
        (["--focus", r"(|)(\1\1)*"], [3, 20, 5, 12]),
        (["--ignore", r"(.)\1x|\<lex\>"], [3, 5, 12]),
    ],
)
def test_filters(report, arguments, counts):
    result = report(CLEAN, *arguments)
    assert [stack.count for stack in Profile(result.stdout).stacks] == counts
    assert f"the filters keep {sum(counts)} of 40 samples" in result.stderr


@pytest.mark.parametrize(
    "arguments, phrase",
    [
        (["--focus", "operator("], "stands for itself"),
        (["--ignore", "((a{255}){255}){255}"], "too large"),
        (["-o", "a.txt", "-o", "b.svg", "--format", "csv"], "--format takes"),
        (["-", "--baseline", "-"], "only one profile"),
        (["--limit", "0"], "1 or more, or all"),
        (["--by", "module"], "function, binary, file or line"),
        (["--tree", "-o", "a.svg"], "no output is one"),
        (["--source", "lex", "-o", "a.svg"], "needs a table or a page"),
        (["--baseline", "old", "--by", "line"], "cannot compare"),
        (["--fail-above", "10%"], "give a baseline too"),
        (["--baseline", "old", "--fail-above", "0.1"], "takes a percentage"),
        (["--baseline", "old", "--fail-above", "-5%"], "takes a percentage"),
        (["--baseline", "old", "--fail-above", "nan%"], "takes a percentage"),
        (["-o", "graph.png"], "cannot write the format"),
        (["-o", "stacks.csv"], "cannot write the format"),
        (["--normalize", "share"], "give a baseline too"),
        (["--baseline", "old", "-o", "x.pb.gz"], "cannot hold a comparison"),
    ],
)
def test_wrong_usage(report, arguments, phrase):
    result = report(CLEAN, *arguments, check=False)
    assert result.returncode == 2 and phrase in result.stderr


COSTLY_PATTERN = r"(.*)(.*)(.*)\1\2\3#"


def test_a_pattern_that_would_run_for_hours_is_refused(report):
    result = report("a" * 1000 + " 1\n", "--focus", COSTLY_PATTERN, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "--focus: it can match in too many ways" in result.stderr


def test_with_several_outputs_a_name_decides_its_format(report, tmp_path):
    outputs = ["-o", "-", "-o", "keep.pb.gz", "-o", "keep.folded.zst", "-o", "table"]
    table = report(CLEAN, "--format", "text", *outputs).stdout

    assert "Function" in table and (tmp_path / "table").read_text() == table
    for name in ("keep.pb.gz", "keep.folded.zst"):
        assert run(CAIRN, "report", tmp_path / name).stdout == CLEAN
    refused = report(CLEAN, "--format", "text", "-o", "-", "-o", "keep.pb", check=False)
    assert refused.returncode == 2 and not (tmp_path / "keep.pb").exists()
    report(CLEAN, "--format", "text", "-o", "alone.folded")
    assert (tmp_path / "alone.folded").read_text() == table


def test_the_table_of_the_deepest_stacks_counts_a_recursion_once(report):
    """The limit on CPU time is some fifty times what it needs."""
    stack = ";".join(f"f{n % 90000}" for n in range(99999))
    text = "".join(f"root{n};{stack} 1\n" for n in range(4))

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    table = report(text, "--format", "text", preexec_fn=limit).stdout
    assert re.search(r" 4 +100.0% +100.0%  f9998\n +0 +0.0% +100.0%  f0\n", table)


def test_standard_input_cannot_be_both_sides():
    result = run(CAIRN, "report", "-", "--baseline", "-", input=CLEAN, check=False)
    assert result.returncode == 2 and "only one profile" in result.stderr


def test_lines_that_moved_are_no_change(report):
    old = "app;main (a.c:10);f.isra.0 (a.c:3)_[i];g (x) (b.c:7);JS:h (c.js:1:9)_[j] 5\n"
    new = "app;main (a.c:12);f (a.c:4);g (x);JS:h (c.js:2:9)_[j] 6\n"
    assert report(new, baseline=old).stdout == "app;main;f;g (x);JS:h_[j] 5 6\n"


def test_two_builds_line_up_and_what_vanished_stays(report):
    old = """\
app-1;main;parse.isra.0;lex_[i] 10
app-1;main;run;run.part.0;run.part.0.cold 4
app-1;main;[app-1+0x10];[libz.so.1.2+0x10];[libz.so.1.2+0x20] 6
app-1;main;legacy;main.part 7
"""
    new = """\
app-2;main;parse.constprop.1.isra.2;lex 30
app-2;main;run [clone .lto_priv.0] 5
app-2;main;[app-2+0x99];[libz.so.1.3+0x30] 8
app-2;main;fresh;fresh 9
"""
    result = report(new, baseline=old)
    assert result.stdout.splitlines() == [
        "app-2;main;[app-2];[libz.so] 6 8",
        "app-2;main;fresh;fresh 0 9",
        "app-2;main;legacy;main.part 7 0",
        "app-2;main;parse;lex 10 30",
        "app-2;main;run 4 5",
    ]
    assert "baseline: 27 samples; new: 52 samples" in result.stderr
    assert "the baseline's app-1 is shown as app-2" in result.stderr
    assert "does not show in: [app-2], [libz.so]" in result.stderr


def test_unnamed_functions_stay_apart_where_the_addresses_agree(report):
    stacks = "{0};[{0}+0x10];[{0}+0x20] {1}\n{0};[{0}+0x10];[{0}+0x30] {2}\n"
    result = report(stacks.format("b", 10, 90), baseline=stacks.format("a", 90, 10))
    assert result.stdout == stacks.format("b", "90 10", "10 90")
    assert "taken for one build as most addresses agree: [b]" in result.stderr


def test_functions_of_one_name_in_two_files_stay_apart(report):
    old = "main (m.py:1);run (a2.py:3) 90\nmain (m.py:2);run (b.js:5:1) 10\n"
    new = "main (m.py:1);run (a2.py:4) 10\nmain (m.py:2);run (b.js:6:1) 90\n"
    assert report(new, baseline=old).stdout == "main;run (a2.py) 90 10\nmain;run (b.js) 10 90\n"


def test_the_build_id_decides_whether_unnamed_functions_line_up(bpf, tmp_path):
    def record(name, build_id, *times):
        flags = ["-s", f"-Wl,--build-id=0x{build_id * 20}"]
        program = build(tmp_path / "app", "two_functions.c", *flags)
        run(CAIRN, "record", "-F", 999, "--no-kernel", "-o", tmp_path / name, "--", program, *times)
        return tmp_path / name

    old = record("old.pb.gz", "aa", 180, 20)
    table = [CAIRN, "report", "--format", "text", "--normalize", "share", "--baseline", old]
    same = run(*table, record("same.pb.gz", "aa", 20, 180)).stdout
    other = run(*table, record("other.pb.gz", "bb", 20, 180)).stdout

    changes = re.findall(r"([-+])[\d.]+%    \[app\+0x\w+\]", same)
    assert set(changes) == {"+", "-"} and "build" not in same
    assert "[app+" not in other and "does not show in: [app]" in other


def test_the_table_puts_real_changes_first_and_marks_noise(report):
    old, new = "a;big 10000\na;slow 100\na;legacy 50\n", "a;big 10250\na;slow 300\n"
    lines = report(new, "--format", "text", baseline=old).stdout.splitlines()
    assert lines[0] == "baseline: 10150 samples; new: 10550 samples"
    assert [line.split() for line in lines[4:7]] == [
        ["100", "300", "+200", "+200.0%", "slow"],
        ["50", "0", "-50", "gone", "legacy"],
        ["10000", "10250", "+250", "+2.5%", "~", "big"],
    ]


def test_folded_text_shows_a_uniform_slowdown_unless_shares_are_asked_for(report):
    old, new = "a;f 100\na;g 300\n", "a;f 200\na;g 600\n"
    assert report(new, baseline=old).stdout == "a;f 100 200\na;g 300 600\n"
    assert report(new, "--normalize", "share", baseline=old).stdout == "a;f 200 200\na;g 600 600\n"
    assert "record to .pb.gz" in report(new, "--normalize=time", baseline=old, check=False).stderr


def overall_change(log):
    return float(re.search(r"([-+][\d.]+)% in all", log)[1])


def test_a_command_that_got_slower_shows_it_at_any_rate(bpf, shares, tmp_path):
    old, new = tmp_path / "old.pb.gz", tmp_path / "new.pb.gz"
    run(CAIRN, "record", "-F", 1999, "-o", old, "--", shares, 3)
    run(CAIRN, "record", "-F", 499, "-o", new, "--", shares, 6)
    log = run(CAIRN, "report", new, "--baseline", old).stderr
    assert "for each run of the command" in log and 60 < overall_change(log) < 140


def test_ranges_of_other_lengths_and_rates_compare_by_time(tmp_path):
    def block(start, seconds, count, rate):
        task = Task(1, "db", "db")
        samples = [
            Sample(second, task, ["scan"], count, count * (SECOND // rate))
            for second in range(start, start + seconds)
        ]
        return make_block([Span(start * 1000, seconds * 1000)], samples)

    write_segment(tmp_path, 1, [block(1000, 100, 5, 20), block(2000, 10, 50, 100)])
    new = ["--since", "@2000", "--until", "@2010", "--baseline-since", "@1000"]

    for arguments in ([], ["--baseline-until", "@1500"]):
        result = run(CAIRN, "query", "--store", tmp_path, *new, *arguments)
        assert result.stdout == "db;scan 250 500\n" and overall_change(result.stderr) == 100
    result = run(CAIRN, "query", "--store", tmp_path, *new[:-1], "@1", check=False)
    assert result.returncode == 1 and "nothing to compare" in result.stderr
    assert total(query(tmp_path, *new[:4], "--ignore", "scan").stacks) == 0
    assert total(query(tmp_path, *new[:4], "--thread", "db").stacks) == 500


def test_record_narrows_every_output(record, shares, tmp_path):
    table = tmp_path / "top.txt"
    profile = record("--focus", "sixty|thirty", "--ignore", "thirty", "-o", table, "--", shares, 3)
    assert total(profile.stacks) == total(profile.through("sixty")) > 50
    assert "sixty" in table.read_text() and "thirty" not in table.read_text()
    assert f"keep {total(profile.stacks)} of {profile.stats['samples']}" in profile.log
    assert not record("--thread", "other", "--", shares, 1).stacks


def test_real_builds_at_two_levels_line_up(bpf, tmp_path):
    for name, level in (("old", "-O1"), ("new", "-O3")):
        program = build(tmp_path / f"app-{name}", "shares.c", "-g", level)
        run(CAIRN, "record", "-F", 999, "--no-kernel", "-o", tmp_path / name, "--", program, 3)
    text = run(CAIRN, "report", tmp_path / "new", "--baseline", tmp_path / "old").stdout
    before, after = max(re.findall(r";sixty;.* (\d+) (\d+)", text), key=lambda pair: int(pair[1]))
    assert int(before) > 100 and int(after) > 100
