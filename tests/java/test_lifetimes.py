"""JVMs that start, exit, unload their classes, or run in a container."""

import contextlib
import re
import zipfile

import pytest

from driving import NEW_PID_NAMESPACE, driven, in_mount_namespace, recording, youngest
from generator import GENERATIONS
from harness import total
from java_app import OBSERVED, assert_as_said, callers_of_observed, is_marked_for_java, java_frames
from java_app import frame, plain_calls, play, through
from jdks import jdk
from python_app import wait_for_worker
from service import inside
from trial import VARIANTS, of_graph, with_lent_names
from verdicts import Tally

pytest_plugins = ["java_fixtures"]

# At this rate the ring holds the stack bytes of most samples while the worker is stopped.
SLOWLY = ["-F", 251, "--lines", "--threads"]


def assert_none_wrong(graph, stacks):
    tally, lent = Tally(graph.judge, stacks), with_lent_names(graph.judge, stacks)

    assert not tally.wrong, "\n".join(tally.details(examples=3))
    assert not lent, "\n".join(map(str, lent[:3]))
    return tally


@pytest.mark.parametrize("options", [[], ["-XX:-UsePerfData"], ["-Xint"]], ids=" ".join)
def test_an_unloaded_class_lends_no_names_to_a_worker_that_is_late(record, graphs, options):
    graph = graphs(has_generations=True)
    with driven(*graph.command(*options)) as app:
        with recording(record, *SLOWLY, "-p", app.pid) as session:
            # The worker learns one generation. Those after it come and go unseen.
            graph.work(app)
            session.catch_up()
            with session.stopped():
                unloaded = max(graph.work(app) for _ in range(GENERATIONS - 2))
            session.catch_up()
            graph.work(app, session.catch_up)
    stacks = of_graph(session.profile)

    assert unloaded > 0
    assert total(stack for stack in stacks if stack.process == "graph-G2") >= 20
    assert "generation 0" not in assert_none_wrong(graph, stacks).unseen_kinds


def test_flushed_code_lends_no_names_to_a_worker_that_is_late(record, graphs):
    graph = graphs(has_generations=True)
    with driven(*graph.command(*VARIANTS["flushing"].java)) as app:
        with recording(record, *SLOWLY, "-p", app.pid) as session:
            graph.work(app)
            session.catch_up()
            with session.stopped():
                for _ in range(GENERATIONS):
                    graph.work(app)

    assert assert_none_wrong(graph, of_graph(session.profile)).right >= 20


def assert_twins_are_told_apart(stacks, caller):
    """Each twin has a caller of its own, whose name ends in the same letter."""
    for stack in stacks:
        calls = set(plain_calls(stack))
        assert not {frame(f".{caller}A"), frame("$TwinB.run")} <= calls, stack
        assert not {frame(f".{caller}B"), frame("$TwinA.run")} <= calls, stack


@pytest.mark.parametrize("is_late", [False, True], ids=["in time", "late"])
def test_a_class_that_comes_back_to_its_address_lends_no_names(record, scenes, is_late):
    """At this rate, several classes come and go between two of the worker's looks."""
    with driven(*scenes("-Xmx32m", "-XX:+UseSerialGC")) as app:
        with recording(record, "-F", 99, "-p", app.pid) as session:
            # The worker meets each class only after others have been unloaded.
            for _ in range(2):
                with session.stopped():
                    app.tell("few_twins")
                session.catch_up()
            with session.stopped() if is_late else contextlib.nullcontext():
                app.tell("twins")
    stacks = through(session.profile, "bridge_spin", at_least=50)

    assert_twins_are_told_apart(stacks, "callsTwin")
    # The class path's classes are never unloaded, and keep their names once they have been met.
    assert total(s for s in stacks if frame(".twins") in plain_calls(s)) >= 0.5 * total(stacks)


