"""The HTML page, used in headless Chromium as a person would use it."""

import calendar
import re

import pytest
from selenium.webdriver import Keys

from browser import Browser
from harness import CAIRN, run, total
from history_format import ESTIMATE, ESTIMATED_MARK, java_frame
from history_format import SECOND, Sample, Span, Task, make_block, script_frame, write_segment

STACKS = """\
app;main;parse;read;sys_read_[k] 100
app;main;parse;lex_[i] 200
app;main;render;read;sys_read_[k] 50
app;main;render;walk;walk;walk 400
app;main;render;script_[j] 150
app;[incomplete: no unwind data in libz.so];deflate 100
"""
BASELINE = "app;main;steady 1000\napp;main;slower 500\napp;main;faster 900\napp;main;gone 600\n"
CHANGED = "app;main;steady 1020\napp;main;slower 1500\napp;main;faster 300\napp;main;fresh 180\n"
NIGHT = calendar.timegm((2026, 12, 20, 3, 0, 0))


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        browser.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "UTC"})
        yield browser


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.complaints() == []


@pytest.fixture
def show(browser, tmp_path):
    """Runs a command of cairn's, and opens the page that it wrote."""

    def show(*arguments):
        run(CAIRN, *arguments, "-o", tmp_path / "page.html")
        browser.open(tmp_path / "page.html")
        return browser

    return show


@pytest.fixture
def report(show, tmp_path):
    def report(text, *options, baseline=None):
        (tmp_path / "new.folded").write_text(text)
        if baseline:
            (tmp_path / "old.folded").write_text(baseline)
            options += ("--baseline", tmp_path / "old.folded")
        return show("report", tmp_path / "new.folded", *options)

    return report


