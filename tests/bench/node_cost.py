"""What JavaScript's frames cost, in the profiler's CPU and in Node's speed."""

import pathlib
import sys
import tempfile

import node_programs
from jit_cost import RATE_HZ, parse_options, report_cpu, report_slowdown
from nodes import SOURCES, node

PROGRAMS = {name: getattr(node_programs, name) for name in ("server", "tsc")}
CPU_TARGET_US = 40
SLOWDOWN_TARGET = 0.01
# Baseline code takes the most reads for a frame. The TypeScript compiler's stacks are this deep.
DEPTHS = (40, 100)


def main():
    options = parse_options(__doc__, PROGRAMS)
    print(f"Node {node().name}, {RATE_HZ} Hz\n")
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as directory:
        top = pathlib.Path(directory)
        met = [report_cpu(PROGRAMS, CPU_TARGET_US, options, top)]
        for depth in DEPTHS:
            print(f"\nIn {depth} frames of baseline code, each of another function:\n")
            command = node().command("--always-sparkplug", SOURCES / "bench/deep.js", depth)
            met.append(report_slowdown(command, SLOWDOWN_TARGET, options, top))
    return 0 if all(met) else "missed a target"


if __name__ == "__main__":
    sys.exit(main())
