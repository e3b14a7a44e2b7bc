"""--wakers, against holders that are known."""

import contextlib
import glob
import json
import re
import subprocess

import pytest

from driving import recording
from harness import CAIRN, CLONE, FIXTURES, LIBC_START, ROOT, build, run, running, total
from harness import wait_until

WAKERS = ["--mode", "off-cpu", "--wakers"]
ROUNDS = 6


@pytest.fixture(scope="module")
def wakers(tmp_path_factory):
    return build(tmp_path_factory.mktemp("wakers") / "wakers", "wakers.c", "-fomit-frame-pointer")


def wakings(profile, waiter):
    """For each blocked stack that has the function: its time, the mark and the waker's calls."""
    found = []
    for stack in profile.stacks:
        if "[blocked]" in stack.frames and waiter in stack.up_to("[blocked]"):
            mark, *calls = stack.calls[len(stack.up_to("[blocked]")) :] or [None]
            found.append((stack.count, mark, calls))
    return found


def time_ended_by(profile, waiter, mark, *calls):
    return sum(
        count
        for count, own_mark, own_calls in wakings(profile, waiter)
        if own_mark == f"[woken by {mark}]" and own_calls[: len(calls)] == list(calls)
    )


def test_a_convoy_names_the_function_that_held_the_mutex(record, wakers, tmp_path):
    text, table, saved = (tmp_path / name for name in ("out.txt", "out.json", "out.pb.gz"))
    profile = record(*WAKERS, "-o", text, "-o", table, "-o", saved, "--", wakers, "mutex", ROUNDS)
    holder = ["holds", *LIBC_START, "main", "play", "holds"]
    long = time_ended_by(profile, "pthread_mutex_lock", *holder, "holds_long")
    brief = time_ended_by(profile, "pthread_mutex_lock", *holder, "holds_briefly")

    assert long >= ROUNDS * 30_000 and brief >= ROUNDS * 2_000, profile.text
    assert long + brief == sum(count for count, _, _ in wakings(profile, "pthread_mutex_lock"))
    assert profile.stats["incomplete"] == 0 and not re.search("bpf_|trace", profile.text)

    tables = json.loads(table.read_text())
    rows = [row for row in tables["wakers"] if row["function"] in ("holds_long", "holds_briefly")]
    unlocks = [row for row in rows if "sem_post" not in row["stack"]]
    assert {(row["waker"], row["function"], row["count"]) for row in unlocks} == {
        ("holds", "holds_long", ROUNDS),
        ("holds", "holds_briefly", ROUNDS),
    }
    times = [row["total_ns"] for row in tables["wakers"]]
    assert times == sorted(times, reverse=True)
    assert re.search(r"< locks < .*\n +\d+% woken by holds in holds_", text.read_text())
    assert re.search(r"Woken by\n(.+\n)*.* holds: .* < holds_long < holds", text.read_text())

    # The holder stands over the wait, but did not take its time.
    functions = {row["name"]: row for row in tables["rows"]}
    own = total(s for s in profile.stacks if "holds_long" in s.up_to(wait_mark(s)))
    assert functions["holds_long"]["total"] == pytest.approx(own, abs=20)
    assert functions["locks"]["self"] >= long + brief - 20
    assert "try_to_wake_up_[k]" not in functions
    assert sum(row["self"] for row in tables["rows"]) == tables["total"]

    again = json.loads(run(CAIRN, "report", saved, "--format", "json").stdout)
    assert [(row["waker"], row["stack"]) for row in again["wakers"][:2]] == [
        (row["waker"], row["stack"]) for row in tables["wakers"][:2]
    ]
    folded = json.loads(run(CAIRN, "report", record.folded, "--format", "json").stdout)
    assert folded["unit"] == "microseconds"
    locks = next(row for row in folded["rows"] if row["name"] == "locks")
    # Folded text has no paths, so a wait for a CPU may stay with one of libc's rarer functions.
    assert locks["total"] == functions["locks"]["total"] and locks["self"] >= long + brief - 20


