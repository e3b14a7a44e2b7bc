"""The add-on of scenes.js, which is built once."""

import pytest

from harness import IS_ARM, build
from node_app import SCENES, TIERS
from nodes import SOURCES, node

# The fixtures of the end-to-end tests.
pytest_plugins = ["conftest"]


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Takes a tier and options for Node, and returns the command that runs scenes.js."""
    addon = tmp_path_factory.mktemp("addon") / "addon.node"
    # With this model, the add-on reaches its threads' variables without calling the loader.
    flags = ["-shared", "-fPIC", "-ftls-model=initial-exec"]
    # On AArch64, GCC saves the caller's frame pointer only as part of a frame record.
    flags.append("-fno-omit-frame-pointer" if IS_ARM else "-fomit-frame-pointer")
    build(addon, SOURCES / "addon.c", *flags)

    def command(tier="turbofan", *options):
        if tier == "maglev" and not node().has_maglev:
            pytest.skip("this Node was built without Maglev")
        return node().command("--allow-natives-syntax", *TIERS[tier], *options, SCENES, addon, tier)

    return command
