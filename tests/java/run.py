#!/usr/bin/python3 -B
"""Samples generated programs under each variant of each JDK, and judges every stack."""

import argparse
import pathlib
import sys
import tempfile

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))

from jdks import JDK, jdk  # noqa: E402
from trial import MIN_RIGHT_SHARE_OF_ALL, VARIANTS, Graph, Trial  # noqa: E402
from verdicts import add_trial_options, print_table  # noqa: E402


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("homes", nargs="*", metavar="JDK_HOME", default=[JDK])
    add_trial_options(parser, VARIANTS, samples=30000)
    return parser.parse_args()


def run_trials(options, top):
    for number, each in enumerate(map(jdk, options.homes)):
        for name in options.only or VARIANTS:
            variant = VARIANTS[name]
            if each.version >= variant.since:
                directory = top / f"{number}-jdk{each.version}-{name}"
                directory.mkdir(parents=True, exist_ok=True)
                seed = f"{options.seed} {each.name} {name}"
                graph = Graph(each, seed, variant.has_generations, directory)
                trial = Trial(graph, variant, options.samples, directory, races=True)
                yield f"{each.name}, {name}", trial


if __name__ == "__main__":
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="cairn-java-") as scratch:
        trials = run_trials(arguments, (arguments.keep or pathlib.Path(scratch)).resolve())
        sys.exit(print_table("JDK", trials, MIN_RIGHT_SHARE_OF_ALL, arguments.examples))
