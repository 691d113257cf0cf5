"""The docs' examples and links, and the page that is generated."""

import re
import subprocess
import sys

import pytest

from command import ROOT, written
from offpath_bench.suite import load_suite
from offpath_bench.testbed import load_testbed
from offpath_paths.planning.workload import read_workload

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    ("script", "file"),
    [("write_reference.py", "reference.md"), ("write_schema.py", "plan.schema.json")],
)
def test_what_is_generated_is_up_to_date(script, file):
    printed = subprocess.check_output([sys.executable, ROOT / "scripts" / script], text=True)
    assert printed == (ROOT / "docs" / file).read_text(), 'run "make format"'


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_toml_example_loads(tmp_path):
    examples = [
        text
        for page in PAGES
        for text in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    assert len(examples) >= 3
    for text in examples:
        file = tmp_path / "example.toml"
        if re.search(r"\[\[(sweep|mix|compute|accel)", text):
            assert load_suite(str(written(file, text))).count
        elif "[[request" in text or "[replication]" in text:
            assert read_workload(written(file, text)).classes
        else:
            nodes = "" if "[nodes." in text else "[nodes.client]\n[nodes.host]\n"
            assert load_testbed(str(written(file, text + nodes))).nodes
