"""`offpath init`, on made-up machines."""

import pytest

from command import offpath
from fake_nodes import card_files, machine, script
from offpath_bench.testbed import load_testbed


def on(device, interface, **card):
    return card_files(device, **card) | {
        f"class/infiniband/{device}/ports/1/gid_attrs/ndevs/1": interface
    }


def test_roles_and_data_path_addresses_are_found(tmp_path):
    plain = on("mlx5_0", "eth1") | {"devices/0000:03:00.0/device": "0x101b"}
    both = {"eth0": "198.51.100.1/24", "eth1": "192.0.2.1/24"}
    client = machine(tmp_path, "client", sysfs=plain, interfaces=both, before="echo Welcome")
    links = {"tmfifo_net0": "192.168.100.1/30", "ens1": "192.0.2.2/24"}
    host = machine(tmp_path, "host", sysfs=on("mlx5_0", "ens1"), interfaces=links)
    arm = on("mlx5_2", "enp3s0f0s0", scalable=True) | {"class/dmi/id/product_name": "BlueField-2"}
    links = {"tmfifo_net0": "192.168.100.2/30", "enp3s0f0s0": "192.0.2.3/24"}
    soc = machine(tmp_path, "soc", sysfs=arm, interfaces=links)
    script(tmp_path / "soc/bin/uname", "echo aarch64")

    offpath("init", soc, client, host, client, cwd=tmp_path)
    nodes = load_testbed(str(tmp_path / "testbed.toml")).nodes
    assert {name: node.endpoint["address"] for name, node in nodes.items()} == {
        "soc": "192.0.2.3",
        "client-1": "192.0.2.1",
        "host": "192.0.2.2",
        "client-2": "192.0.2.1",
    }
    assert " ".join(nodes["host"].launcher) == host
    assert "the Arm of a BlueField-2" in (tmp_path / "testbed.toml").read_text()
    assert "never overwritten" in offpath("init", client, host, cwd=tmp_path, status=2).stderr
    assert "host=NAME" in offpath("init", host, host, "--out", tmp_path / "b", status=2).stderr


def test_a_choice_is_left_to_the_user(tmp_path):
    two = machine(tmp_path, "a", interfaces={"eth0": "192.0.2.1/24", "eth1": "198.51.100.1/24"})
    infiniband = card_files("mlx5_4") | {"class/infiniband/mlx5_4/ports/1/link_layer": "InfiniBand"}
    other = machine(tmp_path, "b", sysfs=infiniband, interfaces={"eno1": "192.0.2.2/24"})
    assert "CHOOSE" in offpath("init", f"client={two}", f"host={other}", cwd=tmp_path).stderr
    nodes = load_testbed(str(tmp_path / "testbed.toml")).nodes
    assert nodes["client"].endpoint == {}
    assert nodes["host"].endpoint == {"device": "mlx5_4", "port": 1}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["hots=local", "client=local"], 'Did you mean "host"'),
        (["host=-oProxyCommand=x", "client=local"], "not a host name"),
        (["host=local", "host=local"], "two different ones"),
        (["host=local", "client=local", "--out", "absent/t.toml"], "no folder absent"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, arguments, said):
    assert said in offpath("init", *arguments, cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())
