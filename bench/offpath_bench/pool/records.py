"""What a pool keeps in etcd. The prefix of its keys has the format's version."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from offpath_bench.pool.etcd import Etcd, Snapshot
from offpath_paths.pool_placement import Core, Replicas

FORMAT = 1
#: What the controller and the nodes act on. Settings and statuses lie outside it.
CONTROL = "control/"
LEADER = "leader"
#: etcd takes no shorter lease. Failover does not wait for one.
LEASE_S = 2


class Member(BaseModel):
    """`control/nodes/NAME`, for as long as the node answers."""

    address: str
    #: Of each core, and last of the one that answers probes.
    ports: list[int]
    pipelines: list[str]
    device: str
    #: On the machine of `pool up`, unless it is behind a launcher.
    pid: int | None

    @property
    def cores(self) -> range:
        return range(len(self.ports) - 1)


class Wish(BaseModel):
    packets_per_s: float = 0
    bytes_per_s: float = 0
    #: By the stage's name.
    replicas: dict[str, int] = {}


class Application(BaseModel):
    """`control/apps/NAME`. Its `settings/ID`, and all else of it, go by its `id`."""

    id: str
    pipeline: str
    tenant: str
    gateway: str
    #: As a node takes them.
    input: dict[str, Any]
    output: dict[str, Any]
    wish: Wish
    is_stopping: bool = False


class Stage(BaseModel):
    name: str
    ns: float
    engine: str


class Profile(BaseModel):
    """`control/profiles/ID/NODE`."""

    #: Why the node cannot run it.
    problem: str = ""
    stages: list[Stage] = []
    intake_ns: float = 0
    hop_ns: float = 0
    round_trip_ns: float = 0
    frame_bytes: float = 0
    warnings: list[str] = []


class Placed(BaseModel):
    """`control/placements/ID`: the controller's answer to one revision of an application."""

    request: int
    #: Why that one's wish is not followed. What was before stays.
    refusal: str = ""
    wish: Wish = Wish()
    gateway: Core | None = None
    replicas: Replicas = ()
    capacity_per_s: float = 0
    #: Nodes have been lost, and the others cannot make up for them.
    falls_short: bool = False

    @property
    def cores(self) -> list[Core]:
        return [*filter(None, [self.gateway]), *(core for its in self.replicas for core in its)]


class Unreachable(BaseModel):
    """`control/unreachable/ID`: members at which its gateway has failed to keep a replica."""

    #: Each one's first port, which is another once it has been restarted.
    nodes: dict[str, int] = {}


class Quotas(BaseModel):
    """`control/quotas`."""

    #: By tenant. One that is absent has no limit.
    cores: dict[str, int] = {}


_Record = TypeVar("_Record", bound=BaseModel)


@dataclass(frozen=True)
class View:
    """All under `control/` at one revision. `control/ended/ID` marks a run that is over."""

    snapshot: Snapshot

    @staticmethod
    def of(etcd: Etcd) -> "View":
        return View(etcd.read(CONTROL))

    def _all(self, folder: str, kind: type[_Record]) -> Iterator[tuple[str, _Record]]:
        """The oldest first."""
        start = f"{CONTROL}{folder}/"
        own = (each for each in self.snapshot.entries.items() if each[0].startswith(start))
        for key, entry in sorted(own, key=lambda each: each[1].created):
            yield key.removeprefix(start), kind.model_validate_json(entry.value)

    def _one(self, key: str, kind: type[_Record]) -> _Record | None:
        entry = self.snapshot.entries.get(CONTROL + key)
        return None if entry is None else kind.model_validate_json(entry.value)

    @property
    def members(self) -> dict[str, Member]:
        return dict(sorted(self._all("nodes", Member)))

    @property
    def applications(self) -> dict[str, Application]:
        return dict(self._all("apps", Application))

    @property
    def quotas(self) -> dict[str, int]:
        return (self._one("quotas", Quotas) or Quotas()).cores

    def revision_of(self, name: str) -> int:
        return self.snapshot.entries[f"{CONTROL}apps/{name}"].modified

    def profile(self, app: Application, node: str) -> Profile | None:
        return self._one(f"profiles/{app.id}/{node}", Profile)

    def placed(self, app: Application) -> Placed | None:
        return self._one(f"placements/{app.id}", Placed)

    def unreachable(self, app: Application) -> Unreachable:
        return self._one(f"unreachable/{app.id}", Unreachable) or Unreachable()

    def has_ended(self, app: Application) -> bool:
        return f"{CONTROL}ended/{app.id}" in self.snapshot.entries

    def while_there(self, name: str) -> dict[str, int]:
        """A condition for a write, so that nothing is left behind an application that has gone."""
        key = f"{CONTROL}apps/{name}"
        return {key: self.snapshot.entries[key].created}
