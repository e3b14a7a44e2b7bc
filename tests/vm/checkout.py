"""Runs a shell script in a guest that has the checkout, read-only, and the host's compilers.

The amd64 guest also has the host's programs and libraries. As a program, this runs its argument.
"""

import glob
import pathlib
import select
import shlex
import socket
import sys
import tempfile
import time

import host_tools
from guest import ARCH, KERNELS, ONE_STEADY_CPU, Guest
from harness import CAIRN, ROOT

HOST_SYSTEM = ["/etc/alternatives", *glob.glob("/etc/java-*"), "/usr"] if ARCH == "amd64" else []
SHARED = [str(ROOT), *HOST_SYSTEM]
MAX_SILENT_SECONDS = 900
PYTEST = (
    "/usr/bin/python3 -B -m pytest -q -rfEs --tb=short -p no:cacheprovider -p host_tools"
    " --basetemp=$SCRATCH/tests"
)
BUILD = pathlib.Path(CAIRN).parent
# The verifier skips what a run's settings turn off. Between them, these tests turn everything on.
WITH_NEW_CLANG = (
    f"CAIRN={BUILD}/new-clang/cairn {PYTEST} tests/e2e/test_kernel_names.py"
    " 'tests/e2e/test_containers.py::test_cairn_in_a_pid_namespace_sees_only_that[-p 2]'"
    " 'tests/e2e/test_pods.py::test_a_cgroup_is_sampled_with_all_that_a_sample_can_hold'"
    " tests/e2e/test_heap_lives.py::test_a_cgroup"
)


def qemu_options(tools_socket):
    access = "security_model=none,readonly=on,multidevs=remap"
    return [
        *[("-virtfs", f"local,path={p},mount_tag=host{n},{access}") for n, p in enumerate(SHARED)],
        ("-chardev", f"socket,id=tools,path={tools_socket}"),
        ("-device", "virtserialport,chardev=tools,nr=2"),
    ]


def preamble(scratch):
    """For a mount namespace of its own, so that the rest of the guest stays as it is."""
    mount = "mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000,X-mount.mkdir"
    return [
        "exec 2>&1",
        "ln -sfT usr/lib32 /lib32",
        "modprobe 9pnet_virtio",  # Before Linux 5.17, mounting does not load it.
        *[f"{mount} host{n} {shlex.quote(path)}" for n, path in enumerate(SHARED)],
        f"mkdir -p -m 1777 {scratch}/tmp; cd {shlex.quote(str(ROOT))}",
        f"export CI=1 CAIRN=/opt/cairn CAIRN_STATIC={BUILD}/static/cairn PYTHONPATH=$PWD/tests/vm",
        f"export SCRATCH={scratch} TMPDIR={scratch}/tmp PYTEST_DISABLE_PLUGIN_AUTOLOAD=1",
    ]


def attend(job, connection, scratch):
    """Runs the guest's compilers and prints its output, until the job ends or falls silent."""
    mirror = host_tools.Mirror(scratch)
    shown, heard = 0, time.monotonic()
    with connection, connection.makefile("rwb") as stream:
        while job.returncode is None and time.monotonic() < heard + MAX_SILENT_SECONDS:
            if select.select([connection], [], [], 1)[0] and connection.recv(1, socket.MSG_PEEK):
                host_tools.serve_one(stream, mirror)
                continue
            job.poll()
            if news := job.stdout[shown:]:
                print(news.decode(errors="replace"), end="", flush=True)
                shown, heard = len(job.stdout), time.monotonic()


def run_in_checkout(kernel, script, cpus=ONE_STEADY_CPU):
    """Prints the script's output, and returns its status."""
    with tempfile.TemporaryDirectory() as scratch, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{scratch}/tools")
        listener.listen()
        options = qemu_options(listener.getsockname())
        with Guest(kernel, pathlib.Path(scratch), cpus, options) as guest:
            guest.copy_in(CAIRN, "/opt/cairn")
            if HOST_SYSTEM:
                guest.copy_in("/etc/ld.so.cache", "/etc/ld.so.cache")
            lines = "\n".join([*preamble(scratch), script])
            job = guest.start("unshare", "--mount", "sh", "-ec", lines)
            attend(job, listener.accept()[0], scratch)
            return job.wait(check=False, timeout=0).returncode


if __name__ == "__main__":
    sys.exit(run_in_checkout(KERNELS[0], f'PYTEST="{PYTEST}"\n{sys.argv[1]}'))
