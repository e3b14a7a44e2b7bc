"""Pythons that are brief, embedded, or in a container."""

import pytest

from driving import NEW_PID_NAMESPACE, driven, in_mount_namespace, recording, youngest
from harness import run
from interpreters import interpreter
from python_app import OBSERVED, app_command, assert_as_said, in_c_work, landmarks, through
from python_app import wait_for_worker
from service import inside

NOT_READ = "[incomplete: Python frames were not read]"


@pytest.fixture(params=["plain", "linked", "dlopen"])
def command(request, bridge, tmp_path):
    python = interpreter().command(request.param, tmp_path)
    if not python:
        pytest.skip("this Python has no libpython")
    return app_command(bridge, python)


def test_scripts_that_end_before_cairn_looks_are_named(record, cgroup, command):
    with recording(record, "--lines", "--cgroup", cgroup) as session:
        with driven(*inside(cgroup, *command)) as first:
            session.catch_up()
            first.end()
        with session.stopped():
            scenes = ["plain", "generators", "forked"]
            said = [run(*inside(cgroup, *command), input=s).stdout.split("\n")[1] for s in scenes]

    assert_as_said(session.profile, said)


def test_a_new_program_is_marked_until_it_is_known(record, cgroup, command):
    with recording(record, "--lines", "--cgroup", cgroup) as session:
        with driven(
            *inside(cgroup, "sh", "-c", 'echo ready; read _; exec "$@"', "sh", *command)
        ) as app:
            session.catch_up()
            with session.stopped():
                app.tell("start", "named 'early', 'app.py'")
            session.catch_up()
            said = app.tell("plain")

    for stack in in_c_work(session.profile):
        assert stack.frames[0] == NOT_READ or "early (app.py)_[j]" in landmarks(stack), stack
    assert_as_said(session.profile, said)


def test_attaching_misses_no_sample(record, command):
    with driven(*command) as app:
        said = app.tell("busy")
        with recording(record, "--lines", "-p", app.pid) as session:
            said += app.tell("plain")

    assert NOT_READ not in session.profile.text
    assert_as_said(session.profile, said, at_least=1)


def test_a_command_is_named(record, bridge):
    with driven(*record.command("--lines", "--", *app_command(bridge))) as app:
        wait_for_worker(app.process)
        said = app.tell("plain")
        app.end()

    assert_as_said(record.read(), said)


def test_a_python_that_exists_only_in_its_container(record, bridge, tmp_path):
    python, private = interpreter(), tmp_path / "private"
    private.mkdir()
    script = f'mount -t tmpfs tmpfs {private}; cp {python.path} {private}/python; exec "$@"'
    prefix = [*in_mount_namespace(script), *NEW_PID_NAMESPACE, "env", f"PYTHONHOME={python.home}"]

    with driven(*app_command(bridge, [*prefix, private / "python"])) as app:
        with recording(record, "--lines", "-p", youngest(app.pid)) as session:
            said = app.tell("plain", "without_the_gil", "forked")

    assert not list(private.iterdir())
    assert {stack.process for stack in through(session.profile, OBSERVED)} == {"python"}
    assert_as_said(session.profile, said)
