"""The build, as someone on another system meets it."""

import os
import re

import pytest

from harness import CAIRN, ROOT, run

# These tests run under make, whose own settings must not reach the one that they start.
PLAIN = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFL"))}


def make(directory, *words):
    return run("make", "-j2", f"BUILD={directory}", *words, cwd=ROOT, env=PLAIN, check=False)


def test_each_file_gets_one_short_line_unless_v_is_1(tmp_path):
    target = tmp_path / "base/error.o"
    assert make(tmp_path, target).stdout.splitlines()[-1].split() == ["CC", str(target)]

    target.unlink()
    assert f"-c -o {target} base/error.c" in make(tmp_path, target, "V=1").stdout


@pytest.mark.parametrize(
    "header, content, oldest",
    [
        ("bpf/libbpf.h", "", "libbpf 1.1"),  # 0.5 has no macro for its version.
        (
            "bpf/libbpf.h",
            "#define LIBBPF_MAJOR_VERSION 0\n#define LIBBPF_MINOR_VERSION 8",
            "libbpf 1.1",
        ),
        ("elfutils/version.h", "#define _ELFUTILS_VERSION 176", "elfutils 0.183"),
    ],
)
def test_an_old_library_stops_the_build_at_once(tmp_path, header, content, oldest):
    (tmp_path / header).parent.mkdir()
    (tmp_path / header).write_text(content + "\n")
    result = make(tmp_path / "build", f"CPPFLAGS=-I{tmp_path}")

    assert result.returncode != 0 and not list(tmp_path.rglob("*.o"))
    assert oldest in result.stderr and "build/static/cairn" in result.stderr
    assert oldest in " ".join((ROOT / "README.md").read_text().split())


@pytest.mark.parametrize("program", [CAIRN, f"{CAIRN}-push"])
def test_nothing_is_from_a_glibc_after_2_34(program):
    versions = re.findall(r"GLIBC_2\.(\d+)", run("readelf", "--version-info", program).stdout)
    assert max(map(int, versions)) <= 34
