"""The rpm, queried and not installed. tests/vm/test_rpm_service.py installs it."""

import hashlib
import os
import pathlib

import pytest

from harness import CAIRN, ROOT, run

RPM = pathlib.Path(os.environ["RPM"]).resolve()
# The features of rpm 4.11, on Amazon Linux 2, that a package may ask for.
OLD_FEATURES = {"CompressedFileNames", "FileDigests", "PayloadFilesHavePrefix", "PayloadIsXz"}


def query(form):
    return run("rpm", "--query", "--package", "--queryformat", form, RPM).stdout


def of_each_file(tag):
    return dict(line.split("|") for line in query(f"[%{{FILENAMES}}|%{{{tag}}}\n]").splitlines())


def test_rpmlint_finds_no_error_and_gives_no_warning():
    result = run("rpmlint", "--config", ROOT / "packaging/rpm/rpmlint.toml", RPM, check=False)
    assert " 0 errors, 0 warnings" in result.stdout, result.stdout + result.stderr


def test_it_holds_these_files_and_marks_them():
    """c and n are a setting that an upgrade keeps, d is a document, and l is a licence."""
    assert of_each_file("FILEFLAGS:fflags") == {
        "/etc/cairn": "",
        "/etc/cairn/cairn.conf": "cn",
        "/usr/bin/cairn": "",
        "/usr/lib/systemd/system/cairn.service": "",
        "/usr/lib/sysusers.d/cairn.conf": "",
        "/usr/share/bash-completion/completions/cairn": "",
        "/usr/share/doc/cairn": "",
        "/usr/share/doc/cairn/README.md": "d",
        "/usr/share/licenses/cairn": "",
        "/usr/share/licenses/cairn/LICENSE": "l",
        "/usr/share/licenses/cairn/NOTICES": "l",
        "/usr/share/man/man1/cairn.1.gz": "d",
        "/usr/share/man/man5/cairn.conf.5.gz": "d",
    }
    assert set(query("[%{FILEUSERNAME}:%{FILEGROUPNAME}\n]").split()) == {"root:root"}


def test_the_program_is_the_static_file():
    digest = hashlib.sha256(pathlib.Path(CAIRN).read_bytes()).hexdigest()
    assert of_each_file("FILEDIGESTS")["/usr/bin/cairn"] == digest
    machine = {"amd64": "x86_64", "arm64": "aarch64"}[os.environ["ARCH"]]
    assert query("%{VERSION} %{ARCH} %{OS}") == f"{os.environ['VERSION']} {machine} linux"


def test_it_needs_only_a_shell_and_an_old_rpm():
    needs = set(query("[%{REQUIRENAME}\n]").split())
    assert needs == {"/bin/sh", *(f"rpmlib({feature})" for feature in OLD_FEATURES)}


@pytest.mark.parametrize("version, is_set_up", [("219", False), ("239 (239-82.el8)", True)])
def test_the_service_is_set_up_only_where_it_can_run(tmp_path, version, is_set_up):
    calls = tmp_path / "calls"
    for name in ("systemctl", "systemd-sysusers"):
        mock = f'#!/bin/sh\necho "{name} $*" >> {calls}\necho "systemd {version}"\n'
        (tmp_path / name).write_text(mock)
        (tmp_path / name).chmod(0o755)

    result = run("sh", "-c", query("%{POSTIN}"), "post", 1, env={"PATH": f"{tmp_path}:/usr/bin"})

    assert ("needs systemd 239" in result.stdout) != is_set_up
    assert ("preset cairn.service" in calls.read_text()) == is_set_up
    assert ("systemd-sysusers" in calls.read_text()) == is_set_up
