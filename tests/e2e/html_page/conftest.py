import pytest

from browser import DESKTOP, Browser, Firefox
from harness import CAIRN, run, wait_until
from history_format import SECOND, Sample, Span, Task, make_block, write_segment

from .common import NIGHT


@pytest.fixture(scope="package")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture(scope="package")
def firefox():
    with Firefox() as browser:
        yield browser


@pytest.fixture
def browser(request):
    """Chromium, unless the test is marked `in_both_browsers`."""
    chosen = request.getfixturevalue(getattr(request, "param", "chromium"))
    yield chosen
    assert chosen.complaints() == []


@pytest.fixture
def resize(browser):
    def resize(width, height):
        browser.resize(width, height)
        wait_until(lambda: browser.evaluate("return innerWidth") == width)

    yield resize
    resize(*DESKTOP)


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
