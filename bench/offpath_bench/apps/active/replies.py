"""What `offpath-active agent` may say."""

from typing import Annotated

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat

from offpath_bench.apps.program import Greeting, Opened, Program, Thread
from offpath_bench.apps.timeline import Bin
from offpath_bench.replies import Latencies, Shapes


class _Open(Opened):
    ports: list[Annotated[int, Field(ge=0, le=65535)]]


class _Tally(BaseModel):
    gets: NonNegativeInt
    not_found: NonNegativeInt
    round_trips: NonNegativeInt
    bytes: NonNegativeInt
    host: NonNegativeInt
    soc: NonNegativeInt
    client: NonNegativeInt


class _Ran(BaseModel):
    threads: Annotated[list[Thread], Field(min_length=1)]
    latencies: Latencies | None = None
    tally: _Tally


class _Timed(BaseModel):
    step_ns: PositiveFloat


class _Troubled(BaseModel):
    bins: list[Bin]
    shift_ns: NonNegativeInt | None = None
    return_ns: NonNegativeInt | None = None


_SHAPES: Shapes = {
    "greeting": Greeting,
    "open": _Open,
    "run": _Ran,
    "time": _Timed,
    "trouble": _Troubled,
}
PROGRAM = Program("active", _SHAPES)
