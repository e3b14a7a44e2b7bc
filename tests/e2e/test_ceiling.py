"""At the memory ceiling, detail goes in a stated order, and the totals stay true."""

import contextlib
import re
import struct

import pytest

from driving import MAIN, assert_runs, driven, named, of_process, status
from harness import CAIRN, FIXTURES, build, run, total
from service import inside

CEILING = "[incomplete: cairn reached its memory ceiling]"
SMALLEST = "max_memory = 32M"
SHT_SYMTAB = 2
NOBODY = 65534


@pytest.fixture(scope="module")
def crowds(tmp_path_factory):
    return build(tmp_path_factory.mktemp("crowds") / "crowds", "crowds.c", "-g")


@pytest.fixture(scope="module")
def bystander(tmp_path_factory):
    return named(tmp_path_factory.mktemp("bystander") / "bystander", "steady", "-g")


def ceiling_line(daemon):
    return re.search("Ceiling: .*", run(CAIRN, "status", "--store", daemon.store).stdout)[0]


def test_a_daemon_with_room_to_spare_sheds_nothing(daemon, bystander):
    daemon.configure("rate = 999", SMALLEST)
    with daemon.running():
        daemon.work(bystander, 30)

    assert ceiling_line(daemon) == "Ceiling:  32.0 MiB, not reached"


def test_ever_new_stacks_keep_their_task_and_spare_a_bystander(daemon, crowds, bystander):
    daemon.configure("rate = 999", SMALLEST)
    with daemon.running(), driven(*inside(daemon.cgroup / "crowded", crowds)) as target:
        # A block may end in the middle, and the profile then starts afresh.
        target.tell("novel 700")
        daemon.work(bystander, 50)
    state, everything = daemon.status(), daemon.query()

    assert total(everything.stacks) == state["samples"] and not state["shed_samples"]
    assert {stack.process for stack in everything.stacks} <= {"sh", "crowds", "bystander"}
    for chosen in (["--cgroup", daemon.cgroup / "crowded"], ["-p", target.pid]):
        profile = daemon.query(*chosen)
        cut = profile.through(CEILING)
        assert total(profile.stacks) + state["lost"] >= 0.8 * 700
        assert total(cut) == state["shed_stacks"] > 0 and "100.0% exact" not in profile.log
        assert any(stack.calls == [CEILING, "at_bottom"] for stack in cut)
    assert_runs(everything, "bystander", "steady")
    assert f"cut {state['shed_stacks']} stacks; raise max_memory" in ceiling_line(daemon)
    assert "max_memory is too small" in daemon.log


def test_a_block_too_large_with_its_inlined_calls_goes_without(daemon, crowds, bystander):
    daemon.configure("rate = 999", SMALLEST, "inline_frames = yes")
    with daemon.running(), driven(*inside(daemon.cgroup, crowds)) as target:
        target.tell("novel 400")
        daemon.reload()
        daemon.work(bystander, 30)
    state = daemon.status()

    assert state["shed_inlined_calls"] > 0
    assert state["worker_restarts"] == state["lost_in_worker"] == 0 < state["samples"]
    assert daemon.query("--comm", "bystander").through("spin_ms_[i]")


def test_a_worker_that_can_get_no_more_memory_accounts_for_each_sample(daemon, crowds):
    """Its limit is lowered behind its back, so malloc fails where no share has foreseen it."""
    daemon.configure("rate = 999")
    with daemon.running(), driven(*inside(daemon.cgroup, crowds)) as target:
        used = int(status(daemon.worker)["VmData"].split()[0]) << 10
        as_worker = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        run(*as_worker, "prlimit", "--pid", daemon.worker, f"--data={used + (2 << 20)}")
        target.tell("novel 200", "work 100")
    state, profile = daemon.status(), daemon.query()

    assert state["worker_restarts"] == 0 and state["shed_caches"] > 0 and state["shed_stacks"] > 0
    assert total(profile.stacks) == state["samples"] >= 0.8 * 300 - state["lost"]
    assert {stack.process for stack in profile.stacks} <= {"sh", "crowds"}
    assert all(s.frames[0] in ("_start", CEILING) for s in profile.stacks if "at_bottom" in s.calls)


