"""Runs tests/fixtures/heap.c under --mode heap, and reads the result by function."""

import collections
import json

from harness import CAIRN, run

BLOCK = 100032
MIB = 1 << 20
# Every block of the fixture's that is not tiny is then recorded, at its own size.
EXACT = ["--mode", "heap", "--period", 4096]
LIBRARIES = {
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": "libmimalloc.so.2",
}


def as_input(*commands):
    return "".join(f"{command}\n" for command in commands)


def through(profile):
    """The counts of the stacks that have each frame."""
    sums = collections.Counter()
    for stack in profile.stacks:
        sums.update(dict.fromkeys(stack.frames, stack.count))
    return sums


def tables_of(path, *options):
    return json.loads(run(CAIRN, "report", path, "--format", "json", *options).stdout)


def column(rows, key):
    return collections.Counter({row["name"]: row[key] for row in rows})


def heaptrack_allocated(saved):
    sizes = saved.with_name("sizes")
    run("heaptrack_print", saved, "--print-histogram", sizes)
    rows = [line.split() for line in sizes.read_text().splitlines()]
    # heaptrack brings libstdc++ with it, whose first act is to allocate this.
    return sum(int(size) * int(count) for size, count in rows if size != "72704")


def assert_nothing_missed(profile, whole=True):
    heap = profile.stats["heap"]
    names = "unwatched_bytes doubtful_bytes missed_calls missed_frees unprobed_processes".split()

    assert [heap[name] for name in names] == [0] * len(names), profile.log
    assert profile.stats["lost"] == 0 and not (whole and profile.stats["incomplete"]), profile.log
