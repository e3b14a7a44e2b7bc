"""query.py STORE [WORD]...: times queries over the history of 64 CPUs that make_day.c wrote.

The words choose among their titles.

Each range ends now, as a user's would, or in the middle of a block, so no rollup fits it exactly.
"""

import pathlib
import statistics
import sys

from harness import CAIRN, run

SAMPLES_A_SECOND = 64 * 19
MAX_MIB = 256
RUNS = 3
DAY = 86400


def cost(store, since, until, *options):
    """Seconds on the clock and of CPU time, and peak MiB."""
    query = [CAIRN, "query", "--store", store, "--since", f"@{since}", "--until", f"@{until}"]
    with open("/dev/null", "w") as null:
        log = run("/usr/bin/time", "-f", "%e %U %S %M", *query, *options, stdout=null).stderr
    assert "--unit" in options or f": {(until - since) * SAMPLES_A_SECOND} samples" in log, log
    elapsed, user, system, kib = map(float, log.splitlines()[-1].split())
    return elapsed, user + system, kib / 1024


def queries(first, last):
    """Yields the title, the target in seconds or None, the range and the options of each."""
    middle = (first + last) // 2 + 157
    ranges = [("five minutes", 0.2, None, middle, middle + 300)]
    ranges.append(("the last five minutes", 0.2, None, last - 300, last))
    ranges.append(("a day", 3, 0.2, max(first, last - DAY - 7), last - 7))
    if last - first >= 7 * DAY:
        ranges.append(("a week", 10, 0.5, first + 157, last))
    for name, target, timeline_target, *times in ranges:
        for form in ["text", "json", "folded", "svg", "html", "pprof"]:
            yield f"{name}, {form}", target, *times, "--format", form
        if not timeline_target:
            continue
        yield f"{name}, --timeline", timeline_target, *times, "--timeline"
        yield f"{name}, --focus", target, *times, "--format", "text", "--focus", "Flush"
        yield f"{name}, --timeline --focus", None, *times, "--timeline", "--focus", "Flush"
        for unit in ["service12", "service19"] if name == "a day" else []:
            yield f"{name}, --unit {unit}", 1, *times, "--unit", unit, "--format", "text"


def main():
    store, wanted = pathlib.Path(sys.argv[1]), sys.argv[2:]
    met = True
    for title, target, *query in queries(*map(int, (store / "seconds").read_text().split())):
        if not all(word in title for word in wanted):
            continue
        runs = [cost(store, *query) for _ in range(RUNS if target else 1)]
        seconds, cpu, mib = map(statistics.median, zip(*runs))
        is_met = seconds <= (target or seconds) and mib <= MAX_MIB
        print(
            f"| {title} | {target or '-'} s, {MAX_MIB} MiB |"
            f" {seconds:.2f} s ({cpu:.2f} of CPU), {mib:.0f} MiB |{'' if is_met else ' MISSED'}",
            flush=True,
        )
        met &= is_met
    return not met


if __name__ == "__main__":
    sys.exit(main())
