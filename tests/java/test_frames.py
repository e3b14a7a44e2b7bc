"""Java's methods in the native stack, against what the JVM itself says the stack is."""

import re

import pytest

from harness import CLONE, total
from java_app import OBSERVED, SPIN, TIERS, assert_as_said, frame, java_frames, plain_calls, play
from java_app import through
from jdks import SOURCES, compile_commands, jdk
from judge import ESTIMATED

pytest_plugins = ["java_fixtures"]

LAUNCHER = rf"{CLONE};start_thread;(ThreadJavaMain;)?JavaMain;(invoke\w+;)?"
IN_SPIN = [SPIN, "Java_fixture_Bridge_spin", "bridge_spin"]
VIRTUAL_LEVELS = 21


@pytest.mark.parametrize("tier", TIERS)
def test_names_files_and_lines_are_those_of_a_stack_trace(record, scenes, tier):
    played = ["plain", "initializer", "callbacks", "thread_of_c"]

    assert_as_said(*play(record, scenes(*TIERS[tier]), *played))


@pytest.mark.parametrize("tier", TIERS)
def test_a_deep_recursion_is_whole(record, scenes, tier):
    # At this rate a scene's stacks take a fifth of the ring, so the worker may be late.
    options, played = ["--lines", "-F", 99], ["recursion"] * 5

    assert_as_said(*play(record, scenes(*TIERS[tier]), *played, options=options, stops_worker=True))


@pytest.mark.parametrize("tier", TIERS)
def test_java_c_and_the_kernel_are_in_one_order(record, scenes, tier):
    profile, _ = play(record, scenes(*TIERS[tier]), "callbacks", options=())
    back = ["fixture.Bridge.through_[j]", "Java_fixture_Bridge_through", "bridge_calls_back"]
    back.append(frame("$Callback.accept"))
    expected = ";".join([frame(".main"), frame(".play"), *back, *back, OBSERVED, *IN_SPIN])
    stacks = through(profile, "bridge_spin", at_least=20)

    for stack in stacks:
        assert re.fullmatch(LAUNCHER + re.escape(expected), ";".join(stack.up_to("bridge_spin")))
    assert any(stack.frames[-1].endswith("_[k]") for stack in stacks)
    assert not re.search(r"_\[k\];.*_\[j\]", profile.text)
    assert "-XX:" not in profile.log


@pytest.mark.parametrize("collector", ["G1", "Parallel", "Z"])
def test_collector_and_compiler_threads_are_native_and_whole(record, scenes, collector):
    if collector == "Z" and jdk().version < 11:
        pytest.skip("ZGC is new in JDK 11")
    # With -Xbatch, a scene waits for the compilers.
    command = scenes("-Xbatch", "-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{collector}GC")
    profile, _ = play(record, command, "collects", "compiles", options=["--threads"])
    others = [stack for stack in profile.stacks if stack.frames[0] != "scenes"]

    for loop in ("CompileBroker::compiler_thread_loop", r"(Worker|GCTask|VM)\w*::(run|loop)"):
        stacks = [stack for stack in others if re.search(loop, stack.line)]
        assert total(stacks) >= 10, profile.text
        for stack in stacks:
            assert stack.calls[1:3] == [CLONE, "start_thread"] and not java_frames(stack), stack
    marked = [stack for stack in others if stack.is_marked]
    assert total(marked) <= 2 + 0.01 * total(others), marked


def test_generated_classes_have_the_same_names_in_each_run(record, scenes):
    def ways_to_target(*before):
        profile, _ = play(record, scenes(), "generated", options=(), before=before)
        counts = {}
        for stack in through(profile, "bridge_spin"):
            assert not stack.is_marked, stack
            way = ";".join(java_frames(stack))
            counts[way] = counts.get(way, 0) + stack.count
        # The calls that only warm reflection up may get a sample too.
        return {way for way, count in counts.items() if count >= 10}

    ways = ways_to_target()
    names = [r"fixture\.Scenes\$\$Lambda\.accept", r"fixture\.Scenes\.lambda\$generated\$\d"]
    names += [r"java\.lang\.invoke\.LambdaForm\$MH\.\w+", r"(jdk|com\.sun)\.proxy\.\$Proxy\.run"]
    if jdk().version < 18:
        names.append(r"[\w.]+\.GeneratedMethodAccessor\.invoke")

    assert len(ways) == 4 and ways == ways_to_target("shift_numbers")
    for name in names:
        assert any(re.search(rf";{name}_\[j\];", way) for way in ways), (name, ways)


