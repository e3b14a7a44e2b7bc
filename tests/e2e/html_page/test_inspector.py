"""A chosen function: its callers, its callees and its lines."""

from selenium.webdriver import Keys

from browser import DESKTOP
from harness import CAIRN, run, wait_until
from history_format import NATIVE, Frame, Sample, Span, Task, make_block, write_segment

from .common import PHONE, in_both_browsers, pick_row, shares_of

CALLS = """\
app;load;alloc;lock 30
app;load;alloc;zero 10
app;save;alloc;lock 20
app;save;alloc;grow;alloc;zero 15
app;save;alloc 5
app;other 20
"""
CALLERS, CALLEES = (f"#neighbours div:nth-child({number}) tbody" for number in (1, 2))


@in_both_browsers
def test_a_function_s_callers_and_callees_are_merged(report):
    page = report(CALLS)

    page.click("load")
    page.hover("alloc")
    page.press("f")
    assert page.text("#chosen-figures") == "total 80.0%, 80 samples\nself 5.0%, 5 samples"
    assert shares_of(page) == {
        "alloc<load<app": 0.5,
        "alloc<save<app": 0.5,
        "alloc<load": 0.5,
        "alloc<save": 0.5,
        "alloc": 1,
        "alloc;lock": 0.625,
        "alloc;grow": 0.188,
        "alloc;zero": 0.125,
        "alloc;grow;alloc": 0.188,
        "alloc;grow;alloc;zero": 0.188,
    }
    assert page.box("alloc<load").y < page.boxes()["alloc"].y < page.box("lock").y
    assert page.table(CALLERS) == [
        ["load", "40.0%", "40"],
        ["save", "40.0%", "40"],
        ["grow", "15.0%", "15"],
    ]
    assert [row[:2] for row in page.table(CALLEES)] == [
        ["lock", "50.0%"],
        ["zero", "25.0%"],
        ["grow", "15.0%"],
    ]
    assert "no lines" in page.text("#source")

    page.press(Keys.UP, Keys.RIGHT, Keys.ENTER)
    assert set(page.boxes()) == {"alloc", "alloc<save", "alloc<save<app"}
    pick_row(page, "lock", CALLEES)
    assert shares_of(page)["lock<alloc<load"] == 0.6
    page.press(Keys.ESCAPE)
    assert not page.area("#inspector") and shares_of(page)["app;load"] == 1


def test_a_chosen_function_can_be_found_in_the_whole_graph(report):
    page = report("app;a;f(int*) 1\napp;b;f(int*) 2\napp;g::f(int*) 7\n")

    pick_row(page, "f(int*)")
    page.push("#find-chosen")
    assert page.text("#matched") == "Matched 30.0%, 3 samples"
    assert "app;b;f(int*)" in page.boxes()


def test_the_function_stays_in_view_when_the_window_grows(report, resize):
    """The rare caller's long stack is wide enough to be drawn only in the larger window."""
    page = report("app;often;alloc 599\napp;" + "rare;" * 100 + "alloc 1\n")
    resize(*PHONE)
    pick_row(page, "alloc")
    assert "alloc<rare" not in page.boxes()

    resize(*DESKTOP)
    graph = wait_until(lambda: "alloc<rare" in page.boxes() and page.area("#graph"))
    assert graph.y < page.boxes()["alloc"].y < graph.y + graph.height


def test_a_function_leads_to_its_inlined_calls(report):
    page = report("app;a;hash 3\napp;b;hash_[i] 1\n")

    pick_row(page, "hash")
    assert page.text("#twin") == "Also inlined" and page.table(CALLERS) == [["a", "75.0%", "3"]]
    page.push("#twin button")
    assert page.table(CALLERS) == [["b", "25.0%", "1"]]


def test_lines_follow_the_span_and_the_thread(show, tmp_path):
    def at(line):
        return Frame("work", NATIVE, "/src/work.c", line, "/bin/app", "")

    one, two = Task(1, "app", "one"), Task(1, "app", "two")
    samples = [
        *[Sample(0, one, ["main", at(12)])] * 5,
        *[Sample(0, two, ["main", at(14), at(14), "leaf"])] * 3,
        *[Sample(1, one, ["main", at(14)])] * 2,
    ]
    write_segment(tmp_path, 1, [make_block([Span(0, 2000)], samples)])
    page = show("query", "--store", tmp_path, "--since", "@0", "--until", "@2")

    def lines():
        return [row[:3] for row in page.table("#source tbody")]

    pick_row(page, "work")
    assert "/src/work.c" in page.text("#source") and "--source '^work$'" in page.text("#source")
    assert lines() == [["50.0%", "50.0%", "12"], ["20.0%", "50.0%", "14"]]
    page.drag_timeline(0.25, 0.25)
    assert lines() == [["62.5%", "62.5%", "12"], ["–", "37.5%", "14"]]
    page.choose("#thread", "two")
    assert lines() == [["–", "100.0%", "14"]]


@in_both_browsers
def test_source_is_shown_as_text_with_its_caveat_and_folded_where_idle(show, tmp_path):
    lines = ["int work(void) {", *(f"  step({n}); /* <b id=made> */" for n in range(2, 100)), "}"]
    source = tmp_path / "work.c"
    source.write_text("\n".join(lines) + "\n")
    frames = [Frame("work", NATIVE, str(source), line, "/bin/app", "", 1) for line in (2, 80, 80)]
    samples = [Sample(1, Task(1, "app"), ["main", frame]) for frame in frames]
    write_segment(tmp_path, 1, [make_block([Span(1000, 1000)], samples, version=4)])
    run(CAIRN, "query", "--store", tmp_path, "--since", "@1", "-o", tmp_path / "a.pb.gz")
    page = show("report", tmp_path / "a.pb.gz", "--source", "work")

    pick_row(page, "work")
    rows = page.table("#source tbody")
    assert rows[0] == ["", "", "1", lines[0]] and rows[1] == ["33.3%", "33.3%", "2", lines[1]]
    assert rows[5][3] == "Show 71 lines without samples"
    assert page.text("#source .heaviest") == f"66.7%\t66.7%\t80\t{lines[79]}"
    assert "written after the recording began" in page.text("#source p")
    page.push("#source button")
    page.middle("#source .heaviest")
    assert page.area("#source p").y >= page.area("#source").y
    assert [row[3] for row in page.table("#source tbody")][:80] == lines[:80]
    assert page.evaluate("return document.getElementById('made')") is None
