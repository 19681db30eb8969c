"""The table of what leaves a site is what a privacy officer relies on, so it must not go stale."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SITE = ROOT / "client" / "covey" / "site"


def test_each_line_of_the_table_names_a_file_and_a_test_that_exist():
    text = (ROOT / "docs" / "privacy.md").read_text("utf-8")
    table = text.partition("## Everything that leaves a site")[2].partition("###")[0]
    lines = [line for line in table.splitlines() if line.startswith("| ")][1:]
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert len(lines) > 10
    for line in lines:
        file, test = re.search(r"\| `([\w/.]+)` \| `(\w+)` \|$", line).groups()
        assert (SITE / file).exists() or (ROOT / "shared" / "covey_core" / file).exists(), line
        assert f"def {test}(" in tests, line


def test_a_site_posts_nothing_but_what_the_table_lists():
    sources = "".join(path.read_text("utf-8") for path in SITE.glob("*.py"))
    paths = re.findall(r'\.post\(\s*f?"([^"]+)"', sources)
    assert len(paths) == sources.count(".post(")
    endings = {path.rpartition("/")[2] for path in paths}
    assert endings == {"sites", "token", "report", "approval", "refusal", "key", "answer", "done"}
