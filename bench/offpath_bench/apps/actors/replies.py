"""What `offpath-actors agent` may say."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from offpath_bench.apps.program import Greeting, Opened, Program, Thread
from offpath_bench.apps.timeline import Bin
from offpath_bench.replies import Latencies, Shapes

_Port = Annotated[int, Field(ge=0, le=65535)]


class _Open(Opened):
    port: _Port
    partner_port: _Port
    tail_threshold_ns: PositiveInt
    mean_threshold_ns: PositiveInt


class _Actor(BaseModel):
    name: str
    place: Literal["host", "soc"] | None
    messages: NonNegativeInt
    busy_ns: NonNegativeInt


class _Report(BaseModel):
    kind: str
    text: str
    bytes: NonNegativeInt
    phases_ns: Annotated[list[NonNegativeInt], Field(min_length=4, max_length=4)]


class _Status(BaseModel):
    work_ns: int
    is_linked: bool
    actors: list[_Actor]
    reports: list[_Report]


class _Caller(Thread):
    issued: NonNegativeInt


class _Timed(BaseModel):
    threads: Annotated[list[_Caller], Field(min_length=1)]
    latencies: Latencies | None = None


class _Ran(_Timed):
    tally: dict[str, NonNegativeInt]


class _Scheduled(_Timed):
    short_latencies: Latencies | None
    drr_actors: NonNegativeInt
    drr_cores: NonNegativeInt


class _Surged(BaseModel):
    bins: list[Bin]


class _Rank(BaseModel):
    pane: NonNegativeInt
    count: PositiveInt
    word: str


class _Ranks(BaseModel):
    ranks: list[_Rank]


_SHAPES: Shapes = {
    "greeting": Greeting,
    "open": _Open,
    "status": _Status,
    "run": _Ran,
    "schedule": _Scheduled,
    "surge": _Surged,
    "ranks": _Ranks,
}
PROGRAM = Program("actors", _SHAPES)
