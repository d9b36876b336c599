import shutil
from dataclasses import replace

import pytest
from helpers import made_up_tunes, tiny_model
from playwright.sync_api import expect, sync_playwright

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.formats import write_numbered
from hf_symbolic.report import model_plots, plots
from hf_symbolic.report.tables import Table

HOSTILE = """</script><img src=x onerror="document.title='owned'">' {{ 7*7 }}"""
COUNT_TONES = """
window.tones = [];
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (when) { window.tones.push(this.frequency.value); start.call(this, when); };
"""


@pytest.fixture
def open_page():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        pytest.skip("Chromium is not installed")
    problems = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
        page.add_init_script(COUNT_TONES)
        yield lambda file: page.goto(file.as_uri()) and page
    assert problems == []


def test_a_runs_page_shows_everything_and_plays(run, open_page):
    page = open_page(run / "report.html")
    assert "bits a note" in page.inner_text(".summary")
    shown = page.eval_on_selector_all("img", "images => images.filter(i => i.naturalWidth).map(i => i.alt)")
    assert shown == ["Generated against real", "Distances", "Training", "Pitch embeddings", "Token frequencies"]

    first, second = page.locator(".roll").nth(6), page.locator(".roll").nth(7)
    first.get_by_role("button").click()
    assert len(page.evaluate("tones")) == first.locator("rect").count() > 0
    second.get_by_role("button").click()
    expect(first.get_by_role("button")).to_have_text("Play")
    expect(second.get_by_role("button")).to_have_text("Stop")


def test_titles_stay_text_and_the_right_notes_sound(tunes, tmp_path, open_page):
    generated = [replace(tune, title=HOSTILE) for tune in made_up_tunes(3, seed=5)]
    write_numbered(generated, tmp_path / "new", "abc")
    (tmp_path / "new" / "<b>bad.mid").write_text("junk")
    assert main(["evaluate", str(tmp_path / "new"), str(tunes), "--report", str(tmp_path / "page.html")]) == 0
    page = open_page(tmp_path / "page.html")
    assert page.locator("figcaption b").first.inner_text() == HOSTILE
    assert "<b>bad.mid" in page.inner_text("body")
    assert page.title() == "new against tunes"
    page.get_by_role("button").first.click()
    assert page.evaluate("tones") == pytest.approx(440 * 2 ** ((generated[0].pitches - 69) / 12), rel=1e-5)


def test_markdown_cells_stay_text():
    assert Table("", ["a_b"], [["<i>|*x*\n[y](z)"]]).to_markdown().splitlines()[::2] == [
        "| a_b |",
        r"| \<i\>\|\*x\* \[y\](z) |",
    ]


def test_the_freeze_is_marked_on_every_curve():
    history = [
        {"epoch": 1, "loss": 3, "sld": 20},
        {"epoch": 1.5, "pitch_frozen": 1},
        {"epoch": 2, "loss": 2, "sld": 19},
    ]
    marks = [
        [list(line.get_xdata()) for line in axes.lines if line.get_label() == "pitch frozen"]
        for axes in plots.training_curves(history).axes
    ]
    assert marks == [[[1.5, 1.5]]] * 2


def test_activations_show_every_unit_along_the_tune():
    tokenizer, (tune,) = hs.MelodyTokenizer("abc"), made_up_tunes(1)
    figure = model_plots.lstm_activations(tiny_model("lstm", tokenizer), tokenizer, tune)
    assert figure.axes[0].images[0].get_array().shape == (32, len(tokenizer.encode_melody(tune)))
