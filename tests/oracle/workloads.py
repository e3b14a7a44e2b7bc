"""What the oracle runs. A quick workload is also part of `make test`."""

import itertools
import os
import re
from dataclasses import dataclass, field

MACHINE = os.uname().machine
# AArch64 is tested under emulation, where a step is slow, so it gets less of each kind of work.
IS_BRIEF = MACHINE == "aarch64"
BIND_NOW = {"LD_BIND_NOW": "1"}
FRAME_POINTERS = "-fno-omit-frame-pointer"
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
SIGNED = "-mbranch-protection=standard"


@dataclass(frozen=True)
class Program:
    source: str
    compile: str  # The compiler and its flags.
    libraries: str = ""
    objcopy: str = ""


@dataclass
class Workload:
    group: str
    program: Program | str
    arguments: list = field(default_factory=list)
    environment: dict = field(default_factory=dict)
    unwind: tuple = ("auto",)
    with_loader: bool = False
    signal_interval: int = 0
    limit: int = 0
    quick: bool = False
    relies_on: str = ""  # The method that most of its own frames need.
    is_whole: bool = False  # Every stack has all its frames, although tables cover only some.
    exceeds_copy: bool = False  # Its stack is larger than cairn copies.

    @property
    def name(self):
        words = [f"{name}={value}" for name, value in self.environment.items()]
        if isinstance(self.program, Program):
            words += [self.program.compile, self.program.source]
        else:
            words.append(self.program)
        return " ".join(words + [" ".join(argument.split())[:20] for argument in self.arguments])


def shapes(group, command, quick=False, objcopy="", **options):
    program = Program("shapes.c", " ".join(command.split()), objcopy=objcopy)
    # Lazy binding takes most of a run's instructions, and is the same in all of them.
    if IS_BRIEF and "stubs" not in group:
        options["environment"] = BIND_NOW
    return Workload(group, program, signal_interval=150, quick=quick, **options)


def compilers():
    return itertools.product(("gcc", "clang"), ("-O0", "-O2", "-Os"))


LINKS = [
    "gcc -O2 -Wl,-z,now",
    "gcc -O2 -fno-plt",
    "gcc -O2 -fno-pie -no-pie",
    "gcc -O2 -static-pie",
    "gcc -O2 -fuse-ld=gold",
    "clang -O2 -fuse-ld=lld",
    "gcc -O2 -fstack-clash-protection -fstack-protector-all -D_FORTIFY_SOURCE=2",
    "clang -O2 -fstack-protector-all" + " -fstack-clash-protection" * (MACHINE == "x86_64"),
]
MACHINE_LINKS = {
    "x86_64": [
        "gcc -O2 -fcf-protection -Wl,-z,ibtplt",
        "gcc -O2 -fuse-ld=mold",
        "clang -O2 -fuse-ld=lld -fcf-protection -Wl,-z,force-ibt",
        "gcc -O2 -mindirect-branch=thunk -mfunction-return=thunk",
        f"gcc -O2 -mindirect-branch=thunk -mfunction-return=thunk {FRAME_POINTERS}",
        "gcc -O2 -mindirect-branch=thunk-inline -mfunction-return=thunk-inline",
        f"gcc -O2 -mindirect-branch=thunk-inline -mfunction-return=thunk-inline {FRAME_POINTERS}",
        "clang -O2 -mretpoline -fuse-ld=lld -Wl,-z,retpolineplt",
        "musl-gcc -O2 -static",
    ],
    "aarch64": [
        f"gcc -O2 {SIGNED}",
        f"clang -O2 {SIGNED}",
        f"gcc -O2 {SIGNED} -march=armv8.3-a",
        f"gcc -O2 {SIGNED} -g {NO_TABLES}",
        f"gcc -O2 {SIGNED} {NO_TABLES}",
        "gcc -O2 -mbranch-protection=pac-ret+leaf+b-key",
        "clang -O2 -mbranch-protection=pac-ret+leaf+b-key -march=armv8.3-a",
        "gcc -O2 -mharden-sls=all",
        "clang -Oz",
    ],
}