@pytest.mark.parametrize("mib", [40, 48])
def test_record_keeps_each_task_under_a_limit_on_its_memory(record, crowds, mib):
    limit = ["prlimit", f"--data={mib << 20}"]
    profile = record("--", crowds, prefix=limit, input="novel 700\n")
    stats = profile.stats

    assert total(of_process(profile, "crowds")) >= stats["samples"] - 5 >= 0.8 * 700 - stats["lost"]
    assert total(profile.through(CEILING)) > 0 and stats["worker_restarts"] == 0
    assert total(stack for stack in profile.stacks if stack.is_marked) == stats["incomplete"]
    assert "ulimit -d" in profile.log


def with_units(path, count):
    """A program with inlined calls, whose DWARF takes `count` KiB once libdw has read it."""
    units = path.with_suffix(".o")
    run("gcc", "-c", f"-Wa,--defsym,UNITS={count}", "-o", units, FIXTURES / "many_units.s")
    return build(path, "processes/named.c", "-g", units)


def test_dwarf_is_evicted_and_what_cannot_fit_is_left_out(daemon, tmp_path):
    """The first two fit, but not together."""
    sizes = {"first": 13_000, "second": 13_001, "huge": 60_000}
    daemon.configure("rate = 999", SMALLEST, "inline_frames = yes")
    with daemon.running():
        for name, count in sizes.items():
            daemon.work(with_units(tmp_path / name, count), 40)
    state, profile = daemon.status(), daemon.query()

    assert state["worker_restarts"] == 0 and state["shed_inlined_calls"] > 0
    for name in sizes:
        assert_runs(profile, name, "work")
        assert any("spin_ms_[i]" in s.frames for s in of_process(profile, name)) == (name != "huge")
    assert "left out inlined calls" in ceiling_line(daemon)


def swell_symbol_table(path, count):
    """Moves the table to the end of the file, and adds that many functions to it."""
    data = bytearray(path.read_bytes())
    (headers,) = struct.unpack_from("<Q", data, 0x28)
    header = next(at for at in range(headers, len(data), 64) if data[at + 4] == SHT_SYMTAB)
    offset, size = struct.unpack_from("<2Q", data, header + 24)
    table = data[offset : offset + size] + struct.pack("<I2BH2Q", 1, 0x12, 0, 1, 1 << 40, 1) * count
    struct.pack_into("<2Q", data, header + 24, len(data), len(table))
    path.write_bytes(data + table)


def test_a_binary_whose_symbols_cannot_fit_is_blamed_on_the_ceiling(daemon, bystander, tmp_path):
    program = named(tmp_path / "giant", "work")
    swell_symbol_table(program, 1_500_000)
    daemon.configure("rate = 999", SMALLEST)
    with daemon.running():
        daemon.work(program, 100)
        daemon.work(bystander, 50)
    state, profile = daemon.status(), daemon.query()

    inside_it = [stack for stack in of_process(profile, "giant") if "[giant+" in stack.line]
    assert total(inside_it) >= 50 and all(stack.frames[0] == CEILING for stack in inside_it)
    assert state["worker_restarts"] == 0 and 0 < state["shed_caches"] < 10
    assert_runs(profile, "bystander", "steady")


def test_mini_debug_info_fits_under_the_smallest_ceiling(daemon, tmp_path):
    named(tmp_path / "app", "hidden")
    steps = [
        "objcopy --only-keep-debug app mini",
        "xz mini",
        "objcopy --strip-all --add-section .gnu_debugdata=mini.xz app",
    ]
    run("sh", "-ec", "; ".join(steps), cwd=tmp_path)
    daemon.configure("rate = 999", SMALLEST)
    with daemon.running():
        daemon.work(tmp_path / "app", 40)

    assert_runs(daemon.query(), "app", "hidden")


def test_unused_mappings_go_first_and_their_lack_is_blamed_on_the_ceiling(
    daemon, crowds, bystander
):
    """The mappings of these processes would take all of the ceiling. Each is read from /proc."""
    daemon.configure("rate = 999", SMALLEST)
    with contextlib.ExitStack() as stack:
        targets = [stack.enter_context(driven(*inside(daemon.cgroup, crowds))) for _ in range(4)]
        for target in targets:
            target.flood("map 40000")
        with daemon.running():
            for target in targets:
                target.tell("work 30", "between 30")
            daemon.work(bystander, 50)
    state, profile = daemon.status(), daemon.query()

    marks = {stack.frames[0] for stack in profile.stacks if stack.is_marked}
    assert CEILING in marks and marks <= {CEILING, "[incomplete: too many mappings]"}
    assert any(stack.calls == [*MAIN, "work"] for stack in of_process(profile, "crowds"))
    assert state["shed_mappings"] > 0 and state["worker_restarts"] == 0
    assert_runs(profile, "bystander", "steady")
