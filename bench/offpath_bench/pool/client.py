"""What `offpath pool` does, apart from its flags and its printing."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from offpath.errors import InputError, OffpathError
from offpath.tables import Table
from offpath_bench.agent import Message
from offpath_bench.pool.etcd import EtcdError
from offpath_bench.pool.home import CONTROLLERS, Charter, Home
from offpath_bench.pool.members import chosen_nodes
from offpath_bench.pool.records import CONTROL, LEADER, Application, Quotas, View, Wish
from offpath_bench.testbed import parse_testbed

_T = TypeVar("_T")
#: Logging in to the nodes, or compiling many patterns on each, may take minutes.
_PATIENCE_S = 600
_ETCD_STARTS_IN_S = 60
_AGAIN = 'Run "offpath pool up" again.'


class Pool:
    """Every call may raise `OffpathError`."""

    def __init__(self, home: Home) -> None:
        self.home, self.etcd = home, home.etcd

    @staticmethod
    def found(home: Home, charter: Charter) -> "Pool":
        home.found(charter)
        pool = Pool(home)
        try:
            pool.revive()
        except BaseException:
            pool.dissolve()
            raise
        return pool

    def revive(self) -> None:
        """Starts what is not running, and waits for the nodes of a new keeper."""
        home, charter = self.home, self.home.charter
        deadline = time.monotonic() + (0 if charter.etcd else _ETCD_STARTS_IN_S)
        if not charter.etcd:
            home.start("etcd")
        while True:
            try:
                self.etcd.write(
                    {f"{CONTROL}quotas": Quotas(cores=charter.quotas).model_dump_json()}
                )
                break
            except EtcdError:
                if not charter.etcd and not home.pid_of("etcd"):
                    raise OffpathError(f"etcd has ended: {home.last_words_of('etcd')}") from None
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        awaited = 0 if home.pid_of("keeper") else len(self.node_names)
        if awaited:
            self.etcd.write({f"{CONTROL}nodes/": None})
        for name in ("keeper", *CONTROLLERS):
            home.start(name)
        self._await(
            "the nodes", lambda view: len(view.members) >= awaited and self.etcd.get(LEADER)
        )

    @property
    def node_names(self) -> list[str]:
        """Of all that it was started with, lost or not."""
        charter = self.home.charter
        testbed = parse_testbed("pool", Table(charter.testbed, "pool.json"))
        return [node.name for node in chosen_nodes(testbed, charter.terms.nodes)]

    def dissolve(self) -> None:
        for name in (*CONTROLLERS, "keeper"):
            self.home.stop(name)
        with suppress(EtcdError):
            self.etcd.write({"": None})
        self.home.clear()

    def _await(
        self, what: str, find: Callable[[View], _T | None], for_s: float = _PATIENCE_S
    ) -> _T:
        began = time.monotonic()
        while not (found := find(View.of(self.etcd))):
            waited = time.monotonic() - began
            if not self.home.pid_of("keeper"):
                raise OffpathError(
                    f"the pool's keeper has ended: {self.home.last_words_of('keeper')}"
                )
            if waited > for_s:
                raise OffpathError(f"gave up waiting for {what}")
            time.sleep(min(max(waited / 20, 0.004), 0.2))
        return found

    def view(self) -> View:
        try:
            return View.of(self.etcd)
        except EtcdError as error:
            raise OffpathError(f"{error}. Traffic flows on without it. {_AGAIN}") from None

    def application(self, name: str) -> Application:
        apps = self.view().applications
        if name not in apps:
            raise InputError(
                f'there is no application "{name}". The pool has: {", ".join(apps) or "none"}'
            )
        return apps[name]

    def status_of(self, app: Application) -> Message:
        entry = self.etcd.get(f"status/{app.id}")
        return dict(json.loads(entry.value)) if entry else {}

    def _await_answer(self, name: str, app: Application, request: int) -> Message:
        def settled(view: View) -> Message | None:
            placed = view.placed(app)
            if app.gateway not in view.members:
                raise OffpathError(f"{name}'s gateway, {app.gateway}, has been lost")
            if not placed or placed.request < request:
                self._require_controller()
                return None
            status = self.status_of(app)
            if placed.refusal and not (status.get("has_ended") and request == status["request"]):
                raise InputError(f"{name} is refused: {placed.refusal}")
            is_done = status.get("is_settled") or status.get("has_ended")
            return status if is_done and status["request"] >= request else None

        return self._await(f"{name}'s replicas", settled)

    def _require_controller(self) -> None:
        if not any(map(self.home.pid_of, CONTROLLERS)):
            raise OffpathError(f"the pool has no controller. {_AGAIN}")

    def submit(self, name: str, app: Application, settings: Mapping[str, str]) -> Message:
        """Returns its status once it runs. If it cannot start, nothing of it is left."""
        key = f"{CONTROL}apps/{name}"
        values = {key: app.model_dump_json(), f"settings/{app.id}": json.dumps(settings)}
        if not (request := self.etcd.write(values, {key: 0})):
            raise InputError(
                f'the name "{name}" is taken. Give another --name, '
                f'or run "offpath pool down {name}".'
            )
        try:
            status = self._await_answer(name, app, request)
            if status.get("failure") and not status.get("received"):
                raise InputError(f"{name} cannot start: {status['failure']}")
        except BaseException:
            with suppress(EtcdError):
                self._forget(name, app)
            raise
        return status

    def _change(self, name: str, app: Application) -> int:
        view, key = self.view(), f"{CONTROL}apps/{name}"
        found = view.applications.get(name)
        is_there = found and found.id == app.id and app.is_stopping >= found.is_stopping
        unchanged = {key: view.revision_of(name)} if is_there else None
        if not unchanged or not (
            request := self.etcd.write({key: app.model_dump_json()}, if_modified=unchanged)
        ):
            raise InputError(f"another command has changed or removed {name}")
        return request

    def scale(self, name: str, wish: Wish) -> Message:
        """Returns once the new replicas work."""
        self._require_controller()
        app = self.application(name).model_copy(update={"wish": wish})
        return self._await_answer(name, app, self._change(name, app))

    def await_end(self, name: str) -> Message:
        """Its last status. It waits for as long as its gateway lives."""
        app = self.application(name)
        self._await(
            name,
            lambda view: view.has_ended(app) or app.gateway not in view.members,
            float("inf"),
        )
        status = self.status_of(app)
        return status if status.get("has_ended") else status | {"failure": "its gateway was lost"}

    def remove(self, name: str) -> Message:
        """The packets that are inside still go out. Returns its last status."""
        app = self.application(name)
        placed = self.view().placed(app)
        if placed and placed.gateway and self.home.pid_of("keeper"):
            self._change(name, app.model_copy(update={"is_stopping": True}))
            self.await_end(name)
        status = self.status_of(app)
        self._forget(name, app)
        return status

    def _forget(self, name: str, app: Application) -> None:
        keys = [f"{CONTROL}{each}" for each in (f"apps/{name}", f"profiles/{app.id}/")]
        keys += [f"{each}/{app.id}" for each in ("settings", "status")]
        keys += [f"{CONTROL}{each}/{app.id}" for each in ("placements", "unreachable", "ended")]
        self.etcd.write(dict.fromkeys(keys))
