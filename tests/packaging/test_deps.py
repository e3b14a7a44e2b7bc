"""What `make deps` asks of mock package managers. `make test-debian-13` uses a real one."""

import os
import re

import pytest

from harness import ROOT, run

DEBIAN = "ID=debian"
UBUNTU = "ID=ubuntu\nID_LIKE=debian"
MINT = 'ID=linuxmint\nID_LIKE="ubuntu debian"'
FEDORA = "ID=fedora"
ROCKY = 'ID="rocky"\nID_LIKE="rhel centos fedora"'
RHEL = 'ID="rhel"\nID_LIKE="fedora"'
NOT_IN_UBUNTU = "bpftool linux-perf chromium chromium-driver linux-tools-6.8.0-1-custom"

MOCKS = {
    "sudo": 'exec "$@"',
    "uname": 'if [ "$1" = -r ]; then echo 6.8.0-1-custom; else echo x86_64; fi',
    "getconf": 'echo "glibc $GLIBC"',
    "dpkg-query": '[ -n "$HAS_ALL" ] && echo "install ok installed"',
    "rpm": '[ -n "$HAS_ALL" ]',
    "apt-get": 'echo "apt-get $*" >> "$CALLS"; exit $STATUS',
    "dnf": 'echo "dnf $*" >> "$CALLS"; exit $STATUS',
    "apt-cache": """
        case "$1: $UNKNOWN " in
        depends:*) echo "  Depends: gcc-13" ;;
        *" $2 "*) echo "  Candidate: (none)" ;;
        *) echo "  Candidate: 1:$LIBBPF-2" ;;
        esac
    """,
}
DEFAULTS = {"GLIBC": "2.39", "LIBBPF": "1.3.0", "STATUS": "0"}


@pytest.fixture
def on(tmp_path):
    """Runs a command on a mock system. The result gains `calls`, and the words of `installed`."""
    for name, script in MOCKS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def run_on(os_release, command, status=0, **variables):
        release, calls = tmp_path / "os-release", tmp_path / "calls"
        release.write_text(os_release + "\n")
        calls.write_text("")
        files = {"PATH": f"{tmp_path}:{os.defpath}", "OS_RELEASE": release, "CALLS": calls}
        result = run("sh", "-c", command, env=DEFAULTS | files | variables, cwd=ROOT, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        result.calls = calls.read_text().splitlines()
        result.installed = {w for call in result.calls if " install " in call for w in call.split()}
        return result

    return run_on


def deps(goals):
    """As `make deps GOALS`, but the second make only prints its goals."""
    return f"make deps {goals} MAKE='echo then'"


@pytest.mark.parametrize(
    "goals, needed, needless",
    [
        ("", "gcc clang bpftool libcurl4-openssl-dev", "scdoc sqlite3 libsystemd-dev"),
        ("demo", "libbpf-dev sqlite3", "libcurl4-openssl-dev scdoc debhelper build-essential"),
        ("static image", "libbpf-dev", "libcurl4-openssl-dev sqlite3 rpm mmdebstrap"),
        ("install", "libcurl4-openssl-dev scdoc", "debhelper"),
        ("rpm", "rpm scdoc", "rpmlint debhelper"),
        ("rpm ARCH=arm64", "gcc-12-aarch64-linux-gnu mmdebstrap", "qemu-system-arm"),
        ("test", "debhelper sqlite3 chromium gcc-13-multilib rpmlint", "clang-tidy mmdebstrap"),
        ("lint fuzz", "clang-tidy libclang-rt-dev", "chromium"),
        ("test-vm", "qemu-system-x86 debhelper clang-19", "chromium qemu-system-arm"),
        ("test-vm ARCH=arm64", "qemu-system-arm g++-12-aarch64-linux-gnu", "clang-tidy"),
    ],
)
def test_a_goal_gets_what_it_needs(on, goals, needed, needless):
    installed = on(DEBIAN, deps(goals)).installed
    assert set(needed.split()) <= installed
    assert not set(needless.split()) & installed


def test_the_goal_deb_gets_what_the_package_is_built_with(on):
    control = (ROOT / "debian/control").read_text()
    needed = set(re.findall(r"^ ([\w.-]+?)(?:-compat .*)?,$", control, re.M))
    assert {"debhelper", "libbpf-dev"} <= needed <= on(DEBIAN, deps("deb")).installed


def test_the_other_goals_run_only_after_the_packages_are_in(on):
    assert on(DEBIAN, deps("-j demo rpm")).stdout == "then --no-print-directory demo rpm\n"
    assert on(DEBIAN, deps("-j demo rpm"), status=2, STATUS="100").stdout == ""


def test_groups_can_be_named(on):
    installed = on(DEBIAN, "scripts/install-deps build test lint vm arm64").installed
    assert {"debhelper", "gdb", "black", "qemu-system-x86", "qemu-system-arm"} <= installed
    assert "no group named 'tests'" in on(DEBIAN, "scripts/install-deps tests", status=2).stderr


@pytest.mark.parametrize("system", [DEBIAN, FEDORA])
def test_with_nothing_missing_it_needs_no_root(on, system):
    assert on(system, deps("demo"), HAS_ALL="1").calls == []


@pytest.mark.parametrize("system", [UBUNTU, MINT])
def test_ubuntu_gets_its_own_names(on, system):
    installed = on(system, deps("test"), UNKNOWN=NOT_IN_UBUNTU).installed
    assert {"linux-tools-generic", "chromium-browser", "chromium-chromedriver"} <= installed
    assert not set(NOT_IN_UBUNTU.split()) & installed


@pytest.mark.parametrize(
    "system, versions, lacks",
    [
        (DEBIAN, {"GLIBC": "2.31"}, "glibc 2.34"),
        (UBUNTU, {"GLIBC": "2.35", "LIBBPF": "0.5.0"}, "libbpf 1.1"),
        (ROCKY, {"GLIBC": "2.28"}, "glibc 2.34"),
    ],
)
def test_an_old_system_is_told_before_anything_is_installed(on, system, versions, lacks):
    result = on(system, deps("demo"), status=2, **versions)
    assert f"needs at least {lacks}." in result.stderr and "make deps static" in result.stderr
    assert not result.installed


@pytest.mark.parametrize("system", [FEDORA, RHEL, ROCKY])
def test_dnf_installs_what_the_build_needs(on, system):
    installed = on(system, deps("all demo"), GLIBC="2.34").installed
    assert {"libbpf-devel", "elfutils-devel", "libcurl-devel", "sqlite"} <= installed
    assert ({"epel-release", "--enablerepo=crb"} <= installed) == (system == ROCKY)


def test_what_dnf_cannot_do_is_explained(on):
    assert "CodeReady Builder and EPEL" in on(RHEL, deps(""), status=2, STATUS="1").stderr
    assert "no static elfutils" in on(FEDORA, deps("rpm"), status=2).stderr
    assert "lint: clang-format" in on(FEDORA, deps("lint")).stdout


def test_another_system_gets_a_list(on):
    result = on("ID=arch", deps("demo"))
    assert {"bpftool", "libbpf-dev", "sqlite3"} <= set(result.stdout.split())
    assert result.calls == []
