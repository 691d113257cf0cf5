"""The key-value store over real verbs."""

import pytest

from command import offpath
from offpath.results import Results
from offpath_paths.planning.kvs_workload import ALTERNATIVES

pytestmark = pytest.mark.lab


def test_every_alternative_without_dma_serves_and_is_linearizable(lab, tmp_path):
    flags = "--testbed lab --only-history --duration 300ms --no-report"
    files = ("--out", tmp_path, "--history", tmp_path / "history.jsonl")
    offpath("app", "kvs", *flags.split(), *files, env=lab.environment)
    rows = [row for row in Results(tmp_path).rows if row["status"] != "skipped"]
    assert {(row["transport"], row["device"]) for row in rows} == {("rdma", "rxe")}
    checked = {row["alternative"]: row for row in rows if row.get("history_ops")}
    assert checked.keys() == {name for name in ALTERNATIVES if not name.endswith("-dma")}
    for name, row in checked.items():
        assert row[f"served_by_{name.replace('-', '_')}"] and row["writes"]
