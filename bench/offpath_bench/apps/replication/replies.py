"""What `offpath-replication agent` may say."""

from typing import Annotated

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from offpath_bench.apps.program import Greeting, Listening, Opened, Program, Thread
from offpath_bench.replies import Latencies, Shapes


class _Compressing(Listening):
    engine: str


class _Ran(Opened):
    threads: Annotated[list[Thread], Field(min_length=1)]
    latencies: Latencies | None = None
    carried: dict[str, NonNegativeInt]
    soc_bytes_sent: NonNegativeInt
    chunk_bytes: PositiveInt


class _Digest(BaseModel):
    digest: str


_SHAPES: Shapes = {
    "greeting": Greeting,
    "replica": Listening,
    "soc": _Compressing,
    "run": _Ran,
    "digest": _Digest,
}
PROGRAM = Program("replication", _SHAPES)
