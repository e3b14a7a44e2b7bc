"""The quick part of the oracle, and proof that it notices a wrong stack."""

import dataclasses

import oracle
import pytest
from workloads import FRAME_POINTERS, QUICK, shapes


@pytest.fixture(scope="module")
def reports(request):
    """Starts the chosen workloads at once, so that every CPU has one."""
    items = [item for item in request.session.items if "reports" in item.fixturenames]
    chosen = [item.callspec.params["workload"] for item in items]
    return dict(zip((workload.name for workload in chosen), oracle.run_all(chosen)))


def explained(report, method, kinds):
    return "\n".join(map(oracle.explain, oracle.examples_of(report, method, kinds)[:5]))


@pytest.mark.parametrize("workload", QUICK, ids=lambda workload: workload.name)
def test_every_instruction(workload, reports):
    report = reports[workload.name].result()
    for method in workload.unwind:
        counts = oracle.counts_of(report, method)
        faults = sum(counts[fault] for fault in oracle.FAULTS)
        assert faults == 0, explained(report, method, oracle.FAULTS)

    counts = oracle.counts_of(report)
    assert counts["stacks"] > counts["instructions"] > 1000
    assert report["handlers"] > 0 or not workload.signal_interval or workload.arguments

    inexact = counts["covered"] - counts["covered_exact"] - counts["covered_switching"]
    assert inexact == 0 or workload.exceeds_copy, explained(report, "auto", ["incomplete_right"])
    assert counts["covered_switching"] <= 0.025 * counts["stacks"]

    if workload.is_whole:
        flaws = ["frame_pointer_missing", "incomplete_right", "incomplete_missing"]
        assert not any(counts[flaw] for flaw in flaws), explained(report, "auto", flaws)
        assert counts["frame_pointer_right"] > counts["instructions"] / 20

    if workload.relies_on:
        assert counts[f"{workload.relies_on}_steps"] > counts["instructions"] / 2
        assert counts["incomplete_right"] + counts["incomplete_missing"] < 0.1 * counts["stacks"]


@pytest.mark.parametrize(
    "rule, fault",
    [
        ("prologue", "exact_missing"),
        ("root", "exact_missing"),
        ("offset", "incomplete_invented"),
        ("signal", "exact_invented"),
    ],
)
def test_a_broken_rule_is_caught(rule, fault):
    workload = shapes("", f"gcc -O2 -fPIE -pie {FRAME_POINTERS}")
    broken = dataclasses.replace(workload, environment={"BROKEN_RULE": rule})
    assert oracle.counts_of(oracle.run(broken, "oracle-broken"))[fault] > 0


def test_the_same_program_passes_with_no_rule_broken():
    workload = shapes("", f"gcc -O2 -fPIE -pie {FRAME_POINTERS}")
    counts = oracle.counts_of(oracle.run(workload, "oracle-broken"))
    assert not any(counts[fault] for fault in oracle.FAULTS)
    assert counts["exact_right"] > 0.95 * counts["stacks"]


@pytest.mark.parametrize("part, tasks", [("threads", 4), ("children", 3)])
def test_new_tasks_are_followed(part, tasks):
    workload = next(workload for workload in QUICK if workload.arguments == [part])
    assert oracle.run(workload)["tasks"] == tasks
