"""The timeline, and the menus of processes and threads."""

from harness import CAIRN, run
from history_format import SECOND, Sample, Span, Task, make_block, wait, write_segment
from stores import NOON, write_store

from .common import in_both_browsers, leaves, shares_of


@in_both_browsers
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
    page.push("#clear-span")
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


@in_both_browsers
def test_a_lane_s_label_chooses_its_tasks_and_no_span(night):
    page = night()

    def click_label(lane):
        page.mouse((page.area("#timeline").x + 10, page.lane_y(lane)), clicks=1)
        assert not page.area("#clear-span")
        return leaves(page)

    assert click_label(0) == {"flush", "sweep"}
    assert click_label(1) == {"sweep"}
    assert click_label(0) == {"flush", "sweep"}
    page.choose("#process", "web")
    assert click_label(0) == {"flush", "sweep", "serve", "reload"}


def test_a_lane_tells_waiting_from_running(show, tmp_path):
    stacks = [["main", "[blocked]"], ["main"]]
    samples = [Sample(second, Task(1, "db"), stacks[second], 100, SECOND) for second in (0, 1)]
    write_segment(tmp_path, 1, [make_block([Span(0, 2000)], samples)])
    page = show("query", "--store", tmp_path, "--since", "@0", "--until", "@2")
    asleep, awake = [(page.timeline_point(at)[0], page.lane_y(0)) for at in (0.25, 0.75)]

    red, green, blue, _ = page.pixel(*asleep)
    assert blue > red > green
    red, green, blue, _ = page.pixel(*awake)
    assert red > green > blue
    page.mouse(asleep)
    assert page.text("#tooltip").endswith("db: 100 samples ≈ 1 s, 100.0% of it off a CPU")


def test_a_page_from_our_pprof_has_a_sleep_in_every_span_that_it_covers(show, tmp_path):
    query = write_store(tmp_path, [wait(NOON + 90, Task(1, "db"), ["nap"], 80)], seconds=100)
    run(CAIRN, "query", *query, "--mode", "wall", "-o", tmp_path / "saved.pb.gz")
    page = show("report", tmp_path / "saved.pb.gz")

    page.drag_timeline(0.405, 0.495)
    assert page.text("#clear-span").startswith("12:00:40 – 12:00:50")
    assert page.text("#totals").startswith("10 s") and page.table()[0][0] == "nap"
