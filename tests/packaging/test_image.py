"""The image, as other tools read it. tests/vm/test_daemonset.py runs it."""

import json
import os
import pathlib
import shutil
import subprocess
import tarfile

import pytest

from harness import CAIRN, ROOT, run

IMAGE = pathlib.Path(os.environ["IMAGE"]).resolve()
STATIC = pathlib.Path(CAIRN).parent
ARCH, VERSION = os.environ["ARCH"], os.environ["VERSION"]
NAME = f"cairn:{VERSION}"


@pytest.mark.parametrize("transport", ["oci-archive", "docker-archive"])
def test_skopeo_copies_it_by_its_name(transport, tmp_path):
    """A copy checks each digest."""
    run("skopeo", "--insecure-policy", "copy", f"{transport}:{IMAGE}:{NAME}", f"dir:{tmp_path}")

    config = json.loads(run("skopeo", "inspect", "--config", f"dir:{tmp_path}").stdout)
    assert (config["os"], config["architecture"]) == ("linux", ARCH)
    assert config["config"]["Entrypoint"] + config["config"]["Cmd"] == ["/usr/bin/cairn", "daemon"]


def test_umoci_unpacks_the_static_file_and_its_notices(tmp_path):
    run("tar", "-xf", IMAGE, "-C", tmp_path)
    run("umoci", "unpack", "--rootless", "--image", f"{tmp_path}:{NAME}", tmp_path / "bundle")

    root = tmp_path / "bundle/rootfs"
    files = {str(path.relative_to(root)): path for path in root.rglob("*") if path.is_file()}
    assert set(files) == {"usr/bin/cairn", "usr/share/licenses/cairn/NOTICES"}
    for path in files.values():
        assert path.read_bytes() == (STATIC / path.name).read_bytes()
    emulator = {"amd64": "qemu-x86_64", "arm64": "qemu-aarch64"}[ARCH]
    assert run(emulator, files["usr/bin/cairn"], "--version").stdout == f"cairn {VERSION}\n"


def test_it_is_the_same_from_new_files_under_another_umask(tmp_path):
    for name in ("cairn", "NOTICES"):
        shutil.copyfile(STATIC / name, tmp_path / name)
    with tarfile.open(IMAGE) as archive:
        date = str(archive.getmember("index.json").mtime)
    environment = {"PATH": os.defpath, "SOURCE_DATE_EPOCH": date, "TZ": "XXX-9"}

    command = [ROOT / "packaging/make-image", tmp_path, VERSION, ARCH]
    assert subprocess.check_output(command, env=environment, umask=0o077) == IMAGE.read_bytes()


def test_the_program_does_not_depend_on_the_place_of_the_checkout():
    assert f"{ROOT}/bpf/".encode() not in pathlib.Path(CAIRN).read_bytes()


def test_the_daemonset_names_it():
    assert f" image: {NAME}\n" in (ROOT / "packaging/kubernetes/daemonset.yaml").read_text()
