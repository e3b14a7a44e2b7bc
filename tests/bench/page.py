"""Measures the HTML page of 100,000 distinct stacks: its size, and the time to open and to zoom.

Usage: page.py [FOLDED-FILE]    With no file, the stacks are seeded walks on a made-up call graph.
"""

import pathlib
import random
import statistics
import sys
import tempfile

from browser import Browser
from harness import CAIRN, run

STACKS = 100_000
FUNCTIONS = 20_000
OPENINGS = 5
ZOOMS = 20
WORDS = "parse read write hash tree node page cache lock queue scan plan emit flush merge".split()

# A task queued from an animation frame runs once that frame has been painted.
STOPWATCH = """
    const afterPaint = (then) => requestAnimationFrame(() => setTimeout(then));
    window.lap = new Promise((done) => new MutationObserver(() =>
        afterPaint(() => done(performance.now()))
    ).observe(document, { subtree: true, attributeFilter: ["aria-busy"] }));
    addEventListener("click", ({ timeStamp }) => {
        window.lap = new Promise((done) => afterPaint(() => done(performance.now() - timeStamp)));
    }, true);
"""


def make_folded(path):
    """Each function has up to eight callees, of which the first are the likeliest."""
    chance = random.Random(1)
    names = [f"{'_'.join(chance.sample(WORDS, 3))}{number}" for number in range(FUNCTIONS)]
    callees = [chance.sample(range(FUNCTIONS), chance.randint(1, 8)) for _ in names]
    callees[0] = list(range(1, 9))
    counts = {}
    while len(counts) < STACKS:
        walk = [0]
        for _ in range(chance.randint(10, 50)):
            choices = callees[walk[-1]]
            walk.append(choices[int(chance.expovariate(1.2)) % len(choices)])
        stack = ";".join(names[function] for function in walk)
        counts[stack] = counts.get(stack, 0) + int(chance.paretovariate(1.5))
    path.write_text("".join(f"server;{stack} {count}\n" for stack, count in counts.items()))


def cpu_ms(browser):
    """Of the page's main thread. Unlike the time on the clock, it holds on a busy machine."""
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return 1000 * next(each["value"] for each in metrics if each["name"] == "ThreadTime")


def lap(browser, action):
    """Returns the milliseconds until the action's result was painted, and the CPU's meanwhile."""
    before = cpu_ms(browser)
    action()
    return browser.evaluate("return window.lap"), cpu_ms(browser) - before


def time_zooms(browser):
    """Into boxes that were not zoomed to before, and out again."""
    chance = random.Random(1)
    bottom = browser.area("footer").y
    boxes = [box for box in browser.boxes().values() if box.share > 0.003 and box.y < bottom - 10]
    for box in chance.sample(boxes, min(ZOOMS, len(boxes))):
        browser.mouse(box)
        yield lap(browser, lambda: browser.mouse(box, clicks=1))
        yield lap(browser, lambda: browser.push("#reset-zoom"))


def report(name, laps, target_ms=None):
    clock, cpu = zip(*laps)
    spreads = [f"median {statistics.median(ms):.0f} ms, worst {max(ms):.0f}" for ms in (clock, cpu)]
    target = f", target {target_ms}" if target_ms else ""
    print(f"{name:<16}{spreads[0]} of {len(laps)}{target}; CPU: {spreads[1]}")
    return not target_ms or max(clock) <= target_ms


def measure(folded, page):
    run(CAIRN, "report", folded, "-o", page)
    sizes = [path.stat().st_size for path in (page, folded)]
    print(f"{'size':<16}{sizes[0]:,} of {sizes[1]:,} bytes: {sizes[0] / sizes[1]:.1%}, target 10%")

    with Browser((1920, 1080)) as browser:
        source = {"source": STOPWATCH}
        browser.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", source)
        browser.driver.execute_cdp_cmd("Performance.enable", {})
        # Another file keeps the browser in one process, whose CPU time can then be subtracted.
        blank = page.with_name("blank.html")
        blank.touch()
        openings = []
        for _ in range(OPENINGS):
            browser.driver.get(blank.as_uri())
            openings.append(lap(browser, lambda: browser.open(page)))
        met = [sizes[0] * 10 < sizes[1], report("open", openings, 2000)]
        met.append(report("zoom", list(time_zooms(browser)), 100))
        for name, target in [("choose", "#rows tr"), ("close", "#close-inspector")]:
            report(name, [lap(browser, lambda: browser.push(target))])
        report("invert", [lap(browser, lambda: browser.push("#callers"))])
        met.append(report("zoom, inverted", list(time_zooms(browser)), 100))
    return all(met)


def main():
    with tempfile.TemporaryDirectory() as directory:
        folded = pathlib.Path(sys.argv[1] if sys.argv[1:] else f"{directory}/stacks.folded")
        if not sys.argv[1:]:
            make_folded(folded)
        return 0 if measure(folded, pathlib.Path(directory, "page.html")) else 1


if __name__ == "__main__":
    sys.exit(main())
