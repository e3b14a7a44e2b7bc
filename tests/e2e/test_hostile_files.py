"""A file that a target controls costs at most its own frames."""

import os
import stat
import struct
import zlib

import pytest

from driving import (
    MAIN,
    SHELL,
    assert_runs,
    callees,
    driven,
    library,
    named,
    of_process,
    recording,
    watching_reads,
)
from harness import Recorder, build, run, total

STRANGER, OWNER = 60001, 60002


def link_debug_file(program):
    debug_file = program.with_name(program.name + ".debug")
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program)
    return debug_file


@pytest.mark.parametrize("victim", ["library", "debug file"])
def test_a_file_that_is_truncated_while_in_use(record, tmp_path, victim):
    loader = build(tmp_path / "loader", "processes/loader.c")
    ping = library(tmp_path / "ping.so", "ping", "-g")
    debug_file = link_debug_file(ping)

    with driven(loader) as target, recording(record, "-p", target.pid) as cairn:
        target.tell(f"load {ping}", "first 3")
        cairn.catch_up()
        assert str(debug_file) in cairn.open_files()
        with cairn.stopped():
            target.tell("second 60")
            os.truncate(ping if victim == "library" else debug_file, 100)
        cairn.catch_up()
        target.flood("flood")

    profile = cairn.profile
    in_library = [
        s for s in profile.stacks if {"ping", "enter"} & {*s.calls} or "ping.so" in s.line
    ]
    assert total(in_library) >= 40
    for stack in in_library:
        assert stack.calls[:4] == MAIN or "[incomplete: cannot read ping.so]" in stack.frames
    for _, name in callees(profile, "call_second", 2):
        assert name == "ping" or name.startswith("[ping.so+0x")
    # The rest of the process is still profiled afterwards.
    assert [stack for stack in profile.stacks if stack.calls == [*MAIN, "mmap"]]


def assert_whole_but_unnamed(profile, process):
    stacks = of_process(profile, process)
    assert not [stack for stack in stacks if stack.is_marked or "work" in stack.frames]
    own = [stack for stack in stacks if stack.line.count(f"[{process}+0x") == 4]
    assert total(own) >= 12, stacks


PLANTS = {
    "FIFO": lambda path, secret: os.mkfifo(path),
    "device": lambda path, secret: os.mknod(path, stat.S_IFCHR, os.stat("/dev/zero").st_rdev),
    "symbolic link": lambda path, secret: path.symlink_to(secret),
    "hard link": lambda path, secret: os.link(secret, path),
    "link to its folder": lambda path, secret: path.with_name(".debug").symlink_to(secret.parent),
}


@pytest.mark.parametrize("plant", PLANTS)
def test_a_debug_link_to_no_ordinary_file_of_its_user_is_not_read(record, open_directory, plant):
    program = named(open_directory / "app", "work", "-g")
    link = link_debug_file(program)
    (open_directory / "private").mkdir(0o700)
    secret = link.rename(open_directory / "private" / link.name)
    secret.chmod(0o600)
    PLANTS[plant](link, secret)
    for path in open_directory.iterdir():
        os.chown(path, OWNER, OWNER, follow_symlinks=False)
    for path in (secret, secret.parent):
        os.chown(path, STRANGER, STRANGER)

    as_owner = ["setpriv", f"--reuid={OWNER}", f"--regid={OWNER}", "--clear-groups"]
    with watching_reads(link if link.exists() else secret) as was_read:
        assert_whole_but_unnamed(record("--", *as_owner, program, 25), "app")
        assert not was_read()


def test_a_link_to_one_of_the_kernels_files_is_not_read(record, tmp_path):
    with driven(*SHELL) as other:
        # Regular, root's and readable by all, as files are whose reading has an effect.
        # It is not `status`, which any `ps` on the host would read.
        kernel_file = tmp_path / f"/proc/{other.pid}/limits"
        (tmp_path / "link").write_bytes(bytes(kernel_file) + b"\0" + b"i" * 20)
        program = named(tmp_path / "app", "work", "-g")
        run("objcopy", f"--add-section=.gnu_debugaltlink={tmp_path}/link", program)
        with watching_reads(kernel_file) as was_read:
            assert_runs(record("--", program, 40), "app", "work")
            assert not was_read()


