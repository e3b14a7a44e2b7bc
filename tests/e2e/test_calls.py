"""Calls, frames and jumps of unusual shapes."""

import os
import pathlib

import pytest

from chains import ASSEMBLY, FRAME_POINTERS, MAIN, THREAD, assert_only, assert_seen, assert_whole
from chains import assert_seen_or_cut, build_and_sample, is_cut_by_perf, needs_bpf, starting_with
from chains import PERF_MISSES_PARENTS
from harness import CAPTURE, IS_ARM, total

WHOLE = {
    "malloc": ["allocates", "malloc", "_int_malloc"],
    "frameless leaf": ["calls_edges", "frameless"],
    "prologue": ["calls_edges", "slow_prologue"],
    "epilogue": ["calls_edges", "slow_epilogue"],
    "noreturn": ["calls_noreturn", "ends_in_call", "never_returns"],
    "realigned": ["realigned", "work"],
    "alloca": ["uses_alloca", "work"],
    "vfork": ["vforks", "vfork"],
    "hot part": ["has_cold_part", "work"],
    "cold part": ["has_cold_part" if IS_ARM else "has_cold_part.cold", "rarely"],
    "tail call": ["tail_called"],
}


@pytest.fixture(scope="module", params=["-fomit-frame-pointer", FRAME_POINTERS])
def calls(bpf, tmp_path_factory, request):
    directory = tmp_path_factory.mktemp("calls")
    return build_and_sample(directory, "calls.c", ASSEMBLY / "shapes.s", request.param)


@pytest.mark.parametrize("case", WHOLE)
def test_the_stack_is_whole(calls, case):
    if case == "vfork" and CAPTURE == "perf" and PERF_MISSES_PARENTS:
        pytest.skip("this kernel's perf takes no sample of such a parent")
    assert_seen(calls, MAIN + WHOLE[case])


def test_those_functions_are_in_no_other_stack(calls):
    watched = {chain[-1] for chain in WHOLE.values()} | {"traps_at_once"}
    # The C library also allocates for itself.
    watched.remove("_int_malloc")
    assert_only(calls, [MAIN + chain for chain in WHOLE.values()], watched=watched)


def test_a_callback_is_whole_through_a_library_without_frame_pointers(calls):
    stacks = calls.through("compare")

    assert total(stacks) >= 10
    for stack in stacks:
        *callers, _ = stack.up_to("compare")
        assert callers[:6] == [*MAIN, "sorts", "qsort_r"], stack
        # A merge sort of 64 numbers.
        assert 1 <= len(callers[6:]) <= 6, stack
        assert all(name.startswith("msort_with_tmp") for name in callers[6:]), stack


def test_the_vdso_is_whole(calls):
    # The C library's function calls the vDSO's, or is it.
    clock, day = ("__kernel_" * IS_ARM + name for name in ("clock_gettime", "gettimeofday"))
    assert_seen(calls, [*MAIN, "reads_clock", "clock_gettime", clock], at_least=5)
    assert_seen(calls, [*MAIN, "reads_clock", day], at_least=5)
    for stack in calls.through(day):
        # The function that picks it for the loader has the same name.
        if "_dl_" not in stack.line:
            assert stack.up_to(day) == [*MAIN, "reads_clock", day], stack
    assert not [stack for stack in calls.stacks if stack.is_marked and "vdso" in stack.line]


def test_longjmp_is_whole_or_marked(calls):
    jump = [*MAIN, "jumps_often", "sets_jump", "jumps", "longjmp", "__longjmp"]
    once = [*MAIN, *WHOLE["noreturn"], "longjmp", "__longjmp"]

    assert_seen(calls, jump[:-1])
    assert_only(calls, may_be_marked=[jump, once], watched=jump[len(MAIN) :])


def test_assembly_that_spoils_the_frame_pointer_is_followed_to_its_return(calls):
    leaf = [*MAIN, "calls_assembly", "without_cfi"]
    caller = [*MAIN, "without_cfi_calling", "under_assembly"]
    mark = "[incomplete: no unwind data in calls]"
    watched = [leaf[-1], *caller[-2:]]

    if IS_ARM:  # There, a rule cannot count from the register that holds this frame's SP.
        assert_seen(calls, [mark, "without_cfi"], [mark, *caller[-2:]])
        assert_only(calls, may_be_marked=[leaf, caller], watched=watched)
    else:
        assert_whole(calls, leaf, caller, watched=watched)


@pytest.mark.skipif(IS_ARM, reason="the guest has no GMP")
def test_gmp_is_whole_but_not_called_exact(bpf, tmp_path):
    profile = build_and_sample(tmp_path, "gmp.c", "-lgmp")
    in_assembly = [s for s in profile.stacks if s.calls and "_basecase" in s.calls[-1]]

    assert total(in_assembly) >= 100
    assert_seen(profile, [*MAIN, "__gmpz_mul"], at_least=total(in_assembly))
    assert profile.stats["incomplete"] <= profile.stats["samples"] / 100
    assert profile.stats["frame_pointer"] >= total(in_assembly)


def test_a_throw_in_flight_is_whole_or_marked(bpf, tmp_path):
    profile = build_and_sample(
        tmp_path, "throws.cpp", "-fno-reorder-blocks-and-partition", compiler="g++"
    )
    throws = [*MAIN, "catcher", "passes_on", "thrower", "__cxa_throw", "_Unwind_RaiseException"]
    resumes = [*MAIN, "catcher", "passes_on", "_Unwind_Resume"]

    assert_seen(profile, throws, resumes)
    assert_only(profile, may_be_marked=[throws, resumes])