@pytest.fixture
def night(show, tmp_path):
    """100 s of two servers, with a spike from second 40 to 50, and no sampling from 80 to 90."""
    work = [
        (Task(10, "db", "writer"), "flush", 10, range(100)),
        (Task(10, "db", "vacuum"), "sweep", 60, range(40, 50)),
        (Task(20, "web", "web"), "serve", 4, range(100)),
        (Task(21, "web", "web"), "reload", 1, range(100)),
    ]
    samples = [
        Sample(NIGHT + second, task, ["main", name], count, count * SECOND // 100)
        for second in [*range(80), *range(90, 100)]
        for task, name, count, seconds in work
        if second in seconds
    ]
    spans = [Span(NIGHT * 1000, 80000), Span((NIGHT + 90) * 1000, 10000)]
    store = tmp_path / "store"
    store.mkdir()
    write_segment(store, 1, [make_block(spans, samples)])
    times = ["--since", f"@{NIGHT}", "--until", f"@{NIGHT + 100}"]
    return lambda *options: show("query", "--store", store, *times, *options)


def shares_of(page):
    return {path: round(box.share, 3) for path, box in page.boxes().items()}


def leaves(page):
    return {path.split(";")[-1] for path in page.boxes() if ";main;" in path}


def test_boxes_are_as_wide_as_their_samples(report):
    page = report(STACKS)

    expected = {"": 1}
    for line in STACKS.splitlines():
        stack, count = re.sub(r"_\[.\]", "", line).rsplit(" ", 1)
        for depth in range(stack.count(";") + 1):
            path = ";".join(stack.split(";")[: depth + 1])
            expected[path] = round(expected.get(path, 0) + int(count) / 1000, 3)
    assert shares_of(page) == expected
    assert page.text("#totals") == "1,000 samples"
    assert not page.find("#timeline").is_displayed()
    assert page.evaluate("return performance.getEntriesByType('resource')") == []


def test_a_click_zooms_in_and_one_on_a_caller_zooms_out(report):
    page = report(STACKS)

    page.click("parse")
    assert shares_of(page)["app;main;parse;lex"] == 0.667
    assert "app;main;render" not in page.boxes()
    page.click("main")
    assert shares_of(page)["app;main;render"] == 0.667
    page.find("#reset-zoom").click()
    assert shares_of(page)["app;main;render"] == 0.6


@pytest.mark.parametrize(
    "text, matched",
    [
        ("READ", "Matched 15.0%, 150 samples"),
        ("walk", "Matched 40.0%, 400 samples"),
        ("^(lex|script)$", "Matched 35.0%, 350 samples"),
        ("[incomplete", "Matched 10.0%, 100 samples"),
        ("absent(", "No match"),
    ],
)
def test_search_counts_each_sample_once(report, text, matched):
    page = report(STACKS)

    page.press("/", text)
    assert page.text("#matched") == matched


def test_matches_stand_out_and_narrow_the_table(report):
    page = report(STACKS)
    plain = page.colour("lex")

    page.press("/", "lex|script")
    assert page.colour("lex") == page.colour("script") != plain
    assert [row[0] for row in page.table()] == ["lex", "script"]
    page.press(Keys.ESCAPE)
    assert page.colour("lex") == plain


def test_the_callers_view_starts_from_the_leaves(report):
    page = report(STACKS)

    page.find("#callers").click()
    shares = shares_of(page)
    assert shares["sys_read"] == 0.15
    assert shares["sys_read;read;parse;main;app"] == 0.1
    assert shares["sys_read;read;render"] == 0.05
    assert shares["walk;walk;walk;render"] == 0.4
    assert "main" not in shares


def test_the_table_sorts_and_marks(report):
    page = report(STACKS)
    name, _, total_time = (page.find(f"th:nth-child({n}) button") for n in (1, 2, 3))

    assert page.table()[:2] == [["walk", "40.0%", "40.0%"], ["lex", "20.0%", "20.0%"]]
    total_time.click()
    assert [row[0] for row in page.table()[:4]] == ["app", "main", "render", "walk"]
    name.click()
    name.click()
    assert [row[0] for row in page.table()[:3]] == ["walk", "sys_read", "script"]
    page.find("#rows tr:nth-child(2)").click()
    assert page.text("#matched") == "Matched 15.0%, 150 samples"


def distance(a, b):
    return sum(abs(x - y) for x, y in zip(a, b))


@pytest.mark.parametrize("theme_keys", ["", "d"])
def test_each_kind_of_frame_is_nearest_to_its_own_entry_in_the_legend(report, theme_keys):
    page = report(STACKS + "app;idle;nap;[blocked] 200\napp;idle;spin;[waiting for cpu] 200\n")
    page.press(*theme_keys)
    entries = page.evaluate(
        "return Array.from(legend.children, (li) => [li.innerText, li.firstChild.style.background])"
    )
    legend = {name: [int(part) for part in re.findall(r"\d+", rgb)] for name, rgb in entries}

    for ending, kind in [
        ("render", "user"),
        ("lex", "inlined"),
        ("parse;read;sys_read", "kernel"),
        ("script", "interpreted or JIT"),
        ("[incomplete: no unwind data in libz.so]", "incomplete"),
        ("[blocked]", "blocked"),
        ("[waiting for cpu]", "waiting for CPU"),
    ]:
        colour = page.colour(ending)
        assert min(legend, key=lambda name: distance(legend[name], colour)) == kind
    red, green, blue, _ = page.colour("nap")
    assert blue > red > green
    assert "50.0% of it blocked\n50.0% of it waiting for CPU" in page.hover("idle")


def test_dragging_over_a_spike_shows_only_that_span(night):
    page = night()
    assert page.text("#totals") == "1,950 samples ≈ 19.5 s"

    page.drag_timeline(0.495, 0.405)
    assert page.text("#clear-span") == "03:00:40 – 03:00:50 (10 s) ×"
    assert page.text("#totals") == "750 samples ≈ 7.5 s, 38.5% of the profile"
    assert shares_of(page)["db;main;sweep"] == 0.8
    assert page.table()[0] == ["sweep", "80.0%", "80.0%"]

    page.drag_timeline(0.005, 0.395)
    assert leaves(page) == {"flush", "serve", "reload"}
    page.drag_timeline(0.825, 0.875)
    page.mouse(page.timeline_point(0.85))
    assert "Sampling was off" in page.text("#tooltip")
    assert page.text("#totals").startswith("0 samples")
    page.find("#clear-span").click()
    assert page.text("#totals") == "1,950 samples ≈ 19.5 s"


def test_processes_and_threads_filter(night):
    page = night("--group-by", "pid")

    page.choose("#process", "db")
    assert leaves(page) == {"flush", "sweep"}
    page.choose("#thread", "vacuum")
    assert leaves(page) == {"sweep"}
    page.choose("#process", "web, PID 21")
    assert leaves(page) == {"reload"}
    assert page.text("#totals").startswith("90 samples")


def test_the_view_is_honoured(night, report):
    assert "pid:10;db;vacuum;main;sweep" in night("--threads", "--group-by", "pid").boxes()
    assert not any("sys_read" in path for path in report(STACKS, "--no-kernel").boxes())
    assert "app;script" in report(STACKS, "--language-only").boxes()


def test_a_script_s_function_is_one_box_that_lists_its_lines(show, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    samples = [
        Sample(0, Task(1, "py"), ["main", script_frame(name, "/srv/app.py", line)])
        for line in (12, 12, 12, 14)
    ]
    write_segment(tmp_path, 1, [make_block([Span(0, 1000)], samples, version=5)])
    pprof = tmp_path / "a.pb.gz"
    page = show("query", "--store", tmp_path, "--since", "@0", "-o", pprof)

    assert leaves(page) == {f"{name} (app.py)"}
    tooltip = page.hover(f"{name} (app.py)")
    assert name in tooltip and "interpreted or JIT · /usr/bin/python3.11" in tooltip
    assert "/srv/app.py:12 (75" in tooltip and "app.py:14 (25" in tooltip
    assert leaves(show("report", pprof, "--lines")) == {f"{name} (app.py:{n})" for n in (12, 14)}


def test_estimates_are_shown_as_such_and_split_no_box(show, tmp_path):
    total, price = (java_frame(f"Cart.{name}", 12, ESTIMATE) for name in ("total", "price"))
    stacks = [[java_frame("Cart.total", 12)], [total], [total], [total, ESTIMATED_MARK, price]]
    samples = [Sample(0, Task(1, "java"), ["main", *frames]) for frames in stacks]
    write_segment(tmp_path, 1, [make_block([Span(0, 1000)], samples, version=6)])
    pprof = tmp_path / "a.pb.gz"
    page = show("query", "--store", tmp_path, "--since", "@0", "-o", pprof)

    assert shares_of(page)["java;main;Cart.total"] == 1
    tooltip = page.hover("Cart.total")
    assert "Cart.java:~12 (75" in tooltip and "Cart.java:12 (25" in tooltip
    assert "~ marks an estimate" in tooltip
    assert "are estimates" in page.hover("[estimated]")
    assert "estimated calls" in page.text("#legend")
    assert page.colour("[estimated]") not in (page.colour("java"), page.colour("Cart.total"))
    assert {row[0] for row in page.table()} == {"main", "Cart.total", "Cart.price"}
    assert leaves(show("report", pprof, "--lines")) == {
        "Cart.total (Cart.java:12)",
        "Cart.total (Cart.java:~12)",
        "[estimated]",
        "Cart.price (Cart.java:~12)",
    }


def test_the_keyboard_is_enough(night):
    page = night()

    page.press(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert page.text("#details strong") == "sweep"
    page.press(Keys.ENTER)
    assert leaves(page) == {"sweep"}
    page.press(Keys.BACKSPACE)
    assert leaves(page) == {"flush", "sweep"}
    page.press("0", "/", "serve|reload", Keys.ENTER, "n")
    assert page.text("#details strong") == "reload"
    page.press(Keys.ESCAPE, "i")
    assert "reload;main;web" in page.boxes()

    page.press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.TAB, Keys.DOWN, Keys.ENTER)
    assert page.text("#matched").startswith("Matched 30.8%, 600 samples")
    page.find("#timeline").send_keys(Keys.RIGHT, Keys.RIGHT, Keys.SHIFT, Keys.RIGHT)
    assert page.text("#clear-span") == "03:00:01 – 03:00:03 (2 s) ×"
    page.press(Keys.ESCAPE, "?")
    assert not page.find("#clear-span").is_displayed()
    assert page.find("#help").is_displayed()


def test_names_are_text(report):
    names = ["</script><b id=made>", "<img src=x id=made>", "<!--", "a&amp\"'`${b}\\", "名前🔥"]
    page = report("".join(f"app;{name} {50 - rank}\n" for rank, name in enumerate(names)))

    assert [row[0] for row in page.table()[:5]] == names
    for name in names:
        assert page.hover(name).startswith(name + "\n")
    assert page.evaluate("return document.getElementById('made')") is None


def test_a_label_loses_its_outer_names_first(report):
    page = report(STACKS)
    shorten = """
        const { ruler } = page.graph.palette;
        return shortenName(ruler, arguments[0], ruler.widthOf(arguments[1]));
    """

    for name, label in [
        ("net/http/pprof.Index", "…pprof.Index"),
        ("a::b::Tree::add", "…Tree::add"),
    ]:
        assert page.evaluate(shorten, name, label) == label


def test_what_a_filter_removed_is_not_in_the_file(report):
    page = report(STACKS, "--focus", "parse")

    names = page.evaluate("return page.profile.funcs.map((func) => func.name)")
    assert set(names) == {"all", "app", "main", "parse", "read", "sys_read", "lex"}


def test_a_very_deep_stack_can_be_followed_to_its_end(report):
    page = report("app;" + "down;" * 20000 + "bottom 5\n")

    page.press("/", "bottom", Keys.ENTER)
    area = page.find("#graph").rect
    page.mouse((area["x"] + 50, area["y"] + area["height"] - 10))
    assert page.text("#tooltip").startswith("bottom\n100.0%, 5 samples")


def test_a_file_that_was_cut_short_says_so(report, tmp_path):
    page = report(STACKS)

    (tmp_path / "cut.html").write_bytes((tmp_path / "page.html").read_bytes()[:-60])
    page.open(tmp_path / "cut.html")
    assert "the file was cut short" in page.text("#notice")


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


def test_a_recording_has_its_places_its_time_and_its_summary(record, browser, shares, tmp_path):
    profile = record("-o", tmp_path / "page.html", "--", shares, 4)
    browser.open(tmp_path / "page.html")

    assert browser.text("#totals").startswith(f"{total(profile.stacks):,} samples")
    details = browser.hover("main;sixty")
    assert f", {total(profile.through('sixty'))} samples" in details
    assert f"user · {shares}" in details and re.search(r"/shares\.c:\d+", details)
    assert "% exact" in browser.text("#summary")
    assert browser.find("#timeline").is_displayed()
