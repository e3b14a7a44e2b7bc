"""Drives cairn's page in headless Chromium or Firefox, with a real mouse, finger and keyboard."""

import collections
import contextlib
import json

from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.remote.command import Command

from firefox import firefox_session
from harness import wait_until

CHROMIUM_FLAGS = [
    "--headless=new",
    # Chromium's sandbox does not start for root, which the tests that record must be.
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    # The page must work offline, and the browser is not to call anywhere either.
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    # These spend CPU time on pages that no test will see.
    "--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess,"
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup",
]

# A canvas has no elements to find, so this asks the page where it drew its boxes.
DRAWN_BOXES = """
    const { graph } = page;
    const { canvas, frame, rows } = graph;
    const { left, top } = canvas.getBoundingClientRect();
    return rows.flat().filter((placed) => !placed.isRest).map(({ box, x, width }) => [
        box.path().filter(({ func }) => func).map(({ func }) => page.profile.funcs[func].name)
            .join(box.tree.growsUp ? "<" : ";"),
        left + x + width / 2, top + (graph.rowOf(box) + 0.5) * ROW_HEIGHT - frame.scrollTop,
        width / frame.clientWidth,
    ]);
"""

CANVAS_PIXEL = """
    const [x, y] = arguments;
    const canvas = document.elementFromPoint(x, y);
    const { left, top } = canvas.getBoundingClientRect();
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(canvas, Math.round(left - x), Math.round(top - y));
    return Array.from(copy.getImageData(0, 0, 1, 1).data);
"""

# Null if the element is not shown.
ELEMENT_AREA = """
    const found = document.querySelector(arguments[0]);
    if (arguments[1]) found.scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = found.getBoundingClientRect();
    return found.checkVisibility({ visibilityProperty: true }) ? [x, y, width, height] : null;
"""

# A headless browser does not open a menu's list.
CHOOSE_OPTION = """
    const menu = document.querySelector(arguments[0]);
    Array.from(menu.options).find(({ text }) => text.trim() === arguments[1]).selected = true;
    menu.dispatchEvent(new Event("change", { bubbles: true }));
"""

# Resolves once the page has drawn what was asked of it before.
NEXT_FRAME = "await new Promise(requestAnimationFrame);"
DESKTOP = (1400, 900)
MODIFIERS = (Keys.SHIFT, Keys.CONTROL)

Box = collections.namedtuple("Box", "x y share")
Area = collections.namedtuple("Area", "x y width height")


