"""Holds the nodes' launchers, and stands for each node in etcd: it keeps its membership, has it
profile new applications, passes on placements, and publishes its gateways' figures.

While etcd is away it changes nothing, and the nodes go on.
"""

import json
import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from offpath_bench.agent import Message, Refusal
from offpath_bench.launcher import NodeError
from offpath_bench.pool.etcd import Etcd, EtcdError
from offpath_bench.pool.members import Members, Running, addresses_of, measure_profile
from offpath_bench.pool.records import CONTROL, LEASE_S, Application, Placed, Unreachable, View
from offpath_bench.testbed import Node

_log = logging.getLogger(__name__)
_LOOK_EVERY_S = 0.25
_LOOK_WHILE_UNSETTLED_S = 0.005
_UNSETTLED_FOR_S = 2
#: A report holds up its gateway, for about 2 ms with the usual room for state.
_FIGURES_EVERY_S = 1
_RESTART_AFTER_S = 5
_UNREACHABLE_AFTER_NS = 2 * 10**9
_UNREACHABLE_FOR_S = 30


@dataclass
class _Gateway:
    core: int
    port: int
    replicas: list[list[Message]]
    changed_at: float
    request: int = 0
    figures_at: float = 0
    is_published: bool = False
    status: Message | None = None
    #: It has been stopped, and etcd has yet to be told.
    has_ended: bool = False
    #: When it last was seen failing to reach a node, by that one's name and first port.
    failures: dict[tuple[str, int], float] = field(default_factory=dict)

    def unreachable(self, view: View) -> Unreachable:
        failing = {
            (each["address"], each["port"])
            for stage in (self.status or {}).get("stages", ())
            for each in stage["replicas"]
            if each["failing_for_ns"] > _UNREACHABLE_AFTER_NS
        }
        for name, member in view.members.items() if failing else ():
            if any((member.address, port) in failing for port in member.ports):
                self.failures[name, member.ports[0]] = time.monotonic()
        since = time.monotonic() - _UNREACHABLE_FOR_S
        self.failures = {key: at for key, at in self.failures.items() if at > since}
        return Unreachable(nodes=dict(self.failures.keys()))


