"""`report` reads the text of perf script, and gives the counts that perf report does."""

import collections
import gzip
import re

import pytest
import zstandard

from harness import CAIRN, FIXTURES, build, run, total
from pprof_format import Pprof
from test_late_names import report

TEXTS = FIXTURES / "perf-script"
CALL_GRAPHS = (TEXTS / "call-graphs.txt").read_text()
STACKS = [
    "C2: x/3;[no stack] 1",
    "my app;[unknown];[libstdc++.so.6.0.30];shop::Cart<int, void (*)(int)>::operator();"
    "std::fill_n<char*, unsigned long, char>_[i];free@plt;cfree;[kernel]_[k];nft_do_chain_[k] 1",
    "my app;_start;__libc_start_main_impl;[jit]_[j];JS:*render (/srv/a.js:3)_[j] 1",
]
PROGRAM = """
#include <pthread.h>
#include <sys/mman.h>
static __attribute__((noinline)) void touch(int pages) {
    char *memory = mmap(0, pages << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages << 16, MADV_NOHUGEPAGE);
    for (int i = 0; i < pages; i++) ((volatile char *)memory)[i << 16] = 1;
}
static void *helper(void *unused) {
    pthread_setname_np(pthread_self(), "C2: x/3 y");
    touch(200);
    return unused;
}
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, helper, 0);
    touch(400);
    return pthread_join(thread, 0);
}
"""


def lines_of(*arguments, **options):
    return report(*arguments, **options).text.splitlines()


@pytest.mark.parametrize(
    "text",
    [
        CALL_GRAPHS,
        CALL_GRAPHS.replace("\n", "\r\n"),
        CALL_GRAPHS.expandtabs(),
        re.sub(r"(?m) +$", "", CALL_GRAPHS).rstrip(),
        "\ufeff" + CALL_GRAPHS.replace("0000: ", "0000000: "),
    ],
    ids=["as it is", "crlf", "no tabs", "trimmed", "bom and nanoseconds"],
)
def test_every_kind_of_frame(text):
    assert lines_of("-", input=text) == STACKS


def test_tasks_times_and_binaries_are_kept(tmp_path):
    path = TEXTS / "call-graphs.txt"
    roots = [line.split(";")[:3] for line in lines_of(path, "--group-by", "pid", "--threads")]
    assert sorted(roots) == [
        ["pid:4100", "my app", "my app"],
        ["pid:4100", "my app", "pool 1 [io] x"],
        ["pid:4200", "C2: x/3", "C2: x/3"],
    ]
    assert "_[k]" not in report(path, "--no-kernel").text

    report(path, "-o", tmp_path / "a.pb.gz")
    saved = Pprof((tmp_path / "a.pb.gz").read_bytes())
    assert (saved.message.time_nanos, saved.message.duration_nanos) == (0, 1001 * 10**6)
    assert saved.types[:2] == ["samples/count", "cpu/nanoseconds"] and saved.total(1) == 750000
    assert "/opt/my (new) shop/app" in saved.build_ids


def test_what_is_left_out_is_told():
    log = report("-", input="Failed to open /a, continuing without symbols\n" + CALL_GRAPHS).log

    assert "3 samples of perf's event cpu-clock:ppp" in log
    assert "left out: 1 sample of page-faults:u" in log and "--per-event-dump" in log
    assert "perf lost 7 records" in log and "skipped 1 line outside any sample, from line 1" in log


def test_periods_are_the_counts_of_an_event_that_is_no_clock():
    profile = report(TEXTS / "flat.txt")

    assert profile.text.splitlines() == [
        "Web Content;(anonymous namespace)::work 400",
        "dd;[vdso] 2500",
        "dd;read 7100",
    ]
    assert "10000 cycles" in profile.log and "-F +pid" in profile.log


def test_source_lines_and_samples_with_no_heading():
    assert lines_of(TEXTS / "lines.txt", "--lines") == [
        "[unknown];outer (w.cpp:12);inner (w.cpp:11)_[i] 1",
        "main 1",
    ]


def test_the_text_of_a_tracepoint_is_no_frame_and_no_count():
    assert lines_of(TEXTS / "tracepoints.txt") == [
        "my app;[no stack] 2",
        "my app;do_syscall_64_[k] 1",
    ]


def test_different_events_are_not_compared():
    files = [TEXTS / "flat.txt", "--baseline", TEXTS / "call-graphs.txt"]
    result = run(CAIRN, "report", *files, check=False)

    assert result.returncode == 1 and "cycles" in result.stderr