@pytest.mark.parametrize(
    ("is_late", "options"),
    [(False, ["-XX:+UseG1GC"]), (True, ["-Xint", "-XX:+UseSerialGC"])],
    ids=["in time", "late"],
)
def test_a_class_that_an_agent_redefines_lends_no_names(record, scenes, tmp_path, is_late, options):
    agent = tmp_path / "agent.jar"
    with zipfile.ZipFile(agent, "w") as jar:
        manifest = "Premain-Class: fixture.Scenes\nCan-Redefine-Classes: true\n"
        jar.writestr("META-INF/MANIFEST.MF", manifest)

    with driven(*scenes(f"-javaagent:{agent}", "-Xmx32m", *options)) as app:
        with recording(record, *SLOWLY, "-p", app.pid) as session:
            # A late worker may find a class back at its address, after its twin has run there.
            for _ in range(20 if is_late else 3):
                with session.stopped() if is_late else contextlib.nullcontext():
                    app.tell("patches")
                session.catch_up()
            for _ in range(3):
                app.tell(*["calls_patched"] * 20)
                session.catch_up()
    stacks = through(session.profile, "bridge_spin", at_least=100)
    calls = [(s, plain_calls(s)) for s in stacks if not s.is_marked]

    assert_twins_are_told_apart(stacks, "callsPatched")
    for twin in (frame("$TwinA.run"), frame("$TwinB.run")):
        afterwards = [s for s, names in calls if twin in names and frame(".patches") not in names]
        assert total(afterwards) >= 10, session.profile.text


@pytest.mark.parametrize("is_late", [False, True], ids=["in time", "late"])
def test_a_child_gets_no_names_from_its_parents_later_classes(record, scenes, is_late):
    with driven(*scenes("-Xint", "-Xmx32m", "-XX:+UseSerialGC")) as app:
        with recording(record, *SLOWLY, "-p", app.pid) as session:
            app.tell("plain")
            session.catch_up()
            with session.stopped() if is_late else contextlib.nullcontext():
                app.tell("forks", "few_twins", "stays_in_twin", "reaps")

    for stack in through(session.profile, "Java_fixture_Bridge_spinInChild", at_least=50):
        assert "Twin" not in stack.line, stack
        # After its first second, a child that exits before it is read has no names at all.
        assert stack.is_marked or re.search(r"Forker\.run|\[jit\]", stack.line), stack


def test_a_child_has_names_although_its_parent_has_unloaded_classes(record, scenes):
    command = scenes("-Xint", "-Xmx32m", "-XX:+UseSerialGC")
    played = ["plain", *["forks_briefly", "reaps"] * 3]
    profile, _ = play(record, command, *played, options=(), before=["few_twins"])

    for stack in through(profile, "Java_fixture_Bridge_spinInChild", at_least=20):
        assert not is_marked_for_java(stack), stack
        assert stack.is_marked or frame(".play") in stack.calls, stack


def test_without_counters_the_remedy_names_the_flag(record, scenes):
    with driven(*scenes("-XX:-UsePerfData", "-Xmx32m")) as app:
        with recording(record, "-p", app.pid) as session, session.stopped():
            app.tell("few_twins")

    assert "-XX:+PerfDisableSharedMem instead" in session.profile.log


def test_a_command_is_named(record, scenes):
    with driven(*record.command("--lines", "--", *scenes())) as app:
        said = app.tell("plain")
        wait_for_worker(app.process)
        app.end()

    assert_as_said(record.read(), said)


def test_a_jvm_that_exits_keeps_its_names(record, cgroup, scenes):
    with recording(record, "--lines", "--cgroup", cgroup) as session:
        with driven(*inside(cgroup, *scenes())) as app:
            said = app.tell("plain", "callbacks")
            session.catch_up()
            app.end()
        session.catch_up()

    assert_as_said(session.profile, said)


def test_its_last_moments_are_right_or_marked(record, cgroup, scenes):
    with recording(record, "--lines", "--cgroup", cgroup) as session:
        with driven(*inside(cgroup, *scenes())) as app:
            said = app.tell("plain")
            session.catch_up()
            with session.stopped():
                said += app.tell("callbacks")
                app.end()

    for stack in through(session.profile, "bridge_spin", at_least=40):
        assert is_marked_for_java(stack) or callers_of_observed(java_frames(stack)) in said, stack
    assert total(s for s in through(session.profile, OBSERVED) if not s.is_marked) >= 20


def test_a_jvm_that_exists_only_in_its_container(record, scenes, tmp_path):
    private = tmp_path / "private"
    private.mkdir()
    script = f'mount --bind {jdk().home} {private}; exec "$@"'
    # Without shared counters, it leaves alone the files in /tmp of JVMs that it cannot see.
    _, *arguments = scenes("-XX:+PerfDisableSharedMem")
    java = [*in_mount_namespace(script), *NEW_PID_NAMESPACE, private / "bin" / "java"]

    with driven(*java, *arguments) as app:
        pid = youngest(app.pid)
        with recording(record, "--lines", "-p", pid) as session:
            said = app.tell("plain", "callbacks")
        with open(f"/proc/{pid}/maps") as maps:
            assert all(str(private) in line for line in maps if "libjvm.so" in line)

    assert not list(private.iterdir())
    assert_as_said(session.profile, said)
