import os

import pytest

from guest import KERNELS, Guest
from harness import CAIRN, ROOT, build
from recording import GuestRecorder

# These start first. Started last, they would still be running with the other cores idle.
LONGEST_MODULES = ("test_record", "test_service")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that share a guest stay together. Guests run side by side, one to a core."""
    items.sort(key=lambda item: item.path.stem not in LONGEST_MODULES)
    for item in items:
        kernel = item.callspec.params.get("kernel", "") if hasattr(item, "callspec") else ""
        item.add_marker(pytest.mark.xdist_group(item.path.stem + kernel))


@pytest.fixture(scope="session", params=KERNELS)
def kernel(request):
    return request.param


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("programs")
    source = ROOT / "tests" / "vm" / "fixtures" / "load.c"
    return [
        build(directory / "load", str(source)),
        build(directory / "framed", str(source), "-fno-omit-frame-pointer"),
        # Two programs whose functions have the same addresses and different names.
        build(directory / "first", str(source), "-no-pie", "-Dwork=first_work"),
        build(directory / "second", str(source), "-no-pie", "-Dwork=second_work"),
    ]


@pytest.fixture(scope="module")
def boot_settings():
    return ""


@pytest.fixture(scope="module")
def guest(kernel, boot_settings, programs, tmp_path_factory):
    """One for each module and kernel, with cairn and the test programs on its PATH."""
    with Guest(kernel, tmp_path_factory.mktemp("guest"), settings=boot_settings) as guest:
        for program in [CAIRN, *programs]:
            guest.copy_in(program, f"/usr/local/bin/{os.path.basename(program)}")
        yield guest


@pytest.fixture
def record(guest):
    return GuestRecorder(guest)
