"""The report and the dashboard in a real browser, with names that would be code if they were not kept as text."""

import csv
import io
import shutil
import zipfile
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import tomli_w
from playwright.sync_api import expect, sync_playwright

import covey
from covey.demo.local_federation import LocalFederation
from covey.site import approval
from covey.site.config import Policy
from harness import EXACT, cluster, one_row_each
from support import approve_by_hand, blobs, need

HOSTILE = "<img src=x onerror=alert(1)></svg><script>alert(2)</script>"
FORMULA = '=HYPERLINK("../../x")'
STUDY = {
    "name": HOSTILE,
    "method": {"k": [2, 4]},
    "features": {HOSTILE: {}, FORMULA: {}},
    "describe": {"@died": {"levels": ["no", "<b>yes"]}},
}


@pytest.fixture(scope="module")
def browser():
    program = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails its test on a dialog, a policy violation, or a request that leaves this machine."""
    page, trouble = browser.new_page(), []
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", trouble.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and trouble.append(line.text))
    page.on(
        "request", lambda one: one.url.startswith(("file:", "data:", "http://127.0.0.1")) or trouble.append(one.url)
    )
    yield page
    page.close()
    assert trouble == []


@pytest.fixture(scope="module")
def frame():
    rows, truth = blobs([[0, 0], [9, 9]], [2000, 1000])
    return pl.DataFrame({HOSTILE: rows[:, 0], FORMULA: rows[:, 1], "@died": np.array(["no", "<b>yes"])[truth]})


def test_the_report_shows_every_part_and_exports_it(page, frame, tmp_path):
    model = covey.simulate(STUDY | {"privacy": EXACT}, [frame])
    model.write_report(tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator("img, script, b")).to_have_count(0)
    expect(page.locator("p").nth(1)).to_contain_text("2 of 2 cluster(s) should come back")
    first_cells = page.get_by_label("Clusters", exact=True).locator("td:first-of-type")
    expect(first_cells.nth(0)).to_have_text("1.00")  # Reproducibility comes before the size.
    expect(first_cells.nth(1)).to_have_text("2,000")
    stems = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert {"profiles", "map", "stability", "choice-of-k", "outcome-1-died-b-yes", "histogram-2-hyperlink-x"} < stems
    for stem in stems:
        expect(page.locator(f"#{stem} svg")).to_be_visible()
        assert ElementTree.parse(tmp_path / "figures" / f"{stem}.svg").getroot().tag.endswith("svg")
    with page.expect_download() as saved:
        page.locator("a[download='table-1.csv']").click()
    assert saved.value.path().read_bytes() == (tmp_path / "tables" / "table-1.csv").read_bytes()
    rows = list(csv.reader(io.StringIO(saved.value.path().read_text("utf-8-sig"))))
    assert rows[4][0] == f"'{FORMULA}, median (quartiles)"
    assert not any(cell.startswith("'") for row in rows for cell in row[1:])

    page.set_content(model._repr_html_())
    expect(page.frame_locator("iframe").locator("h1")).to_have_text(HOSTILE)


@pytest.mark.parametrize(
    ("method", "marks"),
    [({"name": "index"}, "rect[y='32']"), ({"name": "modes"}, "line[stroke-dasharray]"), ({"k": 50}, "rect")],
)
def test_each_methods_report_fits_the_window_and_marks_its_histograms(page, tmp_path, method, marks):
    cluster(blobs([[0, 0, 0], [9, 9, 0]], [3000, 2000])[0], method)[0].write_report(tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(f"[id^=histogram] {marks}").count() > 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_an_analyst_runs_a_study_from_the_dashboard(page, frame, tmp_path):
    frame.write_csv(tmp_path / "a.csv")
    (tmp_path / "study.toml").write_text(tomli_w.dumps(STUDY))
    with LocalFederation(tmp_path) as local:
        local.start_coordinator()
        local.enrol({"<i>north": {"default": one_row_each(tmp_path / "a.csv")}}, Policy())
        page.goto(local.url)
        for token in ("wrong", *local.administer("token", "lead")):
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Log in").click()
        expect(page.get_by_label("Sites")).to_contain_text("<i>north offline", use_inner_text=True)

        page.get_by_label("Study file").fill('[method]\nname = "validate"\nmodel = "</textarea>study.toml"')
        page.get_by_role("button", name="Submit").click()
        expect(page.get_by_role("alert")).to_contain_text("model: Input should be a valid dictionary")
        assert "</textarea>" in page.get_by_label("Study file").input_value()
        for _ in range(2):
            page.get_by_label("Load from a file").set_input_files(tmp_path / "study.toml")
            expect(page.get_by_label("Study file")).to_have_value(tomli_w.dumps(STUDY))
            page.get_by_role("button", name="Submit").click()
        newer, older = (page.get_by_label("Studies").locator("tbody tr").nth(n) for n in range(2))
        expect(older).to_contain_text("waiting for <i>north")
        newer.get_by_role("button", name="Cancel").click()
        expect(newer).to_contain_text("cancelled")

        home = local.homes["<i>north"]
        approve_by_hand(home, approval.pending_proposals(home)[0].id)
        local.start_agent("<i>north")  # Only now, since an agent that starts deletes the rows of an open review.
        expect(older).to_contain_text("finished", timeout=120_000)
        expect(page.get_by_label("Sites")).to_contain_text("online")
        with page.expect_download() as saved:
            older.get_by_role("link", name="Download").click()
        assert {"model.json", "report.html", "figures/map.svg"} < set(zipfile.ZipFile(saved.value.path()).namelist())
        older.get_by_role("link", name="Report").click()
        expect(page.locator("h1")).to_have_text(HOSTILE)
        page.go_back()
        page.get_by_role("button", name="Log out").click()
        page.goto(local.url + "/dashboard")
        expect(page.locator("h1")).to_have_text("Log in")
