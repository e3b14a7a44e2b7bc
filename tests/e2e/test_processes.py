"""Each sample is unwound and named by what its process had mapped at that moment."""

import os
import shutil

import pytest

from chains import needs_bpf
from driving import (
    BUILD_IDS,
    MAIN,
    NEW_PID_NAMESPACE,
    SHELL,
    assert_none_incomplete,
    assert_runs,
    driven,
    named,
    of_process,
    recording,
    status,
)
from harness import CLONE, build, run, total, wait_until

THREAD = [CLONE, "start_thread"]
FEW_DESCRIPTORS = ["nice", "-n", "-10", "prlimit", "--nofile=256:256"]

each_identity = pytest.mark.parametrize("build_id", BUILD_IDS.values(), ids=BUILD_IDS)


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return build(tmp_path_factory.mktemp("family") / "family", "processes/family.c")


@pytest.mark.parametrize("when", ["before attaching", "after attaching"])
def test_a_forked_child_is_whole(record, family, when):
    with driven(family) as target:
        if when == "before attaching":
            target.tell("hand-to-child")
        with recording(record, "-p", target.pid) as cairn, cairn.stopped():
            if when == "after attaching":
                target.tell("hand-to-child")
            target.tell("work 60")
            target.end()
    cairn.profile.assert_chain([*MAIN, "serve", "work"])


def test_a_child_that_outlives_its_parent_is_whole(record, family):
    with driven(family) as target, recording(record, "-p", target.pid, "-d", "10m") as cairn:
        target.tell("hand-to-orphan")
        target.process.wait()
        cairn.catch_up()
        target.tell("work 60")
        target.end()
    cairn.profile.assert_chain([*MAIN, "serve", "work"])


@each_identity
def test_exec_in_a_tight_loop_mixes_no_names(record, tmp_path, build_id):
    ping, pong = (named(tmp_path / name, name, "-no-pie", build_id) for name in ("ping", "pong"))
    profile = record("-F", 3999, "--", *[ping, 1, pong, 1] * 100)

    assert_runs(profile, "ping", "ping", at_least=200)
    assert_runs(profile, "pong", "pong", at_least=200)


def test_exec_from_a_second_thread_is_followed(record, family, tmp_path):
    program = named(tmp_path / "next", "in_next")
    assert_runs(record("--", family, input=f"exec-from-thread {program}\n"), "next", "in_next")


def test_a_reused_pid_mixes_no_names(record, family, tmp_path):
    ping, pong = (named(tmp_path / name, name, "-no-pie") for name in ("ping", "pong"))
    commands = f"run-as-500 {ping}\nrun-as-500 {pong}\n" * 3
    profile = record("--group-by", "pid", "--", family, input=commands, prefix=NEW_PID_NAMESPACE)

    for name in ("ping", "pong"):
        stacks = [stack for stack in profile.stacks if name in stack.frames[1:]]
        assert total(stacks) >= 60
        for stack in stacks:
            assert [stack.process, *stack.calls[:7]] == ["pid:500", name, *MAIN, "enter", name]


@each_identity
@pytest.mark.parametrize("install", ["mv", "cp", "cp -p"])
@pytest.mark.parametrize("cairn_is", ["in time", "too late"])
def test_a_rebuilt_binary_lends_no_names_to_the_old_one(
    record, tmp_path, build_id, install, cairn_is
):
    named(tmp_path / "app", "old_work", build_id)
    named(tmp_path / "rebuilt", "new_work", build_id)
    for link in ("old", "new"):
        (tmp_path / link).symlink_to("app")

    with driven(*SHELL, cwd=tmp_path) as shell, recording(record, "-p", shell.pid) as cairn:
        if cairn_is == "in time":
            shell.tell("./old 50")
            cairn.catch_up()
            shell.tell(f"{install} rebuilt app", "./new 50")
        else:
            with cairn.stopped():
                shell.tell("./old 50", f"{install} rebuilt app", "./new 50")

    assert_runs(cairn.profile, "new", "new_work")
    old = of_process(cairn.profile, "old")
    if cairn_is == "in time":
        assert_runs(cairn.profile, "old", "old_work")
    else:
        assert total(s for s in old if "[incomplete: cannot read app]" in s.frames) >= 20, old
    assert not [stack for stack in old if "new_work" in stack.frames]


