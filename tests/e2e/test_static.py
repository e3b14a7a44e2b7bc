"""What is particular to the static file. `make test-static` gives it to some other tests too."""

import os
import pathlib
import re
import shutil

import pytest

from driving import NEW_PID_NAMESPACE, in_mount_namespace, named
from harness import ROOT, Profile, build, run, total

STATIC = pathlib.Path(os.environ.get("CAIRN_STATIC", ROOT / "build/static/cairn")).resolve()


def test_it_is_small_and_needs_no_library():
    assert STATIC.stat().st_size < 5_000_000
    headers = run("readelf", "--program-headers", "--dynamic", STATIC).stdout
    assert "LOAD" in headers and "INTERP" not in headers and "NEEDED" not in headers


@pytest.mark.parametrize("capture", ["bpf", "perf"])
def test_it_records_in_an_empty_root(bpf, tmp_path, capture):
    """There is not even a /dev/null, nor a locale for the name that is not ASCII."""
    root = tmp_path / "root"
    named(root / "größe", "busy", "-static")
    shutil.copy(STATIC, root)
    mounts = "mkdir proc sys; mount -t proc proc proc; mount -t sysfs sysfs sys"
    prefix = [*NEW_PID_NAMESPACE, *in_mount_namespace(f'cd {root}; {mounts}; exec chroot . "$@"')]
    options = ["--capture", capture, "-F", 999, "-o", "x.folded", "-o", "x.html"]
    result = run(*prefix, "/cairn", "record", *options, "--", "/größe", 100)
    profile = Profile((root / "x.folded").read_text("utf-8"), log=result.stderr)

    stacks = profile.through("busy")
    assert total(stacks) >= 20, profile.text + profile.log
    for stack in stacks:
        assert (stack.process, stack.calls[0]) == ("größe", "_start"), stack
    assert (root / "x.html").read_text("utf-8").startswith("<!")


def test_a_user_from_a_directory_service_is_found_without_loading_its_module(bpf, open_directory):
    loaders, settings = open_directory / "loaders", open_directory / "nsswitch.conf"
    module = open_directory / "libnss_remote.so.2"
    build(module, "nss_module.c", "-shared", "-fPIC")
    settings.write_text("passwd: remote\ngroup: remote\n")
    prefix = in_mount_namespace(f'mount --bind {settings} /etc/nsswitch.conf; exec "$@"')
    variables = ["SUDO_UID=54321", "SUDO_GID=54321", f"LD_LIBRARY_PATH={open_directory}"]
    variables += [f"LOADERS={loaders}", "PATH=/nowhere"]
    script = "echo $USER $HOME; /bin/grep Groups: /proc/self/status"
    command = [STATIC, "record", "-o", open_directory / "out", "--", "/bin/sh", "-c", script]
    result = run(*prefix, "env", *variables, *command, cwd="/")

    assert result.stdout.split() == ["remote", "/home/remote", "Groups:", "7777", "54321"]
    assert set(loaders.read_text().split()) == {"getent", "id"}


def test_each_library_has_its_notice():
    notices = STATIC.with_name("NOTICES").read_text()
    listed = set(re.findall(r"^    (\S+?-dev)\S* \S+$", notices.split("========")[0], re.M))
    lesser = {"libc6-dev", "libelf-dev", "libdw-dev", "libbpf-dev", "libiberty-dev"}

    assert lesser | {"libseccomp-dev"} <= listed
    for package in lesser | {"libseccomp-dev"}:
        assert re.search(rf"======== doc/{package}(-\w+-cross)?/copyright", notices)
    assert re.search(r"======== doc/libc\+\+abi\S*/copyright", notices)
    for licence in ("LGPL-2.1", "LGPL-3", "GPL-3"):
        assert f"======== common-licenses/{licence}\n" in notices
