"""What needs a machine of its own: its CPUs, modules, sysctls and accounts."""

import pytest

from guest import USER
from harness import total
from recording import RING_WAS_FULL, assert_called_from_main, kernel_frames, sysctl
from recording import wait_for_sampling

SYSTEM_CALL = ["entry_SYSCALL_64_after_hwframe", "do_syscall_64"]
# For a script that cairn runs. The supervisor stops too, or it would take the worker for hung.
FIND_WORKER = "worker=$(pgrep --parent $PPID --exact cairn-worker)"
PAUSE = f"{FIND_WORKER}; kill -STOP $PPID $worker"
CATCH_UP = f"{FIND_WORKER}; sleep 0.3; until grep -q poll /proc/$worker/wchan; do :; done"
RESUME = f"kill -CONT $worker $PPID; {CATCH_UP}"


def switch(cpu, state):
    return f"echo {state} > /sys/devices/system/cpu/cpu{cpu}/online"


def until_events(count):
    """For a script that cairn runs: waits until cairn has this many perf events."""
    events = "$(ls -l /proc/$worker/fd | grep -c perf_event)"
    return f"{FIND_WORKER}; until [ {events} = {count} ]; do sleep 0.1; done"


@pytest.fixture
def hotplug(guest):
    yield
    guest.run(f"{switch(1, 1)}; {switch(2, 0)}")


def test_the_guest_is_stock_debian_with_no_network(guest, kernel):
    assert guest.run("uname -r").stdout.startswith(kernel + ".")
    assert guest.run("systemctl is-system-running").stdout == "running\n"
    assert guest.run("ls /sys/class/net").stdout == "lo\n"
    assert guest.read("/proc/sys/kernel/perf_event_paranoid") == "3\n"


def test_a_cpu_that_was_never_online_is_sampled_once_it_is(record, hotplug):
    script = [switch(2, 1), until_events(3), "taskset -c 2 load 400"]
    assert_called_from_main(record("--", "sh", "-ec", "\n".join(script)), "work")


def test_cpus_on_both_sides_of_an_offline_one_are_sampled(guest, record, hotplug):
    guest.run(f"{switch(2, 1)}; {switch(1, 0)}")
    profile = record("--", "sh", "-ec", "taskset -c 0 first 300; taskset -c 2 second 300")

    assert_called_from_main(profile, "first_work")
    assert_called_from_main(profile, "second_work")
    assert profile.stats["side_band_gaps"] == 0


def test_a_cpu_that_leaves_and_returns_is_sampled_again(record, hotplug):
    script = ["taskset -c 1 first 300", switch(1, 0), until_events(1)]
    script += [switch(1, 1), until_events(2), "taskset -c 1 second 300"]
    profile = record("--", "sh", "-ec", "\n".join(script))

    assert_called_from_main(profile, "first_work")
    assert_called_from_main(profile, "second_work")


def test_a_cpu_that_leaves_and_returns_unseen_loses_none_of_its_records(record, hotplug):
    # Only the dead event's ring says what `first` mapped, and cairn has yet to read it.
    script = [PAUSE, "taskset -c 1 first 300", switch(1, 0), switch(1, 1)]
    script += ["sleep 1", RESUME, "taskset -c 1 second 300"]
    profile = record("--", "sh", "-ec", "\n".join(script))

    assert_called_from_main(profile, "first_work")
    assert_called_from_main(profile, "second_work")


@pytest.mark.parametrize("cpu", [2, 1], ids=["new", "returned"])
def test_an_exec_on_an_unwatched_cpu_is_not_named_from_the_old_program(record, hotplug, cpu):
    # `first` becomes `second` on a CPU that has no event yet, and then moves to one that has.
    script = f"""
        mkfifo /tmp/go{cpu}
        first then /tmp/go{cpu} {cpu} second 1000000 &
        exec 3> /tmp/go{cpu}
        {PAUSE}
        {switch(cpu, 0)}; {switch(cpu, 1)}
        exec 3>&-
        until grep -q second /proc/$!/maps && grep -q libc /proc/$!/maps; do :; done
        taskset -pc 0 $!
        sleep 0.3
        {RESUME}
        taskset -c 0 load 300 # Meanwhile `second` gets as much.
        kill $!
    """
    profile = record("--", "sh", "-ec", script)

    assert not profile.through("first_work")
    assert_called_from_main(profile, "second_work")


