"""Runs `cairn record` in a guest, and reads what it wrote."""

import contextlib
import json

from harness import Profile, total

# A busy host can stall cairn's CPU while the target's runs on.
RING_WAS_FULL = "[incomplete: no room for the stack bytes]"


class GuestRecorder:
    """Samples at 249 Hz, since an emulated interrupt is slow."""

    def __init__(self, guest):
        self.guest = guest
        guest.run("rm -f /tmp/recorded.*")

    def command(self, *arguments):
        files = ["-o", "/tmp/recorded.folded", "--stats", "/tmp/recorded.json"]
        return ["cairn", "record", "--capture", "bpf", "-F", 249, *files, *arguments]

    def read(self, log):
        stats = json.loads(self.guest.read("/tmp/recorded.json"))
        return Profile(self.guest.read("/tmp/recorded.folded"), stats, log)

    def __call__(self, *arguments):
        return self.read(self.guest.run(*self.command(*arguments)).stderr)


def wait_for_sampling(pid):
    """Shell code that waits until the cairn with this PID is sampling.

    It starts no process, since one that spans the start of sampling may be gone before it is read.
    """
    return f"""
        has_ring() {{
            read -r children < /proc/{pid}/task/{pid}/children
            for child in $children; do
                while read -r mapping; do
                    case $mapping in *perf_event*) return 0; esac
                done < /proc/$child/maps
            done
            return 1
        }}
        until has_ring; do :; done
    """


@contextlib.contextmanager
def sysctl(guest, name, value):
    path = "/proc/sys/" + name.replace(".", "/")
    default = guest.run(f"cat {path}; echo {value} > {path}").stdout.strip()
    try:
        yield
    finally:
        guest.run(f"echo {default} > {path}")


def kernel_frames(stack):
    return [name.removesuffix("_[k]") for name in stack.frames if name.endswith("_[k]")]


def assert_called_from_main(profile, function, at_least=20):
    """The guest has no debug symbols, so one of the C library's frames has no name."""
    stacks = [stack for stack in profile.through(function) if RING_WAS_FULL not in stack.frames]
    assert total(stacks) >= at_least, profile.text + profile.log
    for stack in stacks:
        chain = stack.up_to(function)
        assert chain[:2] + chain[3:] == ["_start", "__libc_start_main", "main", function], stack
        assert chain[2].startswith("[libc.so.6+0x"), stack
