"""A Debian 12 machine under QEMU's software emulation, with no network device.

For amd64 it runs systemd. For arm64 it runs only the agent.
"""

import os
import pathlib
import shlex
import socket
import struct
import subprocess

from harness import ROOT, run

IMAGES = pathlib.Path(os.environ.get("VM_IMAGES", ROOT / "build" / "vm")).resolve()
ARCH = os.environ.get("VM_ARCH", "amd64")
KERNELS = os.environ.get("VM_KERNELS", "6.1 6.12").split()
OLD_KERNEL = "5.10"  # Debian 11's. Its BPF is too old for cairn.
ALL_KERNELS = [*KERNELS, OLD_KERNEL]
USER = "alice"  # An ordinary user, who may use sudo.
TIMEOUT = 300

# CPUs 0 and 1 are online, and CPU 2 has not been started. A busy host costs the guest samples.
THREE_CPUS = [("-smp", 3)]
# Its clock counts instructions, so it gets every sample however busy the host is. With more CPUs
# than one, QEMU 7.2 hangs.
ONE_STEADY_CPU = [("-smp", 1), ("-icount", "shift=1")]

# A kernel setting that turns address randomization off. Commands then start three times as fast,
# since QEMU reuses the code that it has translated. Not for tests of how cairn follows mappings:
# with every process laid out alike, an outdated mapping can still give the right names.
FIXED_ADDRESSES = "norandmaps"

# A busy host stalls the guest's clocks, and on x86 the kernel would fall back on a slow one.
# Arm's own algorithm for signing pointers is slow to emulate, and any other sets the same bits.
QEMU, KERNEL_SETTINGS = {
    "amd64": (["qemu-system-x86_64"], "console=ttyS0 tsc=reliable no_timer_check"),
    "arm64": (
        ["qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on"],
        "console=ttyAMA0 cryptomgr.notests",
    ),
}[ARCH]

START, WAIT = range(2)  # The requests of root/agent.c.


def script_of(command):
    """One string is a shell script, which stops at its first failure. Several are a command."""
    if len(command) == 1 and isinstance(command[0], str):
        return command[0]
    return "exec " + shlex.join(str(word) for word in command)


