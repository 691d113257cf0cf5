import os
from contextlib import ExitStack

import pytest

from offpath.errors import OffpathError
from offpath_bench.lab import boot

#: The longest files start first, so that the workers end together. Those that keep both cores busy
#: with compilers lead, and are done when most of the measuring starts.
FIRST = ("deploy", "packaging", "validation", "micro", "faults", "emulated_card", "explore")
FIRST += ("pool_applications", "pool_control")


def pytest_configure(config):
    # xdist would start with the files that have the most tests, which are the quick ones.
    config.option.loadscopereorder = False


def pytest_collection_modifyitems(items):
    places = {f"test_{name}.py": place for place, name in enumerate(FIRST)}
    items.sort(key=lambda item: places.get(item.path.name, len(FIRST)))


@pytest.fixture(scope="session")
def lab():
    """Guests that all tests share. Without them a test is skipped, or in CI failed."""
    with ExitStack() as stack:
        try:
            guests = stack.enter_context(boot())
        except OffpathError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
        yield guests
