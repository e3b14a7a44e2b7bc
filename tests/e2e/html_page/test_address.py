"""The view in the address: Reload, Back, an address that was sent, and one that was made up."""

import urllib.parse

from selenium.webdriver import Keys

from .common import NIGHT, STACKS, in_both_browsers, leaves, pick_row, shares_of


def all_that_shows(page):
    fields = "return Array.from(document.querySelectorAll('input, select'), (each) => each.value)"
    return (
        shares_of(page),
        page.evaluate(fields),
        page.table(),
        page.text("header"),
        page.text("nav"),
    )


def open_afresh(page, address):
    """As in a new tab, the page gets nothing but its address."""
    page.navigate("about:blank")
    page.visit(address)


@in_both_browsers
def test_the_view_survives_reload_back_and_being_sent(night):
    page = night()
    steps = [
        lambda: page.choose("#process", "db"),
        lambda: page.drag_timeline(0.105, 0.495),
        lambda: page.drag_timeline(0.305, 0.495),
        lambda: page.choose("#thread", "vacuum"),
        lambda: page.push("#callers"),
        lambda: page.click("sweep;main"),
        lambda: page.press("/", "swe|ma"),
        lambda: page.push("#columns th button"),
    ]
    seen = [all_that_shows(page)]
    for step in steps:
        step()
        seen.append(all_that_shows(page))
    address = page.address()

    assert f"thread=vacuum&from={NIGHT + 30}000&to={NIGHT + 50}000" in address
    page.reload()
    assert all_that_shows(page) == seen[-1] and page.text("#details strong") == "main"
    for earlier in reversed(seen[:-1]):
        page.step_through_history(-1)
        assert all_that_shows(page) == earlier
    page.step_through_history(2)
    assert all_that_shows(page) == seen[2]
    open_afresh(page, address)
    assert all_that_shows(page) == seen[-1] and page.text("#announcement") == ""


def test_an_address_fits_the_next_recording_and_names_stay_text(report):
    name = "<b id=made>&zoom=#%41+ü"
    page = report(f"app;a;{name} 1\napp;b;{name} 2\n")
    pick_row(page, name)
    page.click(f"{name}<a")
    address = page.address()

    report(f"app;new 9\napp;b;{name} 1\napp;a;{name} 5\n")
    open_afresh(page, address)
    assert page.text("#chosen") == name
    assert set(page.boxes()) == {name, f"{name}<a", f"{name}<a<app"}
    assert page.evaluate("return document.getElementById('made')") is None


def test_what_does_not_fit_in_an_address_is_left_out_and_named(night):
    page = night("--group-by", "pid")
    plain, address = all_that_shows(page), page.address()
    fields = "process pid thread from to graph widths function kind zoom table sort".split()

    for text in ["<img src=x id=made>", "__proto__", "1e999"]:
        page.visit(f"{address}#%&" + urllib.parse.urlencode(dict.fromkeys(fields, text)))
        page.evaluate("await new Promise((done) => setTimeout(done))")
        assert all_that_shows(page) == plain
        assert page.text("#announcement").endswith(f"do not fit this profile: {', '.join(fields)}")
    open_afresh(page, f"{address}#process=web&pid=21&from=-5&to={NIGHT + 10}000")
    assert leaves(page) == {"reload"} and page.text("#totals").startswith("10 samples")


@in_both_browsers
def test_a_pattern_from_an_address_cannot_hang_the_page(report):
    page = report(STACKS + "app;" + "a" * 100 + " 1000\n")
    address = page.address()

    def matched_after_opening(pattern):
        open_afresh(page, f"{address}#search={urllib.parse.quote(pattern)}")
        return page.text("#matched")

    assert "may be slow" in matched_after_opening("(.*)*!")
    page.click("main")
    page.reload()
    assert "may be slow" in page.text("#matched")
    assert matched_after_opening("^(lex|scr.*t)$") == "Matched 17.5%, 350 samples"

    assert "may be slow" in matched_after_opening("^l.*e.*x")
    page.press("/", Keys.ENTER)
    page.reload()
    assert page.text("#matched") == "Matched 10.0%, 200 samples"
