"""--mode heap: which stacks get which bytes, under each allocator."""

import os
import re
import subprocess

import pytest

from driving import MAIN
from harness import CAIRN, CLONE, FIXTURES, build, run
from heap_runs import BLOCK, EXACT, LIBRARIES, MIB, as_input, assert_nothing_missed, column
from heap_runs import heaptrack_allocated, tables_of, through

FUNCTIONS = (
    "malloc calloc realloc reallocarray memalign aligned_alloc posix_memalign valloc".split()
)
BUILDS = {
    "glibc": ("gcc", "-fomit-frame-pointer"),
    "static glibc": ("gcc", "-static"),
    "musl": ("musl-gcc",),
    "static musl": ("musl-gcc", "-static"),
    **{name: ("gcc", f"-l:{library}") for name, library in LIBRARIES.items()},
}


@pytest.fixture(scope="module")
def heap(tmp_path_factory):
    return build(tmp_path_factory.mktemp("heap") / "heap", "heap.c", "-g")


@pytest.mark.parametrize("allocator", BUILDS)
def test_each_function_has_its_exact_bytes(record, tmp_path, allocator):
    compiler, *flags = BUILDS[allocator]
    program = build(tmp_path / "heap", "heap.c", *flags, compiler=compiler)
    saved = tmp_path / "out.pb.gz"
    commands = as_input("family", "resize", "map", "threads")
    profile = record(*EXACT, "-o", saved, "--", program, input=commands)
    live, tables = through(profile), tables_of(saved)
    expected = {
        **{f"by_{function}": (BLOCK, 3 * BLOCK) for function in FUNCTIONS},
        "first_owner": (3 * BLOCK, 15 * BLOCK),
        "resizes": (41 * BLOCK, 54 * BLOCK),
        "maps_and_cuts": (5 * MIB, 8 * MIB),
        "maps_briefly": (0, MIB),
        "remaps": (3 * MIB, 3 * MIB),
        "maps_no_memory": (0, 0),
        "produces": (4 * BLOCK, 200 * BLOCK),
    }
    allocated = column(tables["allocated_rows"], "total")

    assert {name: (live[name], allocated[name]) for name in expected} == expected, profile.log
    # Debian's musl has no tables, so stacks end in its start of the program or of a thread.
    assert_nothing_missed(profile, whole="musl" not in allocator)
    # What the allocator maps for itself is not counted again.
    rest = tables["total"] - sum(kept for kept, _ in expected.values())
    assert 0 <= rest < 2 * BLOCK, profile.text
    # The user's function is charged, and not the allocator's.
    assert all(column(tables["rows"], "self")[name] == live[name] for name in expected)
    if allocator == "glibc":
        assert [s.calls for s in profile.through("by_calloc")] == [
            [*MAIN, "obey", "by_calloc", "calloc", "[allocated]"]
        ]
        assert [s.calls for s in profile.through("produces")] == [
            [CLONE, "start_thread", "produces", "malloc", "[allocated]"]
        ]


@pytest.mark.parametrize("allocator", ["glibc", *LIBRARIES])
def test_each_form_of_new(record, tmp_path, allocator):
    flags = BUILDS[allocator][1:]
    program = build(tmp_path / "heap", "heap.cpp", "-Wl,--no-as-needed", *flags, compiler="g++")
    profile = record(*EXACT, "--", program)
    names = ["by_new", "by_array", "by_nothrow", "by_aligned", "by_vector"]

    assert [through(profile)[name] for name in names] == [BLOCK] * len(names), profile.text
    assert_nothing_missed(profile)


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc", "tcmalloc"])
def test_a_call_that_throws_lends_no_size_to_the_next(record, tmp_path, allocator):
    """Debian's mimalloc aborts instead."""
    flags = BUILDS[allocator][1:]
    program = build(tmp_path / "heap", "heap.cpp", "-Wl,--no-as-needed", *flags, compiler="g++")
    profile = record(*EXACT, "--", program, "fail")

    assert [s.count for s in profile.through("after_failure") if s.count > 4096] == [BLOCK]


def test_rust(record, tmp_path):
    run("/usr/bin/rustc", "-O", "-o", tmp_path / "heap", FIXTURES / "heap.rs")
    profile = record(*EXACT, "-o", tmp_path / "out.pb.gz", "--", tmp_path / "heap")
    tables = tables_of(tmp_path / "out.pb.gz")

    assert column(tables["rows"], "self")["heap::leaks"] == BLOCK, profile.text
    assert column(tables["allocated_rows"], "self")["heap::drops"] == 300_000
    assert "heap::drops" not in profile.text


def test_python_frames(record, tmp_path):
    script = tmp_path / "leaky.py"
    script.write_text(
        "import os, time\n"
        "def leaks(): return bytearray(5_000_000)\n"
        "def tidy(): bytearray(7_000_000)\n"
        "time.sleep(0.1)\n"
        "kept = leaks(), tidy()\n"
        "os._exit(0)\n"
    )
    profile = record("--mode", "heap", "--", "/usr/bin/python3", script)
    live = through(profile)

    assert live["leaks (leaky.py)_[j]"] == 5_000_001 and not live["tidy (leaky.py)_[j]"]
    assert "PYTHONMALLOC=malloc" in profile.log and profile.stats["heap"]["missed_calls"] == 0


