"""What `offpath-kvs agent` may say."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from offpath_bench.apps.program import Program
from offpath_bench.replies import Latencies, Shapes


class _Greeting(BaseModel):
    transports: list[str]


class _Opened(BaseModel):
    device: str


class _Listening(_Opened):
    port: Annotated[int, Field(ge=1, le=65535)]


class _Thread(BaseModel):
    ops: NonNegativeInt
    window_ns: PositiveInt
    cpu_ns: NonNegativeInt
    unserved: NonNegativeInt


class _Operation(BaseModel):
    client: int
    op: Literal["get", "put", "delete"]
    key: str
    value: str | None
    found: bool
    call_ns: int
    return_ns: int


class _Ran(BaseModel):
    threads: Annotated[list[_Thread], Field(min_length=1)]
    latencies: Latencies | None = None
    gets: NonNegativeInt
    hot_gets: NonNegativeInt
    not_found: NonNegativeInt
    writes: NonNegativeInt
    served_by: dict[str, NonNegativeInt]
    history: list[_Operation] = []
    violation: str | None = None


_SHAPES: Shapes = {
    "greeting": _Greeting,
    "host": _Listening,
    "soc": _Opened,
    "prepare": _Opened,
    "run": _Ran,
    "collect": _Ran,
}
PROGRAM = Program("kvs", _SHAPES)
