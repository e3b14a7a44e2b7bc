"""JavaScript's functions in the native stack, against what V8 itself says the stack is."""

import itertools
import re
import shutil
import time
import unicodedata

import pytest

from driving import driven, recording
from harness import CLONE, LIBC_START, child_named, cpu_seconds, total
from node_app import INLINING_TIERS, TIERS, assert_as_said, folded, frame, plain_calls, play, scene
from node_app import script_frames, tell, through
from nodes import SOURCES, node
from test_python_names import HOSTILE
from verdicts import allowed_rate

pytest_plugins = ["scene_fixtures"]

CALLS = ["plain", "constructs", "indirect", "resumes", "parses", "builtins"]
# Each number stands for something else that the add-on keeps in the frame pointer's register.
CALLBACKS = [scene("callbacks", content) for content in range(4)]
SCRIPTS = ["evaluates", "module", "import", "offset", "negative_offset", "cr_lf", "cr"]
SCRIPTS += ["separators", "two_bytes", "long_script", "inferred", "other_context"]
FOREIGN = [("größe", "maß.js"), ("計算", "帳簿.js"), ("𠮷野家", "🙂.js"), ("long" * 100, "long.js")]
MAX_FRAMES = 2048
LOOP_OF_LARGE = range(3, 10005)
JIT = "[jit]_[j]"


def runs_of(names):
    return [(name, len(list(same))) for name, same in itertools.groupby(names)]


def landmarks(stack, start):
    """The frames of JavaScript, of V8's generated code and of the add-on, from a function on."""
    # A native frame without a name is like [libnode.so+0x1234].
    names = [name for name in plain_calls(stack) if re.search(r"^addon_|^\[[^+]*$|_\[j\]$", name)]
    return names[names.index(frame(start)) :]


@pytest.mark.parametrize("tier", TIERS)
def test_names_files_and_lines_are_those_of_a_stack_trace(record, scenes, tier):
    names = [scene("named", name, f"/srv/{file}") for name, file in FOREIGN]
    profile, said = play(record, scenes(tier), CALLS + CALLBACKS, SCRIPTS + names)

    assert_as_said(profile, said)
    assert profile.stats["steps"]["v8"] > total(through(profile, "addon_spin"))
    # Between the scenes, a sample may strike as V8 replaces a frame. It is then marked.
    assert not [stack for stack in profile.through(JIT) if not stack.is_marked]
    assert "--perf-basic-prof" not in profile.log, profile.log


def test_a_source_url_names_a_script_and_the_url_of_a_module_is_a_path(record, scenes, tmp_path):
    path = tmp_path / "módulo #1 100%.mjs"
    shutil.copy(SOURCES / "scenes_module.mjs", path)
    played = ["source_url", scene("module", f"{path.as_uri()}?v=a/b#c")]
    profile, said = play(record, scenes(), played)

    assert_as_said(profile, said)
    assert through(profile, frame("ends", "real.js"))
    assert through(profile, frame("unexported", path))


def test_code_that_is_larger_than_a_page_of_the_heap(record, scenes):
    profile, said = play(record, scenes("baseline"), ["large"])
    stacks = through(profile, frame("callsLarge"))
    leaves = (re.fullmatch(r"large \(large.js:(\d+)\)_\[j\]", script_frames(s)[-1]) for s in stacks)
    lines = [int(leaf[1]) for leaf in leaves if leaf]

    assert_as_said(profile, said)
    assert not [stack for stack in stacks if JIT in stack.frames]
    # Each of these is in a later page than the code's header.
    assert len([line for line in lines if line in LOOP_OF_LARGE[5000:]]) >= 3, profile.text
    assert max(lines) <= LOOP_OF_LARGE.stop + 1


@pytest.mark.parametrize("tier", INLINING_TIERS)
@pytest.mark.parametrize("maker", ["makes", "makesCharacter"])
def test_a_collection_goes_to_the_inlined_function_that_allocated(record, scenes, tier, maker):
    command = scenes(tier, "--max-semi-space-size=1")
    profile, _ = play(record, command, [scene("allocates", maker)], options=["-F", allowed_rate()])
    # The collector is many calls deep, and need not have symbols.
    collecting = [
        stack
        for stack in through(profile, frame("allocates"))
        if stack.calls[::-1].index(script_frames(stack)[-1]) > 5
    ]
    ends = [["[estimated]", frame(maker)]]
    # Where Maglev's code has no positions, a mark stands for the inlined call.
    if tier == "maglev" and (node().version == 24 or maker == "makesCharacter"):
        ends.append([frame("allocates"), "[estimated]"])
    charged = [stack for stack in collecting if landmarks(stack, "allocates")[-2:] in ends]

    # A loop's check for interrupts calls into V8 too.
    assert total(charged) >= max(10, 0.8 * total(collecting)), profile.text


