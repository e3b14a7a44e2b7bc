"""The table: of functions, of roots, and of a comparison's changes."""

import re

from harness import CAIRN, run
from pprof_format import Message

from .common import STACKS, in_both_browsers, leaves, pick_row, shares_of
from .common import write_jumpy_runs, write_wall_profile

BASELINE = "app;main;steady 1000\napp;main;slower 500\napp;main;faster 900\napp;main;gone 600\n"
CHANGED = "app;main;steady 1020\napp;main;slower 1500\napp;main;faster 300\napp;main;fresh 180\n"


def test_the_table_sorts_and_marks(report):
    page = report(STACKS)
    name, _, total_time = (f"#columns th:nth-child({n}) button" for n in (1, 2, 3))

    assert page.table()[:2] == [["walk", "40.0%", "40.0%"], ["lex", "20.0%", "20.0%"]]
    page.push(total_time)
    assert [row[0] for row in page.table()[:4]] == ["app", "main", "render", "walk"]
    page.push(name)
    page.push(name)
    assert [row[0] for row in page.table()[:3]] == ["walk", "sys_read", "script"]
    page.push("#rows tr:nth-child(2)")
    assert page.text("#matched") == "Matched 15.0%, 150 samples"


def test_a_comparison_shows_totals_noise_and_what_vanished(report):
    page = report(CHANGED, baseline=BASELINE)

    assert "baseline: 3000 samples; new: 3000 samples" in page.text("#comparison")
    assert "500 → 1,500 samples: +200%" in page.hover("slower")
    assert "1,000 → 1,020 samples: +2%, within noise" in page.hover("steady")
    assert "600 → 0 samples: vanished" in page.hover("gone")
    assert "0 → 180 samples: new" in page.hover("fresh")
    assert [row[:2] for row in page.table()[:5]] == [
        ["slower", "+1,000"],
        ["faster", "−600"],
        ["gone", "−600"],
        ["fresh", "+180"],
        ["steady", "(+20)"],
    ]
    redness = {name: page.colour(name)[0] - page.colour(name)[2] for name in leaves(page)}
    assert redness["slower"] > 60 and redness["faster"] < -60 and abs(redness["steady"]) < 10

    page.choose("#widths", "Widths: new")
    assert shares_of(page)["app;main;slower"] == 0.5 and "gone" not in leaves(page)


def test_a_comparison_scales_its_baseline(report):
    page = report("a;b 800\na;c 200\n", "--normalize", "share", baseline="a;b 400\na;c 100\n")

    assert "400 (scaled: 800) → 800 samples: unchanged" in page.hover("b")


@in_both_browsers
def test_a_comparison_leads_with_what_changed_and_cuts_no_figure(report):
    """The busy functions change by more than the one that doubled, but within their noise."""
    busy = [f"app;busy{number}" for number in range(16)]
    old = [f"{stack} 1000000\n" for stack in busy] + ["app;doubled 900\n", "app;a;huge 1\n"]
    new = [f"{stack} 1002000\n" for stack in busy] + ["app;doubled 1800\n", "app;a;huge 123457\n"]
    page = report("".join(new), baseline="".join(old))
    cut = (
        "return Array.from(rows.rows[0].cells).some((cell) => cell.scrollWidth > cell.clientWidth)"
    )

    assert page.table("thead")[0] == ["Name", "Change", "%", "Before", "After"]
    assert page.table()[:3] == [
        ["huge", "+123,456", "+12,345,600%", "1", "123,457"],
        ["doubled", "+900", "+100%", "900", "1,800"],
        ["busy0", "(+2,000)", "(0%)", "1,000,000", "1,002,000"],
    ]
    assert not page.evaluate(cut)
    page.push("#listings :nth-child(2)")
    assert ["a", "+123,456", "+12,345,600%", "1", "123,457"] in page.table()[:3]


def test_times_are_not_raw_microseconds(show, tmp_path):
    old = write_wall_profile(tmp_path / "old.pprof", 250_000_000)
    new = write_wall_profile(tmp_path / "new.pprof", 3_090_000_000)

    page = show("report", new)
    assert page.text("#totals") == "3.09 s"
    assert page.hover("nap").startswith("nap\n100.0%, 3.09 s\n100.0% of it blocked")
    page = show("report", new, "--baseline", old)
    assert page.text("#totals") == "250 ms → 3.09 s: +1,136%"
    assert page.text("#comparison").startswith("baseline: 250 ms; new: 3.09 s")
    assert page.table()[0][1:] == ["+2.84 s", "+1,136%", "250 ms", "3.09 s"]


