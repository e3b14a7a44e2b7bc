"""cairn on this kernel, with all that Linux 4.18 lacked refused. tests/vm has a real 5.10."""

import os
import subprocess

from driving import (
    SHELL,
    assert_runs,
    driven,
    in_container,
    in_mount_namespace,
    make_root,
    named,
    recording,
)
from harness import is_sampling, run, running, wait_until
from service import inside

AUTO = ["--capture", "auto"]


def test_a_command_is_recorded_through_perf_with_one_line_about_it(record, old_kernel, tmp_path):
    script = f"{named(tmp_path / 'app', 'busy')} 60; exit 7"
    result = run(*old_kernel, *record.command(*AUTO, "--", "sh", "-c", script), check=False)
    profile = record.read(result.stderr)

    assert (result.returncode, profile.stats["capture"]) == (7, "perf")
    assert_runs(profile, "app", "busy")
    assert len([line for line in profile.log.splitlines() if "BPF" in line]) == 1


def test_the_run_ends_with_the_last_thread_of_an_unreaped_target(record, old_kernel, tmp_path):
    with driven(named(tmp_path / "app", "busy")) as app:
        command = [*old_kernel, *record.command(*AUTO, "-p", app.pid)]
        with running(*command, stderr=subprocess.PIPE, encoding="utf-8") as cairn:
            wait_until(lambda: is_sampling(cairn.pid))
            app.tell("work 60")
            assert cairn.poll() is None
            app.process.stdin.close()
            assert cairn.wait() == 0
        assert "has exited" in run(*command, check=False).stderr

    assert_runs(record.read(), "app", "busy")


def test_the_worker_inherits_no_descriptor_even_with_no_dev_null(record, old_kernel, tmp_path):
    secret = tmp_path / "secret"
    secret.touch()
    script = f'mount -t tmpfs none /dev; exec "$@" < {secret} 3< {secret} 9< {secret}'
    prefix = [*in_mount_namespace(script), *old_kernel]
    with driven(*SHELL) as shell, recording(record, *AUTO, "-p", shell.pid, prefix=prefix) as cairn:
        assert os.readlink(f"/proc/{cairn.pid}/fd/9") == str(secret)
        assert str(secret) not in cairn.open_files()


def test_a_debug_file_is_found_through_a_link_that_stays_in_the_container(
    record, old_kernel, tmp_path
):
    root = make_root(tmp_path / "root")
    program = named(root / "app", "busy")
    run("objcopy", "--only-keep-debug", program, root / "app.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={root}/app.debug", program)
    (root / "app.debug").rename(root / "tmp/kept")
    (root / "app.debug").symlink_to("/../tmp/kept")

    with driven(*in_container(root), "/app") as app:
        with recording(record, *AUTO, "-p", app.pid, prefix=old_kernel) as cairn:
            app.tell("work 60")
    assert_runs(cairn.profile, "app", "busy")


def test_cgroups_are_told_apart_without_their_ids(record, old_kernel, cgroup, tmp_path):
    with (
        driven(*inside(cgroup / "a.service", named(tmp_path / "a", "in_a"))) as a,
        driven(*inside(cgroup / "b.service", named(tmp_path / "b", "in_b"))) as b,
        recording(
            record, *AUTO, "--cgroup", cgroup, "--group-by", "unit", prefix=old_kernel
        ) as cairn,
    ):
        a.tell("work 40")
        b.tell("work 40")

    roots = {(stack.process, stack.frames[0]) for stack in cairn.profile.stacks}
    assert roots == {("a.service", "a"), ("b.service", "b")}


def test_the_daemon_keeps_a_history(daemon, old_kernel, tmp_path):
    daemon.capture = "auto"
    with driven(*inside(daemon.cgroup / "a.service", named(tmp_path / "app", "busy"))) as app:
        with daemon.running(prefix=old_kernel):
            app.tell("work 100")

    assert "through perf" in daemon.log
    assert_runs(daemon.query("--unit", "a"), "app", "busy")
