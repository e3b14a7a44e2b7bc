"""Profiles javac and a web server: how many stacks are whole, and each method's share beside JFR's.

JFR samples a thread only while it runs Java code. So of cairn's samples, those are compared whose
innermost user frame is a Java method or a stub. Both tools watch the same run.
"""

import argparse
import pathlib
import re
import sys
import tempfile

import java_programs
from driving import recording
from harness import Recorder, run
from jdks import jdk
from jit_shares import functions_in, of_language_threads, report_all_shares, report_whole

PROGRAMS = {name: getattr(java_programs, name) for name in ("javac", "server")}
MAX_FRAMES = 2048
# Some versions of `jfr print` leave these out.
HIDDEN = re.compile(r"\$\$Lambda|^java\.lang\.invoke\.|^java\.lang\.Thread\.runWith$")
JFR_SETTINGS = """<?xml version="1.0" encoding="UTF-8"?>
<configuration version="2.0">
  <event name="jdk.ExecutionSample">
    <setting name="enabled">true</setting>
    <setting name="period">3 ms</setting>
  </event>
</configuration>
"""


def runs_java(stack):
    last = next((name for name in reversed(stack.calls) if not name.startswith("[stub: ")), "")
    return last.endswith("_[j]") and not stack.is_marked


def jfr_stacks(path):
    """Pairs of the methods from the root, and a count."""
    options = ["--events", "jdk.ExecutionSample", "--stack-depth", MAX_FRAMES]
    for event in run(jdk().tool("jfr"), "print", *options, path).stdout.split("stackTrace = [")[1:]:
        yield re.findall(r"^ +([^\s(]+)\(", event.partition("\n  ]")[0], re.MULTILINE)[::-1], 1


def without_hidden(stacks):
    for methods, count in stacks:
        yield [name for name in methods if not HIDDEN.search(name)], count


def compare(name, options, directory):
    """Returns whether enough stacks are whole. A difference from JFR is for a person to explain."""

    def jcmd(*words):
        run(jdk().tool("jcmd"), pid, *words)

    def sampled():
        with recording(Recorder(directory), "--threads", "-p", pid) as session:
            work(options.seconds)
        return of_language_threads(session.profile)

    (directory / "samples.jfc").write_text(JFR_SETTINGS)
    with PROGRAMS[name](directory) as (pid, work):
        # From the start, while classes are being loaded and code is being replaced.
        print(f"\n## {name} on JDK {jdk().name}\n")
        is_whole = report_whole(sampled())
        jcmd("JFR.configure", f"stackdepth={MAX_FRAMES}")
        jcmd("JFR.start", "name=shares", f"settings={directory}/samples.jfc")
        stacks = sampled()
        jcmd("JFR.stop", "name=shares", f"filename={directory}/samples.jfr")
    ours = ((functions_in(stack), stack.count) for stack in stacks if runs_java(stack))
    theirs = jfr_stacks(directory / "samples.jfr")
    report_all_shares(without_hidden(ours), without_hidden(theirs), "JFR")
    return is_whole


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PROGRAMS, help="may be repeated")
    parser.add_argument("--seconds", type=float, default=30, help="for each of two runs")
    options = parser.parse_args()
    results = []
    for name in options.only or PROGRAMS:
        with tempfile.TemporaryDirectory(prefix="cairn-bench-") as directory:
            results.append(compare(name, options, pathlib.Path(directory)))
    return 0 if all(results) else "too few stacks are whole"


if __name__ == "__main__":
    sys.exit(main())
