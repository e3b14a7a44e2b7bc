"""Java frames whose lines and inlined calls are estimates, in the history and in each format."""

import re

import pytest

from harness import CAIRN, run
from history_format import ESTIMATE, ESTIMATED_MARK, Sample, Span, Task, java_frame, make_block
from history_format import write_segment
from pprof_format import Pprof
from service import query

MAIN = java_frame("shop.Main.main", 5)
TOTAL = java_frame("shop.Cart.total", 12)
ABOUT_TOTAL = TOTAL._replace(kind=ESTIMATE)
ABOUT_PRICE = java_frame("shop.Item.price", 30, ESTIMATE)
STACKS = [
    (["JavaMain", MAIN, TOTAL], 1),
    (["JavaMain", MAIN, ABOUT_TOTAL], 2),
    (["JavaMain", MAIN, ABOUT_TOTAL, ESTIMATED_MARK, ABOUT_PRICE, "irq_[k]"], 4),
    (["collect"], 3),
]
FOLDED = """\
java;JavaMain;shop.Main.main_[j];shop.Cart.total_[j] 3
java;JavaMain;shop.Main.main_[j];shop.Cart.total_[j];[estimated];shop.Item.price_[j];irq_[k] 4
java;collect 3
"""
TO_TOTAL = "java;JavaMain;shop.Main.main (Main.java:5)_[j];shop.Cart.total"
WITH_LINES = f"""\
{TO_TOTAL} (Cart.java:12)_[j] 1
{TO_TOTAL} (Cart.java:~12)_[j] 2
{TO_TOTAL} (Cart.java:~12)_[j];[estimated];shop.Item.price (Item.java:~30)_[j];irq_[k] 4
java;collect 3
"""


@pytest.fixture
def ask(tmp_path):
    def call(*options, stacks=STACKS, version=6):
        samples = [Sample(0, Task(1, "java"), frames, n, n * 10**7) for frames, n in stacks]
        write_segment(tmp_path, 1, [make_block([Span(0, 1000)], samples, version)])
        return query(tmp_path, "--since", "@0", *options)

    return call


@pytest.fixture
def pprof(ask, tmp_path):
    ask("-o", tmp_path / "a.pb.gz")
    return tmp_path / "a.pb.gz"


@pytest.fixture
def folded(tmp_path):
    def write(text, name="a.folded"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def report(*arguments):
    return run(CAIRN, "report", *arguments).stdout


def test_without_lines_a_method_is_one_box(ask):
    profile = ask()

    assert profile.text == FOLDED
    assert "100.0% exact" in profile.log


def test_the_kind_is_damage_in_version_5(ask):
    profile = ask(version=5)

    assert profile.text == "" and "skipped 1 torn or corrupt block" in profile.log


def test_pprof_keeps_the_estimates_and_splits_no_function(pprof, tmp_path):
    again = tmp_path / "again.pb.gz"
    report(pprof, "-o", again)
    message = Pprof(again.read_bytes()).message

    assert report(again, "--lines") == WITH_LINES
    assert [message.string_table[f.name] for f in message.function].count(TOTAL.name) == 1


def test_folded_text_reads_back(folded, tmp_path):
    report(folded(WITH_LINES), "-o", tmp_path / "b.pb.gz")

    assert report(folded(WITH_LINES)) == WITH_LINES
    assert report(tmp_path / "b.pb.gz") == WITH_LINES


@pytest.mark.parametrize("output", ["text", "svg"])
def test_tables_and_pictures_mark_the_line(pprof, output):
    text = report(pprof, "--lines", "--format", output)

    assert "shop.Cart.total (Cart.java:~12)" in text and "shop.Cart.total (Cart.java:12)" in text


def test_a_method_has_one_row_and_the_mark_has_none(pprof, folded):
    for source in (pprof, folded(FOLDED)):
        table = report(source, "--format", "text")

        # One is in the table of all functions, and one in that of the language's.
        assert re.findall(r"(\S+)% +(\S+)% +shop.Cart.total", table) == [("30.0", "70.0")] * 2
        assert "[estimated]" not in table
    changes = report(pprof, "--baseline", pprof, "--format", "text")
    assert "shop.Item.price" in changes and "[estimated]" not in changes


def test_language_only_keeps_the_estimates_and_the_mark(ask, folded):
    stacks = [(["JavaMain", ABOUT_TOTAL, ESTIMATED_MARK, ABOUT_PRICE, "irq_[k]"], 1)]
    kept = "java;shop.Cart.total_[j];[estimated];shop.Item.price_[j] 1\n"

    assert ask("--language-only", stacks=stacks).text == kept
    assert report(folded(ask(stacks=stacks).text), "--language-only") == kept


def test_focus_finds_both_kinds(ask):
    assert ask("--focus", r"^shop\.Cart\.total$").text == FOLDED.replace("java;collect 3\n", "")


def test_a_comparison_lines_up_estimates_with_any_line_or_none(pprof, folded):
    unchanged = re.sub(r"( \d+)\n", r"\1\1\n", FOLDED)
    old = folded(WITH_LINES.replace("12", "9"), "old.folded")

    for new in (pprof, folded(FOLDED), folded(WITH_LINES, "lines.folded")):
        assert report(new, "--baseline", old) == unchanged


@pytest.mark.parametrize(
    "estimated, others, share", [(31, 19, "62.0"), (5, 95, "5.0"), (4, 96, None), (0, 1, None)]
)
def test_the_summary_tells_of_a_notable_share(ask, estimated, others, share):
    """Two frames of a stack are estimates, and its samples count once."""
    inlined = [MAIN, ABOUT_TOTAL, ESTIMATED_MARK, ABOUT_PRICE, "irq_[k]"]
    stacks = [(inlined, estimated)] * bool(estimated) + [([MAIN, TOTAL], others)]
    log = ask(stacks=stacks).log
    line = r"(\S+)% of samples are in compiled Java code .* estimates; .*\+DebugNonSafepoints"

    assert re.findall(line, log) == ([share] if share else [])
    assert "incomplete," not in log
