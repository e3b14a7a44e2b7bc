"""Libraries that come and go, text that moves, and records of mappings that are lost."""

import os
import pathlib
import shutil
import time

import pytest

from driving import (
    BUILD_IDS,
    MAIN,
    NO_BUILD_ID,
    assert_calls,
    callees,
    driven,
    library,
    of_process,
    recording,
)
from harness import CAPTURE, build, run, total

LOST = "[incomplete: mapping records were lost]"


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    return build(tmp_path_factory.mktemp("loader") / "loader", "processes/loader.c")


def two_libraries(directory, *flags):
    return [library(directory / f"{name}.so", name, *flags) for name in ("ping", "pong")]


@pytest.mark.parametrize("build_id", BUILD_IDS.values(), ids=BUILD_IDS)
def test_no_name_crosses_between_libraries_at_one_address(record, loader, tmp_path, build_id):
    ping, pong = two_libraries(tmp_path, build_id)
    with driven(loader) as target, recording(record, "-p", target.pid) as cairn:
        addresses = target.tell(*[f"load {ping}", "first 3", f"load {pong}", "second 3"] * 30)

    assert len(set(addresses)) == 1
    assert_calls(cairn.profile, "call_first", ["enter", "ping"], at_least=50)
    assert_calls(cairn.profile, "call_second", ["enter", "pong"], at_least=50)


def test_no_name_crosses_when_a_library_is_overwritten_and_loaded_again(record, loader, tmp_path):
    ping, pong = two_libraries(tmp_path, NO_BUILD_ID)
    with driven(loader) as target, recording(record, "-p", target.pid) as cairn, cairn.stopped():
        addresses = target.tell(f"load {ping}", "first 50", f"load {pong}")
        shutil.copyfile(pong, ping)
        addresses += target.tell(f"load {ping}", "second 50")

    assert len(set(addresses)) == 1
    assert_calls(cairn.profile, "call_second", ["enter", "pong"])
    assert not callees(cairn.profile, "call_first", 2)
    assert total(cairn.profile.through("[incomplete: cannot read ping.so]")) >= 20


# Without separate code, the kernel reports the text as reaching to the end of the library.
@pytest.mark.parametrize("layout", ["separate-code", "noseparate-code"])
def test_libraries_that_have_no_path_are_named(record, loader, tmp_path, layout):
    ping, pong = two_libraries(tmp_path, f"-Wl,-z,{layout}")
    with driven(loader) as target, recording(record, "-p", target.pid) as cairn:
        target.tell(f"load {ping}")
        ping.unlink()
        target.tell("first 50")
        cairn.catch_up()
        target.tell(f"load-from-memory {pong}", "second 50")

    assert_calls(cairn.profile, "call_first", ["enter", "ping"])
    assert_calls(cairn.profile, "call_second", ["enter", "pong"])


@pytest.mark.parametrize("when", ["before attaching", "after attaching"])
@pytest.mark.parametrize("method", ["mmap", "mremap"])
def test_text_on_anonymous_huge_pages_is_whole_and_named(record, tmp_path, method, when):
    program = build(tmp_path / "huge", "processes/huge_text.c", "-Wl,-z,max-page-size=0x200000")
    with driven(program) as target:
        if when == "before attaching":
            target.tell(method)
        with recording(record, "-p", target.pid) as cairn:
            if when == "after attaching":
                target.tell(method)
            target.tell("work 50")
    assert_calls(cairn.profile, "outer", ["inner"])
    assert cairn.profile.stats["incomplete"] == 0, cairn.profile.log


def test_moved_text_keeps_its_names_when_its_memory_is_gone(record, tmp_path):
    program = build(tmp_path / "huge", "processes/huge_text.c", "-Wl,-z,max-page-size=0x200000")
    with driven(program) as target, recording(record, "-p", target.pid) as cairn:
        target.tell("mmap", "work 20")
        # cairn looks at each mapping afresh once a second.
        time.sleep(1.2)
        cairn.catch_up()
        with cairn.stopped():
            target.tell("work 100")
            target.end()
    assert_calls(cairn.profile, "outer", ["inner"], at_least=80)
    assert cairn.profile.stats["incomplete"] == 0, cairn.profile.log