class _Steward(threading.Thread):
    """One node's."""

    def __init__(self, keeper: "Keeper", node: Node) -> None:
        super().__init__(daemon=True)
        self._keeper, self._etcd, self._node = keeper, keeper.etcd, node
        self.running: Running | None = None
        self.first_failure: NodeError | None = None
        self.news = threading.Event()
        self._gateways: dict[str, _Gateway] = {}
        self._profiled: set[str] = set()

    def run(self) -> None:
        while True:
            try:
                self.running = self._keeper.members.start(self._node)
                self._serve(self.running)
            except NodeError as error:
                _log.warning("%s", error)
                self.first_failure = self.first_failure or error
            if running := self.running:
                self.running = None
                running.stop()
            self._gateways.clear()
            time.sleep(_RESTART_AFTER_S)

    def _serve(self, own: Running) -> None:
        while True:
            self.news.clear()
            own.call("waiting", "ping")
            with suppress(EtcdError):
                self._follow(own, self._keeper.view)
            is_awaited = any(
                not (its.status or {}).get("is_settled")
                and time.monotonic() < its.changed_at + _UNSETTLED_FOR_S
                for its in self._gateways.values()
            )
            self.news.wait(_LOOK_WHILE_UNSETTLED_S if is_awaited else _LOOK_EVERY_S)

    def _follow(self, own: Running, view: View) -> None:
        apps = {n: app for n, app in view.applications.items() if not view.has_ended(app)}
        for gone in self._gateways.keys() - {app.id for app in apps.values()}:
            self._stop(own, self._gateways.pop(gone))
        for name, app in apps.items():
            placed = view.placed(app)
            if app.gateway == self._node.name and placed and placed.gateway:
                self._tend(own, view, name, placed)
        for name, app in apps.items():
            gateway = self._keeper.stewards[app.gateway].running
            if gateway and app.id not in self._profiled and not view.profile(app, self._node.name):
                self._profile(own, gateway, app, view.while_there(name))

    def _recipe(self, app: Application) -> Message:
        entry = self._etcd.get(f"settings/{app.id}")
        return {"pipeline": app.pipeline, "settings": json.loads(entry.value) if entry else {}}

    def _profile(
        self, own: Running, gateway: Running, app: Application, there: dict[str, int]
    ) -> None:
        try:
            profile = measure_profile(gateway, own, self._recipe(app), app.input)
        except NodeError as error:
            if error.node == self._node:
                raise
            return
        key = f"{CONTROL}profiles/{app.id}/{self._node.name}"
        self._etcd.write({key: profile.model_dump_json()}, there)
        self._profiled.add(app.id)

    @staticmethod
    def _stop(own: Running, its: _Gateway) -> None:
        if not its.has_ended:
            its.has_ended = True
            with suppress(Refusal):
                its.status = own.call(
                    "stopping", "stop", core=its.core, with_figures=True, in_full=True
                )

    def _tend(self, own: Running, view: View, name: str, placed: Placed) -> None:
        app, replicas = view.applications[name], addresses_of(placed.replicas, view.members)
        core = placed.cores[0][1]
        its = self._gateways.setdefault(app.id, _Gateway(core, -1, replicas, time.monotonic()))
        before = its.request, its.status
        try:
            if its.port < 0 and not its.has_ended:
                traffic = {"input": app.input, "output": app.output, "replicas": replicas}
                its.port = own.call("starting", "run", core=core, **traffic, **self._recipe(app))[
                    "port"
                ]
            if replicas != its.replicas and not its.has_ended:
                own.call("rescaling", "place", core=core, replicas=replicas)
                its.replicas, its.changed_at = replicas, time.monotonic()
            if not its.has_ended:
                self._ask_status(own, its)
        except Refusal as refusal:
            self._stop(own, its)
            its.status = (its.status or {}) | {"failure": refusal.problem}
        status = its.status or {}
        if app.is_stopping or status.get("has_ended"):
            self._stop(own, its)
        its.request = placed.request
        if its.has_ended or before != (its.request, its.status) or not its.is_published:
            its.is_published = False
            more = {"request": its.request, "port": its.port, "has_ended": its.has_ended}
            values = {f"status/{app.id}": json.dumps((its.status or {}) | more)}
            ended = {f"{CONTROL}ended/{app.id}": ""} if its.has_ended else {}
            self._etcd.write(values | ended, view.while_there(name))
            its.is_published = True
        if (unreachable := its.unreachable(view)) != view.unreachable(app):
            key = f"{CONTROL}unreachable/{app.id}"
            self._etcd.write({key: unreachable.model_dump_json()}, view.while_there(name))

    @staticmethod
    def _ask_status(own: Running, its: _Gateway) -> None:
        is_due = time.monotonic() > its.figures_at + _FIGURES_EVERY_S
        said = own.call("reporting", "status", core=its.core, with_figures=is_due)
        its.status = (its.status or {}) | said
        if is_due:
            its.figures_at = time.monotonic()


class Keeper:
    def __init__(self, etcd: Etcd, members: Members) -> None:
        self.etcd, self.members = etcd, members
        self.view = View.of(etcd)
        self.stewards = {node.name: _Steward(self, node) for node in members.nodes}
        self._leases: dict[str, tuple[Running, str]] = {}

    def start(self) -> None:
        """Raises `NodeError` unless all nodes start."""
        for steward in self.stewards.values():
            steward.start()
        for steward in self.stewards.values():
            while not steward.running:
                if steward.first_failure:
                    raise steward.first_failure
                time.sleep(0.01)

    def _keep_memberships(self) -> None:
        for name, steward in self.stewards.items():
            key, running = f"{CONTROL}nodes/{name}", steward.running
            holder, lease = self._leases.get(name, (None, ""))
            if not running or running.is_silent_for(LEASE_S):
                if holder:
                    self.etcd.write({key: None})
                    del self._leases[name]
            elif holder is not running or not self.etcd.renew(lease):
                lease = self.etcd.grant(LEASE_S)
                self.etcd.write({key: running.member.model_dump_json()}, lease=lease)
                self._leases[name] = running, lease

    def keep(self) -> None:
        """For ever."""
        renewed_at = 0.0
        while True:
            try:
                if time.monotonic() > renewed_at + _LOOK_EVERY_S:
                    renewed_at = time.monotonic()
                    self._keep_memberships()
                before, self.view = self.view, View.of(self.etcd)
                for steward in self.stewards.values():
                    if before.snapshot.entries != self.view.snapshot.entries:
                        steward.news.set()
                self.etcd.await_change(CONTROL, self.view.snapshot.revision, _LOOK_EVERY_S)
            except EtcdError:
                time.sleep(_LOOK_EVERY_S)

    def stop(self) -> None:
        for running in filter(None, (each.running for each in self.stewards.values())):
            running.agent.stop()
