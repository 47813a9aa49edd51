"""The report in real browsers, with the network off."""

import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from playwright.sync_api import sync_playwright

import tvnets
from tvnets.core.events import Break
from tvnets.core.model import EdgeTests, Estimate, Model
from tvnets.results.context import Context

COMMANDS = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox-esr", "firefox")}
FIRST, SECOND = "2020-01-01 to 2021-08-22", "2021-08-23 to 2023-04-14"
in_one_browser = pytest.mark.parametrize("window", ["chromium"], indirect=True, scope="module")


@pytest.fixture(scope="module", params=COMMANDS)
def window(request):
    path = next(filter(None, map(shutil.which, COMMANDS[request.param])), None)
    if path is None:
        pytest.skip(f"The report's browser tests need {request.param} on the PATH.")
    with sync_playwright() as playwright:
        channel = "moz-firefox" if request.param == "firefox" else None  # the usual one, and not Playwright's build
        # Or Firefox opens its list of downloads, which takes the keyboard.
        stay = {"browser.download.alwaysOpenPanel": False, "browser.download.panel.shown": True}
        browser = getattr(playwright, request.param).launch(
            executable_path=path, channel=channel, firefox_user_prefs=stay
        )
        yield browser.new_context(offline=True, timezone_id="America/Los_Angeles")
        browser.close()


@pytest.fixture
def show(window, tmp_path):
    """Opens a result's report. The test fails if the page then logs anything or asks for anything."""
    page, complaints = window.new_page(), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda asked: asked.url.startswith(("file:", "data:", "blob:")) or complaints.append(asked.url))

    def open_report(result, width=1280, **options):
        page.set_viewport_size({"width": width, "height": 720})
        result.report(tmp_path / "report.html", **options)
        page.goto((tmp_path / "report.html").as_uri())
        return drawn(page)

    yield open_report
    page.close()
    assert complaints == []


@pytest.fixture(scope="module")
def three_regimes():
    """a and b move together strongly and then not at all. c and d do weakly, which the short regime cannot show."""
    values = np.random.default_rng(1003).normal(size=(4060, 4))
    values[:2000, 1] += 1.5 * values[:2000, 0]
    values[:, 3] += 0.15 * values[:, 2]
    data = pd.DataFrame(values, columns=list("abcd"))
    parts = [tvnets.fit(part, lags=1, fdr=1e-3).estimate for part in (data[:2000], data[2000:4000], data[4000:])]
    breaks = [Break(row, row, row, ("contemporaneous",), 0.001, size=size) for row, size in ((2000, 1), (4000, 2))]
    return tvnets.NetworkSeries(parts, [0, 2000, 4000], tvnets.fit(data, lags=1).context, breaks)


def drawn(page):
    page.wait_for_function("() => document.body.ariaBusy === 'false'")
    return page


def column(page, number, table="edges"):
    return drawn(page).locator(f"#{table} td:nth-child({number})").all_text_contents()


def edges_in(page, figure="graph"):
    lines = drawn(page).locator(f"#{figure} .mark-rule.role-mark line")
    return lines.evaluate_all("all => all.map(e => e.__data__.datum.edge)")


def names_along(page, figure):
    return drawn(page).locator(f"#{figure} .role-axis-label").last.locator("text")


def choices(page):
    controls = [drawn(page).input_value(f"#{name}") for name in ("period", "against", "chosen")]
    return [page.get_attribute("#kinds [aria-pressed=true]", "data-kind"), *controls]


def test_it_opens_with_the_findings_and_keeps_names_as_text(show, awkward_history):
    names = awkward_history.names
    page = show(awkward_history, title=names[0], groups=dict(zip(names, names[:2] * 3, strict=True)))
    assert page.title() == page.inner_text("h1") == names[0]
    assert page.locator("#findings :is(p, li)").all_text_contents() == awkward_history.findings()
    assert page.evaluate("window.ran") is None
    assert sorted(page.locator("#chosen option").all_text_contents()[1:]) == sorted(names)
    assert page.inner_text("body").count("not proof of cause") == 1
    assert page.inner_text("#call") == awkward_history.context.call
    assert "1,200 rows" in page.inner_text("#preparation")
    assert "2021-08-23" in page.text_content("#series") and "Group" in page.text_content("#graph")
    assert f"{names[0]} → =1+1: 0.8 to 0" in page.inner_text("#breaks")

    shares = awkward_history.connectedness().groupby("series")["net"]
    assert column(page, 1, "givers")[0] == shares.mean().idxmax()
    assert float(column(page, 5, "givers")[0]) == pytest.approx(shares.max()[shares.mean().idxmax()], abs=0.06)
    page.locator("#total .mark-rect.role-mark path").first.hover(force=True)
    assert f"{awkward_history.connectedness()['total'][0]:.1f}" in page.inner_text("#vg-tooltip-element")


