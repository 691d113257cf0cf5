import os

import pytest

from offpath_bench.lab import boot


@pytest.fixture(scope="session")
def lab():
    """Guests that all tests share. Without them the test is skipped, or in CI failed."""
    from offpath.errors import OffpathError

    try:
        running = boot()
        guests = running.__enter__()
    except OffpathError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    yield guests
    running.__exit__(None, None, None)
