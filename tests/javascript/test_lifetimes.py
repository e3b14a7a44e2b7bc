"""Functions, threads and processes that are gone or have moved before the worker looks."""

import collections
import re

import pytest

from driving import driven, recording
from harness import Stack, total
from node_app import frame, plain_calls, scene, through
from nodes import SOURCES, node
from service import inside
from trial import VARIANTS, Trial, node_options

pytest_plugins = ["scene_fixtures"]

# At this rate the ring holds the samples while the worker is stopped.
OPTIONS = ["-F", 999, "--threads"]
# Numbers of one width give each generation's names and source one size.
FIRST = 100
ROUNDS = 3
BLANK_LINES = 5  # As in generations.js.


def generations(*options):
    return node().command(
        *("--allow-natives-syntax", "--expose-gc"),
        "--no-compilation-cache",  # It would keep each generation alive.
        "--random-seed=1",  # V8 then maps its heap at the same addresses in each process.
        "--single-threaded",  # The CPU time that a generation counts is then its own.
        *options,
        SOURCES / "generations.js",
    )


def count_named(profile):
    """Asserts that no sample has another generation's name, file or line, even if it is marked.

    Returns, for each generation, how many unmarked samples have both of its functions.
    """
    counts = collections.Counter()
    for stack in (Stack(each.line.partition(";")[2]) for each in profile.stacks):
        ours = re.findall(r";(outer|inner)(\d*)\b(?: \(([^:)]*)(?::~?(\d+))?\))?_\[j\]", stack.line)
        for function, suffix, file, line in ours:
            assert stack.process.startswith("gen"), stack
            number = int(stack.process.removeprefix("gen"))
            assert suffix in (str(number), ""), stack
            assert file == f"gen{suffix}.js" or not file.startswith("gen"), stack
            first = 1 + (function == "inner")
            assert not line or first <= int(line) - number % BLANK_LINES <= 4 - first, stack
        if [function for function, *_ in ours] == ["outer", "inner"] and not stack.is_marked:
            counts[number] += stack.count
    return counts


def assert_each_is_named(profile, numbers):
    counts = count_named(profile)

    assert all(counts[number] for number in numbers), f"{counts}\n{profile.log}"


@pytest.mark.parametrize(
    ("way", "tier", "lines", "unseen"),
    [
        pytest.param("script", "interpreter", ["--lines"], 6, id="interpreted"),
        pytest.param("eval", "sparkplug", [], 6, id="eval"),
        pytest.param("optimized", "default", [], 6, id="optimized"),
        pytest.param("inlined", "default", [], 6, id="inlined"),
        pytest.param("inlined", "default", ["--lines"], 6, id="inlined, with lines"),
        pytest.param("reloaded", "default", ["--lines"], 3, id="reloaded with other lines"),
        pytest.param("thread", "default", ["--lines"], 1, id="in a thread that has ended"),
    ],
)
def test_a_function_that_is_gone_keeps_its_name_and_lends_none(record, way, tier, lines, unseen):
    """Between two of the worker's looks, `unseen` generations come and go."""
    numbers = range(FIRST + 1, FIRST + 1 + ROUNDS * unseen)
    with driven(*generations(*node_options(node(), VARIANTS[tier]))) as app:
        with recording(record, *OPTIONS, *lines, "-p", app.pid) as session:
            app.tell(f"script {FIRST} 1")
            for first in numbers[::unseen]:
                session.catch_up()
                with session.stopped():
                    app.tell(f"{way} {first} {unseen}")

    assert_each_is_named(session.profile, numbers)


def test_a_process_that_has_exited_keeps_its_names_and_lends_none(record, cgroup):
    """Without randomization, each process has its functions where the last one had."""
    command = inside(cgroup, "setarch", "--addr-no-randomize", *generations())
    with recording(record, *OPTIONS, "--lines", "--cgroup", cgroup) as session:
        for first in (FIRST, FIRST + 10):
            with driven(*command) as app:
                app.tell(f"script {first} 1")
                session.catch_up()
                with session.stopped():
                    app.tell(f"optimized {first + 1} 2")
                    app.end()
        # The worker never sees this one alive.
        with session.stopped(), driven(*command) as app:
            app.tell(f"script {FIRST + 20} 1", f"optimized {FIRST + 21} 2")
            app.end()

    assert_each_is_named(session.profile, [FIRST + 1, FIRST + 2, FIRST + 11, FIRST + 12])


def play_last(record, command, played):
    """The process ends before the worker looks, which so has only what the samples sent ahead."""
    with driven(*command) as app, recording(record, "--lines", "-p", app.pid) as session:
        app.tell("plain")
        session.catch_up()
        with session.stopped():
            app.tell(played)
            app.end()
    return session.profile


def test_sources_do_not_crowd_out_names(record, scenes):
    links = [frame(f"link{number}", "link.js") for number in reversed(range(30))]
    profile = play_last(record, scenes(), scene("chain_of_scripts", len(links), 30_000))

    for stack in through(profile, links[-1]):
        assert [name for name in plain_calls(stack) if "link" in name] == links, stack


def test_a_caller_whose_line_is_lost_marks_its_stack(record, scenes):
    profile = play_last(record, scenes("baseline"), "dense")
    estimated = profile.through(frame("dense", "dense.js", "~1"))
    callers = [stack for stack in estimated if frame("observed") in plain_calls(stack)]

    assert total(callers) >= 5, profile.text
    for stack in callers:
        assert stack.frames[0] == "[incomplete: JavaScript's state is inconsistent]", stack


@pytest.mark.parametrize("name", ["compaction", "flushing"])
def test_code_that_has_moved_or_gone_keeps_its_names(bpf, tmp_path, name):
    variant = VARIANTS[name]._replace(has_lines=False)
    trial = Trial(node(), "late", variant, 400, tmp_path, is_late=True)

    assert not trial.tally.wrong, "\n".join(trial.tally.details(examples=3))
    assert not trial.with_lent_names()
    assert trial.tally.right >= 0.8 * trial.tally.samples
