"""Go programs: the goroutine's callers are there, on whichever stack the thread is."""

import os
import re

import pytest

from chains import SOURCES, THREAD, assert_only, assert_seen, assert_seen_or_cut, is_cut_by_perf
from chains import sample, text_of
from harness import ROOT, run, total

STRIP = "-ldflags=-s -w"


def build_and_sample(factory, folder, flags, c_flags=""):
    directory = factory.mktemp(folder)
    environment = {
        **os.environ,
        "GOCACHE": str(factory.getbasetemp() / "go-cache"),
        "GOPROXY": "off",
        "GOMAXPROCS": "2",
        "CGO_CFLAGS": f"-O2 -I{ROOT} {c_flags}",
    }
    program = directory / folder
    run(
        "go",
        "build",
        "-buildvcs=false",
        *flags,
        "-o",
        program,
        cwd=SOURCES / folder,
        env=environment,
    )

    profile = sample(directory, "--", program, env=environment)
    profile.program = program
    profile.environment = environment
    profile.is_stripped = STRIP in flags
    # Releases differ in what they call the wrapper that a go statement makes.
    for stack in profile.stacks:
        stack.calls = [name.replace(".gowrap", ".func") for name in stack.calls]
    return profile


def case(*names):
    return ["runtime.goexit", "main.main.func1", "main.repeat", *(f"main.{name}" for name in names)]


def assert_below(profile, chain, *pieces):
    """Samples have the chain and then, in this order, runs of the runtime's own functions."""
    found = []
    for stack in profile.stacks:
        rest = text_of(stack.calls[len(chain) :])
        places = [rest.find(text_of(f"runtime.{name}" for name in run.split())) for run in pieces]
        if stack.calls[: len(chain)] == chain and min(places) >= 0 and places == sorted(places):
            found.append(stack)
        elif is_cut_by_perf(stack) and f"runtime.{pieces[-1].split()[-1]}" in stack.calls:
            found.append(stack)
    assert total(found) >= 3, f"{chain} {pieces}"


@pytest.fixture(scope="module", params=[[], [STRIP]], ids=["plain", "stripped"])
def go(bpf, tmp_path_factory, request):
    return build_and_sample(tmp_path_factory, "go", request.param)


def test_a_frameless_leaf(go):
    assert_seen(go, case("callsFrameless", "frameless"))
    assert go.stats["steps"]["go"] > 10 * go.stats["steps"]["fp"]


def test_systemstack(go):
    assert_below(go, case("allocate"), "mallocgc", "systemstack")


def test_systemstack_for_a_goroutine_with_a_large_stack(go):
    chain = case("allocateDeep", *["recurse"] * 1000, "allocate")
    assert_below(go, chain, "mallocgc", "systemstack")


def test_a_stack_that_is_growing(go):
    chain = ["runtime.goexit", "main.growStacks.func1", "main.grow", "main.recurse"]
    assert_below(go, chain, "morestack newstack copystack")


def test_workers_of_the_garbage_collector(go):
    assert_below(go, ["runtime.goexit"], "gcBgMarkWorker systemstack", "gcDrain")


def test_the_vdso_on_the_threads_stack(go):
    stacks = [stack for stack in go.through("time.now") if "main.readClock" in stack.calls]

    assert total(stack for stack in stacks if stack.calls[-1] != "time.now") >= 10
    for stack in stacks:
        assert stack.calls[:5] == [*case("readClock"), "time.Now"], stack


def test_the_vdso_on_the_first_threads_stack(bpf, tmp_path_factory):
    profile = build_and_sample(tmp_path_factory, "go_main_thread", [])
    chain = ["runtime.goexit", "runtime.main", "main.main", "time.Now", "time.now"]
    # From Go 1.24, it is called through this one.
    if profile.through("time.runtimeNow"):
        chain.insert(-1, "time.runtimeNow")

    assert total(s for s in profile.stacks if s.calls[:-1][: len(chain)] == chain) >= 10


def test_a_signal_handler(go):
    assert_below(go, [*case("signalSelf", "raise"), "syscall.Tgkill"], "sigtramp sigtrampgo")


def sigpanic_calls_panicmem(environment):
    """Whether the compiler inlines that call depends on Go's release and on the architecture."""
    archive = run("go", "list", "-export", "-f", "{{.Export}}", "runtime", env=environment).stdout
    code = run("go", "tool", "objdump", "-s", r"^runtime\.sigpanic$", archive.strip()).stdout
    return bool(re.search(r"R_CALL\w*:runtime\.panicmem\b", code))


