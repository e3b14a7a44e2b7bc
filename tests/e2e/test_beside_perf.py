"""Most kernels share one header among all who listen to a mapping, so one can mislead another."""

import pytest

from driving import SHELL, assert_runs, driven, named, recording
from harness import CAPTURE, run


def perf_record(data, *words):
    options = "-q -e cpu-clock:u -F 999 --no-buildid-cache --no-bpf-event"
    return f"perf record {options} -o {data} {' '.join(map(str, words))} < /dev/null >&2"


@pytest.mark.parametrize("capture", sorted({CAPTURE, "perf"}))
@pytest.mark.parametrize("first", ["cairn", "perf"])
def test_an_ordinary_perf_keeps_its_symbols(record, tmp_path, capture, first):
    """The kernel tells the newest listener first."""
    app, data = named(tmp_path / "app", "busy", "-Wl,--build-id"), tmp_path / "perf.data"
    if first == "cairn":
        with driven(*SHELL) as shell:
            with recording(record, "--capture", capture, "-p", shell.pid) as cairn:
                shell.tell(perf_record(data, app, 100))
        profile = cairn.profile
    else:
        profile = record(
            "--capture", capture, "--", app, 100, prefix=perf_record(data).split()[:-3]
        )

    assert_runs(profile, "app", "busy")
    symbols = run("perf", "script", "-i", data, "--comms", "app", "-F", "ip,sym").stdout
    assert symbols.count(" busy\n") >= 20, symbols


def test_cairn_keeps_its_names_beside_a_perf_that_asks_for_build_ids(record, tmp_path):
    app, data = named(tmp_path / "app", "busy", "-Wl,--build-id"), tmp_path / "perf.data"
    command = perf_record(data, "--buildid-mmap", app, 100)
    with driven(*SHELL) as shell, recording(record, "--capture", "perf", "-p", shell.pid) as cairn:
        # Before Linux 5.12, nobody can ask.
        shell.tell(f"{command} || {app} 100")

    assert_runs(cairn.profile, "app", "busy")
