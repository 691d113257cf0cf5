import os
from contextlib import ExitStack

import pytest

from offpath.errors import OffpathError
from offpath_bench.lab import boot


@pytest.fixture(scope="session")
def lab():
    """Guests that all tests share. Without them a test is skipped, or in CI failed."""
    with ExitStack() as stack:
        try:
            guests = stack.enter_context(boot())
        except OffpathError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
        yield guests