def test_a_leak_into_space_that_was_just_freed_gets_all_the_blame(record, heap, tmp_path):
    rounds, saved = 50_000, tmp_path / "out.pb.gz"
    options = ["--mode", "heap", "--max-slowdown", "none", "-o", saved]
    profile = record(*options, "--", heap, input=as_input(f"churn {rounds}"))
    live, stats = through(profile), profile.stats

    assert not live["churns"]
    # The stated error is two standard deviations.
    assert abs(live["leaks"] - rounds * 256) < 3 * stats["heap"]["live_bytes_error"]
    assert stats["heap"]["live_bytes_error"] < rounds * 256 / 4
    assert stats["heap"]["allocated_bytes"] == pytest.approx(4 * rounds * 256, rel=0.02)
    assert stats["samples"] < rounds / 10


def test_many_mappings_and_large_blocks_do_not_drown_a_leak(record, heap):
    rounds = 10_000
    options = ["--mode", "heap", "--max-slowdown", "none", "--unwind", "fp"]
    profile = record(*options, "--", heap, input=as_input(f"crowd {rounds}"))
    small = [s.count for s in profile.stacks if "malloc" in s.frames]

    assert sum(small) + profile.stats["heap"]["doubtful_bytes"] >= 0.9 * rounds * 256
    assert sum(small) <= 1.1 * rounds * 256 and profile.stats["samples"] < 1.5 * rounds


def test_totals_agree_with_heaptrack(record, tmp_path):
    """On a program that none of us wrote."""
    query = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000) "
    work = ["sqlite3", ":memory:", query + "select count(distinct hex(i * 7919 % 10007)) from n"]
    run("heaptrack", "-o", tmp_path / "peer", *work)
    allocated = heaptrack_allocated(*tmp_path.glob("peer.*"))
    profile = record("--mode", "heap", "--period", 512, "--max-slowdown", "none", "--", *work)

    assert profile.stats["heap"]["allocated_bytes"] == pytest.approx(allocated, rel=0.01)
    assert_nothing_missed(profile)


def test_pprof_has_both_values(record, heap, tmp_path):
    saved, again = tmp_path / "out.pb.gz", tmp_path / "again.pb.gz"
    profile = record(
        *EXACT, "-o", saved, "--", heap, input=as_input("family", "sleep 200", "resize")
    )
    run(CAIRN, "report", saved, "-o", again)

    def flat(*options):
        top = run("go", "tool", "pprof", "-top", "-unit=B", "-nodefraction=0", *options, again)
        return int(re.search(r"(\d+)B +\S+ +resizes\n", top.stdout)[1])

    assert (flat(), flat("-alloc_space")) == (41 * BLOCK, 54 * BLOCK)
    assert sorted(run(CAIRN, "report", again).stdout.splitlines()) == sorted(
        profile.text.splitlines()
    )
    assert column(tables_of(again, "--allocated")["rows"], "self")["resizes"] == 54 * BLOCK
    assert tables_of(again, saved)["allocated"] == 2 * profile.stats["heap"]["allocated_bytes"]

    folded = tables_of(record.folded)
    assert folded["unit"] == "bytes" and column(folded["rows"], "self")["resizes"] == 41 * BLOCK
    refused = run(CAIRN, "report", record.folded, "--allocated", check=False)
    assert refused.returncode == 1 and "--allocated needs the .pb.gz" in refused.stderr


def test_the_table_ranks_by_both_values(record, heap, tmp_path):
    text = tmp_path / "out.txt"
    record(*EXACT, "-o", text, "--", heap, input=as_input("threads", "resize"))
    live, allocated = text.read_text().split("Function, by all that it allocated")

    assert re.search(rf"Function\n +{41 * BLOCK} .* resizes\n", live)
    assert re.match(rf".*\n +{200 * BLOCK} .* produces\n", allocated)

    profile = record(*EXACT, "--allocated", "--", heap, input=as_input("threads"))
    assert through(profile)["produces"] == 200 * BLOCK and "counts are all those" in profile.log


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ("record --mode heap -a", "in place of -a"),
        ("record --mode heap -e page-faults -- true", "--mode measures memory"),
        ("record --mode heap --wakers -- true", "--wakers is about waits"),
        ("record --mode heap --max-slowdown lots -- true", "takes a percentage, such as 300%"),
        ("record --max-slowdown 10% -- true", "--max-slowdown is about the heap"),
        ("record --allocated -- true", "--allocated is about the heap"),
        ("top --mode heap -p 1", "use cairn record --mode heap"),
        ("query --mode heap", "use cairn record --mode heap"),
    ],
)
def test_mistakes_in_usage(arguments, complaint):
    result = run(CAIRN, *arguments.split(), check=False, stdin=subprocess.DEVNULL)

    assert result.returncode == 2 and complaint in result.stderr


def test_it_needs_bpf(tmp_path):
    command = [CAIRN, "record", "--mode", "heap", "--capture", "perf", "-p", os.getpid()]
    result = run(*command, check=False, cwd=tmp_path)

    assert result.returncode == 1 and "the heap can be recorded only with BPF" in result.stderr
