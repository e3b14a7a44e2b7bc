#!/usr/bin/python3 -B
"""Samples generated programs under each variant of each Node, and judges every stack."""

import argparse
import pathlib
import sys
import tempfile

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))

from nodes import NODE, node  # noqa: E402
from trial import MIN_RIGHT_SHARE_OF_ALL, VARIANTS, Trial, obstacle  # noqa: E402
from verdicts import add_trial_options, print_table  # noqa: E402


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="*", metavar="NODE_PREFIX", default=[NODE])
    add_trial_options(parser, VARIANTS, samples=12500)
    return parser.parse_args()


def run_trials(options, top):
    for number, each in enumerate(map(node, options.prefixes)):
        for name in options.only or VARIANTS:
            if not obstacle(each, VARIANTS[name]):
                directory = top / f"{number}-node{each.version}-{name.replace(' ', '-')}"
                directory.mkdir(parents=True, exist_ok=True)
                seed = f"{options.seed} {each.name} {name}"
                trial = Trial(each, seed, VARIANTS[name], options.samples, directory)
                yield f"{each.name}, {name}", trial


if __name__ == "__main__":
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="cairn-javascript-") as scratch:
        trials = run_trials(arguments, (arguments.keep or pathlib.Path(scratch)).resolve())
        sys.exit(print_table("Node", trials, MIN_RIGHT_SHARE_OF_ALL, arguments.examples))