def test_choices_redraw_and_survive_a_reload(show, awkward_history):
    page, names = show(awkward_history), awkward_history.names
    page.click("#kinds [data-kind=granger]")
    assert edges_in(page) == [f"{names[2]} → {names[0]}"]
    page.select_option("#period", label=FIRST)
    assert edges_in(page) == [f"{names[0]} → {names[1]}"]
    assert float(column(page, 3)[0]) == pytest.approx(awkward_history.networks[0].coef[0, 1, 0], abs=1e-3)

    for period, side in (("1", 15), ("0", -15)):  # a click on either side of the break
        drawn(page).locator("#series").evaluate("e => e.scrollIntoView({block: 'center'})")
        box = page.locator("#series .mark-rule.role-mark line").bounding_box()
        page.mouse.click(box["x"] + side, box["y"] + box["height"] / 2)
        assert drawn(page).input_value("#period") == period
    page.click("#kinds [data-kind=long_run]")
    page.select_option("#against", label=SECOND)
    page.select_option("#chosen", label=names[3])
    page.reload()
    assert choices(page) == ["long_run", "0", "1", "3"]


def test_every_view_follows_the_chosen_series(show, awkward_history):
    page, names = show(awkward_history), awkward_history.names
    page.click("#kinds [data-kind=granger]")
    assert names_along(page, "timeline").count() == 2
    names_along(page, "series").filter(has_text=names[2]).click()
    assert choices(page) == ["granger", "1", "-1", "2"]
    assert [name.split(" → ")[0] for name in names_along(page, "timeline").all_text_contents()] == [names[2]]
    assert page.locator("#neighbours h3").all_text_contents() == [
        f"What drives {names[2]} (0), {SECOND}",
        f"What {names[2]} drives (1), {SECOND}",
    ]
    assert column(page, 1, "breaks") == [] and column(page, 1, "givers") == [names[2]]
    page.click("#kinds [data-kind=contemporaneous]")
    drawn(page).locator("#graph .mark-symbol.role-mark").first.locator("path").nth(3).click(force=True)
    assert drawn(page).inner_text("#neighbours ul").startswith(f"{names[4]}: weight 0.")
    page.click("#clear")
    assert len(column(page, 1, "givers")) == 6 and page.is_hidden("#neighbours")


def test_the_largest_break_leads_and_two_times_compare(show, three_regimes):
    page = show(three_regimes)
    assert column(page, 1, "breaks") == ["4000", "2000"]
    page.click("#breaks th:first-child")
    assert column(page, 2, "breaks") == ["1", "2"]
    page.locator("#breaks td button").first.press("Enter")
    assert choices(page) == ["contemporaneous", "1", "0", "-1"]
    assert [edges_in(page), edges_in(page, "second")] == [["a ↔ b", "c ↔ d"], ["c ↔ d"]]
    assert "2 in the first network, and 1 in the second" in page.inner_text("#caption")
    assert [text[:12] for text in column(page, 6)] == ["Not found in", "In both, wit"]  # no test was recorded
    page.select_option("#period", "2")
    assert [text[:11] for text in column(page, 6)] == ["Absent or w", "Cannot tell"]
    lines = page.locator("#difference .mark-rule.role-mark line")
    assert lines.evaluate_all("all => all.map(e => e.__data__.opacity)") == [1, 0.2]
    page.click("#edges th:nth-child(3)")
    page.click("#edges th:nth-child(3)")
    assert column(page, 1) == ["c", "a"]


