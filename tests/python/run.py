#!/usr/bin/python3 -B
"""Samples generated programs under each variant of each Python, and judges every stack."""

import argparse
import pathlib
import sys
import tempfile

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))

from interpreters import PYTHON, VARIANTS, interpreter  # noqa: E402
from trial import MIN_RIGHT_SHARE_OF_ALL, Trial  # noqa: E402


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", metavar="PYTHON", default=[PYTHON])
    parser.add_argument("--samples", type=int, default=30000, help="for each variant")
    parser.add_argument("--only", action="append", choices=VARIANTS, help="may be repeated")
    parser.add_argument("--seed", type=int, default=1, help="of the programs")
    parser.add_argument("--examples", type=int, default=3, help="wrong stacks to show for each")
    parser.add_argument("--keep", type=pathlib.Path, help="leave programs and profiles here")
    return parser.parse_args()


def run_trials(options, top):
    for python in map(interpreter, options.pythons):
        for variant in options.only or VARIANTS:
            directory = top / f"{python.name}-{variant}"
            directory.mkdir(parents=True, exist_ok=True)
            if command := python.command(variant, directory):
                seed = f"{options.seed} {python.name} {variant}"
                trial = Trial(python, variant, command, seed, options.samples, directory)
                yield f"{python.name}, {variant}", trial


def print_row(name, right, marked, wrong):
    # Rounded down, so that 100% means all.
    share = right * 100_000 // max(1, right + marked + wrong) / 1000
    print(f"| {name} | {right:,} | {marked:,} | {wrong:,} | {share:.3f}% |", flush=True)


def main(options, top):
    print("| Python | Right | Marked | Wrong | Share right |\n|---|--:|--:|--:|--:|")
    rows, details, failures = [], [], []
    for name, trial in run_trials(options, top):
        rows.append((trial.tally.right, trial.tally.marked, trial.tally.wrong_count))
        print_row(name, *rows[-1])
        details += [f"{name}: {line}" for line in trial.details(options.examples)]
        failures += [f"FAILED {name}: {line}" for line in trial.failures()]
    if not rows:
        return "no Python has such a variant"
    totals = [*map(sum, zip(*rows))]
    print_row("All", *totals)
    if totals[0] < MIN_RIGHT_SHARE_OF_ALL * sum(totals):
        failures.append(f"FAILED: of all, under {MIN_RIGHT_SHARE_OF_ALL:.1%} are right")
    print("", *details, sep="\n", flush=True)
    return "\n".join(failures) or 0


if __name__ == "__main__":
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="cairn-python-") as scratch:
        sys.exit(main(arguments, (arguments.keep or pathlib.Path(scratch)).resolve()))
