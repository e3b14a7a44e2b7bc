"""One program gives the same stacks however it is built and linked, and by every method."""

import re

import pytest

from chains import FRAME_POINTERS, MAIN, NO_TABLES, SOURCES, assert_only, assert_seen, assert_whole
from chains import READS_CLOCK_OFTEN, build_and_sample, lacks_a_table, sample
from chains import is_cut_by_perf, run_other_compiler
from harness import FIXTURES, IS_ARM, build, run, total

OWN = ["main", "outer", *["middle"] * 20, "inner"]
CHAIN = MAIN[:-1] + OWN
SOURCE = SOURCES / "chain.c"
SFRAME = "-Wa,--gsframe"
WITHOUT_CFI = ["--remove-section=.eh_frame", "--remove-section=.eh_frame_hdr"]


def walked_samples(profile, function):
    """Leaves out the rare marked sample whose callers are missing from perf's copy of the stack."""
    return total(stack for stack in profile.through(function) if not is_cut_by_perf(stack))


def assert_done_by(profile, method):
    """The method made a step from each of the program's own frames, and no other made many."""
    steps = dict(profile.stats["steps"])
    own_steps = walked_samples(profile, "inner") * len(OWN)

    assert steps.pop(method) >= own_steps, profile.stats
    assert sum(steps.values()) < own_steps / 3, profile.stats


def sections(program):
    return run("readelf", "--sections", "--wide", program).stdout.split()


LINKS = {
    f"{linker} {kind}": [f"-fuse-ld={linker}", *flags]
    for linker, base in {
        "bfd": "-Ttext-segment",
        "gold": "-Ttext-segment",
        "lld": "--image-base",
        "mold": "--image-base",
    }.items()
    for kind, flags in {
        "pie": ["-pie"],
        "fixed": ["-no-pie"],
        "based": ["-pie", f"-Wl,{base}=0x20000000"],
    }.items()
}
BUILDS = {
    **LINKS,
    "static": ["-static"],
    "static pie": ["-static-pie"],
    "no header": ["-Wl,--no-eh-frame-hdr"],
    "static, no header": ["-static", "-Wl,--no-eh-frame-hdr"],
    "gc-sections": ["-g", "-ffunction-sections", "-Wl,--gc-sections"],
    "gc-sections, debug frame": ["-g", *NO_TABLES, "-ffunction-sections", "-Wl,--gc-sections"],
    "g1": ["-g1"],
    "g1, debug frame": ["-g1", *NO_TABLES],
}
if IS_ARM:
    BUILDS["signed"] = ["-mbranch-protection=standard"]
    BUILDS["for small pages"] = ["-Wl,-z,max-page-size=4096"]


@pytest.mark.parametrize("kind", BUILDS)
def test_every_way_of_linking(bpf, tmp_path, kind):
    profile = build_and_sample(tmp_path, "chain.c", *BUILDS[kind])

    assert_whole(profile, CHAIN)
    assert_done_by(profile, "dwarf")
    assert not profile.through("never_called") + profile.through("never_called_[i]")


def remove_section_headers(program):
    image = bytearray(program.read_bytes())
    # e_shoff; e_shnum and e_shstrndx.
    image[40:48], image[60:64] = bytes(8), bytes(4)
    program.write_bytes(image)


def test_no_section_headers(bpf, tmp_path):
    program = build(tmp_path / "chain", SOURCE, "-rdynamic")
    remove_section_headers(program)

    profile = sample(tmp_path, "--", program)
    assert_whole(profile, CHAIN)
    assert_done_by(profile, "dwarf")


def sample_static_without_sections(directory, flag):
    """No symbol is left in such a program, so nm's names from before replace the addresses."""
    program = build(directory / "chain", SOURCE, "-static", flag)
    symbols = [line.split() for line in run("nm", "--print-size", program).stdout.splitlines()]
    functions = {
        range(int(fields[0], 16), int(fields[0], 16) + int(fields[1], 16)): fields[3]
        for fields in symbols
        if fields[-1] in CHAIN
    }
    remove_section_headers(program)

    def name_of(frame):
        found = re.fullmatch(r"\[chain\+(0x\w+)\]", frame)
        names = (name for span, name in functions.items() if found and int(found[1], 16) in span)
        return next(names, frame)

    profile = sample(directory, "--", program)
    for stack in profile.stacks:
        stack.calls = list(map(name_of, stack.calls))
    return profile


def test_a_static_program_with_no_section_headers(bpf, tmp_path):
    assert_whole(sample_static_without_sections(tmp_path, "-Wl,--eh-frame-hdr"), CHAIN)


def test_a_header_that_lists_only_some_functions_hides_none(bpf, tmp_path):
    program = build(tmp_path / "chain", SOURCE)
    header = re.search(r"GNU_EH_FRAME +(\w+)", run("readelf", "-lW", program).stdout)
    with program.open("r+b") as file:
        file.seek(int(header[1], 16) + 8)  # The count of functions.
        file.write((1).to_bytes(4, "little"))
    profile = sample(tmp_path, "--", program)

    assert_whole(profile, CHAIN)
    assert_done_by(profile, "dwarf")