def test_the_keyboard_saves_the_chart_as_it_now_is(show, awkward_history):
    page = show(awkward_history, title="Rates")
    page.click("#kinds [data-kind=granger]")

    def saved(form):
        with page.expect_download() as download:
            drawn(page).locator(f"#graph button[value={form}]").press("Enter")
        assert download.value.suggested_filename.endswith(form)
        return download.value.path().read_bytes()

    for period, label in enumerate((FIRST, SECOND)):
        page.select_option("#period", label=label)
        texts = set(ElementTree.fromstring(saved("svg")).itertext())
        weight = awkward_history.networks[period].edges()["weight"][0]
        assert {f"Granger network, {label}", "Rates", f"{weight:.2g}".replace("-", "−")} <= texts
    assert saved("png").startswith(b"\x89PNG")


def test_charts_fit_the_window(show, awkward_history):
    page = show(awkward_history)
    for width in (420, 1024):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(
            f"() => Math.abs(document.querySelector('#total svg').viewBox.baseVal.width - {width}) < 130"
        )
        boxes = [picture.bounding_box() for picture in drawn(page).locator(".marks:visible").all()]
        assert len(boxes) == 6 and max(box["x"] + box["width"] for box in boxes) <= width
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a4_holds_every_chart_to_its_end_and_every_finding(show, awkward_history, monkeypatch):
    monkeypatch.setattr("tvnets.views.report._OPEN_FINDINGS", 1)
    page = show(awkward_history)
    assert page.locator("details:not([open])").count() == 1
    years = page.locator(".marks text", has_text=re.compile("^2023$")).count()
    sheets = pypdfium2.PdfDocument(page.pdf(format="A4"))
    text = "\n".join(sheet.get_textpage().get_text_bounded(right=sheet.get_width() - 30) for sheet in sheets)
    assert len(re.findall(r"(?<!\S)2023(?!\S)", text)) == years == 4  # the last year on each time axis
    for finding in awkward_history.findings():
        assert "".join(finding.split())[:30] in "".join(text.split())


@in_one_browser
@pytest.mark.parametrize(
    ("verb", "table", "after"),
    [
        ("smooth", "drift", "Edges, "),
        ("states", "states", "Edges, State 0 against State 1"),
        ("compare", "tests", "Edges, Before against After"),
        ("group", "spreads", "Edges, Common"),
        ("fit", "inputs", "Edges"),
        ("track", "breaks", "Edges, "),
    ],
)
def test_each_verb_has_its_own_table_and_fits_a_phone(show, awkward_data, verb, table, after):
    options = {
        "smooth": {"bandwidth": 200, "every": 25},
        "states": {"n_states": 2},
        "compare": {"at": "2021-08-23"},
        "fit": {"inputs": ["if"]},
    }
    data = [awkward_data[k : k + 150] for k in range(0, 1200, 150)] if verb == "group" else awkward_data
    page = show(getattr(tvnets, verb)(data, lags=1, **options.get(verb, {})), width=420)
    page.locator(f"#{table} td").last.click()
    assert drawn(page).inner_text("#edges h3").startswith(after)
    assert edges_in(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    if verb == "compare":
        assert column(page, 6)[0].startswith("Differs by a test")
    if verb == "track":
        assert page.inner_text("#breaks h3") == "The alarms" and "Raised at" in page.inner_text("#breaks")


def dense_history(n_series, n_networks):
    rng, shape = np.random.default_rng(1002), (n_series, n_series)

    def estimate():
        model = Model(rng.normal(0, 0.1 / n_series, (1, *shape)), np.zeros(n_series), np.eye(n_series))
        tests = rng.chisquare(1, shape), np.full(shape, 0.1), np.zeros(shape)
        return Estimate(model, EdgeTests(500, *tests, strength=rng.random(shape)))

    context = Context.plain(f"series {k}" for k in range(n_series))
    return tvnets.NetworkSeries([estimate() for _ in range(n_networks)], range(n_networks), context)


@in_one_browser
@pytest.mark.parametrize(("n_series", "n_networks"), [(450, 2), (22, 1100)])
def test_a_large_result_fits_in_the_page_and_says_what_is_left_out(show, tmp_path, n_series, n_networks):
    page = show(dense_history(n_series, n_networks))
    assert (tmp_path / "report.html").stat().st_size < 15e6
    assert "edges.csv has them all" in page.inner_text("#caption")
    assert f"({n_series * (n_series - 1):,})" in page.inner_text("#kinds")
    assert len(column(page, 1)) == 20
    page.click("#edges .more")
    assert len(column(page, 1)) > 100
