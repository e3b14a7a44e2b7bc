"""The SVG flame graph, read by an XML parser and drawn by Chromium."""

import collections
from xml.etree import ElementTree

import pytest

from browser import Browser
from harness import CAIRN, run, total
from html_page.common import write_jumpy_runs, write_wall_profile

SVG = "{http://www.w3.org/2000/svg}"
Box = collections.namedtuple("Box", "x y width fill label title")


class Picture:
    def __init__(self, path):
        self.path = path
        self.root = ElementTree.parse(path).getroot()
        self.text = "\n".join(text.text or "" for text in self.root.findall(f"{SVG}text"))
        self.boxes = {}
        for group in self.root.iter(f"{SVG}g"):
            name, title = group.findtext(f"{SVG}title").rsplit(" (", 1)
            rect = group.find(f"{SVG}rect")
            place = [float(rect.get(key)) for key in ("x", "y", "width")]
            label = group.findtext(f"{SVG}text")
            self.boxes[name] = Box(*place, rect.get("fill"), label, title[:-1])

    def share(self, name):
        return round((self.boxes[name].width + 1) / (self.boxes["all"].width + 1), 3)


@pytest.fixture
def draw(tmp_path):
    def draw(text, baseline=None):
        (tmp_path / "new.folded").write_text(text)
        (tmp_path / "old.folded").write_text(baseline or "")
        options = ["--baseline", tmp_path / "old.folded"] if baseline else []
        run(CAIRN, "report", tmp_path / "new.folded", *options, "-o", tmp_path / "graph.svg")
        return Picture(tmp_path / "graph.svg")

    return draw


def test_callees_lie_side_by_side_under_their_caller(draw):
    picture = draw("app;main;small 10\napp;main;large;leaf 60\napp;main 20\napp;other 10\n")
    main, large, small = (picture.boxes[name] for name in ("main", "large", "small"))

    assert [picture.share(name) for name in ("main", "large", "small")] == [0.9, 0.6, 0.1]
    assert large.x == main.x and small.x == pytest.approx(large.x + large.width + 1, abs=0.2)
    assert main.y < large.y == small.y < picture.boxes["leaf"].y
    assert large.title == "60 samples, 60.0%"
    assert "100 samples" in picture.text


def test_kinds_have_their_own_colours_and_a_legend(draw):
    names = ["a", "b_[i]", "c_[k]", "d_[j]", "[incomplete: x]", "[blocked]", "[waiting for cpu]"]
    picture = draw("".join(f"{name} 1\n" for name in names))

    assert len({box.fill for box in picture.boxes.values()}) == len(names) + 1
    assert {"a", "b", "c", "d"} < set(picture.boxes)
    legend = "user\ninlined\nkernel\ninterpreted or JIT\nincomplete\nblocked\nwaiting for CPU"
    assert legend in picture.text


def test_a_box_has_the_colour_of_what_it_mostly_does(draw):
    boxes = draw("poll;[blocked] 98\npoll 2\nwork;[blocked] 40\nwork 60\n").boxes

    assert boxes["poll"].fill == draw("poll;[blocked] 1\n").boxes["poll"].fill
    assert boxes["work"].fill == draw("work 1\n").boxes["work"].fill
    assert boxes["poll"].fill != draw("poll 1\n").boxes["poll"].fill


def test_times_are_not_raw_microseconds(tmp_path):
    old = write_wall_profile(tmp_path / "old.pprof", 999_700_000)
    new = write_wall_profile(tmp_path / "new.pprof", 3_090_000_000)
    path = tmp_path / "graph.svg"

    run(CAIRN, "report", new, "-o", path)
    assert Picture(path).boxes["nap"].title == "3.09 s, 100.0%" and "3.09 s" in Picture(path).text
    run(CAIRN, "report", new, "--baseline", old, "-o", path)
    assert Picture(path).boxes["nap"].title == "1000 ms → 3.09 s, +209%"


def test_noise_comes_from_each_function_s_own_spread(tmp_path):
    run(CAIRN, "report", *write_jumpy_runs(tmp_path), "-o", tmp_path / "graph.svg")
    boxes = Picture(tmp_path / "graph.svg").boxes

    assert boxes["steady"].title.endswith("+50%")
    assert boxes["jumpy"].title.endswith("+50%, within noise")


def test_the_mark_of_estimates_has_its_own_colour_and_legend(draw):
    picture = draw("p;A.a_[j];[estimated];A.b_[j] 1\np;main 1\n")
    fills = [box.fill for box in picture.boxes.values()]

    assert fills.count(picture.boxes["[estimated]"].fill) == 1
    assert "estimated calls" in picture.text
    assert "estimated" not in draw("p;A.a_[j] 1\n").text


def test_names_are_text(draw):
    names = ["</title><script>x</script>", "a&b]]>", "<!--", "名前🔥"]
    picture = draw("".join(f"{name} 1\n" for name in [*names, "not\uffffxml\x01"]))

    assert [picture.boxes[name].label for name in names] == names
    assert "not?xml?" in picture.boxes
    tags = {element.tag.removeprefix(SVG) for element in picture.root.iter()}
    assert tags == {"svg", "g", "title", "rect", "text"}


def test_labels_stay_inside_their_boxes(draw):
    picture = draw("".join(f"{n}{'W' * 90};{n}{'é' * 90} {n}\n" for n in range(1, 16)))

    with Browser() as browser:
        browser.driver.get(picture.path.as_uri())
        margins = browser.evaluate(
            """
            const right = (element) => element.getBoundingClientRect().right;
            return Array.from(document.querySelectorAll("g text"),
                (text) => right(text.parentNode.querySelector("rect")) - right(text));
            """
        )
    assert len(margins) > 20 and min(margins) >= 0


def test_a_very_deep_stack_is_cut_and_says_so(draw):
    picture = draw(";".join(f"f{depth}" for depth in range(5000)) + " 1\n")

    assert len(picture.boxes) == 400
    assert "Stacks go on below row 400" in picture.text


def test_a_comparison_shows_totals_noise_and_what_vanished(draw):
    picture = draw(
        "m;steady 1020\nm;slower 1500\nm;fresh 280\n", "m;steady 1000\nm;slower 500\nm;gone 700\n"
    )
    boxes = picture.boxes
    redness = {name: int(box.fill[1:3], 16) - int(box.fill[5:], 16) for name, box in boxes.items()}

    assert "baseline: 2200 samples; new: 2800 samples" in picture.text
    assert boxes["slower"].title == "500 → 1500 samples, +200%"
    assert boxes["steady"].title == "1000 → 1020 samples, +2%, within noise"
    assert boxes["gone"].title == "700 → 0 samples, vanished" and picture.share("gone") == 0.14
    assert redness["fresh"] > redness["slower"] > 60 and redness["gone"] < -60
    assert abs(redness["steady"]) < 10


def test_a_recording_has_its_counts_and_its_summary(record, shares, tmp_path):
    profile = record("-o", tmp_path / "graph.svg", "--", shares, 2)
    picture = Picture(tmp_path / "graph.svg")

    assert picture.boxes["sixty"].title.startswith(f"{total(profile.through('sixty'))} samples")
    assert "% exact" in picture.text