class Job:
    """A command that was started in the guest. It leads a process group."""

    def __init__(self, guest, script, handle):
        self.guest = guest
        self.script = script
        self.handle = handle
        self.pid = handle[0]
        self.returncode = None

    def poll(self, seconds=0):
        """Updates `stdout` and `stderr`, as bytes. Returns the status, or None while it runs."""
        if self.returncode is None:
            self.guest.send(WAIT, *self.handle, int(seconds * 1000))
            status = self.guest.receive_number(seconds + TIMEOUT)
            self.stdout = self.guest.receive_blob()
            self.stderr = self.guest.receive_blob()
            if status != -1:
                self.returncode = os.waitstatus_to_exitcode(status)
        return self.returncode

    def wait(self, check=True, timeout=TIMEOUT):
        """Returns a CompletedProcess, with text."""
        status = self.poll(timeout)
        stdout, stderr = (data.decode(errors="replace") for data in (self.stdout, self.stderr))
        if status is None:
            self.kill()
        assert status is not None, f"{self.script}: timed out\n{stdout}{stderr}"
        assert not check or status == 0, f"{self.script}: {status}\n{stdout}{stderr}"
        return subprocess.CompletedProcess(self.script, status, stdout, stderr)

    def signal(self, name):
        self.guest.run(f"kill -{name} {self.pid}")

    def kill(self):
        if self.poll() is None:
            self.guest.run(f"kill -KILL -{self.pid}", check=False)
            self.poll(TIMEOUT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Guest:
    """Has its own copy of the root, in `directory`. As a context, it boots and then is removed.

    `kernel` may be changed between boots. `options` are further pairs of words for QEMU, and
    `settings` further words for the kernel's command line.
    """

    def __init__(self, kernel, directory, cpus=THREE_CPUS, options=(), settings=""):
        self.kernel = kernel
        self.settings = settings
        self.disk = directory / "disk.img"
        self.console = directory / "console.log"
        self.options = [*cpus, *options]
        self.qemu = None
        run("cp", "--sparse=always", "--reflink=auto", IMAGES / "root.img", self.disk)

    def __enter__(self):
        try:
            self.boot()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.cut_power()
        self.disk.unlink()

    def qemu_command(self, port_fd):
        settings = f"{KERNEL_SETTINGS} quiet panic=-1 maxcpus=2 {self.settings}"
        options = [
            # With a thread for each CPU, QEMU can run stale code while the kernel patches itself.
            ("-accel", "tcg,thread=single"),
            ("-m", "2G"),
            ("-display", "none"),
            ("-nic", "none"),
            ("-kernel", IMAGES / f"vmlinuz-{self.kernel}"),
            ("-initrd", IMAGES / f"initrd-{self.kernel}"),
            ("-append", settings),
            ("-drive", f"file={self.disk},format=raw,if=virtio,cache=unsafe"),
            ("-serial", "stdio"),
            ("-chardev", f"socket,id=agent,fd={port_fd}"),
            ("-device", "virtio-serial-pci"),
            ("-device", "virtserialport,chardev=agent,nr=1"),
        ]
        words = [str(word) for option in options + self.options for word in option]
        # QEMU ends with the tests, however they end.
        orphan_guard = ["setpriv", "--pdeathsig", "KILL"]
        return [*orphan_guard, *QEMU, "-nodefaults", "-no-reboot", *words]

    def boot(self):
        """Starts from the disk as it is. Returns systemd's state once all units have started."""
        assert not self.qemu, "the guest is running"
        self.port, theirs = socket.socketpair()
        with theirs, self.console.open("ab") as console:
            self.qemu = subprocess.Popen(
                self.qemu_command(theirs.fileno()),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
            )
        self.receive_number()
        if ARCH == "arm64":
            return None
        return self.run("systemctl is-system-running --wait", check=False).stdout.strip()

    def cut_power(self):
        """What the guest has not written to its disk is lost."""
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()
            self.port.close()
            self.qemu = None

    def shut_down(self):
        self.start("systemctl poweroff")
        self.qemu.wait(TIMEOUT)
        self.cut_power()

    def start(self, *command, input=b"", user=None):
        """Runs a command or script in the background, as root or in `user`'s home."""
        script = script_of(command)
        if user:
            identity = ["--reuid", user, "--regid", user, "--init-groups", "--reset-env"]
            script = script_of(["setpriv", *identity, "sh", "-ec", f"cd\n{script}"])
        self.send(START, script, input)
        return Job(self, script, [self.receive_number() for _ in range(3)])

    def run(self, *command, check=True, timeout=TIMEOUT, **options):
        return self.start(*command, **options).wait(check, timeout)

    def wait_until(self, script):
        """Waits for a shell condition to hold."""
        self.run(f"until {script}; do sleep 0.1; done")

    def write(self, path, content, mode=0o644):
        path = shlex.quote(str(path))
        self.run(f"cat > {path}; chmod {mode:o} {path}", input=content)

    def read_bytes(self, path):
        job = self.start("cat", path)
        job.wait()
        return job.stdout

    def read(self, path):
        return self.read_bytes(path).decode()

    def copy_in(self, source, path):
        source = pathlib.Path(source)
        self.write(path, source.read_bytes(), source.stat().st_mode & 0o777)

    def copy_out(self, path, destination):
        pathlib.Path(destination).write_bytes(self.read_bytes(path))

    def send(self, *fields):
        self.port.settimeout(TIMEOUT)
        for field in fields:
            if isinstance(field, int):
                self.port.sendall(struct.pack("<i", field))
            else:
                data = field.encode() if isinstance(field, str) else field
                self.port.sendall(struct.pack("<i", len(data)) + data)

    def receive(self, size, timeout=TIMEOUT):
        data = bytearray()
        self.port.settimeout(timeout)
        try:
            while len(data) < size and (more := self.port.recv(size - len(data))):
                data += more
        except (TimeoutError, ConnectionError):
            pass
        if len(data) < size:
            self.cut_power()
            ending = self.console.read_text(errors="replace")[-4000:]
            raise ConnectionError(f"the guest does not answer; its console ends:\n{ending}")
        return bytes(data)

    def receive_number(self, timeout=TIMEOUT):
        return struct.unpack("<i", self.receive(4, timeout))[0]

    def receive_blob(self):
        return self.receive(self.receive_number())
