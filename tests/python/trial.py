"""Samples one generated program under one interpreter."""

import json
import math
import pathlib

from call_tree import functions_below
from driving import driven, recording
from generator import BATCH_SECONDS, FILE, Program
from harness import Recorder, run
from interpreters import build_bridge
from judge import Judge
from verdicts import Tally, allowed_rate

# The promise is for all versions together. In 3.11 and 3.12, the frames of these very short calls
# are torn in about one sample of 1,000, so one trial has a lower limit that chance cannot reach.
MIN_RIGHT_SHARE_OF_ALL = 0.999
MIN_RIGHT_SHARE = 0.995

# Prints the first line of each function that has instructions without a line. 3.9 has none.
FIND_LINELESS = """
import sys
def find(code):
    if any(line is None for _, _, line in getattr(code, "co_lines", list)()):
        yield code.co_firstlineno
    for inner in code.co_consts:
        if hasattr(inner, "co_code"):
            yield from find(inner)
print(list(find(compile(sys.stdin.read(), "", "exec"))))
"""


def note_lineless_code(program, python):
    firsts = json.loads(run(python.path, "-c", FIND_LINELESS, input=program.text).stdout)
    for function in functions_below(program.roots):
        function.has_lineless_code = function.file == FILE and min(function.lines) in firsts


def sample(command, samples, directory):
    rate = allowed_rate()
    with driven(*command) as target:
        pids = [target.pid]
        try:
            with recording(Recorder(directory), "-F", rate, "--lines", "-p", target.pid) as session:
                for _ in range(math.ceil(samples / rate / BATCH_SECONDS)):
                    pids += target.tell("work")
                    # On a busy machine the ring would otherwise fill, and stacks be cut for that.
                    session.catch_up()
        finally:
            for pid in pids:
                pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return session.profile


class Trial:
    """`command` runs the variant. The program and its profile are left in the directory."""

    def __init__(self, python, variant, command, seed, samples, directory):
        program = Program(seed)
        note_lineless_code(program, python)
        (directory / FILE).write_text(program.text)
        # Neither `site` nor the warning about fork and threads may run Python code of their own.
        arguments = ["-S", "-W", "ignore", directory / FILE, build_bridge(directory)]
        self.profile = sample([*command, *arguments], samples, directory)
        self.judge = Judge(program.roots, python, self.profile, has_jit=variant == "jit")
        self.tally = Tally(self.judge, self.profile.stacks)

    def failures(self):
        return self.tally.failures(MIN_RIGHT_SHARE)
