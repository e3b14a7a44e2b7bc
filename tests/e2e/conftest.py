import os
import pathlib
import shutil
import signal
import tempfile

import pytest

from harness import Recorder, build
from interpreters import build_bridge
from service import Daemon, new_cgroup

# `make test` comes through sudo, and cairn would then run each command as the invoking user.
for variable in ("SUDO_UID", "SUDO_GID", "SUDO_USER", "DEBUGINFOD_URLS"):
    os.environ.pop(variable, None)

# Under nohup or in a script's background these are ignored, and cairn leaves such signals ignored.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(scope="session")
def bpf():
    if os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("loading BPF needs root")


@pytest.fixture
def record(bpf, tmp_path):
    return Recorder(tmp_path)


@pytest.fixture
def open_directory():
    """A directory that other users can enter and write in, unlike tmp_path."""
    path = pathlib.Path(tempfile.mkdtemp(prefix="cairn-test-"))
    path.chmod(0o777)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def cgroup(bpf):
    with new_cgroup() as path:
        yield path


@pytest.fixture
def daemon(tmp_path, cgroup):
    return Daemon(tmp_path, cgroup)


@pytest.fixture(scope="session")
def shares(tmp_path_factory):
    return build(tmp_path_factory.mktemp("shares") / "shares", "shares.c", "-g")


@pytest.fixture(scope="session")
def old_kernel(tmp_path_factory):
    """A prefix, under which a command is refused what Linux 4.18 did not have."""
    return [str(build(tmp_path_factory.mktemp("old") / "old_kernel", "old_kernel.c"))]


@pytest.fixture(scope="session")
def bridge(tmp_path_factory):
    return build_bridge(tmp_path_factory.mktemp("bridge"))