def test_a_library_loaded_while_cairn_is_stopped_for_2_s(record, loader, tmp_path):
    ping, pong = two_libraries(tmp_path)
    with driven(loader) as target, recording(record, "-p", target.pid) as cairn:
        target.tell(f"cpu {min(os.sched_getaffinity(0))}", f"load {ping}", "first 50")
        cairn.catch_up()
        with cairn.stopped():
            target.flood("flood")
            target.tell(f"load {pong}", "second 2000")
        cairn.catch_up()
        target.tell("second 100")

    profile, stats = cairn.profile, cairn.profile.stats
    assert_calls(profile, "call_first", ["enter", "ping"])
    assert_calls(profile, "call_second", ["enter", "pong"], at_least=80)
    assert stats["side_band_gaps"] >= 1
    # When its ring fills, BPF goes on without stack bytes, and perf loses whole samples.
    if CAPTURE == "perf":
        assert total(profile.through(LOST)) >= 100 and stats["lost"] > 0
    else:
        assert total(profile.through(LOST)) >= 500 and stats["without_stack_bytes"] > 0
    assert stats["samples"] + stats["lost"] >= 0.9 * 2150
    assert "maps were read again" in profile.log


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_record_that_survives_a_gap_does_not_hide_one_that_was_lost(record, loader, tmp_path):
    ping, pong = two_libraries(tmp_path)
    full, roomy = (f"cpu {cpu}" for cpu in sorted(os.sched_getaffinity(0))[:2])
    with driven(loader) as target, recording(record, "-p", target.pid) as cairn:
        with cairn.stopped():
            target.flood(full, "flood", roomy, f"load {ping}", "first 30")
            target.tell(full, f"load {pong}", "second 30")
        cairn.catch_up()
        target.tell("second 50")

    assert_calls(cairn.profile, "call_second", ["enter", "pong"])
    assert set(callees(cairn.profile, "call_first", 2)) <= {("enter", "ping")}


def test_a_process_that_is_gone_after_a_gap_blames_no_binary(record, loader, tmp_path):
    ping, pong = two_libraries(tmp_path)
    with driven(loader) as target, driven(shutil.copy(loader, tmp_path / "other")) as other:
        # Through perf, only a target's mappings reach the ring.
        pids = f"{target.pid},{other.pid}" if CAPTURE == "perf" else target.pid
        with recording(record, "-p", pids) as cairn:
            with cairn.stopped():
                other.flood(f"cpu {min(os.sched_getaffinity(0))}", "flood")
            cairn.catch_up()
            with cairn.stopped():
                target.tell(f"load {ping}", "first 20", f"load {pong}", "second 40")
                target.end()

    assert total(cairn.profile.through("pong")) >= 20
    assert {s.frames[0] for s in of_process(cairn.profile, "loader") if s.calls} == {LOST}


def test_a_uretprobe_first_hit_in_a_gap_is_still_recognized(record, loader, tmp_path):
    kind = pathlib.Path("/sys/bus/event_source/devices/uprobe/type")
    if not kind.exists():
        pytest.skip("the kernel has no uprobes")
    ping = library(tmp_path / "ping.so", "ping")
    symbols = [line.split() for line in run("nm", ping).stdout.splitlines()]
    offset = next(int(fields[0], 16) for fields in symbols if fields[-1] == "enter")

    with driven(loader) as target, recording(record, "-p", target.pid) as cairn:
        target.tell(f"cpu {min(os.sched_getaffinity(0))}", f"load {ping}")
        with cairn.stopped():
            probe = f"probe-return {kind.read_text().strip()} {offset} {ping}"
            target.flood("flood", probe, "first 50")
        cairn.catch_up()
        target.tell("first 50")

    hidden = "[incomplete: hidden by a uprobe]"
    assert total(cairn.profile.through(hidden)) >= 20, cairn.profile.text
    for stack in cairn.profile.through("ping"):
        above = stack.up_to("ping")[:-2]
        assert above in ([hidden], [LOST], [*MAIN, "call_first"]), stack
