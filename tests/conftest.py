"""Fixtures and markers for every test. docs/testing.md shows how to use them."""

import functools
import os

import pytest

from harness import WIDE, programs
from harness.maze import Maze
from harness.privilege import why_no_bpf
from harness.product import Lbrstack
from harness.vm import Vm, why_no_vm

OBSTACLES = {"bpf": functools.cache(why_no_bpf), "vm": functools.cache(why_no_vm)}

# No test may reach the debuginfod servers of the user who runs it.
os.environ.pop("DEBUGINFOD_URLS", None)


@pytest.fixture
def lbrstack(tmp_path):
    """Runs the product in tmp_path."""
    product = Lbrstack(tmp_path)
    yield product
    product.stop_all()


@pytest.fixture(scope="session")
def compile_program():
    """compile_program("spin.c", "-fomit-frame-pointer") is the path of the built program."""
    return programs.compile_program


@pytest.fixture(scope="session")
def maze():
    """maze("bare", seed=1) is a built Maze."""
    return Maze


@pytest.fixture(scope="session")
def new_vm(tmp_path_factory):
    """new_vm() is a Vm with a folder of its own, for a fixture whose one boot serves many tests."""
    return lambda: Vm(tmp_path_factory.mktemp("vm"))


@pytest.fixture
def vm(new_vm):
    return new_vm()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for marker, is_wanted in (("wide", WIDE), ("runtimes", config.option.markexpr == "runtimes")):
        if not is_wanted:
            config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(marker)])
            items[:] = [item for item in items if not item.get_closest_marker(marker)]
    for item in items:
        if "new_vm" in item.fixturenames:
            item.add_marker("vm")
    # Workers take whole files in this order. Starting with the slow ones lets them end together.
    booting = {item.path for item in items if item.get_closest_marker("vm")}
    items.sort(key=lambda item: item.path not in booting)


def pytest_runtest_setup(item):
    for marker, find_obstacle in OBSTACLES.items():
        if item.get_closest_marker(marker) and find_obstacle():
            pytest.skip(find_obstacle())


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    is_essential = any(item.get_closest_marker(marker) for marker in OBSTACLES)
    if report.skipped and is_essential and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI must not skip this test: {report.longrepr}"