def test_inlined_calls_between_safepoints_are_shown_as_estimates(record, scenes):
    commands = compile_commands("dontinline,*Scenes::outer", "inline,*Scenes::inner")
    command = scenes("-Xbatch", "-XX:-TieredCompilation", *commands)
    profile, _ = play(record, command, "computes", before=["warm_up", "computes"])
    callers = [frame(f".{name}") for name in ("main", "play", "computes", "inlined", "outer")]
    inlined = [frame(".middle"), frame(".inner")]
    stacks = through(profile, ESTIMATED)

    assert total(s for s in stacks if frame(".inner") in plain_calls(s)) >= 20, profile.text
    for stack in through(profile, frame(".outer")):
        javas = java_frames(stack)
        assert not stack.is_marked and "~" not in ";".join(javas[: len(callers) - 1]), stack
        shown = [name for name in plain_calls(stack) if name.endswith("_[j]") or name == ESTIMATED]
        if ESTIMATED in shown:
            assert shown in ([*callers, ESTIMATED, *inlined[:n]] for n in (1, 2)), stack
            assert ":~" in javas[-1], stack
        else:
            assert shown == [*callers, *inlined][: len(shown)], stack


def test_an_intrinsic_is_not_put_below_a_neighbour_of_its_caller(record, scenes):
    # On a fast machine powers() is compiled too, and raises() would be inlined into it.
    keeps_frame = compile_commands("dontinline,*Scenes::raises")
    command = scenes("-Xbatch", "-XX:-TieredCompilation", *keeps_frame)
    profile, _ = play(record, command, "powers", before=["powers"] * 3)
    stacks = [s for s in through(profile, frame(".raises")) if s.calls[-1].startswith("[stub: ")]

    if jdk().version == 8:
        pytest.skip("JDK 8 computes a power in line")
    assert total(stacks) >= 20, profile.text
    for stack in stacks:
        assert frame(".count") not in plain_calls(stack), stack
        assert ESTIMATED in stack.frames or frame(".power") in plain_calls(stack), stack


def test_a_child_has_its_parents_frames_until_it_calls_exec(record, scenes):
    command = scenes("-Djdk.lang.Process.launchMechanism=FORK")
    profile, _ = play(record, command, "spawns", before=["plain"], options=["--group-by", "pid"])
    children = {stack.process for stack in through(profile, "childProcess", at_least=5)}

    assert len(children) > 1 and "[jit]" not in profile.text, profile.log
    for stack in through(profile, "childProcess"):
        assert stack.is_marked or frame(".spawns") in plain_calls(stack), stack


def test_the_interpreter_needs_no_estimates(record, scenes):
    profile, _ = play(record, scenes("-Xint"), "computes")

    assert through(profile, frame(".inner"), at_least=20)
    assert ESTIMATED not in profile.text and ":~" not in profile.text


@pytest.mark.parametrize("tier", TIERS)
def test_a_virtual_thread_is_whole_or_marked(record, scenes, tier):
    if jdk().version < 21:
        pytest.skip("virtual threads are new in JDK 21")
    profile, _ = play(record, scenes(*TIERS[tier]), "virtual")
    level, root = frame(".virtualLevel"), frame("$VirtualRoot.run")
    source = (SOURCES / "Scenes.java").read_text()
    # This line runs only at the full depth.
    deepest = source[: source.index("spin(SPIN_MS / 5)")].count("\n") + 1

    for stack in through(profile, "bridge_spin", at_least=20):
        calls = plain_calls(stack)
        assert calls[calls.index("bridge_spin") - 3 :][:4] == [level, *IN_SPIN], stack
        if stack.is_marked:
            assert re.match(r"\[incomplete: Java.*virtual thread", stack.frames[0]), stack
        else:
            assert calls[:2] == [CLONE, "start_thread"], stack
            assert calls[calls.index(level) - 1] == root, stack
            assert "jdk.internal.vm.Continuation.enter_[j]" in calls[: calls.index(root)], stack
            if f":{deepest})" in java_frames(stack)[-2]:
                assert calls.count(level) == VIRTUAL_LEVELS, stack


def test_no_runtimes_gives_native_stacks(record, scenes):
    command = scenes("-XX:+PreserveFramePointer")
    profile, _ = play(record, command, "plain", options=["--no-runtimes"])

    assert "fixture." not in profile.text
    for stack in through(profile, "bridge_spin", at_least=20):
        assert set(java_frames(stack)) == {"[jit]_[j]"}, stack
