"""What cairn check says of the host must be what record then does."""

import json
import os
import pathlib
import shutil

import pytest

from harness import CAIRN, run

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def host(*command, **options):
    result = run(*command, "check", "--format", "json", check=False, **options)
    return json.loads(result.stdout), result.returncode


def test_as_root(bpf):
    facts, status = host(CAIRN)
    paranoia = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())

    assert (status, facts["kernel"], facts["btf"]) == (0, os.uname().release, True)
    assert facts["sysctls"]["kernel.perf_event_paranoid"] == paranoia
    assert "CAP_BPF" in facts["capabilities"]
    assert facts["features"]["bpf"] == {"works": True, "remedy": None}
    assert f"Linux {os.uname().release}" in run(CAIRN, "check").stdout


def test_as_a_user(bpf, open_directory):
    facts, _ = host(shutil.copy(CAIRN, open_directory), **NOBODY)

    assert facts["capabilities"] == []
    for feature in ("bpf", "other_users"):
        assert not facts["features"][feature]["works"]
        assert "sudo" in facts["features"][feature]["remedy"]
    first_function = run("grep", "-m1", " T ", "/proc/kallsyms", **NOBODY).stdout
    assert facts["features"]["kernel_names"]["works"] == bool(int(first_function.split()[0], 16))


@pytest.mark.parametrize("user", [{}, NOBODY], ids=["root", "user"])
def test_record_does_as_was_foretold(bpf, open_directory, cgroup, user):
    cairn = shutil.copy(CAIRN, open_directory)
    facts, status = host(cairn, **user)
    command = ["--", "true"]
    attempts = {
        "bpf": ["--capture", "bpf", *command],
        "waits": ["--mode", "off-cpu", *command],
        "perf": ["--capture", "perf", *command],
        "perf_in_kernel": ["--capture", "perf", "-e", "context-switches", *command],
        "perf_on_host": ["--capture", "perf", "--cgroup", cgroup, "-d", "10ms"],
        "hardware_events": ["-e", "cycles", *command],
    }

    works = {}
    for feature, arguments in attempts.items():
        result = run(cairn, "record", "-o", "-", *arguments, check=False, cwd="/", **user)
        works[feature] = result.returncode == 0
        assert facts["features"][feature]["works"] == works[feature], (feature, result.stderr)
    assert status == (not works["bpf"] and not works["perf"])
    assert not user or facts["features"]["perf_for_users"]["works"] == works["perf"]


def test_without_btf(bpf):
    script = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", script, "sh", CAIRN]
    facts, _ = host(*command)

    assert run(*command, "check").stderr == ""
    assert not facts["btf"] and facts["features"]["perf"]["works"]
    assert "CONFIG_DEBUG_INFO_BTF" in facts["features"]["bpf"]["remedy"]


def test_root_without_capabilities_is_not_told_to_use_sudo(bpf):
    dropped = "--bounding-set=-sys_admin,-bpf,-sys_ptrace"
    result = run("setpriv", dropped, CAIRN, "check", "--format", "json", check=False)
    features = json.loads(result.stdout)["features"]

    assert all("container" in features[name]["remedy"] for name in ("bpf", "other_users"))