def test_noise_is_marked_as_in_the_text_table(show, tmp_path):
    files = write_jumpy_runs(tmp_path)
    page = show("report", *files)
    text = run(CAIRN, "report", *files, "--format", "text").stdout

    assert page.table()[:2] == [
        ["steady", "+500", "+50%", "1,000", "1,500"],
        ["jumpy", "(+500)", "(+50%)", "1,000", "1,500"],
    ]
    assert re.search(r"~ +jumpy", text) and not re.search(r"~ +steady", text)
    for _ in ("top down", "callers"):
        assert "within noise" in page.hover("jumpy") and "noise" not in page.hover("steady")
        page.press("i")


def test_a_wait_is_the_self_time_of_the_user_s_own_function(report):
    page = report("app;main;fetch;read;schedule_[k];[blocked] 90\napp;main;add 10\n")

    assert page.table()[:2] == [["fetch", "90.0%", "90.0%"], ["add", "10.0%", "10.0%"]]
    assert "self and its waits 90.0%" in page.hover("fetch")
    page.press("i")
    assert shares_of(page)["[blocked];schedule;read;fetch"] == 0.9


def test_sorting_goes_back_to_the_first_row(report):
    page = report("".join(f"app;f{number} {number}\n" for number in range(1, 90)))

    page.middle("#rows tr:last-child")
    assert page.area("#rows tr").y < 0
    page.push("#columns th:nth-child(3) button")
    assert page.area("#rows tr").y > page.area("#columns th").y


def test_a_marked_row_goes_with_its_samples(night):
    page = night()

    pick_row(page, "sweep")
    page.choose("#process", "db")
    assert page.text("#rows [aria-current] td") == "sweep"
    page.choose("#process", "web")
    assert leaves(page) == {"serve", "reload"} and page.text("#matched") == ""
    page.choose("#process", "All processes")
    assert page.table("#rows:has([aria-current])") == []


def test_commands_are_ranked_and_their_labels_keep_the_file(show, tmp_path):
    flags = "-quiet -I /usr/include/glib-2.0 -D_GNU_SOURCE -fstack-protector-strong"
    counts = {"/src/net/util.c": 20, "/src/parser.c": 50, "/src/disk/util.c": 30}
    message = Message(string_table=["", "samples", "count", "command", "work", "process", "cc1"])
    message.sample_type.add(type=1, unit=2)
    message.function.add(id=1, name=4)
    message.location.add(id=1).line.add(function_id=1)
    for file, count in counts.items():
        sample = message.sample.add(location_id=[1], value=[count])
        sample.label.add(key=3, str=len(message.string_table))
        sample.label.add(key=5, str=6)
        message.string_table.append(
            f"/usr/lib/gcc/cc1 {flags} -MMD {count}.d {file} -O2 -g {flags}"
        )
    (tmp_path / "build.pprof").write_bytes(message.SerializeToString())
    page = show("report", tmp_path / "build.pprof", "--group-by", "command")
    narrow_label = """const { labels, ruler } = page.graph.palette;
        return labels.fit(ruler, page.graph.rows[1][0].box.func, ruler.widthOf("parser.c …"))"""

    assert page.text("#listings [aria-pressed=true]") == "Commands"
    assert page.table() == [
        ["cc1 … 50.d parser.c …", "50.0%", "50"],
        ["cc1 … 30.d disk/util.c …", "30.0%", "30"],
        ["cc1 … 20.d net/util.c …", "20.0%", "20"],
    ]
    assert page.evaluate(narrow_label) == "parser.c …"
    page.press("/", "work")
    assert page.table() == [["work", "100.0%", "100.0%"]]


def test_a_pid_comes_with_its_name(night):
    names = [row[0] for row in night("--group-by", "pid").table()]
    assert names == ["pid:10 db", "pid:20 web", "pid:21 web"]


def test_a_function_that_mostly_waits_is_not_coloured_as_running(report):
    page = report("app;main;nap;[blocked] 900\napp;main;work 100\n")
    script = """return [...document.querySelectorAll("#rows tr")].slice(0, 2).map((row) =>
        getComputedStyle(row.querySelector("td *")).backgroundColor.match(/\\d+/g).map(Number))"""
    nap, work = page.evaluate(script)

    assert [row[0] for row in page.table()[:2]] == ["nap", "work"]
    assert nap[2] > nap[0] and work[0] > work[2]
