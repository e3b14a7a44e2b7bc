"""Whether cairn keeps up with 10,000 samples a second of clang++'s deep stacks."""

import pathlib
import shlex
import sys
import tempfile

from harness import Recorder
from stock_programs import COMMANDS

TARGET_PER_SECOND = 10000
COMPILERS = 2
# Higher than their share, since the compilers leave some of their CPUs' time to cairn.
RATE_HZ = 6500
SECONDS = 10


def main(record):
    loop = f"while {shlex.join(map(str, COMMANDS['clang++']))}; do :; done"
    script = f"timeout {SECONDS + 1} sh -c {shlex.quote(loop)} & " * COMPILERS + "wait"
    stats = record("-F", RATE_HZ, "-d", SECONDS, "--", "sh", "-c", script).stats
    rate, lost, dropped = stats["samples"] / SECONDS, stats["lost"], stats["without_stack_bytes"]

    print(
        f"| {TARGET_PER_SECOND:,} samples a second from clang++ | nothing lost"
        f" | {rate:,.0f} a second: {lost} lost, {dropped} without their stack bytes |"
    )
    return rate < TARGET_PER_SECOND or lost > stats["skipped"] or dropped > 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as path:
        sys.exit(main(Recorder(pathlib.Path(path))))
