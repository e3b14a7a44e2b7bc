#!/usr/bin/python3 -B
"""Samples generated programs under each variant of each Python, and judges every stack."""

import argparse
import pathlib
import sys
import tempfile

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))

from interpreters import PYTHON, VARIANTS, interpreter  # noqa: E402
from trial import MIN_RIGHT_SHARE_OF_ALL, Trial  # noqa: E402
from verdicts import add_trial_options, print_table  # noqa: E402


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", metavar="PYTHON", default=[PYTHON])
    add_trial_options(parser, VARIANTS, samples=30000)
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


if __name__ == "__main__":
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="cairn-python-") as scratch:
        trials = run_trials(arguments, (arguments.keep or pathlib.Path(scratch)).resolve())
        sys.exit(print_table("Python", trials, MIN_RIGHT_SHARE_OF_ALL, arguments.examples))
