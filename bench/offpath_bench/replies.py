"""What an agent may say. Each message is checked against these before any of it is used."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError

from offpath.records import Histogram

#: By request. One that is not there has an empty result.
Shapes = dict[str, type[BaseModel]]
Blob = list[int]
_CpuList = Annotated[str, Field(pattern=r"^[0-9,-]+$")]


class _Nic(BaseModel):
    name: str
    addresses: list[str]
    local_cpus: _CpuList | None
    mtu_bytes: int | None
    numa_node: int | None
    pci_address: Annotated[str, Field(pattern=r"^[0-9a-f:.]+$")] | None
    pcie_width: int | None
    pcie_max_width: int | None
    pcie_speed: str | None
    pcie_max_speed: str | None


class _Port(_Nic):
    model: str
    state: str
    port: int
    function: str | None
    firmware: str
    link_layer: str
    link_bits_per_s: int | None


class _NumaNode(BaseModel):
    node: int
    cpus: _CpuList | None
    distances: str | None


class _Machine(BaseModel):
    hostname: str
    boot_id: str | None
    kernel: str
    cpu_model: str | None
    cpus: list[int]
    cores: list[int]
    rdma_devices: list[_Port]
    interfaces: list[_Nic]
    numa_nodes: list[_NumaNode]
    architecture: str
    os: str | None
    page_bytes: int
    memory_bytes: float | None = None
    bluefield_soc: bool
    locked_memory_bytes: NonNegativeInt | Literal["unlimited"]
    huge_pages_free: int | None
    governor: str | None
    libraries: dict[str, str]


class _Greeting(BaseModel):
    offpath_agent: str
    program: str
    transports: list[str]
    machine: _Machine


class _Capabilities(BaseModel):
    one_sided: bool
    sends: bool
    atomics: bool
    lossy: bool
    target_must_poll: bool
    work_requests: bool
    max_op_bytes: PositiveInt
    inline_bytes: NonNegativeInt
    device: str


class _Opened(BaseModel):
    capabilities: _Capabilities
    blobs: list[list[Blob]]


class _Serving(BaseModel):
    regions: list[Blob]
    huge_pages: bool


class _Prepared(BaseModel):
    huge_pages: bool


class _InitiatingThread(BaseModel):
    ops: NonNegativeInt
    window_ns: PositiveInt
    cpu_ns: NonNegativeInt
    unserved: NonNegativeInt
    issued: PositiveInt
    unanswered: NonNegativeInt


class Latencies(Histogram):
    ns: list[NonNegativeInt]
    counts: Annotated[list[PositiveInt], Field(min_length=1)]
    mean_ns: Annotated[float, Field(ge=0)]
    min_ns: NonNegativeInt
    max_ns: NonNegativeInt


class _Measured(BaseModel):
    threads: Annotated[list[_InitiatingThread], Field(min_length=1)]
    latencies: Latencies | None = None


class _ServingThread(BaseModel):
    received: NonNegativeInt
    cpu_ns: NonNegativeInt
    elapsed_ns: PositiveInt


class _Served(BaseModel):
    threads: list[_ServingThread]


class _Card(BaseModel):
    locator: str
    left_behind: NonNegativeInt


class _Route(BaseModel):
    source: str


class _Located(BaseModel):
    device: str
    port: int
    ethernet: bool
    mtu_bytes: PositiveInt
    gid_index: int
    gid: str
    roce_v2: bool
    interface: str | None


class _Counted(BaseModel):
    usable: NonNegativeInt
    refusal: str | None


class _Counters(BaseModel):
    counters: dict[str, NonNegativeInt]


AGENT_SHAPES: Shapes = {
    "greeting": _Greeting,
    "open": _Opened,
    "serve": _Serving,
    "prepare": _Prepared,
    "collect": _Measured,
    "verify": _Served,
    "card": _Card,
    "route": _Route,
    "locate": _Located,
    "count": _Counted,
    "counters": _Counters,
}


def flaw(verb: str, result: dict[str, Any], shapes: Shapes = AGENT_SHAPES) -> str | None:
    """What is wrong with the result of that request, if anything."""
    try:
        if verb in shapes:
            shapes[verb].model_validate(result, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        return f"its agent answered nonsense: {'.'.join(map(str, first['loc']))}: {first['msg']}"
    return None