class Elf:
    """Changes what the kernel and the loader do not look at, so that the program still runs."""

    OFFSET, SIZE = 24, 32

    def __init__(self, path):
        self.bytes = bytearray(path.read_bytes())
        (table,) = struct.unpack_from("<Q", self.bytes, 0x28)
        count, names_index = struct.unpack_from("<HH", self.bytes, 0x3C)
        names = self.field(table + 64 * names_index, self.OFFSET)
        self.headers = {}
        for header in range(table, table + 64 * count, 64):
            start = names + struct.unpack_from("<I", self.bytes, header)[0]
            self.headers[self.bytes[start : self.bytes.index(0, start)].decode()] = header

    def field(self, header, field):
        return struct.unpack_from("<Q", self.bytes, header + field)[0]

    def put(self, offset, layout, *values):
        struct.pack_into(layout, self.bytes, offset, *values)

    def claim_size(self, size, *sections):
        for name in sections:
            self.put(self.headers[name] + self.SIZE, "<Q", size)

    def scramble(self, name):
        start, size = (self.field(self.headers[name], field) for field in (self.OFFSET, self.SIZE))
        self.bytes[start : start + size] = bytes(index * 151 % 251 for index in range(size))

    def replace_with_zeros(self, name, megabytes):
        """As a valid compressed section. Each flushed megabyte packs to the same bytes."""
        packer, zeros = zlib.compressobj(), bytes(1 << 20)
        first, more = (packer.compress(zeros) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
        size = megabytes << 20
        end = b"\3\0" + struct.pack(">HH", size % 65521, 1)
        content = struct.pack("<IIQQ", 1, 0, size, 1) + first + more * (megabytes - 1) + end
        self.put(self.headers[name] + 8, "<Q", 0x800)
        self.put(self.headers[name] + self.OFFSET, "<QQ", len(self.bytes), len(content))
        self.bytes += content


def claim_countless_sections(elf):
    elf.claim_size(1 << 40, "")
    elf.put(0x3C, "<H", 0)


NAMED = {
    "bad-eh-frame": lambda elf: elf.scramble(".eh_frame"),  # The instructions stand in.
    "huge-dwarf": lambda elf: elf.claim_size(1 << 62, ".debug_info", ".debug_line"),
    "huge-eh-frame": lambda elf: elf.claim_size(1 << 62, ".eh_frame", ".eh_frame_hdr"),
    "bad-dwarf": lambda elf: [elf.scramble(name) for name in (".debug_info", ".debug_line")],
    "dwarf-bomb": lambda elf: elf.replace_with_zeros(".debug_info", 900),
}
UNNAMED = {
    "huge-symtab": lambda elf: elf.claim_size(1 << 62, ".symtab"),
    "huge-names": lambda elf: elf.claim_size(1 << 62, ".shstrtab"),
    "lost-sections": lambda elf: elf.put(0x28, "<Q", 1 << 62),
}
MARKED = {
    "many-sections": claim_countless_sections,
    "big-endian": lambda elf: elf.put(5, "B", 2),
}
LOOPS = ("own_caller", "endless_expression")


@pytest.fixture(scope="module")
def broken(bpf, tmp_path_factory):
    """One recording of all the broken programs, then a sound one."""
    directory = tmp_path_factory.mktemp("broken")
    sound = named(directory / "sound", "work", "-g")
    damages = NAMED | UNNAMED | MARKED
    for name, damage in damages.items():
        elf = Elf(sound)
        damage(elf)
        (directory / name).write_bytes(elf.bytes)
        (directory / name).chmod(0o755)
    build(directory / "loops", "names/looping_cfi.c")

    script = "; ".join(f"./{name} 25" for name in [*damages, "loops", "sound"])
    measure = ["/usr/bin/time", "--format=%M", f"--output={directory}/peak"]
    profile = Recorder(directory)("--", "sh", "-c", script, prefix=measure, cwd=directory)
    profile.peak_kib = int((directory / "peak").read_text())
    return profile


@pytest.mark.parametrize("name", [*NAMED, "sound"])
def test_damage_that_names_do_not_need_costs_nothing(broken, name):
    assert_runs(broken, name, "work", at_least=12)


@pytest.mark.parametrize("name", UNNAMED)
def test_absurd_symbol_tables_cost_only_names(broken, name):
    assert_whole_but_unnamed(broken, name)


@pytest.mark.parametrize("name", MARKED)
def test_a_broken_program_is_marked(broken, name):
    marked = [stack for stack in of_process(broken, name) if stack.is_marked]
    assert total(marked) >= 12, of_process(broken, name)
    assert all(stack.frames[0].endswith(f" {name}]") for stack in marked), marked


@pytest.mark.parametrize("name", LOOPS)
def test_looping_cfi_is_marked(broken, name):
    stacks = broken.through(name)
    assert total(stacks) >= 12
    for stack in stacks:
        assert stack.calls[:3] == ["[incomplete: wrong unwind data in loops]", name, "work"], stack


def test_broken_files_take_little_memory(broken):
    assert broken.peak_kib < 200 << 10
