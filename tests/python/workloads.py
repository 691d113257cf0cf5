"""Workloads and made-up results for the planner's tests."""

from offpath_paths.plan import make_plan
from offpath_paths.planning.workload import read_workload
from synthetic import point, write_results

HOST, SOC, INSIDE = "client-host", "client-soc", "soc-host"


def step(path, op="read", size=64, **more):
    return {"path": path, "op": op, "size": size, **more}


def request(name="get", weight=1, **ways):
    """Each way is its steps, or its whole table."""
    tables = ({"steps": way} if isinstance(way, list) else way for way in ways.values())
    named = [{"name": name} | table for name, table in zip(ways, tables, strict=True)]
    return {"name": name, "weight": weight, "alternative": named}


def workload(*requests, **more):
    return {"request": list(requests), **more}


def peak(path, per_s, size=64, transport="rdma", op="read", **more):
    return point(transport, size, path=path, op=op, ops_per_s=per_s, **more)


def delay(path, ns, size=64, transport="rdma", op="read", **more):
    return point(transport, size, path=path, op=op, p50_ns=ns, **more)


def splits(first, second, *rates):
    return [
        peak(path, rate, mix=f"{first} {second} {number}")
        for number, both in enumerate(rates)
        for path, rate in zip((first, second), both, strict=True)
    ]


def planned(directory, points, content):
    return make_plan(write_results(directory, points), read_workload(content))


def shares_of(plan):
    return {a.name: a.share for r in plan.requests for a in r.alternatives if a.share}
