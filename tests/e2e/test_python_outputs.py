"""Python's frames in each mode and format, and in the service's history."""

from browser import Browser
from driving import driven, recording
from harness import total
from pprof_format import Pprof
from python_app import OBSERVED, app_command, assert_as_said, assert_native, frame, play
from python_app import through, wait_for_worker, without_lines
from service import inside
from test_svg import Picture
from test_waits import assert_asleep

BLOCKED = "[blocked]"


def test_off_cpu_time_goes_to_the_line_that_slept(record, bridge):
    profile, said = play(record, bridge, "naps", options=["--lines", "--mode", "off-cpu"])

    assert_as_said(profile, said)
    assert total(s for s in through(profile, OBSERVED) if s.frames[-1] == BLOCKED) >= 95_000


def test_wall_time_has_both_work_and_waits(record, bridge):
    profile, said = play(record, bridge, "plain", "naps", options=["--lines", "--mode", "wall"])

    assert_as_said(profile, said, at_least=40_000)


def test_a_wait_that_never_ends(record, bridge):
    with driven(*app_command(bridge)) as app:
        said = app.tell("stuck")
        assert_asleep(app.pid, threads=2)
        with recording(record, "--lines", "--mode", "off-cpu", "-p", app.pid) as session:
            session.catch_up()

    assert_as_said(session.profile, said, at_least=1000)
    assert {stack.frames[-1] for stack in through(session.profile, frame("hang"))} == {BLOCKED}


def test_every_format_has_them(record, bridge, tmp_path):
    paths = {ending: tmp_path / f"app.{ending}" for ending in ("txt", "svg", "pb.gz", "html")}
    outputs = [word for path in paths.values() for word in ("-o", path)]
    profile, _ = play(record, bridge, "plain", options=outputs)
    spin, build = (frame(name).removesuffix("_[j]") for name in ("spin", "Report.build"))
    samples = Pprof(paths["pb.gz"].read_bytes()).samples
    in_build = [each for each in samples if build in each.frames]

    assert spin in paths["txt"].read_text()
    assert build in Picture(paths["svg"]).boxes
    assert sum(each.values[0] for each in in_build) == total(through(profile, f"{build}_[j]")) >= 20
    with Browser() as browser:
        browser.open(paths["html"])
        assert any(build in path for path in browser.boxes())


def test_the_service_follows_its_setting_and_keeps_names_across_reloads(daemon, bridge):
    daemon.configure("rate = 999", "runtimes = no")
    with driven(*inside(daemon.cgroup, *app_command(bridge))) as app, daemon.running():
        app.tell("callbacks")
        daemon.configure("rate = 999")
        daemon.reload()
        assert_native(daemon.query())

        said = []
        # The scenes share functions, whose names each new worker must be sent again.
        for scene in ("plain", "forked"):
            app.tell("named 'warms_up', 'app.py'")
            wait_for_worker(daemon.process)
            said += app.tell(scene)
            daemon.reload()

    assert_as_said(daemon.query(), list(map(without_lines, said)))