def test_a_module_loaded_during_the_run_is_named(guest, record):
    profile = record("--", "sh", "-ec", "modprobe brd rd_nr=1; load 500 /dev/ram0")
    guest.run("rmmod brd")

    assert_called_from_main(profile, "work")
    in_module = profile.through("brd_submit_bio_[k]")
    assert total(in_module) >= 20, profile.text
    for stack in in_module:
        if stack.process == "load":
            frames = kernel_frames(stack)
            assert frames[:4] == [*SYSTEM_CALL, "__x64_sys_pread64", "vfs_read"], stack
            assert frames[frames.index("brd_submit_bio") - 1] == "__submit_bio", stack


def test_no_name_crosses_between_modules_at_one_address(guest, record):
    # The kernel puts a module in the lowest space that is free.
    script = f"""
        modprobe brd rd_nr=1; first 400 /dev/ram0; {CATCH_UP}; rmmod brd; sleep 0.5
        modprobe loop; losetup -r /dev/loop0 /usr/bin/bash; second 400 /dev/loop0; {CATCH_UP}
        losetup --detach /dev/loop0; rmmod loop
    """
    profile = record("--", "sh", "-ec", script)

    for caller, own, other in (("first_work", "brd_", "loop_"), ("second_work", "loop_", "brd_")):
        frames = {name for stack in profile.through(caller) for name in kernel_frames(stack)}
        assert any(name.startswith(own) for name in frames), frames
        assert not any(name.startswith(other) for name in frames), frames
        assert not frames & {"[kernel]", "init_module", "cleanup_module"}


def test_hidden_kernel_addresses_become_one_frame_with_one_warning(guest, record):
    with sysctl(guest, "kernel.kptr_restrict", 2):
        profile = record("--", "load", 400, "/dev/zero")

    assert_called_from_main(profile, "work")
    assert total(s for s in profile.through("work") if kernel_frames(s)) >= 20, profile.text
    for stack in profile.stacks:
        assert kernel_frames(stack) in ([], ["[kernel]"]), stack
        assert "[kernel]_[k]" not in stack.frames[:-1], stack
    [warning] = [line for line in profile.log.splitlines() if "kernel" in line]
    assert "hides its addresses" in warning and "kernel.kptr_restrict" in warning


def test_a_kernel_stack_that_the_kernel_cut_is_marked(guest, record):
    with sysctl(guest, "kernel.perf_event_max_stack", 4):
        profile = record("--", "load", 400, "/dev/zero")

    cut = profile.through("[incomplete: kernel stack cut]")
    assert total(stack for stack in cut if "read_zero_[k]" in stack.frames) >= 20, profile.text
    for stack in profile.stacks:
        if stack in cut:
            assert len(stack.frames) == 1 + len(kernel_frames(stack)) == 5, stack
        else:
            assert len(kernel_frames(stack)) < 4, stack
    assert "kernel.perf_event_max_stack" in profile.log


def assert_refused(result, *phrases):
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert line.startswith("cairn: ") and all(phrase in line for phrase in phrases), line


def test_a_rate_above_the_kernels_limit_is_refused_and_the_limit_works(guest, record):
    with sysctl(guest, "kernel.perf_event_max_sample_rate", 500):
        result = guest.run("cairn record -F 501 -- echo ran", check=False)
        profile = record("-F", 500, "--", "load", 300)

    assert_refused(result, "501 Hz", "limit of 500", "lower rate", "perf_event_max_sample_rate")
    assert_called_from_main(profile, "work")