class PageDriver:
    """What a user does with the page. A subclass for each browser has the few calls beneath it."""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def wait_for_page(self):
        wait_until(lambda: not self.text("#notice").startswith("Loading"))

    def open(self, path, view=""):
        self.visit(path.resolve().as_uri() + (f"#{view}" if view else ""))

    def visit(self, address):
        self.navigate(address)
        self.wait_for_page()

    def address(self):
        return self.evaluate("return location.href")

    def step_through_history(self, steps):
        """As Back does for -1, and Forward for 1."""
        script = """await new Promise((done) => {
            addEventListener("popstate", done, { once: true });
            history.go(arguments[0]);
        })"""
        self.evaluate(script, steps)

    def area(self, selector, scroll_to=False):
        """None if the element is not shown."""
        numbers = self.evaluate(ELEMENT_AREA, selector, scroll_to)
        return numbers and Area(*numbers)

    def middle(self, selector):
        area = self.area(selector, scroll_to=True)
        return area.x + area.width / 2, area.y + area.height / 2

    def text(self, selector):
        """Empty if the element is not shown."""
        script = """const found = document.querySelector(arguments[0]);
            return found.checkVisibility({ visibilityProperty: true }) ? found.innerText : "";"""
        return self.evaluate(script, selector)

    def choose(self, selector, label):
        assert self.area(selector)
        self.evaluate(CHOOSE_OPTION, selector, label)

    def table(self, selector="#rows"):
        script = """return Array.from(document.querySelectorAll(`${arguments[0]} tr`),
            (row) => Array.from(row.cells, (cell) => cell.innerText))"""
        return self.evaluate(script, selector)

    def boxes(self):
        """By their paths from the root, as in folded text. A "<" leads up to a caller."""
        return {path: Box(*place) for path, *place in self.evaluate(DRAWN_BOXES)}

    def box(self, ending):
        (box,) = [box for path, box in self.boxes().items() if f";{path}".endswith(f";{ending}")]
        return box

    def pixel(self, x, y):
        return tuple(self.evaluate(NEXT_FRAME + CANVAS_PIXEL, x, y))

    def colour(self, ending):
        """Of a pixel above the box's label."""
        box = self.box(ending)
        return self.pixel(box.x, box.y - 9)

    def mouse(self, *points, clicks=0, device="mouse"):
        """The button of the last click is held from the first point to the last."""
        first, *others = [
            {"type": "pointerMove", "x": int(x), "y": int(y), "duration": 0} for x, y, *_ in points
        ]
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        steps = [*[down, up] * (clicks - 1), down, *others, up] if clicks else others
        source = {"type": "pointer", "id": device, "parameters": {"pointerType": device}}
        if clicks:
            # Or a click soon after another at the same place would count as a double one.
            self.forget_input()
        self.perform({**source, "actions": [first, *steps]})

    def hover(self, ending):
        """Returns what the tooltip then says."""
        self.mouse(self.box(ending))
        return self.text("#tooltip")

    def click(self, ending):
        self.mouse(self.box(ending), clicks=1)

    def push(self, selector):
        self.mouse(self.middle(selector), clicks=1)

    def timeline_point(self, fraction):
        area = self.area("#timeline")
        labels = self.evaluate("return LANE_LABEL_WIDTH")
        return area.x + labels + (area.width - labels) * fraction, area.y + 20

    def lane_y(self, lane):
        top = self.evaluate("return LANES_TOP + (arguments[0] + 0.5) * LANE_HEIGHT", lane)
        return self.area("#timeline").y + top

    def drag_timeline(self, start, end):
        """Both are fractions of the profile's time."""
        self.mouse(self.timeline_point(start), self.timeline_point(end), clicks=1)

    def press(self, *texts):
        """A modifier is held until the last key."""
        keys = "".join(texts)
        steps = []
        for key in keys:
            steps += [("keyDown", key)] if key in MODIFIERS else [("keyDown", key), ("keyUp", key)]
        steps += [("keyUp", key) for key in MODIFIERS if key in keys]
        actions = [{"type": kind, "value": key} for kind, key in steps]
        self.perform({"type": "key", "id": "keyboard", "actions": actions})

    def clipboard(self):
        """What pasting gives."""
        script = """window.pasted = new Promise((done) => addEventListener("paste", (event) =>
            done(event.clipboardData.getData("text/plain")), { once: true }))"""
        self.evaluate(script)
        self.press(Keys.CONTROL, "v")
        return self.evaluate("return window.pasted")


class Browser(PageDriver):
    """Chromium."""

    def __init__(self, size=DESKTOP):
        options = webdriver.ChromeOptions()
        for flag in CHROMIUM_FLAGS:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)
        self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "UTC"})
        self.resize(*size)

    def close(self):
        self.driver.quit()

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def navigate(self, address):
        self.driver.get(address)

    def reload(self):
        self.driver.refresh()
        self.wait_for_page()

    def evaluate(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def perform(self, source):
        self.driver.execute(Command.W3C_ACTIONS, {"actions": [source]})

    def forget_input(self):
        self.driver.execute(Command.W3C_CLEAR_ACTIONS)

    def complaints(self):
        """What has reached the console since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]


class Firefox(PageDriver):
    def __init__(self, size=DESKTOP):
        with contextlib.ExitStack() as stack:
            self.session = stack.enter_context(firefox_session())
            self.tab = self.session.call("browsingContext.create", type="tab")["context"]
            self.session.call("session.subscribe", events=["log.entryAdded"], contexts=[self.tab])
            self.resize(*size)
            self.close = stack.pop_all().close

    def call(self, method, **parameters):
        return self.session.call(method, context=self.tab, **parameters)

    def resize(self, width, height):
        self.call("browsingContext.setViewport", viewport={"width": width, "height": height})

    def navigate(self, address):
        self.call("browsingContext.navigate", url=address, wait="complete")

    def reload(self):
        self.call("browsingContext.reload", wait="complete")
        self.wait_for_page()

    def evaluate(self, script, *arguments):
        call = f"(async function () {{ {script} }})(...{json.dumps(arguments)})"
        answer = self.session.call(
            "script.evaluate",
            expression=f"{call}.then((value) => JSON.stringify(value ?? null))",
            target={"context": self.tab},
            awaitPromise=True,
        )
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])

    def perform(self, source):
        self.call("input.performActions", actions=[source])

    def forget_input(self):
        self.call("input.releaseActions")

    def complaints(self):
        # Events are read only while waiting for an answer.
        self.evaluate("")
        entries, self.session.events = self.session.events, []
        return [entry["text"] for entry in entries]
