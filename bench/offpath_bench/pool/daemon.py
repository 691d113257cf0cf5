"""`python -m offpath_bench.pool.daemon keeper|controller FOLDER`, as `offpath pool up` runs it."""

import signal
import sys
from contextlib import suppress
from pathlib import Path

from offpath.errors import OffpathError
from offpath.tables import Table
from offpath_bench.fleet import open_fleet
from offpath_bench.pool.controller import control
from offpath_bench.pool.home import Home
from offpath_bench.pool.keeper import Keeper
from offpath_bench.pool.members import Members
from offpath_bench.testbed import parse_testbed


def _keep(home: Home) -> None:
    charter = home.charter
    with open_fleet(parse_testbed("pool", Table(charter.testbed, "pool.json"))) as fleet:
        keeper = Keeper(home.etcd, Members(fleet, charter.terms))
        try:
            keeper.start()
            keeper.keep()
        finally:
            keeper.stop()


def main(role: str, folder: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    home = Home(Path(folder))
    try:
        with suppress(KeyboardInterrupt):
            _keep(home) if role == "keeper" else control(home.etcd)
    except OffpathError as error:
        sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    main(*sys.argv[1:])
