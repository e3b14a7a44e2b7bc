"""Keeps a test's flood of mappings away from a cairn that a test in another suite has stopped.

Suites run side by side. Each cairn gets the records of the whole machine's mappings, in a ring that
a stopped one cannot empty.
"""

import contextlib
import fcntl
import functools
import os
import tempfile

held = [fcntl.LOCK_UN]


@functools.cache
def lock_file():
    return open(f"{tempfile.gettempdir()}/cairn-test-floods-{os.geteuid()}", "a")


@contextlib.contextmanager
def holding(kind):
    """A test may flood its own stopped cairn, so these nest."""
    fcntl.flock(lock_file(), kind)
    held.append(kind)
    try:
        yield
    finally:
        held.pop()
        fcntl.flock(lock_file(), held[-1])


def flooding():
    return holding(fcntl.LOCK_EX)


def safe_from_floods():
    return holding(fcntl.LOCK_SH)