def test_hundreds_of_processes_that_are_gone_before_they_are_read(record, family, tmp_path):
    program = named(tmp_path / "brief", "briefly")
    with driven(*SHELL) as shell, driven(family) as forker:
        with recording(record, "-F", 499, "-p", f"{shell.pid},{forker.pid}") as cairn:
            # The pauses are short because perf's ring holds a quarter of a second. With BPF, all
            # processes that start on the host add to the ring of mapping records.
            for _ in range(24):
                with cairn.stopped():
                    shell.tell(*[f"{program} 5"] * 8, f"{program} 4")
                    forker.tell(*["child 5"] * 4, "child 4")
                cairn.catch_up()

    assert_runs(cairn.profile, "brief", "briefly", at_least=400)
    cairn.profile.assert_chain([*MAIN, "serve", "in_child", "work"], at_least=200)
    assert_none_incomplete(cairn.profile)


@pytest.mark.parametrize("when", ["before attaching", "after attaching"])
def test_the_main_thread_may_exit(record, family, tmp_path, when):
    def leave_main_thread():
        target.tell("hand-to-thread")
        wait_until(lambda: status(target.pid)["State"][0] == "Z")

    # Deleted, so that it can be had only through a thread that lives.
    program = shutil.copy(family, tmp_path)
    with driven(program) as target:
        os.unlink(program)
        if when == "before attaching":
            leave_main_thread()
        with recording(record, "-p", target.pid) as cairn:
            if when == "after attaching":
                leave_main_thread()
            target.tell("work 60")
    cairn.profile.assert_chain([*THREAD, "serve", "work"])


@each_identity
@pytest.mark.parametrize("change", ["rm 'my app'", "mv other 'my app'"])
def test_a_binary_that_is_deleted_or_replaced_keeps_its_names(record, tmp_path, build_id, change):
    program = named(tmp_path / "a folder" / "my app", "mapped", build_id)
    named(program.with_name("other"), "stranger", build_id)
    with driven(program) as target:
        run("sh", "-c", change, cwd=program.parent)
        with recording(record, "-p", target.pid) as cairn:
            target.tell("work 50")
    assert_runs(cairn.profile, "my app", "mapped")


def test_paths_with_spaces_and_line_breaks_are_found_after_the_exit(record, tmp_path):
    program = named(tmp_path / "a folder\nof two lines" / "my app", "mapped")
    with driven(*SHELL, cwd=program.parent) as shell, recording(record, "-p", shell.pid) as cairn:
        with cairn.stopped():
            shell.tell("'./my app' 50")
    assert_runs(cairn.profile, "my app", "mapped")


@each_identity
def test_a_program_in_a_memfd_is_named(record, tmp_path, build_id):
    with open(os.memfd_create("app"), "wb") as memory:
        memory.write(named(tmp_path / "app", "in_memory", build_id).read_bytes())
        memory.flush()
        with driven(f"/proc/{os.getpid()}/fd/{memory.fileno()}") as target:
            memory.close()
            with recording(record, "-p", target.pid) as cairn:
                target.tell("work 50")
    cairn.profile.assert_chain([*MAIN, "enter", "in_memory"])


def assert_covers(stacks, label_of, count):
    """Each got four samples' worth of CPU time. The host can steal that from a few."""
    assert len({label_of(stack) for stack in stacks}) >= 0.99 * count


@needs_bpf("perf takes descriptors for each thread")
def test_2000_threads_need_few_descriptors(record, family):
    with driven(family) as target:
        target.tell("start-threads 2000")
        arguments = ["-F", 3999, "--threads", "-p", target.pid]
        with recording(record, *arguments, prefix=FEW_DESCRIPTORS) as cairn:
            target.tell("release-threads")

    stacks = cairn.profile.through("work")
    for stack in stacks:
        assert stack.up_to("work")[1:] == [*THREAD, "in_thread", "work"], stack
    assert_covers(stacks, lambda stack: stack.frames[0], 2000)


def test_2000_binaries_need_few_descriptors(record, tmp_path):
    build_id = b"build ID number 0000"
    template = named(tmp_path / "template", "work_0000", f"-Wl,--build-id=0x{build_id.hex()}")
    original = template.read_bytes()
    for number in range(2000):
        copy = tmp_path / f"app_{number:04}"
        distinct = original.replace(build_id, b"build ID number %04d" % number)
        copy.write_bytes(distinct.replace(b"work_0000", b"work_%04d" % number))
        copy.chmod(0o755)

    with driven(*SHELL, cwd=tmp_path) as shell:
        with recording(record, "-F", 3999, "-p", shell.pid, prefix=FEW_DESCRIPTORS) as cairn:
            shell.tell("for app in ./app_*; do $app 1; done")
            assert len(cairn.open_files()) < 128

    stacks = [stack for stack in cairn.profile.stacks if "enter" in stack.calls[:-1]]
    for stack in stacks:
        assert stack.calls[:6] == [*MAIN, "enter", stack.process.replace("app", "work")], stack
    assert_covers(stacks, lambda stack: stack.process, 2000)
    assert_none_incomplete(cairn.profile)