def test_those_who_only_pass_a_lock_on_are_not_blamed(record, wakers):
    profile = record(*WAKERS, "--", wakers, "convoy", ROUNDS)
    waits = wakings(profile, "passes_on")
    held = [count for count, _, calls in waits if "holds_up_many" in calls]

    # Six of the 48 were ended by the holder itself. On a busy machine, passing on takes time too.
    assert sum(held) >= ROUNDS * 8 * 50_000 / 2, profile.text
    assert "passed a lock on" not in profile.log


def test_a_lock_that_cannot_be_followed_gets_a_note(record, wakers):
    profile = record(*WAKERS, "--", wakers, "relay", ROUNDS)

    assert "may only have passed a lock on; see who woke that thread" in profile.log


def test_an_exit_is_no_waker(record):
    script = """
import os, threading, time
def idles(): time.sleep(0.01); time.sleep(60)
threading.Thread(target=idles).start()
time.sleep(0.2)
os._exit(0)
"""
    profile = record(*WAKERS, "--", "/usr/bin/python3", "-c", script)

    assert "idles" in profile.text and not re.search(r"woken by .*;_exit", profile.text)


def wait_mark(stack):
    return "[blocked]" if "[blocked]" in stack.frames else "[waiting for cpu]"


@pytest.mark.parametrize(
    "play, waiter, waker", [("condition", "awaits_signal", "signals"), ("pipe", "reads", "writes")]
)
def test_the_waker_has_its_whole_stack(record, wakers, play, waiter, waker):
    profile = record("--mode", "wall", "--wakers", "--", wakers, play, ROUNDS)
    chain = [waker, *LIBC_START, "main", "play", waker]

    assert time_ended_by(profile, waiter, *chain) >= ROUNDS * 5_000, profile.text
    assert all(stack.calls[0] == CLONE for stack in profile.through(waiter))


@pytest.mark.parametrize(
    "play, waiter, mark", [("timer", "naps", "a timer"), ("network", "reads", "the network")]
)
def test_an_interrupt_is_not_blamed_on_the_thread_that_it_struck(
    record, wakers, play, waiter, mark
):
    profile = record(*WAKERS, "--", "taskset", "--cpu-list", 0, wakers, play, ROUNDS)

    assert time_ended_by(profile, waiter, mark) >= ROUNDS * 4_000, profile.text
    assert all(calls == [] for _, _, calls in wakings(profile, waiter)), profile.text


def test_a_disk_is_a_device_or_a_kernel_thread(record, tmp_path):
    with open(tmp_path / "data", "wb") as file:
        file.write(bytes(8 << 20))
    read = ["dd", f"if={tmp_path}/data", "of=/dev/null", "iflag=direct", "bs=64k"]
    profile = record(*WAKERS, "--", *read)
    waits = wakings(profile, "read")

    assert waits and all(calls == [] for _, _, calls in waits), profile.text
    assert not any(mark in ("[woken by dd]", "[woken by the network]") for _, mark, _ in waits)


def test_a_thread_cannot_pass_for_a_timer(record, wakers):
    profile = record(*WAKERS, "--", wakers, "join", ROUNDS)

    assert time_ended_by(profile, "joins", "thread a timer") >= ROUNDS * 5_000, profile.text


def test_an_outsider_gives_only_its_name(record, wakers, tmp_path):
    stranger = tmp_path / "stranger"
    stranger.symlink_to("/bin/echo")

    with running(wakers, "reader", 2, stdin=subprocess.PIPE) as target:
        with recording(record, *WAKERS, "-p", target.pid) as session:
            session.catch_up()
            run(stranger, stdout=target.stdin)
            session.catch_up()

    found = [waking for waking in wakings(session.profile, "reads") if waking[1]]
    assert [(mark, calls) for _, mark, calls in found] == [("[woken by stranger]", [])]
    assert "[woken by stranger];" not in session.profile.text


