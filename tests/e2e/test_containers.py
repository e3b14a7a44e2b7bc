"""Targets in other namespaces and roots, where each path leads to another file on the host."""

import shlex

import pytest

from driving import (
    BUILD_IDS,
    MAIN,
    NEW_PID_NAMESPACE,
    SHELL,
    Session,
    assert_none_incomplete,
    assert_runs,
    children,
    driven,
    in_container,
    in_mount_namespace,
    make_root,
    named,
    of_process,
    recording,
    youngest,
)
from harness import run, total, wait_until

ENCLOSURES = {
    "mount namespace": lambda root, apps: in_mount_namespace(
        f'mount --bind {root}{apps} {apps}; exec "$@"'
    ),
    "chroot": lambda root, apps: ["chroot", root],
    "chroot in a mount namespace": lambda root, apps: ["unshare", "-m", "--fork", "chroot", root],
    "overlayfs container": lambda root, apps: in_container(root),
}
APPS = [f"{when}-{number}" for when in ("attached", "gone") for number in range(len(BUILD_IDS))]


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """A root, and a directory that is both in it and on the host. Debug links give the names."""
    root, apps = make_root(tmp_path_factory.mktemp("root")), tmp_path_factory.mktemp("apps")
    for app, build_id in zip(APPS, [*BUILD_IDS.values()] * 2):
        named(apps / app, "on_the_host", build_id)
        program = named(f"{root}{apps}/{app}", app.replace("-", "_"), build_id)
        run("objcopy", "--only-keep-debug", program, f"{program}.debug")
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
    return root, apps


@pytest.mark.parametrize("enclosure", ENCLOSURES)
def test_the_targets_own_files_are_read(record, twins, enclosure):
    root, apps = twins
    prefix = ENCLOSURES[enclosure](root, apps)
    with (
        driven(*prefix, apps / APPS[0]) as first,
        driven(*prefix, apps / APPS[1]) as second,
        driven(*prefix, *SHELL) as shell,
        recording(record, "-p", f"{first.pid},{second.pid},{shell.pid}") as cairn,
    ):
        first.tell("work 40")
        second.tell("work 40")
        cairn.catch_up()
        # Their parents are gone too by the time that cairn looks.
        with cairn.stopped():
            shell.tell(*(f"({apps / app} 40; :)" for app in APPS[2:]))

    for app in APPS:
        assert_runs(cairn.profile, app, app.replace("-", "_"))


def test_brief_processes_in_a_running_container(record, cgroup, tmp_path):
    root = make_root(tmp_path / "root")
    for number, build_id in enumerate(BUILD_IDS.values()):
        named(root / f"brief{number}", f"briefly{number}", build_id)

    with driven(*in_container(root), *SHELL) as shell:
        (cgroup / "cgroup.procs").write_text(str(youngest(shell.pid)))
        # The whole machine's mappings share the ring, and can fill it while cairn is stopped.
        for _ in range(8):
            with recording(record, "--cgroup", cgroup) as cairn, cairn.stopped():
                shell.tell(*["/brief0 2; /brief1 2"] * 50)
            if cairn.profile.stats["side_band_gaps"] == 0:
                break

    assert_runs(cairn.profile, "brief0", "briefly0", at_least=50)
    assert_runs(cairn.profile, "brief1", "briefly1", at_least=50)
    assert_none_incomplete(cairn.profile)


def test_a_container_that_is_gone_is_marked_and_borrows_no_names(record, twins):
    root, apps = twins
    with driven(*SHELL) as shell, recording(record, "-p", shell.pid) as cairn, cairn.stopped():
        for app in APPS[2:]:
            shell.tell(shlex.join([*in_container(root), str(apps / app), "40"]))

    for app in APPS[2:]:
        stacks = of_process(cairn.profile, app)
        assert total(s for s in stacks if f"[incomplete: cannot read {app}]" in s.frames) >= 20
    assert "on_the_host" not in cairn.profile.text


@pytest.mark.parametrize("change", ["none", "deleted afterwards", "rewritten before"])
def test_without_build_ids_a_file_is_known_from_an_earlier_container(
    record, old_kernel, tmp_path, change
):
    root = make_root(tmp_path / "root")
    program, other = named(root / "app", "first"), named(tmp_path / "other", "second")
    enter = f'mount --bind {root} {root}; cd {root}; pivot_root . old; exec "$@"'
    container = [*in_mount_namespace(enter), "/app"]

    with driven(*container) as earlier, driven(*SHELL) as shell:
        options = ["--group-by", "pid", "-p", f"{earlier.pid},{shell.pid}"]
        with recording(record, *options, prefix=[*old_kernel, "--only-build-ids"]) as cairn:
            earlier.tell("work 40")
            cairn.catch_up()
            with cairn.stopped():
                earlier.process.kill()
                earlier.process.wait()
                if change == "rewritten before":
                    program.write_bytes(other.read_bytes())
                shell.tell(shlex.join([*container, "40"]))
                if change == "deleted afterwards":
                    program.unlink()

    later = [s for s in cairn.profile.stacks if s.process != f"pid:{earlier.pid}"]
    known = total(s for s in later if s.calls[-1:] == ["first"] and not s.is_marked)
    marked = total(s for s in later if "[incomplete: cannot read app]" in s.frames)
    if change == "rewritten before":
        assert known == 0 and marked >= 20, cairn.profile.text
    else:
        assert known >= 20 and marked == 0, cairn.profile.text


