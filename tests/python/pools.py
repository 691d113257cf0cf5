"""A real pool of three nodes on this machine, with its own etcd."""

import json
from contextlib import contextmanager

from command import eventually, offpath
from offpath_bench.pool import status
from offpath_bench.pool.client import Pool
from offpath_bench.pool.home import Home


class OwnPool:
    def __init__(self, folder):
        self.home = Home(folder)

    def __call__(self, words, *more, **options):
        return offpath("pool", *words.split(), *more, "--pool", self.home.folder, **options)

    def status(self):
        return status.of_pool(Pool(self.home))

    def application(self, name):
        return next(each for each in self.status()["applications"] if each["name"] == name)

    def await_more(self, name, packets):
        end = self.application(name)["received"] + packets
        assert eventually(lambda: self.application(name)["received"] >= end)

    def finish(self, name):
        """Its last status, once its input has ended."""
        assert eventually(lambda: self.application(name)["state"] in ("ended", "failed"))
        shown = json.loads(self("status --format json").stdout)["applications"]
        self("down", name)
        return next(each for each in shown if each["name"] == name)

    def run(self, words, *more):
        self(f"submit {words}", *more, "--name", "once")
        return self.finish("once")


@contextmanager
def pool_in(folder, *flags):
    pool = OwnPool(folder)
    # However slow the machine is, no replica is given up for its silence.
    pool("up --cores 2 --patience 1min", *flags)
    try:
        yield pool
    finally:
        pool("down")
    assert not any(folder.iterdir())
