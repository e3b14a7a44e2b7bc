"""The search, and the ways to matches that are not in sight."""

from selenium.webdriver import Keys

from .common import STACKS


def test_search_counts_each_sample_once(report):
    page = report(STACKS)

    for text, matched in [
        ("READ", "Matched 15.0%, 150 samples"),
        ("walk", "Matched 40.0%, 400 samples"),
        ("^(lex|script)$", "Matched 35.0%, 350 samples"),
        ("[incomplete", "Matched 10.0%, 100 samples"),
        ("absent(", "No match"),
    ]:
        page.press("/", text)
        assert page.text("#matched") == matched
        page.press(Keys.ESCAPE)


def test_matches_stand_out_and_narrow_the_table(report):
    page = report(STACKS)
    plain = page.colour("lex")

    page.press("/", "lex|script")
    assert page.colour("lex") == page.colour("script") != plain
    assert [row[0] for row in page.table()] == ["lex", "script"]
    page.press(Keys.ESCAPE)
    assert page.colour("lex") == plain


def test_a_match_too_narrow_to_draw_is_marked_and_can_be_reached(report):
    page = report("app;big 100000\napp;small;deep;needle 6\napp;big;needle 4\n")

    def is_marked(ending):
        """By the strip at the start of the box's lower edge."""
        red, green, blue, alpha = page.pixel(page.area("#graph").x + 1, page.box(ending).y + 7)
        return alpha == 255 and min(red, blue) > green + 100

    assert not is_marked("big")
    page.press("/", "needle")
    assert is_marked("big")
    page.push("#next-match")
    assert "app;small;deep;needle" in page.boxes()
    page.push("#next-match")
    assert "app;big;needle" in page.boxes()

    page.press("0", "i", "/", "small")
    assert not is_marked("big")
    page.press(Keys.ENTER)
    assert "needle;deep;small" in page.boxes()


def test_a_search_says_how_much_is_outside_the_zoom(report):
    page = report(STACKS)

    page.click("render")
    page.press("/", "read")
    assert page.text("#matched") == "Matched 15.0%, 150 samples; 66.7% of that is outside the zoom"
    page.press(Keys.ENTER, "/", "lex")
    assert "app;main;render;read" in page.boxes()
    assert page.text("#matched") == "Matched 20.0%, 200 samples; all of that is outside the zoom"
    page.press(Keys.ENTER)
    assert "app;main;parse;lex" in page.boxes()
    assert page.text("#matched") == "Matched 20.0%, 200 samples"