def fixtures():
    for (compiler, level), link in itertools.product(compilers(), ("-fPIE -pie", "-static")):
        base = f"{compiler} {level} {link}"
        quick = link != "-static" and level == "-O2"
        with_sframe = "-Wa,--gsframe" + " -fno-integrated-as" * (compiler == "clang")

        yield shapes("fixtures: .eh_frame", f"{base} -fomit-frame-pointer", level != "-O0")
        yield shapes(
            "fixtures: .eh_frame", f"{base} {FRAME_POINTERS}", quick, unwind=("auto", "fp")
        )
        yield shapes(
            "fixtures: .debug_frame only", f"{base} -g {NO_TABLES}", quick, relies_on="dwarf"
        )
        yield shapes(
            "fixtures: SFrame only",
            f"{base} -g {NO_TABLES} {with_sframe}",
            quick,
            objcopy="--strip-debug",
            relies_on="sframe",
        )
        yield shapes(
            "fixtures: frame pointers only",
            f"{base} {NO_TABLES} {FRAME_POINTERS}",
            quick,
            relies_on="fp",
        )
        yield shapes("fixtures: neither", f"{base} {NO_TABLES} -fomit-frame-pointer", quick)

    for command in LINKS + MACHINE_LINKS[MACHINE]:
        yield shapes("fixtures: stubs, hardening", command, quick=True)
    yield shapes("fixtures: stubs, hardening", "gcc -O2 -Wa,--gsframe", unwind=("auto", "sframe"))
    if MACHINE == "aarch64":
        command = f"gcc -O2 {SIGNED} -Wa,--gsframe"
        yield shapes("fixtures: stubs, hardening", command, True, unwind=("auto", "sframe", "fp"))


def contexts():
    parts = ("signals", "signal-stack", "fibers", "threads", "children", "spawn", "large-stack")
    commands = ("gcc -O2", f"clang -O2 {FRAME_POINTERS}", "gcc -O0 -static")
    for part, command in itertools.product(parts, commands):
        yield Workload(
            "signals, fibers, threads",
            Program("contexts.c", command),
            [part],
            BIND_NOW if IS_BRIEF else {},
            limit=12_000 if IS_BRIEF else 0,
            signal_interval=100,
            quick=part != "spawn" and "static" not in command,
            exceeds_copy=part == "large-stack",
        )


def assembly():
    for flags in ("-fomit-frame-pointer", FRAME_POINTERS):
        program = Program(f"{MACHINE}_tables.c", f"gcc -O2 {flags}")
        yield Workload("fixtures: wrong tables", program, signal_interval=50, quick=True)


def assembly_without_cfi():
    if MACHINE != "x86_64":
        return
    options = {"group": "assembly without CFI", "environment": BIND_NOW, "is_whole": True}
    libraries = Program("assembly_libraries.c", "gcc -O2", "-lgmp -lnettle -ljpeg -lx264")
    for part in ("x264", "gmp", "nettle", "jpeg"):
        yield Workload(program=libraries, arguments=[part], signal_interval=1000, **options)
    yield Workload(program=libraries, arguments=["gmp"], limit=30_000, quick=True, **options)
    fixture = Program("x86_64_assembly.c", "gcc -O2")
    yield Workload(program=fixture, signal_interval=50, quick=True, **options)


def loader():
    group = "dynamic loader"
    yield Workload(group, "true", with_loader=True, quick=True)
    if not IS_BRIEF:
        yield Workload(group, "sqlite3", ["-version"], with_loader=True)
    yield Workload(group, GLIBC, ["dlopen", "1" if IS_BRIEF else "4"], signal_interval=1000)


GLIBC = Program("glibc.c", "gcc -O2 -fno-builtin", "-lm")
NO_AVX512 = "-AVX512F,-AVX512VL,-AVX512BW"
NO_AVX = f"{NO_AVX512},-AVX2,-AVX,-FMA,-AVX_Fast_Unaligned_Load,-XSAVEC"


