"""One process with megabyte stacks, beside an ordinary one."""

import os

import pytest

from chains import FRAME_POINTERS, SOURCES
from driving import SHELL, assert_runs, driven, named, recording
from harness import build, lost_by_cairn


@pytest.mark.parametrize("flags", [[], [FRAME_POINTERS]], ids=["bytes", "bytes and chains"])
def test_megabyte_stacks_do_not_crowd_out_the_others(record, tmp_path, flags):
    """With the reader stopped, and on one CPU, so that both share a ring that nothing empties."""
    wide = build(tmp_path / "wide", SOURCES / "wide.c", *flags)
    one_cpu = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]

    with driven(*one_cpu, *SHELL) as shell:
        with driven(*one_cpu, named(tmp_path / "app", "modest")) as modest:
            with recording(record, "-p", f"{shell.pid},{modest.pid}") as cairn:
                with cairn.stopped():
                    shell.tell(f"{wide} 3000")
                    modest.tell("work 50")

    assert_runs(cairn.profile, "app", "modest")
    assert lost_by_cairn(cairn.profile.stats) == 0
    assert cairn.profile.stats["without_stack_bytes"] > 0