def test_inlined_calls_are_kept_when_a_builtin_without_a_frame_makes_a_call(record, scenes):
    played = [scene("allocates", "makesText")]
    profile, _ = play(record, scenes(), played, options=["-F", allowed_rate()])
    ends = [
        (stack, landmarks(stack, "allocates")) for stack in through(profile, frame("allocates"))
    ]
    in_v8 = [(stack, names) for stack, names in ends if not stack.calls[-1].endswith("_[j]")]
    kept = [stack for stack, names in in_v8 if frame("makesText") in names]

    assert total(kept) >= max(10, 0.9 * total(stack for stack, _ in in_v8)), profile.text


def test_a_small_function_of_webassembly_is_known_even_without_a_frame(record, scenes):
    profile, _ = play(record, scenes(), ["in_small_wasm"], options=["-F", allowed_rate()])
    stacks = through(profile, frame("inSmallWasm"))

    assert not [stack for stack in stacks if JIT in stack.frames]
    assert any(stack.calls[-2:] == [frame("callsSmallWasm"), "[wasm]"] for stack in stacks)


def test_asm_js_is_webassembly(record, scenes):
    profile, (said,) = play(record, scenes("interpreter"), ["through_asm"])

    assert_as_said(profile, [[call for call in said if not call[0].startswith("asm")]])
    for stack in through(profile, "addon_spin"):
        assert landmarks(stack, "throughAsm")[1:3] == ["[wasm]", frame("inner")], stack


def test_a_stack_of_webassemblys_own_has_its_own_mark(record, scenes):
    if node().version < 24:
        pytest.skip("this Node has no WebAssembly.promising")
    flags = ["--experimental-wasm-jspi"] * (node().version == 24)
    played = ["through_promising", "through_promising_to_plain", "plain"]
    profile, _ = play(record, scenes("interpreter", *flags), played, options=())
    mark = "[incomplete: JavaScript's callers are beyond a stack of WebAssembly's]"

    for stack in through(profile, frame("imported"), at_least=10):
        assert stack.frames[:3] == [mark, "[wasm]", frame("imported")], stack
    assert not any(stack.is_marked for stack in through(profile, "addon_spin"))
    assert through(profile, mark) and "WebAssembly.promising" in profile.log, profile.log


def test_huge_scripts_cost_their_lines_and_little_of_the_openers_time(record, scenes):
    count, start = 60, time.monotonic()
    with driven(*scenes()) as app, recording(record, "--lines", "-p", app.pid) as session:
        app.tell(scene("huge_scripts", count, 60_000_000))
        session.catch_up()
        worked = cpu_seconds(child_named(session.pid, "cairn-opener"))
        # One second at once, and then a tenth of the time.
        allowed = 1 + (time.monotonic() - start) / 10
    text = session.profile.text
    found = dict(re.findall(r";(caller\d+) [^;]*;huge \([^:;]*(:2)?\)_\[j\];", text))
    counted = len([line for line in found.values() if line])

    assert len(found) > count / 2 and counted, text
    # The last script may overdraw the allowance, by as much as it takes on this machine.
    assert worked - worked / counted < 2 * allowed, f"{counted} scripts have lines"


@pytest.mark.parametrize(
    "options",
    [
        ["turbofan", "--no-turbo-inlining"],
        ["interpreter", "--interpreted-frames-native-stack"],
        ["interpreter", "--jitless"],
    ],
    ids=lambda options: options[-1],
)
def test_so_they_are_with_an_option_that_changes_the_frames(record, scenes, options):
    assert_as_said(*play(record, scenes(*options), CALLS + CALLBACKS))


