"""Decides where applications run. Of several controllers one leads, and only its writes count."""

import os
import time
from collections import Counter
from dataclasses import replace

from offpath import units
from offpath.errors import InputError
from offpath_bench.pool.etcd import Etcd, EtcdError
from offpath_bench.pool.members import demand_of
from offpath_bench.pool.records import CONTROL, LEADER, LEASE_S, Application, Placed, View, Wish
from offpath_paths.pool_placement import MOST_REPLICAS, Core, Placer, Replicas

_RENEW_EVERY_S = LEASE_S / 5


class _Round:
    """One look at the pool. Applications are served in the order in which they came."""

    def __init__(self, view: View) -> None:
        self._view, self._members, self._apps = view, view.members, view.applications
        self._placed = {name: view.placed(app) for name, app in self._apps.items()}

    def changes(self) -> dict[str, Placed]:
        changed = {}
        for name, app in self._apps.items():
            if (new := self._decide(name, app)) != self._placed[name] and new:
                changed[name] = self._placed[name] = new
        return changed

    def _is_there(self, core: Core) -> bool:
        return core[0] in self._members and core[1] in self._members[core[0]].cores

    def _usable(self, app: Application, replicas: Replicas) -> Replicas:
        shunned = self._shunned(app)
        return tuple(
            tuple(core for core in its if self._is_there(core) and core[0] not in shunned)
            for its in replicas
        )

    def _shunned(self, app: Application) -> set[str]:
        return {
            node
            for node, port in self._view.unreachable(app).nodes.items()
            if node in self._members and self._members[node].ports[0] == port
        }

    def _decide(self, name: str, app: Application) -> Placed | None:
        old, request = self._placed[name], self._view.revision_of(name)
        if self._view.has_ended(app):
            return Placed(request=request, refusal="it has ended")
        profiled = [node for node in self._members if self._view.profile(app, node)]
        is_early = not old and len(profiled) < len(self._members)
        if app.is_stopping or app.gateway not in profiled or is_early:
            return old
        if not old or old.request != request:
            try:
                return self._place(name, app.wish, request)
            except InputError as error:
                old = (old or Placed(request=0)).model_copy(
                    update={"request": request, "refusal": str(error)}
                )
        if not old.gateway or (
            self._usable(app, old.replicas) == old.replicas and not old.falls_short
        ):
            return old
        mended = self._place(name, old.wish, request, may_fall_short=True)
        return mended.model_copy(update={"refusal": old.refusal})

    def _place(self, name: str, wish: Wish, request: int, may_fall_short: bool = False) -> Placed:
        """Raises `InputError` with what the pool can do instead."""
        app, old = self._apps[name], self._placed[name] or Placed(request=0)
        profiles = {node: its for node in self._members if (its := self._view.profile(app, node))}
        if problem := profiles[app.gateway].problem:
            raise InputError(problem)
        free = {node: list(member.cores) for node, member in self._members.items()}
        used = Counter[str]()
        for other, placed in self._placed.items():
            for node, core in filter(self._is_there, placed.cores if placed else ()):
                free[node].remove(core)
                used[self._apps[other].tenant] += other != name
        allowed = self._view.quotas.get(app.tenant, 2**20) - used[app.tenant]
        if not old.gateway and (allowed < 1 or not free[app.gateway]):
            whose = f'the tenant "{app.tenant}"' if allowed < 1 else f"the node {app.gateway}"
            raise InputError(f"{whose} has no core left for its gateway")
        gateway = old.gateway or (app.gateway, free[app.gateway].pop(0))
        frame_bytes = profiles[app.gateway].frame_bytes
        demand = replace(
            demand_of(app.gateway, profiles, wish.replicas),
            target_per_s=wish.packets_per_s or wish.bytes_per_s / frame_bytes,
            most_replicas=min(allowed - 1, MOST_REPLICAS),
        )
        current = self._usable(app, old.replicas)
        free |= {node: [] for node in self._shunned(app)}
        placer = Placer(demand, free, current)
        replicas = placer.place()
        falls_short = replicas is None
        if replicas is None:
            best = placer.best_per_s()
            if not may_fall_short:
                cores = min(sum(map(len, (*free.values(), *current))), allowed - 1)
                room = f"with {cores} core{'s' * (cores != 1)}"
                room += f' left to the tenant "{app.tenant}"' * (app.tenant in self._view.quotas)
                raise InputError(
                    f"the pool can give it {units.format_rate(best)} at most, which is "
                    f"{units.format_bandwidth(best * frame_bytes)}, {room} for replicas"
                    if best
                    else f"there cannot be so many replicas {room}"
                )
            replicas = (placer.place(best) if best else None) or current
        return Placed(
            request=request,
            wish=wish,
            gateway=gateway,
            replicas=replicas,
            capacity_per_s=demand.capacity_per_s(replicas),
            falls_short=falls_short,
        )


def decide(view: View) -> dict[str, Placed]:
    """The placements that are to change, by the application's name."""
    return _Round(view).changes()


def _campaign(etcd: Etcd) -> None:
    """Until its lease is lost."""
    lease, term = etcd.grant(LEASE_S), None
    while etcd.renew(lease):
        term = term or etcd.write({LEADER: str(os.getpid())}, {LEADER: 0}, lease)
        if not term:
            time.sleep(_RENEW_EVERY_S)
            continue
        view = View.of(etcd)
        for name, placed in decide(view).items():
            key = f"{CONTROL}placements/{view.applications[name].id}"
            # Later ones may count on cores that this one gives up.
            if not etcd.write(
                {key: placed.model_dump_json()}, {LEADER: term} | view.while_there(name)
            ):
                break
        etcd.await_change(CONTROL, view.snapshot.revision, _RENEW_EVERY_S)


def control(etcd: Etcd) -> None:
    """For ever."""
    while True:
        try:
            _campaign(etcd)
        except EtcdError:
            time.sleep(_RENEW_EVERY_S)