def glibc():
    def part(name, turns, without="", **options):
        environment = {"GLIBC_TUNABLES": f"glibc.cpu.hwcaps={without}"} if without else {}
        return Workload(
            "glibc", GLIBC, [name, str(turns)], environment, signal_interval=1000, **options
        )

    turns = {"strings": 60, "qsort": 30, "malloc": 100, "printf": 20, "regex": 6, "math": 50}
    for name, count in turns.items():
        if IS_BRIEF:
            yield part(name, count, unwind=("auto", "fp"), limit=25_000)
            continue
        yield part(name, count, unwind=("auto", "fp"))
        if name != "regex":
            yield part(name, max(count // 20, 1), quick=True)
    if MACHINE == "x86_64":
        for without in (NO_AVX512, NO_AVX):
            yield part("strings", 40, without)
        yield part("math", 30, NO_AVX)
    # A clock is read again if it has ticked meanwhile, which a slow tracer can make endless.
    yield part("vdso", 200, limit=15_000 if IS_BRIEF else 100_000)
    yield part("vdso", 4, limit=10_000, quick=True)


def exceptions():
    if IS_BRIEF:
        for command in (f"g++ -O2 {SIGNED}", "clang++ -O2 -static-libgcc -static-libstdc++"):
            program = Program("throws.cpp", command)
            yield Workload(
                "libstdc++ throwing", program, ["1"], BIND_NOW, signal_interval=1000, limit=70_000
            )
        return
    for command in (
        "g++ -O2",
        "g++ -O0",
        f"clang++ -O2 {FRAME_POINTERS}",
        "g++ -O2 -static-libgcc -static-libstdc++",
    ):
        yield Workload(
            "libstdc++ throwing",
            Program("throws.cpp", command),
            ["1" if "clang" in command else "3"],
            signal_interval=1000,
            quick="clang" in command,
        )


QUERY = """
create table t(a integer primary key, b text, c real);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 120)
insert into t select i, printf('%x-%d', i * 7919, i % 7), i / 3.0 from n;
create index by_b on t(b);
select count(*), avg(x.c) from t x join t y on y.a = x.a % 9 where x.b like '%1%' group by y.b;
select json_group_array(r) from (select rank() over (order by b) r from t limit 9);
"""


def sqlite():
    yield Workload(
        "sqlite3",
        "sqlite3",
        ["-init", "/dev/null", ":memory:", QUERY],
        unwind=("auto", "fp"),
        limit=60_000 if IS_BRIEF else 0,
    )


# Masks of CPUID's leaves 1 and 7, as OPENSSL_ia32cap(3) describes.
OPENSSL_CPUS = {
    "native": None,
    "AVX2": ":~0xffffffffe0230000",
    "AVX": ":0",
    "SSSE3": "~0x1200000200000000:0",
    "plain": "~0x1200020200000000:0",
}


def x86_64_openssl():
    program = Program("crypto.c", "gcc -O2", "-lcrypto")
    for cpu, mask in OPENSSL_CPUS.items():
        environment = {"OPENSSL_ia32cap": mask} if mask else {}
        parts = {"hashes": 0, "modes": 0}
        if cpu in ("native", "plain"):
            parts |= {"blocks": 0, "rsa": 0, "p256": 300_000, "x25519": 50_000}
        if cpu == "AVX2":
            parts |= {"rsa-full": 200_000}
        for part, limit in parts.items():
            yield Workload(
                "OpenSSL",
                program,
                [part],
                environment,
                signal_interval=1000,
                limit=limit,
                quick=(cpu, part) == ("AVX2", "hashes"),
            )
    # With AVX2 but no ADX, RSA takes its vector code.
    mask = {"OPENSSL_ia32cap": ":~0xffffffffe02b0000"}
    yield Workload("OpenSSL", program, ["rsa-full"], mask, limit=200_000)


def aarch64_openssl():
    program = Program("crypto.c", "gcc -O2", "-lcrypto")
    # The mask leaves NEON, and takes the instructions for AES and SHA away.
    for environment in ({}, {"OPENSSL_armcap": "1"}):
        for part in ("hashes", "modes") + (() if environment else ("blocks", "rsa", "p256")):
            yield Workload(
                "OpenSSL",
                program,
                [part],
                environment | BIND_NOW,
                signal_interval=1000,
                limit=30_000,
            )


openssl = {"x86_64": x86_64_openssl, "aarch64": aarch64_openssl}[MACHINE]


def i386():
    # The kernel's headers serve both modes, but only gcc-multilib shows them to this one.
    mode = "-m32 -idirafter /usr/include/x86_64-linux-gnu"
    if MACHINE != "x86_64":
        return
    for compiler, flags in [*compilers(), ("gcc", "-O2 -static")]:
        base = f"{compiler} {mode} {flags}"
        quick = (compiler, flags) == ("gcc", "-O2")
        yield shapes("i386: tables", base, quick)
        yield shapes("i386: tables", f"{base} {FRAME_POINTERS}", unwind=("auto", "fp"))
        yield shapes("i386: frame pointers only", f"{base} {NO_TABLES} {FRAME_POINTERS}", quick)
        yield shapes("i386: neither", f"{base} {NO_TABLES} -fomit-frame-pointer")
    for part in ("signals", "signal-stack", "fibers", "threads", "children"):
        program = Program("contexts.c", f"gcc {mode} -O2")
        yield Workload("i386: tables", program, [part], signal_interval=100)
    program = Program("glibc.c", f"gcc {mode} -O2 -fno-builtin", "-lm")
    for part in ("strings", "qsort", "malloc", "printf", "math", "vdso"):
        yield Workload("i386: glibc", program, [part, "10"], signal_interval=1000, limit=50_000)


# The long ones come first, so that no CPU is idle at the end.
FAMILIES = [assembly_without_cfi, openssl, sqlite, exceptions, glibc, loader, contexts]
FAMILIES += [assembly, fixtures, i386]
WORKLOADS = [workload for family in FAMILIES for workload in family()]
BRIEF_QUICK = re.compile(
    r"standard -Wa|-mharden-sls|clang -O2 -fPIE.*(-fomit\S* shapes|gsframe)|gcc -O2 -fno-pie"
    r"|-fomit\S* aarch64_tables|gcc -O2 contexts.c (signal-stack|threads|children)"
)
QUICK = [
    each for each in WORKLOADS if each.quick and (not IS_BRIEF or BRIEF_QUICK.search(each.name))
]