@pytest.mark.parametrize(
    "text, phrase",
    [
        ("# event : name = a\n# event : name = b\nx 1.000000: 7\n", "-F +event"),
        ("x 1.000000: 7 cycles:\nx 2.000000: cycles:\n", "only some of its samples have a period"),
        ("x 1.000000: 999999999999999 cycles:\n" * 10, "line 10: the periods add up"),
        ("x 1.000000: cycles:\n" + "\t1 f\n" * 100001, "100000 frames"),
    ],
    ids=["events", "periods", "total", "depth"],
)
def test_text_that_cannot_be_counted_is_refused(text, phrase):
    result = run(CAIRN, "report", "-", input=text, check=False)

    assert result.returncode == 1 and phrase in result.stderr


@pytest.fixture(scope="module")
def recordings(bpf, tmp_path_factory):
    """Every page fault is a sample, so the counts do not depend on the machine's load."""
    directory = tmp_path_factory.mktemp("perf")
    (directory / "app.c").write_text(PROGRAM)
    flags = ["-O0", "-g", "-fno-omit-frame-pointer", "-pthread"]
    program = build(directory / "my app", str(directory / "app.c"), *flags)
    command = ["perf", "record", "-qNB", "--no-bpf-event", "-e", "page-faults:u", "-c", 1]
    for name, flags in ("flat", []), ("graph", ["-g"]):
        run(*command, "-d", "--sample-cpu", *flags, "-o", directory / name, program)
    return directory


def self_counts(profile):
    counts = collections.Counter()
    for stack in profile.stacks:
        counts[stack.line.rsplit(" ", 1)[0].split(";")[-1]] += stack.count
    return counts


@pytest.mark.parametrize("name", ["flat", "graph"])
def test_the_usual_fields_give_the_counts_of_perf_report(recordings, name):
    data = ["-i", recordings / name]
    table = ["--stdio", "-n", "--no-children", "-g", "none", "--sort", "sym"]
    rows = re.findall(r"% +(\d+) +\[\.\] (\S+)", run("perf", "report", *data, *table).stdout)
    expected = {symbol: int(count) for count, symbol in rows}
    assert expected["touch"] >= 600

    for fields in (
        ["--header"],
        ["--ns", "--show-task-events", "--show-mmap-events"],
        ["-F", "+pid,+misc,+addr"],
        ["-F", "comm,pid,tid,time,event,ip,sym,dso"],
        ["-F", "comm,tid,period,ip,sym,symoff"],
        ["-F", "ip,sym"],
    ):
        text = run("perf", "script", "--no-inline", *data, *fields).stdout
        profile = report("-", input=text)
        assert self_counts(profile)["touch"] == expected["touch"], fields
        assert total(profile.stacks) == sum(int(count) for count, _ in rows), fields
        assert "warning" not in profile.log, fields


def test_threads_belong_to_their_process(recordings):
    text = run("perf", "script", "--no-inline", "-i", recordings / "graph", "-F", "+pid").stdout
    stacks = report("-", "--group-by", "pid", "--threads", "--focus", "^touch$", input=text).stacks
    callers = {(*stack.frames[:2], stack.frames[-2]) for stack in stacks}

    assert callers == {("my app", "my app", "main"), ("my app", "C2: x/3 y", "helper")}
    assert len({stack.process for stack in stacks}) == 1


def test_perf_data_is_refused_with_a_command_that_works(recordings, tmp_path):
    data = (recordings / "flat").read_bytes()
    (tmp_path / "threads").mkdir()
    for name, content in (
        ("my perf.data", data),
        ("threads/data", data),
        ("data.gz", gzip.compress(data)),
        ("data.zst", zstandard.compress(data)),
    ):
        (tmp_path / name).write_bytes(content)
    with open(tmp_path / "huge", "wb") as huge:
        huge.write(data)
        huge.truncate(2 << 30)

    def refusal(script):
        result = run("sh", "-c", script, CAIRN, cwd=tmp_path, check=False)
        assert result.returncode == 1
        return result.stderr

    for name in "threads", "huge":
        assert f"perf script -F +pid -i {name} |" in refusal(f"$0 report {name}")
    for name in "data.gz", "data.zst":
        assert "unpack it, and run perf script" in refusal(f"$0 report {name}")
    assert "perf script" in refusal("cat threads/data /dev/zero | $0 report -")

    command = refusal("$0 report 'my perf.data'").split("convert it with ")[1]
    converted = run("sh", "-c", command.replace("| cairn", "| $0"), CAIRN, cwd=tmp_path)
    assert "my app;touch " in converted.stdout
