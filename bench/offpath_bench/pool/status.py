"""A pool's state, for programs and for people."""

from collections.abc import Iterator

from offpath import units
from offpath_bench.agent import Message
from offpath_bench.pool.client import Pool
from offpath_bench.pool.records import FORMAT, LEADER, Application, View

_MOST_FIGURES = 41


def _state_of(view: View, app: Application, status: Message) -> str:
    placed = view.placed(app)
    if status.get("has_ended"):
        return "failed" if status.get("failure") else "ended"
    if app.gateway not in view.members:
        return "gateway lost"
    if not placed or not status:
        return "starting"
    if placed.falls_short:
        return "short of its target"
    return "running" if status["is_settled"] else "moving"


def of_application(view: View, name: str, status: Message) -> Message:
    app = view.applications[name]
    placed, profile = view.placed(app), view.profile(app, app.gateway)
    cores = {
        (member.address, port): f"{node}/{core}"
        for node, member in view.members.items()
        for core, port in enumerate(member.ports)
    }
    stages = [
        {
            "name": stage.name,
            "ns": round(stage.ns, 1),
            "engine": stage.engine,
            **{key: its[key] for key in ("on_gateway", "spilled")},
            "replicas": [
                {"core": cores.get((each["address"], each["port"]), "lost")}
                | {key: each[key] for key in ("is_active", "packets", "problem")}
                for each in its["replicas"]
            ],
        }
        for stage, its in zip(
            profile.stages if profile else (), status.get("stages", ()), strict=False
        )
    ]
    counts = (
        "received",
        "bytes",
        "missed",
        "elapsed_ns",
        "sent",
        "dropped",
        "overflows",
        "failure",
    )
    return {
        "name": name,
        "pipeline": app.pipeline,
        "tenant": app.tenant,
        "gateway": app.gateway,
        "state": _state_of(view, app, status),
        "port": max(status.get("port", 0), 0) or None,
        "capacity_per_s": (placed and placed.capacity_per_s) or None,
        "stages": stages,
        **{key: status[key] for key in counts if key in status},
        "figures": dict(status.get("figures", ())),
        "warnings": profile.warnings if profile else [],
    }


def of_pool(pool: Pool) -> Message:
    view, leader = pool.view(), pool.etcd.get(LEADER)
    owners = {
        core: name
        for name, app in view.applications.items()
        if (placed := view.placed(app))
        for core in placed.cores
    }
    return {
        "format": FORMAT,
        "leader": leader and int(leader.value),
        "nodes": [
            {"name": node, "pid": its.pid, "cores": [owners.get((node, n)) for n in its.cores]}
            for node, its in view.members.items()
        ],
        "lost_nodes": [name for name in pool.node_names if name not in view.members],
        "applications": [
            of_application(view, name, pool.status_of(app))
            for name, app in view.applications.items()
        ],
    }


def counts_as_lines(its: Message) -> Iterator[str]:
    """Of a node's status, or of `of_application`."""
    yield f"  received {its.get('received', 0):,}"
    for fate in ("sent", "dropped"):
        if counts := its.get(fate):
            yield f"  {fate}: {', '.join(f'{count:,} {why}' for why, count in counts.items())}"
    for key, meaning in (
        ("missed", "missed at the input"),
        ("overflows", "states without a backup"),
    ):
        if its.get(key):
            yield f"  {meaning}: {its[key]:,}"
    figures = list(dict(its.get("figures", ())).items())
    yield from (f"  {name}: {value:,}" for name, value in figures[:_MOST_FIGURES])
    if len(figures) > _MOST_FIGURES:
        yield f"  and {len(figures) - _MOST_FIGURES:,} more figures, which --format json has"


def as_lines(its: Message) -> Iterator[str]:
    """Of `of_application`."""
    parts = [f"{its['name']}: {its['state']}", f"gateway on {its['gateway']}"]
    parts += [f"port {its['port']}"] * bool(its["port"])
    if its["capacity_per_s"]:
        parts.append(f"placed for {units.format_rate(its['capacity_per_s'])} by its profile")
    yield ", ".join(parts) + (f": {its['failure']}" if its.get("failure") else "")
    for stage in its["stages"]:
        where = ", ".join(
            each["core"] + ("" if each["is_active"] else f" ({each['problem'] or 'moving'})")
            for each in stage["replicas"]
        )
        cost = units.format_duration(stage["ns"]) + f" by {stage['engine']}" * bool(stage["engine"])
        place = "" if its["state"] in ("ended", "failed") else f", on {where or 'the gateway'}"
        yield f"  stage {stage['name']}: {cost}{place}"
    yield from counts_as_lines(its)