def test_a_debug_build_of_zig_is_exact(bpf, tmp_path):
    run_other_compiler("zig", "build-exe", SOURCES / "chain.zig", cwd=tmp_path)
    profile = sample(tmp_path, "--", tmp_path / "chain")

    assert profile.stats["exact"] >= total(profile.through("chain.leaf")) >= 100


def test_tables_that_no_header_leads_to_give_a_mark(bpf, tmp_path):
    profile = sample_static_without_sections(tmp_path, "-Wl,--no-eh-frame-hdr")

    assert_seen(profile, ["[incomplete: no unwind data in chain]", "inner"])
    assert_only(profile, may_be_marked=[CHAIN])


@pytest.mark.parametrize(
    "flags, section, method",
    [
        (["-fomit-frame-pointer"], ".eh_frame", "dwarf"),
        ([FRAME_POINTERS], None, "fp"),
        ([SFRAME], ".sframe", "sframe"),
        (["-g", *NO_TABLES], ".debug_frame", "dwarf"),
    ],
    ids=["eh_frame", "frame pointers", "sframe", "debug_frame"],
)
def test_each_kind_of_unwind_data_alone(bpf, tmp_path, flags, section, method):
    program = build(tmp_path / "chain", SOURCE, READS_CLOCK_OFTEN, *flags)
    if section != ".eh_frame":
        run("objcopy", *WITHOUT_CFI, program)
    assert {".eh_frame", ".sframe", ".debug_frame", None} & {None, *sections(program)} == {
        None,
        section,
    }

    profile = sample(tmp_path, "--", program)
    assert_whole(profile, CHAIN)
    assert_done_by(profile, method)
    stacks = profile.through("inner")
    by_pointer = total(stack for stack in stacks if method == "fp" or lacks_a_table(stack.calls))
    assert profile.through("clock_gettime")
    assert profile.stats["frame_pointer"] >= by_pointer
    assert profile.stats["exact"] >= total(stacks) - by_pointer


def test_debug_frame_in_the_debug_file(bpf, tmp_path):
    program = build(tmp_path / "chain", SOURCE, "-g", *NO_TABLES)
    run(
        "objcopy",
        "--only-keep-debug",
        "--compress-debug-sections",
        program,
        tmp_path / "chain.debug",
    )
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={tmp_path}/chain.debug", program)
    profile = sample(tmp_path, "--", program)
    assert_whole(profile, CHAIN)
    assert_done_by(profile, "dwarf")

    (tmp_path / "chain.debug").unlink()
    profile = sample(tmp_path, "--", program)
    assert_whole(profile, CHAIN)
    assert_done_by(profile, "fp")


@pytest.mark.parametrize("flags", [[], ["-g", *NO_TABLES]], ids=["eh_frame", "debug_frame"])
def test_static_musl_is_whole_as_far_as_there_are_tables(bpf, tmp_path, flags):
    profile = build_and_sample(tmp_path, "chain.c", "-static", *flags, compiler="musl-gcc")
    chain = ["_start", "libc_start_main_stage2", *OWN]

    # Debian's musl has no tables.
    assert_seen(profile, ["[incomplete: no unwind data in chain]", *chain[1:]])
    assert_only(profile, may_be_marked=[chain])


def test_objects_of_all_kinds_in_one_binary(bpf, tmp_path):
    kinds = [[*NO_TABLES, FRAME_POINTERS], [SFRAME], ["-g", *NO_TABLES], []]
    objects = [
        build(tmp_path / f"{part}.o", SOURCE, "-c", f"-DPART={part}", *flags)
        for part, flags in enumerate(kinds, 1)
    ]
    run("objcopy", *WITHOUT_CFI, objects[1])

    profile = sample(tmp_path, "--", build(tmp_path / "chain", *objects))
    assert_whole(profile, CHAIN)
    samples, steps = walked_samples(profile, "inner"), profile.stats["steps"]
    assert (
        steps["fp"] >= samples and steps["sframe"] >= 20 * samples and steps["dwarf"] >= 2 * samples
    )


@pytest.mark.parametrize(
    "choice, method", [("auto", "dwarf"), ("dwarf",) * 2, ("sframe",) * 2, ("fp",) * 2]
)
def test_the_chosen_method_comes_first(bpf, tmp_path, choice, method):
    program = build(tmp_path / "chain", SOURCE, SFRAME, FRAME_POINTERS)
    profile = sample(tmp_path, "--unwind", choice, "--", program)

    assert_done_by(profile, method)
    if choice == "fp":
        assert_seen(profile, ["[incomplete: no frame pointer in libc.so.6]", *CHAIN[2:]])
    else:
        assert_whole(profile, CHAIN)


@pytest.mark.parametrize(
    "name, choice, method",
    [
        ("spin-v2", "sframe", "sframe"),
        ("spin-v2-pcrel", "sframe", "sframe"),
        ("spin-v2", "auto", "dwarf"),
        ("spin-v3", "auto", "sframe"),
        ("spin-v3", "dwarf", "dwarf"),
    ],
)
def test_sframe_versions_2_and_3(bpf, tmp_path, name, choice, method):
    profile = sample(tmp_path, "--unwind", choice, "--", FIXTURES / "sframe" / name, rate=997)

    assert_whole(profile, ["_start", "level_a", "level_b", "spin"])
    steps = profile.stats["steps"]
    assert sum(steps.values()) == steps[method] >= 3 * walked_samples(profile, "spin")
