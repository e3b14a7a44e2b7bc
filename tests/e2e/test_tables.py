"""The tables' options, as text and as JSON. None of this needs root."""

import re

import pytest

from harness import CAIRN, run
from history_format import INLINED, KERNEL, SECOND, Sample, Task, script_frame, wait
from stores import NOON, as_json, code, counts, write_store

APP = Task(10, "app", "app", "", "/system.slice/postgresql.service", "postgresql.service")
CRON = Task(20, "cron", "cron", "", "/system.slice/cron.service", "cron.service")
LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"
MAIN_PARSING, MAIN_EMITTING = (code("main", file="/src/main.c", line=line) for line in (5, 6))
PARSE, EMIT = code("parse", file="/src/parse.c", line=12), code("emit", file="/src/main.c", line=30)
COPY, WRITE = code("memcpy", LIBC), code("write", LIBC)
SYSCALL = code("sys_write", "", kind=KERNEL)


@pytest.fixture
def store(tmp_path):
    stacks = [
        (APP, [MAIN_PARSING, PARSE], 30),
        (APP, [MAIN_PARSING, PARSE, COPY], 24),
        (APP, [MAIN_PARSING, PARSE, PARSE, PARSE, COPY], 16),
        (APP, [MAIN_EMITTING, EMIT, COPY], 5),
        (APP, [MAIN_EMITTING, EMIT, WRITE, SYSCALL], 15),
        (CRON, [code("tick", "/usr/sbin/cron")], 10),
    ]
    samples = [Sample(NOON + 1, task, frames, n, n * SECOND // 100) for task, frames, n in stacks]
    return write_store(tmp_path, samples)


@pytest.fixture(params=["query", "report"])
def command(request, store, tmp_path):
    """Both show the same samples."""
    if request.param == "query":
        return ["query", *store]
    run(CAIRN, "query", *store, "--group-by", "pid", "-o", tmp_path / "saved.pb.gz")
    return ["report", tmp_path / "saved.pb.gz"]


def test_json_has_every_row_in_the_documented_shape(command):
    table = as_json(*command)

    assert "100 samples" in table.pop("summary")[0] and table.pop("title")
    assert counts(table["rows"]) == [
        ("memcpy", 45, 45),
        ("parse", 30, 70),
        ("sys_write_[k]", 15, 15),
        ("tick", 10, 10),
        ("main", 0, 90),
        ("emit", 0, 20),
        ("write", 0, 15),
    ]
    assert table.pop("rows")[2] == dict(name="sys_write_[k]", kind="kernel", self=15, total=15)
    assert table == dict(
        kind="profile",
        unit="samples",
        by="function",
        total=100,
        duration_ms=60000,
        roots=[dict(name="app", total=90), dict(name="cron", total=10)],
        language_rows=[],
        waits=[],
    )


@pytest.mark.parametrize(
    "by, rows",
    [
        ("binary", [("libc.so.6", 45, 60), ("app", 30, 90), ("[kernel]", 15, 15)]),
        (
            "file",
            [("[no file in libc.so.6]", 45, 60), ("/src/parse.c", 30, 70), ("[kernel]", 15, 15)],
        ),
        (
            "line",
            [("memcpy", 45, 45), ("/src/parse.c:12 in parse", 30, 70), ("sys_write_[k]", 15, 15)],
        ),
    ],
)
def test_rows_by_binary_file_and_line(command, by, rows):
    assert counts(as_json(*command, "--by", by, "--limit", 3)["rows"]) == rows


def test_a_table_option_chooses_text_and_sorts_and_limits_it(command):
    assert run(CAIRN, *command, "--sort", "total", "--limit", 2, "--group-by", "pid").stdout == (
        "   Samples   Share  PID\n"
        "        90   90.0%  pid:10 app\n"
        "        10   10.0%  pid:20 cron\n"
        "\n"
        "   Samples    Self   Total  Function\n"
        "        90    0.0%   90.0%  main\n"
        "        70   30.0%   70.0%  parse\n"
        "(and 5 more)\n"
    )


def test_the_tree_shows_the_heaviest_branches_and_sums_the_rest(command):
    assert run(CAIRN, *command, "--tree", "--limit", 5).stdout == (
        "   Samples    Self   Total  Calls\n"
        "        90    0.0%   90.0%  |- app\n"
        "        90    0.0%   90.0%  |  main\n"
        "        70   30.0%   70.0%  |  |- parse\n"
        "        24   24.0%   24.0%  |  |  |- memcpy\n"
        "        16    0.0%   16.0%  |  |  `- (1 more)\n"
        "        20    0.0%   20.0%  |  `- emit\n"
        "        20    5.0%   20.0%  |     (2 more)\n"
        "        10    0.0%   10.0%  `- (1 more)\n"
    )


def test_callers_are_merged_and_a_recursion_counts_once(command):
    copy, parse = sorted(
        as_json(*command, "--callers", "^(memcpy|parse)$")["callers"],
        key=lambda rows: rows[0]["name"],
    )

    assert counts(parse) == [("parse", 30, 70), ("main", 30, 70), ("app", 30, 70)]
    assert [(row["depth"], row["name"], row["total"]) for row in copy if row["depth"] < 3] == [
        (0, "memcpy", 45),
        (1, "parse", 40),
        (2, "main", 24),
        (2, "parse", 16),
        (1, "emit", 5),
        (2, "main", 5),
    ]
    assert "nothing matches --callers" in run(CAIRN, *command, "--callers", "nowhere").stdout


def test_a_very_deep_tree_with_many_forks_stays_narrow():
    text = "".join(f"app;{'down;' * depth}leaf 1\n" for depth in range(1500))
    lines = run(CAIRN, "report", "-", "--tree", "--limit", "all", input=text).stdout.splitlines()

    assert len(lines) == 1 + 1 + 1499 + 1500 and max(map(len, lines)) < 170


def test_folded_text_cannot_be_ranked_by_what_it_lacks():
    result = run(CAIRN, "report", "-", "--by", "binary", input="app;main 1\n", check=False)
    assert result.returncode == 1 and "record to .pb.gz" in result.stderr and not result.stdout


def test_a_file_without_pids_is_not_shown_as_pid_0(store, tmp_path):
    run(CAIRN, "query", *store, "-o", tmp_path / "saved.pb.gz")
    result = run(CAIRN, "report", tmp_path / "saved.pb.gz", "--group-by", "pid", check=False)
    assert result.returncode == 1 and "has no PIDs" in result.stderr


def test_names_stay_text_in_json():
    name = 'say "hi" \\ \x1b[31m é'
    rows = as_json("report", "-", input=f"app;{name} 3\n")["rows"]
    assert counts(rows)[0] == (name.replace("\x1b", "?"), 3, 3)


def test_a_timeline_as_json(store):
    timeline = as_json("query", *store, "--timeline", "--group-by", "pid")
    idle, busy = timeline["intervals"][:2]

    assert (timeline["kind"], timeline["step_ms"], len(timeline["intervals"])) == (
        "timeline",
        1000,
        60,
    )
    assert idle == dict(start_ms=NOON * 1000, covered_ms=1000, cores=0, top=None)
    assert busy["cores"] == 1 and busy["top"] == dict(name="app pid:10", cores=0.9)


@pytest.mark.parametrize("view", [[], ["--timeline"]])
@pytest.mark.parametrize(
    "unit, advice",
    [
        ("postgrsql", "did you mean 'postgresql.service'?"),
        ("nginx", "it is misspelt, or was idle then"),
    ],
)
def test_a_misspelt_unit_is_the_last_thing_on_the_screen(store, view, unit, advice):
    shown = run("sh", "-c", '"$@" 2>&1', "sh", CAIRN, "query", *store, *view, "--unit", unit).stdout
    assert shown.splitlines()[-1] == f"cairn: warning: --unit '{unit}' matches nothing; {advice}"


def inlined(name):
    return code(name, kind=INLINED)


LOCKING = [
    code("main"),
    code("handle"),
    inlined("update_cache"),
    *(inlined(f"std::lock{depth}") for depth in range(9)),
    code("pthread_mutex_lock", LIBC),
    code("lock_slowly", LIBC),
    code("futex_wait", "", kind=KERNEL),
]
ASKING = [
    code("main"),
    code("load_user"),
    *(code(f"pq{depth}", "/usr/lib/x86_64-linux-gnu/libpq.so.5") for depth in range(9)),
    code("poll", LIBC),
]
PYTHON = "/usr/lib/python3.11"
JOINING = [
    script_frame("drain", "/srv/app.py", 7),
    script_frame("Queue.get", f"{PYTHON}/queue.py"),
    code("lock_PyThread_acquire_lock", "/usr/bin/python3.11"),
]


@pytest.fixture
def waits(tmp_path):
    samples = [
        wait(NOON + 5, APP, LOCKING, 0.6, count=3, longest=0.4),
        wait(NOON + 6, APP, ASKING, 0.3),
        wait(NOON + 7, APP, JOINING, 0.1),
    ]
    return ["query", *write_store(tmp_path, samples, version=5), "--mode", "off-cpu"]


def test_waits_are_charged_to_own_code_in_every_saved_form(waits, tmp_path):
    charged = [
        ("update_cache_[i]", 600000, 600000),
        ("load_user", 300000, 300000),
        ("drain (app.py)_[j]", 100000, 100000),
    ]
    run(CAIRN, *waits, "-o", tmp_path / "w.pb.gz", "-o", tmp_path / "w.folded")
    live, saved = as_json(*waits), as_json("report", tmp_path / "w.pb.gz")

    assert counts(live["rows"][:3]) == charged
    assert counts(live["language_rows"]) == [charged[2], ("Queue.get (queue.py)_[j]", 0, 100000)]
    assert (saved["rows"], saved["waits"]) == (live["rows"], live["waits"])
    assert [live["waits"][0][key] for key in ("function", "count", "total_ns", "longest_ns")] == [
        "update_cache_[i]",
        3,
        600_000_000,
        400_000_000,
    ]
    # Folded text has no binaries, so only the standard libraries' names are known.
    folded = as_json(
        "report", "-", input="app;main;handle;std::mutex::lock_[i];__lll_lock_wait;[blocked] 9\n"
    )
    assert counts(folded["rows"])[0] == ("handle", 9, 9)
    changes = as_json("report", tmp_path / "w.pb.gz", "--baseline", tmp_path / "w.pb.gz")
    assert {row["name"] for row in changes["self_changes"]} == {
        "update_cache",
        "load_user",
        "drain (app.py)_[j]",
    }


def test_library_frames_leave_room_for_own_code_in_a_waits_stack(waits):
    stacks = re.findall(r"  app: (.*)", run(CAIRN, *waits, "--format", "text").stdout)
    assert stacks[:2] == [
        "lock_slowly < pthread_mutex_lock < update_cache_[i] < handle < main",
        "poll < pq8 < pq7 < ... < pq0 < load_user < main",
    ]


def test_a_waiting_function_is_found_as_typed_or_copied_and_its_line_has_the_wait(waits):
    for pattern in "^drain$", r"drain \(app\.py\)_\[j\]":
        assert as_json(*waits, "--callers", pattern)["callers"][0][0]["self"] == 100000
    (source,) = as_json(*waits, "--source", "^drain$")["sources"]
    assert source["lines"] == [dict(line=7, text=None, self=100000, total=100000)]
