import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright
from support import simulated, write

import cpgtrace
from cpgtrace.simulation.breeds import simulate_breeds

HOSTILE = "<img src=x onerror=alert(1)></script><b>id</b>"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def opened():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not on PATH")

    @contextmanager
    def opened(report, width=1200):
        page, trouble = browser.new_page(viewport={"width": width, "height": 900}), []
        page.on(
            "console", lambda message: trouble.append(message.text) if message.type in ("error", "warning") else None
        )
        page.on(
            "request",
            lambda request: (
                trouble.append(request.url) if not request.url.startswith(("file:", "blob:", "data:")) else None
            ),
        )
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append("a dialog opened"), dialog.dismiss()))
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-ready]")
        yield page
        page.close()
        assert not trouble

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield opened


@pytest.mark.parametrize("width", [1200, 390])
def test_every_figure_is_drawn_within_the_screen(opened, demo, width):
    with opened(demo.report, width) as page:
        assert "These data are simulated" in page.inner_text("header")
        for name in (
            "cpg-importance",
            "predicted-age",
            "sankey",
            "MA0157.2-scores",
            "MA0157.2-chromosome",
            "MA0157.2-islands",
            "shap-beeswarm",
        ):
            assert page.locator(f'[id="{name}"] .main-svg .cartesianlayer path, [id="{name}"] .sankey-link').count() > 3
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_plots_of_an_ewas_are_drawn_and_a_column_name_stays_text(opened, tmp_path):
    breeds, name = simulate_breeds(60, 5_000), "<img src=x onerror=alert(1)>"
    samples = breeds.samples.rename(columns={"weight": name})
    cpgtrace.ewas(breeds.betas, samples=samples, formula=f"age + `{name}`", report=tmp_path / "plots.html")
    with opened(tmp_path / "plots.html") as page:
        for figure in ("manhattan-1", "qq-1", "volcano-1", "qq-2"):
            assert page.locator(f"#{figure} .scatterlayer .point").count() > 100
        assert name in page.inner_text("header") and not page.locator("img").count()


def test_search_the_sample_picker_groups_and_saving_work(opened, demo):
    wanted = demo.table("cpgs").dropna(subset="genes").iloc[30]
    total = demo.table("sample_years").query("sample_id == 'SIM00042' and level == 'total'")["years"].item()
    with opened(demo.report) as page:
        page.fill("#cpgs [data-role=search]", wanted["cpg"].upper())
        assert page.locator("#cpgs [data-role=list] tbody tr").count() == 1
        assert wanted["genes"].split(";")[0] in page.inner_text("#cpgs [data-role=links]")
        assert page.locator("#cpgs [data-role=age] .point").count() == 300

        page.fill("#sample [data-role=pick]", "SIM00042")
        page.select_option("#sample [data-role=level]", "process")
        assert f"{abs(total):.1f} years" in page.inner_text("#sample [data-role=about]")
        assert "simulated process 1" in page.text_content("#sample .plot")

        page.select_option("#groups [data-role=column]", "status")
        assert "Years older in case" in page.text_content("#groups .plot")
        with page.expect_download() as saving:
            page.click("#sankey .save")
        assert saving.value.path().read_text().startswith("<svg")


def hostile_run(tmp_path, more=""):
    betas, samples = simulated(60, 100, missing=0.02)
    names = {"SIM00001": HOSTILE, "SIM00002": "=1+1"}
    samples.loc["SIM00003", "age"] = None
    betas.rename(columns=names).to_csv(tmp_path / "betas.csv")
    samples.rename(names).assign(status=[HOSTILE, "control"] * 30).drop(columns="simulated").to_csv(
        tmp_path / "samples.csv"
    )
    write(
        tmp_path / "manifest.tsv",
        "probe_id\tchrom\tpos\tgenes\n"
        + "".join(f"{cpg}\tchr1\t{9000 * i + 1}\t{HOSTILE}\n" for i, cpg in enumerate(betas.index)),
    )
    job = (
        f"name = '{HOSTILE}'\n[[cohorts]]\nsource = 'betas.csv'\nsamples = 'samples.csv'\n[train]\nmodels = "
        "['elastic_net']\n[reference]\nmanifest = 'manifest.tsv'\n"
    )
    return cpgtrace.run(write(tmp_path / "job.toml", job + more), tmp_path / "out")


def test_users_text_stays_text_in_the_page_and_in_spreadsheets(opened, tmp_path):
    run = hostile_run(tmp_path)
    assert "\n'=1+1," in (run.folder / "predictions.csv").read_text()
    assert run.predictions["sample_id"][:2].tolist() == [HOSTILE, "=1+1"]
    with opened(run.report) as page:
        assert page.inner_text("h1") == HOSTILE
        assert page.inner_text("#sample [data-role=about]").startswith(HOSTILE)
        assert HOSTILE in page.text_content("#cpg-importance .plot")
        assert page.locator("main img").count() == 0


def test_a_report_to_share_holds_no_sample(opened, tmp_path):
    run = hostile_run(tmp_path, "[report]\nper_sample = false\n")
    text = run.report.read_text()
    assert "SIM0" not in text
    assert "=1+1" not in text.partition("<footer>")[0]
    with opened(run.report) as page:
        assert page.locator("#sample, #shap-beeswarm, #principal-components").count() == 0
        assert (
            page.locator("#predicted-age .point").count() == page.locator("#cpgs [data-role=age] .point").count() == 5
        )
        assert "Left out 1 samples without an age." in page.inner_text("main")
