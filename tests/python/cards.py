"""Emulated cards for tests, and runs on them."""

import tomli

from command import ROOT
from offpath.results import Results
from offpath.tables import Table
from offpath_bench import measuring
from offpath_bench.suite import parse_suite
from offpath_bench.testbed import parse_testbed

CARD_FILE = ROOT / "configs/cards/bluefield2.toml"


def card(*anomalies, **sections):
    """The built-in card with these anomalies instead of its own, and these values changed."""
    content = tomli.loads(CARD_FILE.read_text()) | {"anomaly": list(anomalies)}
    return content | {name: content[name] | values for name, values in sections.items()}


def testbed_with(content):
    nodes = {role: {} for role in ("client", "host", "soc")}
    return parse_testbed("card", Table({"card_model": content, "nodes": nodes}, "card.toml"))


testbed_with.__test__ = False


def run_on(content, suite, directory):
    suite = parse_suite("test", Table(suite, "suite.toml"))
    measuring.measure(testbed_with(content), suite, directory, "run")
    return Results(directory)
