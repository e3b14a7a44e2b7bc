"""Go's compiler, guided by the pprof of `record`, `report` and `query`."""

import os
import re

import pytest

from harness import CAIRN, FIXTURES, Recorder, run
from history_format import read_samples
from pprof_format import Pprof
from service import Daemon, new_cgroup

FOLDER = FIXTURES / "hot_calls"
LINES = list(enumerate((FOLDER / "main.go").read_text().split("\n"), 1))
HOT_CALLS = {number for number, text in LINES if text.endswith("// hot")}
STARTS = {f"main.{re.split('[ (]', text)[1]}": n for n, text in LINES if text.startswith("func ")}
SOURCES = ["record", "report", "query"]


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    cache = tmp_path_factory.getbasetemp() / "go-cache"
    environment = {**os.environ, "GOCACHE": str(cache), "GOPROXY": "off"}
    return lambda *words: run("go", *words, cwd=FOLDER, env=environment)


@pytest.fixture(scope="module")
def release(go):
    return int(re.search(r"go1\.(\d+)", go("version").stdout)[1])


@pytest.fixture(scope="module")
def profiles(bpf, go, tmp_path_factory):
    """A folder with each command's profile of the stripped program, and the daemon's store."""
    folder = tmp_path_factory.mktemp("pgo")
    program = folder / "program"
    go("build", "-buildvcs=false", "-ldflags=-s -w", "-o", program)

    Recorder(folder)("-o", folder / "record.pprof", "--", program)
    run(CAIRN, "report", folder / "record.pprof", "-o", folder / "report.pprof")
    with new_cgroup() as cgroup:
        daemon = Daemon(folder, cgroup)
        daemon.configure("rate = 999", "inline_frames = yes", "lines = yes")
        with daemon.running():
            daemon.work(program)
    daemon.query("-o", folder / "query.pprof")
    return folder


def known_starts(release):
    """Before Go 1.20, nothing says where an inlined function starts."""
    return {**STARTS, "main.relay": 0} if release < 20 else STARTS


@pytest.mark.parametrize("source", SOURCES)
def test_each_function_has_its_start_line(profiles, release, source):
    profile = Pprof((profiles / f"{source}.pprof").read_bytes())
    starts = {(profile.strings[f.name], f.start_line) for f in profile.message.function}

    assert {each for each in starts if each[0] in STARTS} == set(known_starts(release).items())


def test_the_history_has_start_lines_as_its_format_says(profiles, release):
    frames = {frame for sample in read_samples(profiles / "store") for frame in sample.frames}
    starts = {(frame.name, frame.start_line) for frame in frames if frame.name in STARTS}

    assert starts == set(known_starts(release).items())


@pytest.mark.parametrize("source", SOURCES)
def test_the_compiler_inlines_the_hot_calls_alone(profiles, go, release, source):
    """-pgo compiles Go's runtime again too, so it is used only with CAIRN_TEST_PGO set."""
    if release < 21:
        pytest.skip("profiles guide Go from 1.21 on")

    def inlined_calls(*flags):
        log = go("build", "-buildvcs=false", *flags, "-o", profiles / "guided").stderr
        return set(map(int, re.findall(r"main.go:(\d+):\d+: inlining call to costly", log)))

    path = profiles / f"{source}.pprof"
    whole = [f"-pgo={path}", "-gcflags=-m"]
    guided = whole if os.environ.get("CAIRN_TEST_PGO") else [f"-gcflags=-m -pgoprofile={path}"]
    assert inlined_calls("-gcflags=-m") == set()
    assert inlined_calls(*guided) >= HOT_CALLS
    assert not any("// cold" in LINES[number - 1][1] for number in inlined_calls(*guided))