@pytest.mark.parametrize("tier", TIERS)
def test_javascript_builtins_c_and_the_kernel_are_in_one_order(record, scenes, tier):
    played = [*CALLBACKS, "parses", "builtins", "through_wasm", "in_wasm", "matches"]
    profile, _ = play(record, scenes(tier), played, options=())
    back = ["addon_through", "addon_calls_back"]
    spin = [frame("observed"), "addon_enter_spin", "addon_spin"]
    orders = {
        "callbacks": [[*back, frame("outerCallback"), *back, frame("innerCallback"), *spin]],
        "parses": [[frame("reviver"), *spin]],
        "builtins": [
            ["[builtin: map]", frame("mapper"), *spin],
            ["[builtin: sort]", frame("comparator"), *spin],
        ],
        "throughWasm": [["[wasm]", frame("inner"), *spin]],
    }

    for start, expected in orders.items():
        stacks = [s for s in through(profile, "addon_spin") if frame(start) in s.calls]
        found = {tuple(landmarks(s, start)[1:]) for s in stacks}
        # The builtin may be inlined too, and then leaves no trace.
        if tier in INLINING_TIERS:
            found = {("[builtin: map]", *o) if o[0] == frame("mapper") else o for o in found}
        assert found == set(map(tuple, expected))
    for stack in through(profile, "addon_spin"):
        assert stack.calls[: len(LIBC_START)] == LIBC_START, stack
        if frame("callbacks") in stack.calls:
            assert "addon_through;addon_calls_back;napi_call_function;" in stack.line, stack
    for start, label in [("inWasm", "[wasm]"), ("matches", "[regexp]")]:
        stacks = [s for s in through(profile, frame(start)) if s.calls[-1] == label]
        assert total(stacks) >= 10 and not any(s.is_marked for s in stacks), profile.text
    assert any(stack.frames[-1].endswith("_[k]") for stack in through(profile, "addon_spin"))
    assert not re.search(r"_\[k\];.*_\[j\]", profile.text)


@pytest.mark.parametrize("tier", ["interpreter", "turbofan"])
def test_time_in_generated_code_goes_to_the_line_that_called_it(record, scenes, tier):
    def is_in_generated_code(stack):
        """Not in a rehearsal, nor in a regular expression of Node's."""
        calls = set(plain_calls(stack))
        works = [{frame("matches"), "[regexp]"}, {frame("inWasm"), "[wasm]"}]
        return any(each <= calls for each in works) and not calls & {frame("compile"), frame("say")}

    profile, said = play(record, scenes(tier), ["matches", "in_wasm"])

    assert_as_said(profile, said, counts_as_work=is_in_generated_code)


@pytest.mark.parametrize("tier", TIERS)
def test_a_deep_recursion_is_whole_or_keeps_its_innermost_frames(record, scenes, tier):
    played = [scene("recursion", depth) for depth in (900, 3000)]
    with driven(*scenes(tier)) as app:
        whole, deep = tell(app, *played, "mute")
        # The ring holds four of the deepest stacks. At this rate a scene that prints nothing gets
        # fewer samples than that, on any CPU, so the worker can be as late as it likes.
        with recording(record, "--lines", "-F", 149, "-p", app.pid) as session:
            for each in played * 3:
                with session.stopped():
                    app.tell(each)
                session.catch_up()
    profile = session.profile
    stacks = through(profile, "addon_spin")
    marked = [stack for stack in stacks if stack.is_marked]

    assert {";".join(script_frames(s)) for s in stacks if not s.is_marked} == {folded(whole)}
    assert marked and "the innermost are kept" in profile.log, profile.log
    for stack in marked:
        kept = script_frames(stack)
        assert stack.frames[0] == "[incomplete: JavaScript stack too deep]"
        assert len(kept) >= MAX_FRAMES // (2 if tier == "baseline" else 1) - 8
        assert runs_of(kept) == runs_of(frame(*each) for each in deep[-len(kept) :])


def test_hostile_names_are_inert_and_cost_no_other_frame(record, scenes):
    played = [scene("named", name, name) for name in HOSTILE]
    profile, said = play(record, scenes(), played, options=())
    found = set()

    assert total(profile.stacks) == profile.stats["samples"]
    assert profile.stats["worker_restarts"] == 0
    for text in (profile.text, profile.log):
        assert {c for c in text if unicodedata.category(c) in ("Cc", "Cf")} == {"\n"}
    for stack in through(profile, "addon_spin"):
        *callers, named, observed = script_frames(stack)
        assert ";".join(callers) == folded(said[0][:-2], has_lines=False), stack
        assert observed == frame("observed") and not stack.is_marked, stack
        found.add(named)
    assert len(found) == len(HOSTILE), found
    assert {frame("%s%n", "%s%n"), frame("<anonymous>", "<anonymous>")} <= found
    assert any(re.match(r"x{400,512}\.\.\. \(\.\.\.x{400}", name) for name in found)


def test_worker_threads_have_their_own_frames(record, scenes):
    profile, said = play(record, scenes(), ["worker plain", "worker callbacks"])

    assert_as_said(profile, said)
    for stack in through(profile, "addon_spin"):
        assert plain_calls(stack)[:2] == [CLONE, "start_thread"], stack


def test_so_has_a_worker_of_a_cluster(record, scenes):
    options = ["--lines", "--group-by", "pid"]
    profile, said = play(record, scenes(), ["fork"], ["child plain", "callbacks"], options=options)

    assert_as_said(profile, said)
    assert len({stack.process for stack in through(profile, "addon_spin")}) == 2
