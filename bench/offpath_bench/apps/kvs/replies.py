"""What `offpath-kvs agent` may say."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt

from offpath_bench.apps.program import Greeting, Listening, Opened, Program, Thread
from offpath_bench.replies import Latencies, Shapes


class _Operation(BaseModel):
    client: int
    op: Literal["get", "put", "delete"]
    key: str
    value: str | None
    found: bool
    call_ns: int
    return_ns: int


class _Ran(BaseModel):
    threads: Annotated[list[Thread], Field(min_length=1)]
    latencies: Latencies | None = None
    gets: NonNegativeInt
    hot_gets: NonNegativeInt
    not_found: NonNegativeInt
    writes: NonNegativeInt
    served_by: dict[str, NonNegativeInt]
    history: list[_Operation] = []
    violation: str | None = None


_SHAPES: Shapes = {
    "greeting": Greeting,
    "host": Listening,
    "soc": Opened,
    "prepare": Opened,
    "run": _Ran,
    "collect": _Ran,
}
PROGRAM = Program("kvs", _SHAPES)
