"""Where pollers run, and which device a figure is credited to."""

import pytest

from offpath_bench import reach
from offpath_bench.placement import place
from offpath_bench.testbed import Node


def machine(name, cpus=8, model="bluefield-2"):
    port = {"name": "mlx5_0", "addresses": ["192.0.2.1"], "local_cpus": "0-1,4-5", "model": model}
    return {
        "boot_id": name,
        "cpus": list(range(cpus)),
        "cores": [cpu % 4 for cpu in range(cpus)],
        "rdma_devices": [port | {"state": "active"}],
        "interfaces": [],
    }


def test_pollers_take_whole_cores_near_the_nic_first():
    node = Node("a", "client", endpoint={"address": "192.0.2.1"})
    placed = place([(node, machine("a")), (Node("b", "host"), machine("b"))], (5, 1))
    assert placed.cpus == ([1, 0, 3, 2, 5], [1])
    assert not placed.oversubscribed


@pytest.mark.parametrize(("pollers", "spin"), [((1, 1), True), ((2, 0), True), ((2, 1), False)])
def test_ends_on_one_machine_spin_only_if_all_fit(pollers, spin):
    shared = machine("a", cpus=2)
    placed = place([(Node("a", "client"), shared), (Node("b", "host"), shared)], pollers)
    assert placed.spin == (spin, spin)
    assert not (pollers[1] and set(placed.cpus[0]) & set(placed.cpus[1]))


@pytest.mark.parametrize(
    ("transport", "roles", "models", "machines", "device"),
    [
        ("rdma", ("client", "soc"), ("connectx-6", "bluefield-2"), "ab", "bluefield-2"),
        ("rdma", ("host", "client"), ("bluefield-2", "connectx-6"), "ab", "bluefield-2"),
        ("rdma", ("client", "baseline"), ("bluefield-2", "connectx-6"), "ab", "connectx-6"),
        ("rdma", ("client", "host"), ("rxe", "bluefield-2"), "ab", "rxe"),
        ("tcp", ("client", "host"), ("bluefield-2", "bluefield-2"), "aa", "loopback"),
    ],
)
def test_a_figure_is_credited_to_what_carried_it(transport, roles, models, machines, device):
    ends = [
        (
            Node(role, role, endpoint={"address": "192.0.2.1"}),
            {"machine": machine(name, model=model)},
        )
        for role, model, name in zip(roles, models, machines, strict=True)
    ]
    assert reach.device(transport, ends) == device


def ends_of(path, machines, **endpoint):
    nodes = [Node(role, role, endpoint=endpoint) for role in path.split("-")]
    return [(node, {"machine": each}) for node, each in zip(nodes, machines, strict=True)]


def test_a_card_is_credited_only_with_what_crossed_it():
    card, plain = machine("a"), machine("b", model="connectx-6")
    assert reach.device("rdma", ends_of("soc-baseline", [card, plain])) == "bluefield-2"
    assert reach.device("rdma", ends_of("client-baseline", [card, plain])) == "connectx-6"
    assert reach.device("rdma", ends_of("client-soc", [card, card])) == "nic-loopback"
    elsewhere = ends_of("client-host", [plain, card], device="mlx5_0", address="198.51.100.1")
    assert reach.device("tcp", elsewhere) == "unknown"


def test_a_sole_port_draws_the_pollers_without_being_named():
    ends = [(Node("a", "client"), machine("a")), (Node("b", "host"), machine("b"))]
    assert place(ends, (1, 1)).cpus == ([1], [1])
