"""Where the results go, and whose they are."""

import fcntl
import json
import os
import signal
import subprocess

import pytest

from harness import CAIRN, TIMEOUT, Profile, build, cpu_seconds, is_sampling, run, running, total
from harness import wait_until
from history_format import Sample, Span, Task, make_block, write_segment

BUSY = ["sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"]
NOBODY = 65534
UNDER_SUDO = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}


@pytest.fixture
def cairn(bpf, tmp_path):
    def record(*arguments, **options):
        return run(CAIRN, "record", "-F", 999, *arguments, **{"cwd": tmp_path, **options})

    return record


def test_redirected_standard_output_gets_sorted_unique_stacks(cairn, tmp_path):
    with running(build(tmp_path / "shares", "shares.c"), 10000) as target:
        result = cairn("-p", target.pid, "-d", 0.5)

    paths = [line.rsplit(" ", 1)[0].encode() for line in result.stdout.splitlines()]
    assert paths and paths == sorted(set(paths))
    assert f"cairn: {total(Profile(result.stdout).stacks)} samples" in result.stderr
    assert "\r" not in result.stderr and "\033" not in result.stderr


def test_a_command_keeps_standard_output_and_the_last_profile_becomes_old(cairn, tmp_path):
    (tmp_path / "cairn.folded").write_text("main 1\n")

    assert cairn("--", "sh", "-c", BUSY[2] + "; echo mine").stdout == "mine\n"
    assert (tmp_path / "cairn.folded.old").read_text() == "main 1\n"
    assert (tmp_path / "cairn.folded").read_text().startswith("sh;")


def test_zstd_reads_the_compressed_output(cairn, tmp_path):
    plain = cairn("-o", "x.folded.zst", "-o", "-", "--", *BUSY).stdout

    assert plain and run("zstd", "-dc", tmp_path / "x.folded.zst").stdout == plain


def test_stats_say_what_the_summary_says(cairn):
    result = cairn("--stats", "-", "--", *BUSY)
    stats = json.loads(result.stdout)

    assert stats["samples"] == stats["exact"] + stats["frame_pointer"] + stats["incomplete"] > 0
    assert set(stats["steps"]) == {"fp", "dwarf", "sframe", "go", "hotspot", "v8"}
    assert (
        f"{stats['samples']} samples" in result.stderr
        and f" {stats['skipped']} lost" in result.stderr
    )
    for cause in stats["unnamed_causes"][:1]:
        assert f"in {cause['binary']}: {cause['remedy']}" in result.stderr


@pytest.mark.parametrize("option", ["-o", "--stats"])
@pytest.mark.parametrize("path", ["absent/x.folded", ".", "/proc/x.folded", ""])
def test_an_unwritable_output_fails_before_the_command_runs(cairn, tmp_path, option, path):
    result = cairn(option, path, "--", "touch", "ran", check=False)

    assert result.returncode == 1 and f"cannot write '{path}'" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_disk_that_fills_during_the_run_spares_the_old_file(bpf, tmp_path):
    script = """
        mount -t tmpfs -o size=64k none . && cd "$PWD" && echo 'main 1' > x.folded
        "$0" record -F 999 -o x.folded -- sh -c "$1; cat /dev/zero > filler"
        echo "status $?"; cat x.folded; ls -A
    """
    result = run("unshare", "--mount", "sh", "-c", script, CAIRN, BUSY[2], cwd=tmp_path)

    assert result.stdout == "status 1\nmain 1\nfiller\nx.folded\n"
    assert "free some space" in result.stderr


def test_a_reader_that_leaves_early_is_no_failure(cairn):
    with running("true", stdin=subprocess.PIPE) as reader:
        reader.wait()
        assert "cannot" not in cairn("-o", "-", "--", *BUSY, stdout=reader.stdin).stderr


def test_under_sudo_the_invoker_runs_the_command_and_owns_the_output(cairn, open_directory):
    options = {"env": UNDER_SUDO, "cwd": open_directory}

    assert cairn("--stats", "s.json", "--", "id", "-u", **options).stdout == f"{NOBODY}\n"
    for name in ("cairn.folded", "s.json"):
        assert (open_directory / name).stat().st_uid == NOBODY
    assert cairn("--keep-root", "--", "id", "-u", **options).stdout == "0\n"


def test_two_names_for_one_file_are_refused_and_a_link_is_followed(cairn, tmp_path):
    (tmp_path / "link").symlink_to("real")
    result = cairn("-o", "link", "--stats", "./real", "--", *BUSY, check=False)
    assert result.returncode == 1 and "give each its own" in result.stderr
    assert not (tmp_path / "real").exists()

    cairn("-o", "link", "--", *BUSY)
    assert (tmp_path / "link").is_symlink() and Profile((tmp_path / "real").read_text()).stacks


