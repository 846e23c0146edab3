"""The page, in a real Chromium."""

import csv
import shutil

import numpy as np
import pandas as pd
import pytest

from knntools import audit, plot
from knntools.plot import _page

from support import blobs

HOSTILE = ["</script><script>window.hit=1</script>", "<img src=x onerror=window.hit=1>", "=1+1"]
PLACES = np.array([[0, 0], [-1, -1], [1, 1], [-1, 1], [1, -1], [0.9, -1]])
ROWS = pd.DataFrame(
    {
        HOSTILE[0]: ['say "hi",\nthen $x', "@cmd", "Zoë", "ann", "bob", "bob"],
        "size": [0.1, -5, np.nan, 1e-30, 123456.789012, 3],
        "serial": 2**60 + np.arange(6),
        "paid": [True, False] * 3,
    }
)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (path := next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)):
        pytest.skip("needs Chromium")
    with api.sync_playwright() as tools:
        yield tools.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Opens what can be saved. Any error in a script, or request for anything, fails the test."""
    pages, faults, path = [], [], tmp_path / "page.html"

    def show(thing, **options):
        thing.save(path)
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on("request", lambda each: each.url == path.as_uri() or faults.append(each))
        page.goto(path.as_uri())
        page.wait_for_selector("body.ready")
        return page

    yield show
    for page in pages:
        assert page.evaluate("window.hit") is None
        page.close()
    assert faults == []


def small():
    return plot.interactive(PLACES, HOSTILE * 2, ROWS)


def listed(page):
    return [
        int(row)
        for row in page.eval_on_selector_all("#list tbody tr", "a => a.map(e => e.dataset.row)")
    ]


def centre(page):
    box = page.locator("#map").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def picture(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.evaluate("document.getElementById('map').toDataURL()")


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    with open(download.value.path(), newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_text_stays_text_on_the_page_and_in_the_download(show):
    page = show(small())
    assert sorted(page.locator("#legend button").all_inner_texts()) == sorted(HOSTILE)
    assert "contains the data" in page.inner_text("header")
    page.mouse.move(*centre(page))
    assert HOSTILE[0] in page.inner_text("#tip")
    page.mouse.click(*centre(page))
    assert page.inner_text("#detail h2") == "Row 0"
    assert downloaded(page) == [
        ["row", "label", HOSTILE[0], "size", "serial", "paid"],
        ["0", HOSTILE[0], 'say "hi",\nthen $x', "0.1", str(2**60), "True"],
        ["1", HOSTILE[1], "'@cmd", "-5", str(2**60 + 1), "False"],
        ["2", "'=1+1", "Zoë", "", str(2**60 + 2), "True"],
        ["3", HOSTILE[0], "ann", "1e-30", str(2**60 + 3), "False"],
        ["4", HOSTILE[1], "bob", "123456.789012", str(2**60 + 4), "True"],
        ["5", "'=1+1", "bob", "3", str(2**60 + 5), "False"],
    ]


def test_search_legend_and_area_narrow_the_list_and_its_download(show):
    page = show(small())
    page.click("#search")
    page.keyboard.type("BOB")
    assert listed(page) == [4, 5]
    page.get_by_role("button", name="=1+1").click()
    assert [line[0] for line in downloaded(page)] == ["row", "5"]
    page.keyboard.press("Escape")
    page.click("#select")
    x, y = centre(page)
    page.mouse.move(x - 20, y + 20)
    page.mouse.down()
    page.mouse.move(x + 300, y - 300)
    page.mouse.up()
    assert listed(page) == [0, 2]


def test_a_list_sorts_with_its_gaps_last(show):
    page = show(small())
    for expected in [4, 5, 0, 3, 1, 2], [1, 3, 0, 5, 4, 2]:
        page.locator("#list").get_by_role("button", name="size").click()
        assert listed(page) == expected


def test_the_keyboard_pans_zooms_and_opens_rows(show):
    page = show(small())
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.get_attribute("#theme", "aria-pressed") == "true"
    page.focus("#map")
    whole = picture(page)
    for key in ["ArrowRight", "ArrowUp"] * 4 + ["+", "Enter"]:
        page.keyboard.press(key)
    assert page.inner_text("#detail h2") == "Row 2"
    assert picture(page) != whole
    page.locator("#list tbody button").nth(2).focus()
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#detail h2") == "Row 3"


def test_each_colouring_and_theme_draws_another_picture(show):
    page, pictures = (
        show(small(), color_scheme="dark", viewport={"width": 360, "height": 700}),
        set(),
    )
    for option in range(6):
        page.select_option("#colour", index=option)
        pictures.add(picture(page))
    page.click("#theme")
    assert len(pictures | {picture(page)}) == 7
    page.click("#list tbody tr")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.jit
def test_a_finding_opens_beside_its_evidence_with_the_differences_marked(show):
    X, y = blobs(60)
    X, y = pd.DataFrame(np.vstack([X, X[4]])).add_prefix("x"), np.append(y, y[4])
    X.loc[60, "x3"], y[7] = X["x3"][4].round(2), 0
    page = show(found := audit(X, y, random_state=0))
    assert listed(page) == [7]
    page.click("#list tbody tr")
    others = page.locator("#detail tbody button").all_inner_texts()
    assert others == [f"Row {row}" for row in found.label_evidence[7]]
    page.get_by_role("tab", name="Repeats").click()
    page.click("#list tbody tr")
    assert page.locator("#detail .differs").all_inner_texts() == [repr(float(X["x3"][4]))]


def test_images_are_shown_the_right_way_round(show):
    images = np.zeros((6, 2, 3, 3), np.uint8)
    images[:, 0, 1, 0] = 255
    for rows, shape in (images, None), (images.reshape(6, -1), (2, 3, 3)):
        page = show(plot.interactive(PLACES, rows=rows, shape=shape))
        read = "c => [...c.getContext('2d').getImageData(0, 0, 3, 1).data]"
        assert page.eval_on_selector("#list canvas", read) == [
            0,
            0,
            0,
            255,
            255,
            0,
            0,
            255,
            0,
            0,
            0,
            255,
        ]


def test_a_large_page_says_that_it_has_rounded(show, monkeypatch):
    monkeypatch.setattr(_page, "_EXACT_BYTES", 0)
    rows = np.random.default_rng(0).random((300, 2))
    page = show(plot.interactive(rows, rows=rows))
    assert "rounded" in page.inner_text("#summary")
    assert np.array(downloaded(page)[1:], float)[:, 1:] == pytest.approx(rows, rel=1e-6)


def test_a_notebook_shows_it_in_a_frame(browser):
    page = browser.new_page()
    page.set_content(small()._repr_html_())
    assert page.frame_locator("iframe").locator("body.ready #count").inner_text() == "6 rows"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"embedding": np.eye(3)}, "2 columns"),
        ({"y": [1, 2]}, "y must have one entry"),
        ({"rows": np.eye(5)}, "rows must have one entry"),
        ({"rows": np.eye(6), "shape": (2, 2)}, "have 4 numbers"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        plot.interactive(**{"embedding": PLACES} | arguments)
