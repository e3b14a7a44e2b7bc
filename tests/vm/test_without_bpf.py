"""Sampling without BPF on Debian's kernels, none of which can defer a callchain."""

import shlex

import pytest

from guest import ALL_KERNELS, OLD_KERNEL, USER
from harness import ROOT, SYS_PPOLL, Profile, total
from recording import assert_called_from_main, kernel_frames, sysctl
from test_system import switch

IN_BOTH_MODES = ["sh", "-c", "load 400 && load 200 /dev/zero"]
AS_USER = ["cairn", "record", "-F", 249, "-o", "-", "--", *IN_BOTH_MODES]


@pytest.fixture(scope="module", params=ALL_KERNELS)
def kernel(request):
    return request.param


def test_root_gets_bpf_where_it_loads_and_otherwise_one_line_that_says_why(guest, kernel, record):
    with guest.start("load", 1000000) as target:
        profile = record("--capture", "auto", "-p", target.pid, "-d", 3)
    forced = guest.run("cairn record --capture bpf -o - -- true", check=False)
    reasons = [line for line in profile.log.splitlines() if "through perf" in line]

    assert_called_from_main(profile, "work")
    if kernel == OLD_KERNEL:
        assert (profile.stats["capture"], forced.returncode, len(reasons)) == ("perf", 1, 1)
        assert "bpf_task_pt_regs" in reasons[0] and "bpf_task_pt_regs" in forced.stderr
    else:
        assert (profile.stats["capture"], forced.returncode, reasons) == ("bpf", 0, [])


@pytest.mark.parametrize("level", [2, 1])
def test_an_ordinary_user_records_a_command(guest, level):
    with sysctl(guest, "kernel.perf_event_paranoid", level):
        result = guest.run(*AS_USER, user=USER)
    profile = Profile(result.stdout, log=result.stderr)

    assert_called_from_main(profile, "work")
    assert "through perf" in profile.log
    assert ("no time in the kernel" in profile.log) == (level == 2)
    assert any(map(kernel_frames, profile.stacks)) == (level == 1)


def test_frame_pointers_are_walked_at_once(record):
    options = ["--capture", "perf", "--unwind", "fp"]
    profile = record(*options, "--", "framed", 400)

    assert profile.stats["deferred_chains"] == 0
    assert total(s for s in profile.through("work") if "main" in s.calls) >= 20, profile.text


def test_an_ordinary_user_attaches_to_a_process(guest):
    script = "load 1000000 & cairn record -F 249 -o - -d 3 -p $!; kill $!"
    with sysctl(guest, "kernel.perf_event_paranoid", 2):
        result = guest.run(script, user=USER)

    assert_called_from_main(Profile(result.stdout, log=result.stderr), "work")


def test_at_level_0_an_ordinary_user_samples_all_processes(guest):
    script = "load 1000000 & cairn record -F 99 --no-kernel -o - -d 5 -a; kill $!"
    with sysctl(guest, "kernel.perf_event_paranoid", 0):
        result = guest.run(script, user=USER)

    assert_called_from_main(Profile(result.stdout, log=result.stderr), "work")


def test_the_service_runs_without_btf(guest):
    unit = (ROOT / "systemd" / "cairn.service").read_text().replace("/usr/bin/", "/usr/local/bin/")
    hiding = "[Service]\nInaccessiblePaths=/sys/kernel/btf\n"
    guest.write("/run/systemd/system/cairn.service", unit + hiding)
    script = """
        useradd --system cairn
        systemctl daemon-reload
        systemctl start cairn
        enough='/;work/ { n += $NF } /read_zero_/ { named = 1 } END { exit n < 20 || !named }'
        until cairn query --comm load 2>/dev/null | awk "$enough"; do
            systemctl --quiet is-active cairn
            load 3000
            load 1000 /dev/zero
        done
        systemctl stop cairn
        journalctl --unit cairn >&2
        cairn query --comm load
    """
    result = guest.run(script)

    assert "sampling through perf" in result.stderr
    assert_called_from_main(Profile(result.stdout, log=result.stderr), "work")


# Each online CPU has two rings. The worker sees to the others before it comes to CPU 2.
IS_WAITING = f'grep -q "^{SYS_PPOLL} " /proc/$worker/syscall'
HOTPLUG = f"""
    until worker=$(pgrep --exact cairn-worker) && {IS_WAITING}; do :; done
    {switch(1, 0)}; {switch(1, 1)}; {switch(2, 1)}
    until [ $(ls -l /proc/$worker/fd | grep -c perf_event) = 6 ]; do sleep 0.1; done
    until {IS_WAITING}; do :; done
    taskset -c 1 first 300
    taskset -c 2 second 300
"""


@pytest.mark.parametrize("target", ["command", "all"])
def test_cpus_that_come_and_go_are_sampled(guest, record, target):
    # Without stack bytes the rings outlast an emulated reader.
    options = ["--capture", "perf", "--unwind", "fp", "--no-kernel"]
    try:
        if target == "all":
            cairn = shlex.join(map(str, record.command(*options, "-a")))
            profile = record.read(guest.run(f"{cairn} & {HOTPLUG} kill $!; wait $!").stderr)
        else:
            profile = record(*options, "--", "sh", "-ec", HOTPLUG)
    finally:
        guest.run(switch(2, 0))

    assert total(profile.through("first_work")) >= 20, profile.log
    assert total(profile.through("second_work")) >= 20, profile.log