def test_a_wait_for_the_gil_goes_to_the_function_that_kept_it(record):
    profile = record(*WAKERS, "--", "/usr/bin/python3", FIXTURES / "python" / "gil.py")
    waits = wakings(profile, "pthread_cond_timedwait")
    kept = sum(count for count, _, calls in waits if "keeps_gil (gil.py)_[j]" in calls)

    # On a busy machine, the waiter may be queued when the GIL is let go, and need no waking.
    assert kept >= 50_000, profile.text
    assert time_ended_by(profile, "wants_gil (gil.py)_[j]", "a timer") > 0


@contextlib.contextmanager
def postgresql(directory):
    """Yields the server's PID, and the command of a client. It listens on no address."""
    programs = sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1]
    as_nobody = {"user": "nobody", "cwd": directory}
    data = directory / "data"
    client = [f"{programs}/psql", "-qAt", "-h", directory, "-U", "owner", "postgres"]

    run(f"{programs}/initdb", "--no-sync", "--locale=C", "-U", "owner", data, **as_nobody)
    server = [f"{programs}/postgres", "-F", "-D", data, "-k", directory, "-h", ""]
    with running(*server, stderr=subprocess.DEVNULL, **as_nobody) as process:
        try:
            wait_until(lambda: run(*client, "-c", "select", check=False).returncode == 0)
            yield process.pid, client
        finally:
            process.terminate()
            process.wait()


def test_a_row_lock_of_postgresql_is_ended_by_the_commit(record, open_directory):
    update = "update stock set count = count - 1;"
    waiting = "select count(*) from pg_stat_activity where wait_event = 'transactionid'"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}

    with postgresql(open_directory) as (pid, client):
        run(*client, "-c", "create table stock as select 10 as count")
        with recording(record, *WAKERS, "-p", pid) as session, running(*client, **pipes) as holder:
            print("begin;", update, "select 'held';", file=holder.stdin, flush=True)
            assert holder.stdout.readline() == "held\n"
            with running(*client, "-c", update) as waiter:
                wait_until(lambda: run(*client, "-c", waiting).stdout == "1\n")
                holder.communicate("select pg_sleep(0.1); commit;")
                assert waiter.wait() == 0

    count, mark, calls = max(wakings(session.profile, "XactLockTableWait"))
    assert count >= 100_000 and mark == "[woken by postgres]" and calls[0] == "_start"
    assert {"CommitTransactionCommand", "LockReleaseAll", "ProcLockWakeup"} <= set(calls), calls


def test_without_the_option_none_of_its_hooks_is_loaded_and_no_mark_made(record, wakers):
    with running(wakers, "timer", 100_000) as target:
        with recording(record, "--mode", "off-cpu", "-p", target.pid) as session:
            session.catch_up()
            links = run("sh", "-c", f"cat /proc/{session.pid}/fdinfo/*", check=False).stdout
            bpftool = run(ROOT / "scripts" / "find-bpftool").stdout.strip()
            programs = {
                json.loads(run(bpftool, "--json", "prog", "show", "id", number).stdout)["name"]
                for link in links.split("link_type:")
                if re.search(r"tp_name:\s*sched_waking", link)
                for number in re.findall(r"prog_id:\s*(\d+)", link)[:1]
            }

    hooks = re.findall(r"tp_name:\s*(\S+)", links)
    assert set(hooks) <= {"sched_switch", "sched_exit_tp", "sched_process_fork", "sched_waking"}
    assert "sched_switch" in hooks and "link_type:\ttracing" not in links
    # Waits have a small program of their own on that hook, where the kernel needs it.
    assert programs == ({"check_run_delay"} if "sched_waking" in hooks else set())
    assert session.profile.through("[blocked]") and "woken" not in session.profile.text


def test_it_needs_a_mode_with_waits():
    result = run(CAIRN, "record", "--wakers", "--", "true", check=False)

    assert result.returncode == 2 and "--wakers is about waits; add --mode" in result.stderr