def test_missing_btf_is_explained(guest):
    script = "mount -t tmpfs none /sys/kernel/btf; cairn record --capture bpf -- echo ran"
    result = guest.run("unshare", "--mount", "sh", "-ec", script, check=False)
    assert_refused(result, "BTF is missing", "CONFIG_DEBUG_INFO_BTF")


def test_an_ordinary_user_is_given_the_choice_of_sudo_and_the_sysctl(guest):
    result = guest.run("cairn record -- echo ran", user=USER, check=False)
    assert_refused(result, "sudo", "kernel.perf_event_paranoid=2")
    assert guest.run("ls", user=USER).stdout == ""


def test_capabilities_that_debians_paranoia_overrules_are_explained(guest):
    capabilities = "+bpf,+perfmon"
    command = ["setpriv", "--reuid", USER, "--inh-caps", capabilities]
    command += ["--ambient-caps", capabilities, "cairn", "record", "-o", "-", "--", "load", 300]
    assert_refused(guest.run(*command, check=False), "no permission", "kernel.perf_event_paranoid")

    with sysctl(guest, "kernel.perf_event_paranoid", 2):
        assert ";main;work " in guest.run(*command).stdout


def test_a_cgroup_target_is_a_unit_and_nothing_else(guest, record):
    guest.run("systemd-run --quiet --unit=target first 1000000")
    with guest.start("second", 1000000):
        profile = record("--cgroup", "/sys/fs/cgroup/system.slice/target.service", "-d", 3)
    guest.run("systemctl stop target")

    assert_called_from_main(profile, "first_work", at_least=10)
    assert {stack.process for stack in profile.stacks} <= {"first", "(first)"}


def test_all_processes_include_kernel_threads_and_not_the_idle_task(guest, record):
    # One CPU idles throughout. A loop device does its reading in the kernel's worker threads.
    script = """
        head -c 1M /dev/urandom > /dev/shm/backing
        device=$(losetup --find --show /dev/shm/backing)
        load 300 $device
        losetup --detach $device
        systemd-run --quiet --wait first 300
    """
    guest.run("modprobe loop")
    with guest.start("nice", "-n", -10, *record.command("-a")) as cairn:
        guest.run(wait_for_sampling(cairn.pid) + script)
        cairn.signal("INT")
        profile = record.read(cairn.wait().stderr)

    assert_called_from_main(profile, "first_work")
    workers = profile.through("loop_process_work_[k]")
    assert total(workers) >= 20, profile.text
    for stack in workers:
        frames = [name for name in kernel_frames(stack) if name != "ret_from_fork_asm"]
        assert stack.process.startswith("kworker/") and not stack.calls, stack
        assert frames[:3] == ["ret_from_fork", "kthread", "worker_thread"], stack
    assert any(stack.process == "systemd" and stack.calls for stack in profile.stacks)
    for stack in profile.stacks:
        assert not stack.process.startswith("swapper") and "do_idle_[k]" not in stack.frames, stack
    marked = profile.stats["incomplete"] - total(profile.through(RING_WAS_FULL))
    assert marked <= 0.01 * profile.stats["samples"], profile.log


def test_under_sudo_the_command_and_the_output_are_the_users(guest, record):
    identity = "id; echo $HOME $USER"
    expected = guest.run(identity, user=USER).stdout
    result = guest.run(
        "sudo", *record.command("--", "sh", "-c", f"{identity}; load 300"), user=USER
    )

    assert result.stdout == expected
    assert_called_from_main(record.read(result.stderr), "work")
    owners = guest.run("stat -c %U:%G /tmp/recorded.*").stdout.split()
    assert owners == [f"{USER}:{USER}"] * 2
    assert guest.run("cd /tmp; sudo cairn record --keep-root -- id -u", user=USER).stdout == "0\n"
