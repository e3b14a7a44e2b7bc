"""Signal handlers: the interrupted frames, the trampoline, and then the handler."""

import pytest

from chains import ASSEMBLY, FRAME_POINTERS, MAIN, THREAD, assert_only, assert_seen_or_cut
from chains import assert_storm_is_true, build_and_sample
from harness import IS_ARM, SIGNAL_RETURN

ROOTS = [[*MAIN, "cases"], [*THREAD, "cases"]]
HANDLER = [SIGNAL_RETURN, "on_trap"]
TRAP = ["interrupted", *HANDLER]
WHOLE = {
    "plain": [*TRAP, "work"],
    "at_first_instruction": ["traps_at_once", *HANDLER, "work"],
    "nested": [*TRAP, "traps_again", *TRAP, "work"],
    "alternate": [*TRAP, "work"],
    "alternate_nested": [*TRAP, "traps_again", *TRAP, "work"],
    "alternate_over_large": ["large_frame", *TRAP, "work"],
    "alternate_is_large": [*TRAP, "large_work", "work"],
}
# Only one of two stacks may be large; and the kernel forgets a disarmed stack while it is in use.
MAY_BE_MARKED = {
    "both_large": ["large_frame", *TRAP, "large_work", "work"],
    "disarmed": [*TRAP, "work"],
}


def chains_of(cases):
    return [[*root, name, *calls] for root in ROOTS for name, calls in cases.items()]


@pytest.fixture(scope="module", params=["-fomit-frame-pointer", FRAME_POINTERS])
def profile(bpf, tmp_path_factory, request):
    directory = tmp_path_factory.mktemp("signals")
    return build_and_sample(directory, "signals.c", ASSEMBLY / "shapes.s", request.param)


@pytest.mark.parametrize("case", WHOLE)
def test_a_handler_is_whole(profile, case):
    # Even on the same stack, a signal's frame can span a page that was never written.
    assert_seen_or_cut(profile, *chains_of({case: WHOLE[case]}))


def test_any_other_stack_needs_frame_pointers_and_has_no_invented_frame(profile, request):
    mark = "[incomplete: callers are outside the copied stack]"
    if request.node.callspec.params["profile"] == FRAME_POINTERS:
        assert_seen_or_cut(profile, *chains_of({"disarmed": MAY_BE_MARKED["disarmed"]}))
    else:  # The signal's frame holds Arm's link register, which gives one more caller.
        assert_seen_or_cut(profile, [mark, *["disarmed"] * IS_ARM, *TRAP, "work"])
    assert_only(profile, chains_of(WHOLE), chains_of(MAY_BE_MARKED), watched=["work", "large_work"])


def test_a_storm_of_signals_mixes_no_handler_with_what_it_interrupted(bpf, tmp_path):
    assert_storm_is_true(
        build_and_sample(tmp_path, "signal_storm.c", "-Wl,-z,now", rate=9973),
        [*MAIN, "sends", "kill", SIGNAL_RETURN, "on_signal"],
        [*MAIN, "traps", SIGNAL_RETURN, "on_trap"],
    )