def test_a_deferred_call_under_a_fault(go):
    if sigpanic_calls_panicmem(go.environment):
        panic = "sigpanic panicmem gopanic"
    else:
        panic = "sigpanic gopanic"
        assert go.through("runtime.panicmem_[i]")
    assert_below(go, case("panics", "faults"), panic)
    assert total(s for s in go.through("main.recovers") if s.calls[-1] == "main.frameless") >= 10


def test_no_function_of_the_program_has_another_caller(go):
    chains = [
        case("callsFrameless"),
        case("allocate"),
        case("allocateDeep", *["recurse"] * 1000, "allocate"),
        case("readClock"),
        case("signalSelf", "raise"),
        case("panics", "faults"),
        case("collect"),
    ]
    watched = {name for chain in chains for name in chain[2:]} - {"main.recurse"}
    assert_only(go, chains, watched=watched)


def test_nearly_all_stacks_reach_a_root(go):
    roots = {
        "runtime.goexit",
        "runtime.mstart",
        "runtime.mcall",
        "runtime.morestack",
        "runtime.rt0_go",
    }
    in_go = [stack for stack in go.stacks if "runtime." in stack.line or "main." in stack.line]
    in_go = [stack for stack in in_go if not is_cut_by_perf(stack)]

    assert total(stack for stack in in_go if stack.calls[0] in roots) >= 0.98 * total(in_go)


GOROUTINES = [
    ["runtime.goexit", "runtime.main", "main.main", "main.cases"],
    ["runtime.goexit", "main.main.func1", "main.onGoroutine", "main.cases"],
]


def into_c(name):
    return [f"main._Cfunc_{name}", "runtime.cgocall", "runtime.asmcgocall", name]


CALLS_C = ["main.callsC", *into_c("c_outer"), "c_inner"]


def into_go(name):
    return [name, "crosscall2", "runtime.cgocallback", "runtime.cgocallbackg1", f"export {name}"]


@pytest.fixture(scope="module")
def cgo(bpf, tmp_path_factory):
    profile = build_and_sample(tmp_path_factory, "cgo", [])
    # An exported function's name has a hash. Wrappers between calling conventions come and go.
    for stack in profile.stacks:
        stack.calls = [
            "export " + name.split("_")[-1] if name.startswith("_cgoexp_") else name
            for name in stack.calls
            if name != "runtime.cgocallbackg"
        ]
    return profile


def test_go_and_c_that_call_each_other(cgo):
    callers = [[*root, *into_c("c_calls_back")] for root in GOROUTINES]
    callers.append([*THREAD, "c_thread", "c_calls_back"])
    chains = [root + CALLS_C for root in GOROUTINES]
    chains += [[*caller, *into_go("calledBack"), "main.count"] for caller in callers]
    chains += [[*caller, *into_go("callsCAgain"), *CALLS_C] for caller in callers]

    assert_seen_or_cut(cgo, *chains, at_least=100)
    # A signal's stack would be the third.
    assert_only(cgo, may_be_marked=chains, watched=["main.count", "c_outer", "c_inner"])


def test_the_switch_to_c_has_its_callers(cgo):
    chains = [[*root, "main.callsOften", *into_c("c_nothing")] for root in GOROUTINES]

    assert_seen_or_cut(cgo, *[chain[:-1] for chain in chains], at_least=3)
    assert_only(cgo, chains, watched=["main.callsOften", "c_nothing"])


def test_a_stripped_program_that_calls_c(bpf, tmp_path_factory):
    profile = build_and_sample(tmp_path_factory, "cgo", ["-ldflags=-s -w"])
    # The static function is in neither Go's table nor the dynamic symbols.
    for stack in profile.stacks:
        stack.calls = ["unnamed" if name.startswith("[cgo+0x") else name for name in stack.calls]

    # Older releases of Go export all other functions, and newer ones do not.
    outer = (
        "c_outer" if " c_outer\n" in run("nm", "--dynamic", profile.program).stdout else "unnamed"
    )

    chains = [[*root, *CALLS_C[:-2], outer, "unnamed"] for root in GOROUTINES]
    assert_seen_or_cut(profile, *chains, at_least=100)


def test_c_with_thread_local_variables_of_its_own(bpf, tmp_path_factory):
    profile = build_and_sample(tmp_path_factory, "cgo", [], "-DWITH_TLS")

    # Only a sample in Go code shows where Go's own variable is, and the first call comes before.
    assert_seen_or_cut(profile, GOROUTINES[1] + CALLS_C, at_least=100)
