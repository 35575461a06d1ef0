"""The report, as a browser shows it."""

import json
import os
import shutil

import matplotlib
import pytest
from playwright.sync_api import sync_playwright

from evonet import InputError
from evonet.report.page import write_report
from tests.report.runs import MARKUP, RUN_SPECS

# Without these, Chromium contacts its vendor's servers at startup.
OFFLINE_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
CLASSIFICATION_TITLES = {"ROC curve", "Gains", "Lift", "Calibration", "Sensitivity", "Response surface"}
CLASSIFICATION_TITLES |= {
    f"{t}: {s} rows" for t in ("Classes", "Confusion matrix") for s in ("training", "validation", "test")
}
REGRESSION_TITLES = {"Statistics of y", "Predicted against observed", "Residuals", "Sensitivity"}
EXPECTED_TITLES = {
    "binary": CLASSIFICATION_TITLES
    | {"Best fitness over time", "Loss against complexity", "Survival of the inputs"},
    "ten classes": CLASSIFICATION_TITLES,
    "two targets": REGRESSION_TITLES | {"Statistics of z"},
    "wide": REGRESSION_TITLES,
    "tiny": REGRESSION_TITLES,
    "noise": {"Residuals"},
    "claims": {
        "Lift",
        "Lorenz curve",
        "Interval coverage by decile",
        "Telling terms in remark",
        "Loss by is_young",
        "Lookup tables",
        "Known and new identifiers",
    },
    "select": {"The kept columns", "Sensitivity"},
    "train": CLASSIFICATION_TITLES | {"Training curves"},
    "map": {"Distance map", "Hit counts", "Labels: <i>y", "Component planes"},
    "plain map": {"Distance map", "Hit counts", "Component planes"},
}


@pytest.fixture(scope="module")
def open_report():
    """Open a run's report, and assert that it logged no error and fetched nothing."""
    browser_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser_path:
        (pytest.fail if os.environ.get("EVONET_REQUIRE_TOOLS") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path, args=OFFLINE_FLAGS).new_page()
        events = []
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))

        def open_page(run_directory):
            events.clear()
            page.goto((run_directory / "report.html").as_uri())
            assert events == [(run_directory / "report.html").as_uri()]
            return page

        yield open_page


def read_table_rows(page, title):
    """Return the rows of the table `title`, keyed by their first cell."""
    rows = page.locator("figure", has=page.get_by_role("heading", name=title, exact=True)).locator("tr")
    return {first: rest for first, *rest in (row.split("\t") for row in rows.all_inner_texts())}


@pytest.mark.parametrize("name", RUN_SPECS)
def test_every_kind_of_run_gets_a_complete_page_under_2_mb(get_run, open_report, name):
    page = open_report(get_run(name))
    assert EXPECTED_TITLES[name] <= set(page.locator("h3").all_inner_texts())
    assert (get_run(name) / "report.html").stat().st_size < 2_000_000
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert not {"nan", "none", "inf"} & set(page.inner_text("main").lower().split())


@pytest.mark.parametrize("name", ["binary", "select", "train", "map"])
def test_markup_in_names_and_labels_stays_text(get_run, open_report, name):
    page = open_report(get_run(name))
    assert page.locator("script, #stray, img[src=x], h1 i").count() == 0
    assert "<i>y" in page.title()
    assert MARKUP[0] in page.inner_text("main")
    assert "_hidden" in page.inner_text("main")


@pytest.mark.parametrize(
    ("name", "row"), [("binary", "Log loss"), ("ten classes", "Log loss"), ("noise", "RMSE")]
)
def test_the_test_loss_matches_the_summary(get_run, open_report, name, row):
    summary = json.loads((get_run(name) / "summary.json").read_text())
    table = read_table_rows(
        open_report(get_run(name)), "Statistics of c5" if name == "noise" else "Statistics"
    )
    assert table[""] == ["Training", "Validation", "Test"]
    assert int(table["Rows"][2]) == summary["rows"]["test"]
    assert float(table[row][2]) == pytest.approx(summary["best"]["test_loss"], rel=2e-3)


def test_repeated_folds_count_each_row_once(get_run, open_report):
    page = open_report(get_run("binary"))
    training, validation = (
        read_table_rows(page, f"Classes: {name} rows") for name in ("training", "validation")
    )
    assert [row[0] for row in validation.values()] == [row[0] for row in training.values()]


def test_sensitivity_finds_the_input_that_decides(get_run, open_report):
    _, (name, ratios), *_ = read_table_rows(open_report(get_run("binary")), "Sensitivity").items()
    assert name == MARKUP[0]
    assert float(ratios[0]) > 1.5


def test_with_costs_the_page_leads_with_the_mean_cost(get_run, open_report):
    page = open_report(get_run("binary"))
    assert "best constant answer" in page.locator("main p:not(.warning)").first.inner_text()
    assert page.locator(".cards span").first.inner_text() == "Test mean cost"
    thresholds = read_table_rows(page, "Thresholds")
    assert thresholds["Threshold"][-1] == "Test mean cost"
    assert thresholds["0.2"][-1] == page.locator(".cards b").first.inner_text()  # 1 / (1 + 4)


def test_an_amounts_page_leads_with_its_metric_and_names_the_telling_terms(get_run, open_report):
    page = open_report(get_run("claims"))
    summary = json.loads((get_run("claims") / "summary.json").read_text())
    assert page.locator(".cards span").first.inner_text() == "Test Poisson deviance"
    table = read_table_rows(page, "Statistics of claims")
    assert float(table["Poisson deviance"][2]) == pytest.approx(summary["best"]["test_loss"], rel=2e-3)
    assert table["Within the 90% interval"][2] == f"{summary['best']['test_coverage']:.1%}"
    assert "sporty" in read_table_rows(page, "Telling terms in remark")["Raise “claims”"][0]
    assert "4M" in page.locator("svg text").all_text_contents()


def test_warnings_come_first(get_run, open_report):
    assert "Nothing beat the baseline" in open_report(get_run("noise")).locator("main p").first.inner_text()
    assert "No rows were set aside" in open_report(get_run("tiny")).locator("main p").first.inner_text()


def test_the_command_reports_a_run_in_progress(get_run, run_cli, tmp_path):
    run_directory = tmp_path / "run"
    shutil.copytree(
        get_run("binary"), run_directory, ignore=shutil.ignore_patterns("summary.json", "*.evonet", "evid*")
    )
    with (run_directory / "journal.jsonl").open("a") as journal:
        journal.write('{"result": {"numb')
    assert run_cli("report", run_directory).stdout.strip() == str(run_directory / "report.html")
    text = (run_directory / "report.html").read_text("utf-8")
    assert "scored 8 trials" in text
    assert "Best fitness over time" in text
    (run_directory / "journal.jsonl").unlink()
    write_report(run_directory)
    assert "scored 0 trials" in (run_directory / "report.html").read_text("utf-8")


def test_the_callers_matplotlib_settings_neither_matter_nor_change(get_run):
    report = get_run("two targets") / "report.html"
    before = report.read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        write_report(report.parent)
        assert matplotlib.rcParams["font.size"] == 30
    assert report.read_bytes() == before


def test_a_directory_without_a_run_is_rejected(tmp_path):
    with pytest.raises(InputError, match="not a run dir"):
        write_report(tmp_path)