def test_a_target_in_a_pid_namespace_has_the_pid_that_the_user_sees(record, tmp_path):
    with driven(*NEW_PID_NAMESPACE, named(tmp_path / "app", "inside")) as target:
        pid = youngest(target.pid)
        with recording(record, "--group-by", "pid", "-p", pid) as cairn:
            target.tell("work 50")

    assert {stack.process for stack in cairn.profile.stacks} == {f"pid:{pid}"}
    cairn.profile.assert_chain(["app", *MAIN, "enter", "inside"])


@pytest.fixture
def bystander(tmp_path):
    """A busy process that is no target."""
    with driven(named(tmp_path / "bystander", "in_bystander")) as process:
        process.send("work 1000000")
        yield


@pytest.mark.parametrize("target", ["-a", "-p 2"])
def test_cairn_in_a_pid_namespace_sees_only_that(record, bystander, tmp_path, target):
    program = named(tmp_path / "app", "inside")
    # PID 2 takes the commands. PID 1 becomes cairn, and its children are 3 and 4.
    script = f'exec 3<&0; {program} <&3 & exec "$@"'
    command = record.command("--group-by", "pid", *target.split())
    with driven(*NEW_PID_NAMESPACE, "sh", "-c", script, "sh", *command) as app:
        cairn = Session(app.process, children(app.pid)[0])
        cairn.wait_for_start()
        app.tell("work 80")
        cairn.interrupt()

    profile = record.read()
    profile.assert_chain(["app", *MAIN, "enter", "inside"])
    assert {stack.process for stack in profile.through("inside")} == {"pid:2"}
    allowed = {"pid:1", "pid:2", "pid:3", "pid:4"} if target == "-a" else {"pid:2"}
    assert {stack.process for stack in profile.stacks} <= allowed
    assert "bystander" not in profile.text


def test_a_command_is_recorded_without_a_busy_bystander(record, bystander, tmp_path):
    profile = record("--", named(tmp_path / "app", "inside"), 80)
    assert_runs(profile, "app", "inside")
    assert {stack.process for stack in profile.stacks} == {"app"}


def test_a_cgroup_covers_those_below_it_and_newcomers_while_they_stay(
    record, cgroup, bystander, tmp_path
):
    for name in ("target", "target/below", "beside"):
        (cgroup / name).mkdir()

    def move(process, name):
        (cgroup / name / "cgroup.procs").write_text(str(process.pid))

    with (
        driven(named(tmp_path / "resident", "in_resident")) as resident,
        driven(named(tmp_path / "visitor", "in_visitor")) as visitor,
    ):
        move(resident, "target/below")
        with recording(record, "--cgroup", cgroup / "target") as cairn:
            resident.tell("work 50")
            move(visitor, "target/below")
            visitor.tell("work 50")
            move(visitor, "beside")
            visitor.tell("work 150")

    assert_runs(cairn.profile, "resident", "in_resident")
    assert_runs(cairn.profile, "visitor", "in_visitor")
    assert total(cairn.profile.through("in_visitor")) < 125
    assert {stack.process for stack in cairn.profile.stacks} == {"resident", "visitor"}


def test_umount_works_once_a_binary_is_idle(record, tmp_path):
    """Even while another mount namespace keeps running the same build under the same path."""
    program, volume = named(tmp_path / "app", "on_volume"), tmp_path / "volume"
    volume.mkdir()
    prefix = in_mount_namespace(f'mount -t tmpfs tmpfs {volume}; cp {program} {volume}; exec "$@"')

    def can_unmount():
        other.tell("work 3")
        return shell.tell(f"umount {volume} 2>/dev/null; echo $?") == ["0"]

    with driven(*prefix, *SHELL) as shell, driven(*prefix, volume / "app") as other:
        with recording(record, "-p", f"{shell.pid},{other.pid}") as cairn:
            shell.tell(f"{volume}/app 50")
            cairn.catch_up()
            assert str(volume / "app") in cairn.open_files()
            wait_until(can_unmount)
            other.tell("work 20")
    assert_runs(cairn.profile, "app", "on_volume")
