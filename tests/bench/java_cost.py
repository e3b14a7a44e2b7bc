"""What Java's frames cost, in the profiler's CPU and in the JVM's speed."""

import pathlib
import sys
import tempfile

import java_programs
from jdks import jdk
from jit_cost import RATE_HZ, parse_options, report_cpu, report_slowdown

PROGRAMS = {name: getattr(java_programs, name) for name in ("graph", "server", "javac")}
CPU_TARGET_US = 30
# The target is no more than native sampling. This allows for the error of the measurement.
SLOWDOWN_TARGET = 0.001


def main():
    options = parse_options(__doc__, PROGRAMS)
    print(f"JDK {jdk().name}, {RATE_HZ} Hz\n")
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as directory:
        top = pathlib.Path(directory)
        met = [
            report_cpu(PROGRAMS, CPU_TARGET_US, options, top),
            report_slowdown(java_programs.command(top, "Deep"), SLOWDOWN_TARGET, options, top),
        ]
    return 0 if all(met) else "missed a target"


if __name__ == "__main__":
    sys.exit(main())