def test_the_default_file_is_named_for_its_format(cairn, tmp_path):
    cairn("--format", "text", "--", *BUSY)
    assert [path.name for path in tmp_path.iterdir()] == ["cairn.txt"]


def test_format_spares_an_output_whose_name_decides(cairn, tmp_path):
    assert "Function" in cairn("--format", "text", "-o", "-", "-o", "x.pb.gz", "--", *BUSY).stdout
    assert run(CAIRN, "report", tmp_path / "x.pb.gz").stdout.startswith("sh;")


def test_a_pattern_that_cannot_be_run_does_not_cost_the_recording(cairn):
    result = cairn("--focus", ".?{30000}{20}#", "-o", "-", "--", *BUSY, check=False)

    assert result.returncode == 1 and "nothing is filtered out" in result.stderr
    assert result.stdout.startswith("sh;")


@pytest.fixture
def query(tmp_path):
    store, sample = tmp_path / "store", Sample(1000, Task(1, "db", "db"), ["scan"])
    store.mkdir()
    write_segment(store, 1, [make_block([Span(1000000, 1000)], [sample])])
    return ["query", "--store", store, "--since", "@1000", "--until", "@1001"]


def test_a_timeline_goes_only_where_text_belongs(query, tmp_path):
    timeline = [CAIRN, *query, "--timeline"]
    text = run(*timeline, "-o", "-", "-o", tmp_path / "t.txt.zst").stdout

    assert "db" in text and run("zstd", "-dc", tmp_path / "t.txt.zst").stdout == text
    assert run(*timeline, "-o", tmp_path / "t.svg", check=False).returncode == 2


@pytest.mark.parametrize(
    "command, faults, number",
    [
        ("report", ["fchmod"], signal.SIGINT),
        ("report", ["fcntl"], signal.SIGKILL),
        ("report", ["fcntl", "/access:error=ENOENT"], signal.SIGTERM),
        ("query", ["fchmod"], signal.SIGHUP),
    ],
    ids=["complete", "just begun", "with no /proc", "query"],
)
def test_an_interrupted_command_leaves_only_the_old_file(query, tmp_path, command, faults, number):
    """strace sends the signal at a system call that is made while the new file exists."""
    old = tmp_path / "out" / "x.folded"
    old.parent.mkdir()
    old.write_text("kept 1\n")
    faults = [f"{faults[0]}:signal={number.name}", *faults[1:]]
    strace = ["strace", "-o", os.devnull, *(f"--inject={fault}" for fault in faults)]
    arguments = query if command == "query" else ["report", old]

    assert run(*strace, CAIRN, *arguments, "-o", old, check=False).returncode == -number
    assert list(old.parent.iterdir()) == [old] and old.read_text() == "kept 1\n"


def test_a_file_is_written_where_links_are_forbidden(query, tmp_path):
    strace = ["strace", "-o", os.devnull, "--inject=linkat:error=EPERM"]
    # LeakSanitizer cannot run under strace.
    options = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    run(*strace, "env", f"ASAN_OPTIONS={options}", CAIRN, *query, "-o", tmp_path / "x.folded")

    assert (tmp_path / "x.folded").read_text() == "db;scan 1\n"


@pytest.fixture
def full_fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with open(tmp_path / "fifo", "r+b", buffering=0) as fifo:
        fifo.write(bytes(fcntl.fcntl(fifo, fcntl.F_GETPIPE_SZ)))
        yield fifo


@pytest.mark.parametrize("stuck", ["before the signal", "after the signal", "standard error"])
def test_sigterm_ends_record_at_a_full_fifo_and_files_are_kept(record, shares, full_fifo, stuck):
    arguments = [] if stuck == "standard error" else ["-o", full_fifo.name]
    log = full_fifo if stuck == "standard error" else subprocess.PIPE
    with running(shares, 10000) as target:
        command = record.command("-p", target.pid)
        with running(*command[:2], *arguments, *command[2:], stderr=log) as cairn:
            wait_until(lambda: is_sampling(cairn.pid))
            start = cpu_seconds(target.pid)
            wait_until(lambda: cpu_seconds(target.pid) > start + 0.1)
            if stuck == "before the signal":
                target.kill()
                wait_until(record.stats.exists)
            cairn.terminate()
            target.send_signal(signal.SIGSTOP)

            assert cairn.wait(TIMEOUT) == (1 if arguments else 0)
            assert not arguments or b"is cut short" in cairn.stderr.read()
    assert record.read().through("sixty")
