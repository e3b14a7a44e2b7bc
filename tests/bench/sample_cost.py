"""The time that one sample takes from its target, as the target itself sees it."""

import pathlib
import statistics
import sys
import tempfile

from harness import CAIRN, ROOT, build, run

# Far from any rate of the scheduler's tick, so that the two can be told apart.
RATE_HZ = 901
ROUNDS = 15
TARGET_US = 3


def main(directory):
    source = ROOT / "tests" / "bench" / "interrupted.c"
    # Lazy binding and stack probes would touch the pages that are meant to be absent.
    flags = ["-fno-omit-frame-pointer", "-fno-stack-clash-protection", "-Wl,-z,now", "-lbpf"]
    program = [
        "nice",
        "-n",
        -20,
        build(directory / "interrupted", source, ROOT / "base/clock.c", *flags),
        RATE_HZ,
    ]
    record = [CAIRN, "record", "-F", RATE_HZ, "-o", directory / "out.folded"]
    cases = {
        "16 KiB stack": [*record, "--", *program, "touched"],
        "16 KiB stack, never written": [*record, "--", *program, "untouched"],
        "`--unwind fp`, which copies nothing": [*record, "--unwind=fp", "--", *program, "touched"],
    }
    floors, extras = [], {name: [] for name in cases}
    for _ in range(ROUNDS):
        floors.append(int(run(*program, "touched", "empty").stdout) / 1000)
        for name, command in cases.items():
            extras[name].append(int(run(*command).stdout) / 1000 - floors[-1])

    medians = {name: statistics.median(values) for name, values in extras.items()}
    print(f"| Time per sample, empty BPF program | | {statistics.median(floors):.1f} µs |")
    for name, extra in medians.items():
        target = f"{TARGET_US} µs" if name == "16 KiB stack" else ""
        print(f"| More than that: {name} | {target} | {extra:.1f} µs |")
    return medians["16 KiB stack"] > TARGET_US


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as path:
        sys.exit(main(pathlib.Path(path)))