STUBS = {
    "lazy": ["-Wl,-z,lazy"],
    "now": ["-Wl,-z,now"],
    "ibt": ["-fcf-protection", "-Wl,-z,ibtplt"],
    "lld": ["-fuse-ld=lld"],
}


@pytest.mark.parametrize("kind", STUBS)
def test_a_plt_stub_is_whole_and_named(bpf, tmp_path, kind):
    profile = build_and_sample(
        tmp_path, "stubs.c", "-fno-builtin", *STUBS[kind], arguments=["park"]
    )

    assert_whole(profile, [*MAIN, "parks", "calls_stub", "toascii@plt"])


@pytest.mark.parametrize("kind", ["lazy", "ibt", "lld"])
def test_the_lazy_resolver_is_whole(bpf, tmp_path, kind):
    environment = {**os.environ, "LD_BIND_NOT": "1"}
    profile = build_and_sample(tmp_path, "stubs.c", "-fno-builtin", *STUBS[kind], env=environment)

    callers = [[*MAIN, "calls_stub"], MAIN]
    resolving = [s for s in profile.stacks if "main" in s.calls and "_dl_fixup" in s.calls]
    assert total(resolving) >= 100
    for stack in resolving:
        *before, resolver, _ = stack.up_to("_dl_fixup")
        assert before in callers and resolver.startswith("_dl_runtime_resolve"), stack
    marked = [s for s in profile.stacks if s.is_marked and ("_dl_" in s.line or "plt" in s.line)]
    # In an epilogue, the table finds the resolver's base register in the red zone.
    assert all(is_cut_by_perf(stack) for stack in marked), marked


@needs_bpf("SHA-512 keeps its caller's stack pointer in the red zone")
def test_openssls_assembly_is_whole(bpf, tmp_path):
    profile = build_and_sample(tmp_path, "crypto.c", "-lcrypto")
    hashes = [*MAIN, "hashes", "SHA512", "EVP_Q_digest", "EVP_Digest", "SHA512_Update"]
    exponentiates = [*MAIN, "exponentiates", "BN_mod_exp_mont_consttime"]

    assert_seen(profile, hashes, exponentiates, at_least=200)
    assert_only(profile, [hashes, exponentiates], watched=["SHA512", exponentiates[-1]])
    # The library's start-up code has no table. On Arm its assembly has none either.
    assert (
        profile.stats["exact"] + IS_ARM * profile.stats["frame_pointer"]
        >= 0.995 * profile.stats["samples"]
    )


def test_a_fiber_ends_at_its_entry(bpf, tmp_path):
    profile = build_and_sample(tmp_path, "fibers.c")
    fiber = ["__startcontext" if IS_ARM else "__start_context", "fiber_entry"]
    schedulers = [[*root, "schedules"] for root in (MAIN, THREAD)]

    assert_whole(profile, [*fiber, "fiber_work"], watched=["fiber_work"])
    switches = [[*chain, "swapcontext"] for chain in (*schedulers, [*fiber, "fiber_switches"])]
    setting_up = [[*chain, "stale", "return_address"] for chain in schedulers]
    deep = [*fiber, "large_frame", "deep_work"]
    # On Arm nearly all of swapcontext is the switch, and frame pointers are the default.
    switching = ["[incomplete: switching stacks in libc.so.6]", "swapcontext"]
    assert_seen(profile, *([switching] if IS_ARM else switches))
    marked = ["[incomplete: callers are outside the copied stack]", *deep[2:]]
    assert_seen_or_cut(profile, deep if CAPTURE == "perf" or IS_ARM else marked)
    assert_only(profile, [[*fiber, "fiber_work"], *setting_up], [*switches, deep])


@pytest.mark.parametrize(
    "compiler, flags, thunk",
    [
        ("gcc", "-mindirect-branch=thunk -mfunction-return=thunk", "__x86_indirect_thunk_rax"),
        ("clang", "-mretpoline", "__llvm_retpoline_r11"),
    ],
)
def test_a_retpoline_is_whole_or_marked(bpf, tmp_path, compiler, flags, thunk):
    flags = ["-fcf-protection=none", *flags.split()]
    profile = build_and_sample(tmp_path, "indirect.c", *flags, compiler=compiler)
    caller = [*MAIN, "calls_pointer"]
    # Each function ends with a jump to the return thunk, which so takes its place.
    returns = [[*chain, "__x86_return_thunk"] for chain in (caller, MAIN, MAIN[:-1])]

    assert_seen(profile, caller)
    assert total(profile.through(thunk)) >= 10
    assert_only(profile, [[*caller, "target"]], [[*caller, thunk], *returns])


def test_a_return_address_that_a_uretprobe_rewrote_is_marked(bpf, tmp_path):
    source = pathlib.Path("/sys/bus/event_source/devices/uprobe/type")
    if not source.exists():
        pytest.skip("this kernel has no uprobes")
    profile = build_and_sample(tmp_path, "probed.c", arguments=[source.read_text()])
    chains = [[*MAIN, "calls_once", "probed", "work"], [*MAIN, "calls_often", "probed"]]
    mark = "[incomplete: hidden by a uprobe]"

    assert_seen(profile, [mark, "probed", "work"])
    assert_only(profile, may_be_marked=chains)
    assert profile.through("[uprobes]") == starting_with(profile, [mark, "[uprobes]"])
