"""Hosts whose cgroups are of version 1, as RHEL 8 and Amazon Linux 2 have them."""

import re

import pytest

from guest import FIXED_ADDRESSES, KERNELS, OLD_KERNEL
from recording import assert_called_from_main, wait_for_sampling

CONTAINER, OLD_CONTAINER = "c0ffee".ljust(64, "0"), "decade".ljust(64, "0")


@pytest.fixture(scope="module", params=[KERNELS[0], OLD_KERNEL])
def kernel(request):
    return request.param


@pytest.fixture(scope="module")
def boot_settings(kernel):
    """On the old kernel, version 2 is mounted too, with no controller, as on Ubuntu 20.04."""
    only_version_1 = int(kernel != OLD_KERNEL)
    return (
        f"{FIXED_ADDRESSES} systemd.unified_cgroup_hierarchy=0"
        f" systemd.legacy_systemd_cgroup_controller={only_version_1}"
    )


@pytest.fixture(scope="module", autouse=True)
def workloads(guest, kernel):
    mounts = guest.read("/proc/mounts")
    assert ("cgroup2" in mounts) == (kernel == OLD_KERNEL) and "perf_event" in mounts
    guest.run("systemd-run --quiet --unit=target first 10000000")
    guest.start("systemd-run", "--scope", f"--unit=docker-{CONTAINER}", "second", 10000000)
    guest.wait_until("pgrep --exact first && pgrep --exact second")


def captures(kernel):
    return ["perf"] if kernel == OLD_KERNEL else ["bpf", "perf"]


def sample(record, capture, *arguments):
    """Slowly, since the guest is busy and cairn must keep up."""
    return record("--capture", capture, "-F", 49, "-d", 3, *arguments)


def test_a_unit_or_a_container_is_sampled_and_nothing_else(record, kernel):
    for capture in captures(kernel):
        for name, target in (("first", "--unit=target"), ("second", "--container=c0ffee")):
            profile = sample(record, capture, target)

            assert_called_from_main(profile, f"{name}_work", at_least=5)
            assert {stack.process for stack in profile.stacks} == {name}
            assert "only of version 1" not in profile.log
            assert ("it misses any that join later" in profile.log) == (capture == "perf")


def test_the_whole_host_is_grouped_by_unit(record, kernel):
    for capture in captures(kernel):
        profile = sample(record, capture, "-a", "--no-kernel", "--group-by", "unit")

        assert {s.process for s in profile.through("first_work")} == {"target.service"}
        assert {s.process for s in profile.through("second_work")} == {f"docker-{CONTAINER}.scope"}


def test_a_container_that_is_only_in_version_1_is_found_or_reported(guest, record, kernel):
    """Older runc puts a container in systemd's hierarchy of version 1, and not in version 2."""
    top = f"/sys/fs/cgroup/systemd/docker/{OLD_CONTAINER}"
    script = f"mkdir -p {top}; echo $$ > {top}/cgroup.procs; exec load 10000000"
    command = "cairn record --capture perf -F 49 -d 3 --container decade -o -"
    with guest.start("sh", "-c", script) as app:
        guest.wait_until(f"grep -qx load /proc/$(cat {top}/cgroup.procs)/comm")
        result = guest.run(command, check=False)
        if kernel == OLD_KERNEL:
            assert result.returncode == 1 and f"such as {OLD_CONTAINER[:12]}," in result.stderr
            remedy = re.search("unshare .*'", result.stderr)[0]
            result = guest.run(remedy.replace("cairn ...", command))
        app.signal("KILL")

    assert "only of version 1" not in result.stderr
    assert {line.split(";")[0] for line in result.stdout.splitlines()} == {"load"}


def test_a_child_that_leaves_the_cgroup_is_left_out(guest, record):
    """The child outlives the run, since cairn reads its new cgroup from /proc."""
    script = """
        read -r _ < /tmp/start
        systemd-run --quiet --scope --unit=child second 10000000 &
        until pgrep --parent $$ --exact second; do sleep 0.1; done
        load 1000
        touch /tmp/done
        wait
    """
    guest.write("/tmp/parent.sh", script)
    guest.run("mkfifo /tmp/start; systemd-run --quiet --unit=parent sh /tmp/parent.sh")
    with guest.start(*record.command("--capture", "perf", "-F", 49, "--unit", "parent")) as cairn:
        guest.run(wait_for_sampling(cairn.pid) + "echo > /tmp/start")
        guest.wait_until("test -e /tmp/done")
        cairn.signal("INT")
        profile = record.read(cairn.wait().stderr)
    guest.run("systemctl stop parent child.scope")

    assert profile.through("work") and not profile.through("second_work"), profile.text


def test_the_daemon_labels_its_history(guest):
    script = """
        cairn daemon --store /tmp/store &
        until cairn query --store /tmp/store --unit target | grep -q first_work; do
            kill -0 $!
            sleep 1
        done
        kill $!; wait $!
        cairn query --store /tmp/store --comm first --group-by cgroup
    """
    roots = {line.split(";")[0] for line in guest.run(script).stdout.splitlines()}
    assert roots == {"/system.slice/target.service"}


def test_a_daemon_that_perf_cannot_keep_to_its_cgroups_says_so(guest):
    command = "cairn daemon --capture perf --store /tmp/other --cgroup /system.slice/target.service"
    result = guest.run(command, check=False)

    assert result.returncode == 1 and "mounted as version 1" in result.stderr
