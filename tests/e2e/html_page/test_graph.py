"""The flame graph: its boxes, their colours and details, and moving about among them."""

import re

import pytest
from selenium.webdriver import Keys

from harness import total, wait_until
from history_format import ESTIMATE, ESTIMATED_MARK, java_frame
from history_format import Sample, Span, Task, make_block, script_frame, write_segment

from .common import PHONE, STACKS, in_both_browsers, leaves, nearest_in_legend, shares_of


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
    assert not page.area("#timeline")
    assert page.evaluate("return performance.getEntriesByType('resource')") == []


def test_a_click_zooms_in_and_one_on_a_caller_zooms_out(report):
    page = report(STACKS)

    page.click("parse")
    assert shares_of(page)["app;main;parse;lex"] == 0.667
    assert "app;main;render" not in page.boxes()
    page.click("main")
    assert shares_of(page)["app;main;render"] == 0.667
    page.push("#reset-zoom")
    assert shares_of(page)["app;main;render"] == 0.6


def test_the_callers_view_starts_from_the_leaves(report):
    page = report(STACKS)

    page.push("#callers")
    shares = shares_of(page)
    assert shares["sys_read"] == 0.15
    assert shares["sys_read;read;parse;main;app"] == 0.1
    assert shares["sys_read;read;render"] == 0.05
    assert shares["walk;walk;walk;render"] == 0.4
    assert "main" not in shares


@pytest.mark.parametrize("theme_keys", ["", "d"])
def test_each_kind_of_frame_is_nearest_to_its_own_entry_in_the_legend(report, theme_keys):
    page = report(STACKS + "app;idle;nap;[blocked] 200\napp;idle;spin;[waiting for cpu] 200\n")
    page.press(theme_keys)

    for ending, kind in [
        ("render", "user"),
        ("lex", "inlined"),
        ("parse;read;sys_read", "kernel"),
        ("script", "interpreted or JIT"),
        ("[incomplete: no unwind data in libz.so]", "incomplete"),
        ("[blocked]", "blocked"),
        ("[waiting for cpu]", "waiting for CPU"),
    ]:
        assert nearest_in_legend(page, page.colour(ending)) == kind
    red, green, blue, _ = page.colour("nap")
    assert blue > red > green
    assert "50.0% of it blocked\n50.0% of it waiting for CPU" in page.hover("idle")


def test_a_box_has_the_colour_of_what_it_mostly_does(report):
    page = report("app;poll;[blocked] 98\napp;poll 2\napp;work;[blocked] 40\napp;work 60\n")

    red, green, blue, _ = page.colour("poll")
    assert blue > red > green
    assert nearest_in_legend(page, page.colour("work")) == "user"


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


@in_both_browsers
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

    page.press(Keys.TAB * 6, Keys.DOWN, Keys.ENTER)
    assert page.text("#matched").startswith("Matched 30.8%, 600 samples")
    page.evaluate("timeline.focus()")
    page.press(Keys.RIGHT, Keys.RIGHT, Keys.SHIFT, Keys.RIGHT)
    assert page.text("#clear-span") == "03:00:01 – 03:00:03 (2 s) ×"
    page.press(Keys.ESCAPE, "?")
    assert not page.area("#clear-span")
    assert page.area("#help")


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
    area = page.area("#graph")
    page.mouse((area.x + 50, area.y + area.height - 10))
    assert page.text("#tooltip").startswith("bottom\n100.0%, 5 samples")


@in_both_browsers
def test_a_file_that_was_cut_short_says_so(report, tmp_path):
    page = report(STACKS)

    (tmp_path / "cut.html").write_bytes((tmp_path / "page.html").read_bytes()[:-60])
    page.open(tmp_path / "cut.html")
    assert "the file was cut short" in page.text("#notice")
    # Firefox logs the stream's error, although the page has caught it.
    assert all("ReadableStream" in complaint for complaint in page.complaints())


def test_a_recording_has_its_places_its_time_and_its_summary(record, browser, shares, tmp_path):
    profile = record("-o", tmp_path / "page.html", "--", shares, 4)
    browser.open(tmp_path / "page.html")

    assert browser.text("#totals").startswith(f"{total(profile.stacks):,} samples")
    details = browser.hover("main;sixty")
    assert f", {total(profile.through('sixty'))} samples" in details
    assert f"user · {shares}" in details and re.search(r"/shares\.c:\d+", details)
    assert "% exact" in browser.text("#summary")
    assert browser.area("#timeline")


@in_both_browsers
def test_a_double_click_zooms_to_the_box_that_it_began_on(report):
    """The zoom scrolls the graph, which puts another box under the pointer."""
    page = report("app;" + ";".join(f"f{depth}" for depth in range(80)) + " 1\napp;other 1\n")

    def double_click():
        """On a busy machine the clicks may be too far apart to count as one."""
        page.press("0")
        page.mouse(page.box("f28"), clicks=2)
        return page.evaluate("return window.sawDouble")

    page.evaluate("addEventListener('dblclick', () => { window.sawDouble = true; })")
    wait_until(double_click)
    assert page.text("#details strong") == "f28"


@in_both_browsers
def test_the_stack_under_the_pointer_is_copied_by_key_mouse_and_finger(report):
    page = report(STACKS)

    def assert_copied(*names):
        wait_until(lambda: page.text("#announcement") == f"Copied the stack of {names[-1]}")
        assert page.clipboard().split() == list(names)

    page.click("parse")
    page.hover("lex")
    page.press("c")
    assert_copied("app", "main", "parse", "lex")
    page.push("#copy")
    assert_copied("app", "main", "parse")

    page.press("0", "c")
    assert page.text("#announcement").startswith("Nothing copied")
    assert page.clipboard().split() == ["app", "main", "parse"]

    # A page that came by plain HTTP has no navigator.clipboard.
    page.evaluate("Object.defineProperty(navigator, 'clipboard', { value: undefined })")
    page.mouse(page.box("script"), clicks=1, device="touch")
    wait_until(lambda: page.text("#details strong") == "script")
    page.mouse(page.middle("#copy"), clicks=1, device="touch")
    assert_copied("app", "main", "render", "script")

    page.evaluate("document.execCommand = () => false")
    page.press("c")
    wait_until(lambda: "does not allow it" in page.text("#announcement"))


@in_both_browsers
def test_the_graph_has_room_and_no_figure_is_cut_at_any_size(show, resize, tmp_path):
    name = "a::very::long::name::" * 12
    frames = ["main", name]
    samples = [
        Sample(0, Task(pid, f"process{pid}"), frames + leaf, 1234567, 1234567 * 10**6)
        for pid in range(1, 7)
        for leaf in ([], ["[blocked]"], ["[waiting for cpu]"])
    ]
    write_segment(tmp_path, 1, [make_block([Span(0, 1000)], samples)])
    page = show("query", "--store", tmp_path, "--since", "@0")
    page.press(Keys.DOWN * 3)
    cut = """const isCut = (each) => each.scrollWidth > each.clientWidth + 1 ||
            each.getBoundingClientRect().right > document.body.clientWidth;
        const figures = document.querySelectorAll("#figures span, footer button, td:not(.name)");
        return Array.from(figures).filter(isCut).map((each) => each.innerText)"""

    assert page.text("#details strong") == name
    assert page.text("#figures").endswith("33.3% of it waiting for CPU")
    for size, least_height in [((1000, 700), 300), (PHONE, 380), (PHONE[::-1], 260)]:
        resize(*size)
        assert page.area("#graph").height >= least_height
        assert page.evaluate(cut) == []
        assert page.evaluate("return document.documentElement.scrollWidth") <= size[0]
