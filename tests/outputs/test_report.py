"""The page as a file, and in headless Chromium where that is installed."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from handmade import fitted, small

import jax_ranmf as ranmf
from jax_ranmf.inputs.network import name_array
from jax_ranmf.report import page as report

MARKUP = [
    "</script><script>window.ran = 1</script>",
    '"><img src=x onerror="window.ran = 1">',
    "</title></text></svg><blink>",
    "{{ 7 * 7 }} $x^2$ <!-- &amp;",
    "Zürich 東京",
]


def written(model, tmp_path, **options):
    ranmf.write_report(model, path := tmp_path / "report.html", **options)
    return path


def with_markup():
    model = small(
        [*MARKUP, "alone"], [MARKUP[1], None], attributes={MARKUP[0]: name_array([*MARKUP[::-1], None])}
    )
    model.outliers_ = np.arange(6) < 5
    model.network_ = replace(model.network_, summary=f"/home/ada/<b>.csv: 6 nodes, 6 edges; {MARKUP[0]}")
    return model


def nested():
    adjacency, labels = ranmf.planted_graph(800, 32)
    names = [f"node {i}" for i in range(800)]
    return fitted(adjacency, labels, names, levels_=np.array([labels // 4, labels]), agreement_=0.5)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a model's report offline. It must ask for nothing else, and raise no error."""
    page, faults = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.endswith("report.html") or faults.append(request.url))

    def open_report(model):
        page.goto(written(model, tmp_path).as_uri())
        page.wait_for_selector("#matches td")
        return page

    yield open_report
    page.close()
    assert not faults


def test_a_reader_can_unfold_search_and_draw(visit):
    model = nested()
    page, last = visit(model), int(np.argsort(-np.bincount(model.labels_), kind="stable")[-1])
    assert "unstable" in page.inner_text("#finding")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]

    page.click(f"#levels details:has(a[href='#cluster-{last}']) summary")
    assert not page.is_visible(f"#cluster-{last}")
    page.click(f"#levels a[href='#cluster-{last}']")
    page.click(f"#cluster-{last} [data-members]")
    page.wait_for_selector(f"#count:has-text('{np.sum(model.labels_ == last)} nodes')")

    page.fill("#within", "")
    page.fill("#query", "NODE 7")
    page.wait_for_selector("#count:has-text('111 nodes')")
    name, cluster = page.locator("#matches tbody tr").first.locator("td").all_inner_texts()[:2]
    assert (name, cluster.split()[0]) == ("node 7", str(model.labels_[7]))

    page.click(f"#cluster-{last} [data-draw]")
    members = page.locator(".drawing:visible circle:not(.outsider) title").all_text_contents()
    assert sorted(members) == sorted(
        f"{name}, cluster {last}" for name in model.nodes_[model.labels_ == last]
    )


def test_names_and_attributes_stay_text(visit):
    page = visit(with_markup())
    cells = page.locator("#matches td, #matches th").all_text_contents()
    assert all(cells.count(text) >= 2 for text in MARKUP)
    assert set(page.locator("#odd tbody td:first-child").all_text_contents()) == set(MARKUP)
    assert page.title() == "2 clusters in <b>.csv"
    assert [page.locator(tag).count() for tag in ("script", "img", "blink")] == [2, 2, 0]
    assert page.evaluate("window.ran") is None
    page.fill("#query", "zurich")
    page.wait_for_selector("#count:has-text('2 nodes')")


def test_the_page_holds_no_markup_of_the_users_and_none_of_their_folders(tmp_path):
    model = with_markup()
    text = written(model, tmp_path).read_text("utf-8")
    assert text == written(model, tmp_path).read_text("utf-8")
    for html in (text, report.notebook_html(model)):
        assert "/home/ada" not in html
        assert not any(markup in html for markup in MARKUP[:4])
        assert not re.search(r"https?://", html)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "words"),
    [
        (fitted([[0, 1e-25], [1e25, 0]], [0, 0], n_clusters="auto"), "No division of the nodes"),
        (fitted([[0, 1], [0, 0]], [0, 2], structure_="flows", agreement_=np.nan), "roles in a flow"),
        (fitted(np.eye(3), [0, 1, -1], strength_=0), "The structure is weak"),
        (fitted(np.eye(2), [-1, -1], n_clusters_=1, cluster_names_=[None]), "2 nodes in no cluster"),
    ],
    ids=["one cluster", "an empty cluster", "only loops", "no cluster"],
)
def test_the_smallest_results(tmp_path, model, words):
    assert words in written(model, tmp_path).read_text("utf-8")


def test_a_page_that_would_be_too_large_says_what_it_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_MOST_BYTES", 500_000)
    monkeypatch.setattr(
        report, "_MOST", report._MOST | {"cards": 5, "drawings": 2, "ring": 12, "branches": 20}
    )
    model, random = nested(), np.random.default_rng(0)
    model.network_.attributes.update(
        {f"a{i}": name_array([random.bytes(99).hex() for _ in range(800)]) for i in range(5)}
    )
    path = written(model, tmp_path)
    text = " ".join(path.read_text("utf-8").split())
    assert path.stat().st_size <= 500_000
    for words in (
        "27 smallest clusters have no card",
        "Only the 2 largest",
        "Level 1 and finer",
        "out the attribute",
    ):
        assert words in text
