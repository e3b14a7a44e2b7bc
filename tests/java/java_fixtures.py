"""The programs that the tests share. Each is built once."""

import functools

import pytest

from jdks import SOURCES, jdk
from trial import Graph

# The fixtures of the end-to-end tests.
pytest_plugins = ["conftest"]


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Takes options for the JVM, and returns the command that runs Scenes.java."""
    built = jdk().build(tmp_path_factory.mktemp("scenes"), SOURCES / "Scenes.java")
    return lambda *options: [jdk().java, *built, *options, "fixture.Scenes"]


@pytest.fixture(scope="session")
def graphs(tmp_path_factory):
    @functools.cache
    def graph(has_generations):
        return Graph(jdk(), "tests", has_generations, tmp_path_factory.mktemp("graph"))

    return graph
