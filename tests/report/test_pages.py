"""The pages in Chromium, as wide as a desk's screen and as narrow as a phone's."""

import io
import json
import re
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from helpers import ROOT, made_up_tunes
from matplotlib.image import imread
from playwright.sync_api import expect

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.report.pages import listening
from hf_symbolic.report.pages.grid import write_grid_page
from hf_symbolic.report.pages.run import write_run_page
from hf_symbolic.training.results import RunResults

HOSTILE = """</script><img src=x onerror="document.title='owned'">' {{ 7*7 }}"""
LONG = "The Humours of " + "Ballyconnell and " * 8 + "Unbroken" * 9
ENCODINGS = ["abc", "remi", "form", "event1", "tstep1", "my_module:<b>$Long$NameOfAnEncoding"]
both_widths = pytest.mark.parametrize("width", [1280, 390])
TEXT_AND_TERMS = "all => all.map((part) => [part.innerText, [...part.querySelectorAll('dt')].map((e) => e.innerText)])"
# The box and font size in pixels of each text in each plot.
PLOT_TEXTS = """() => [...document.querySelectorAll("figure")].map((figure) => ({
    frame: figure.getBoundingClientRect().toJSON(),
    texts: [...figure.querySelectorAll("text")].map((text) => ({
        ...text.getBoundingClientRect().toJSON(),
        words: text.textContent,
        size: parseFloat(getComputedStyle(text).fontSize) * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b),
        colour: getComputedStyle(text).fill,
        paper: getComputedStyle(figure).backgroundColor,
    })),
}))"""


@pytest.fixture(scope="module")
def pages(run, tunes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    titles = [HOSTILE, LONG + " 1", LONG + " 2", "", "", "Same", "Same"]
    (folder / "new").mkdir()
    for number, (tune, title) in enumerate(zip(made_up_tunes(len(titles), seed=5), titles, strict=True)):
        hs.write(replace(tune, title=title), folder / "new" / f"n{number}.abc")
    (folder / "new" / "<b>bad.mid").write_text("junk")
    hs.write(made_up_tunes(8, seed=6), folder / "other.abc")
    new, other, saved = folder / "new", folder / "other.abc", ROOT / "tests" / "saved" / "1"
    for words in (
        ["evaluate", new, tunes, "--no-intervals", "--report", folder / "evaluation.html"],
        ["evaluate", new, other, tunes, "--names", "<i>", "b", "--no-intervals", "--report", folder / "systems.html"],
        ["surprisal", run, other, "--plots", "1", "--out", folder / "surprisal"],
    ):
        assert main(list(map(str, words))) == 0

    # The first release's LSTM, with results as it saved them.
    results = json.loads((run / "results.json").read_text())
    del results["bits_per_note_interval"], results["measures"]["two_sample"]
    old = made_up_tunes(2)
    write_run_page(RunResults.from_dict(results), *hs.load_checkpoint(saved / "lstm"), old, old, folder / "lstm.html")

    records = [
        {"factors": {"encoding": encoding, "seed": seed}, "ngram_bits_per_note": 2.25, "tokens_per_bar": 9}
        | {"bits_per_note": 2 + place / 10 + seed * place / 1000, "mean_oa": 0.8 + place / 100, "two_sample": None}
        for place, encoding in enumerate(ENCODINGS)
        for seed in range(6)
    ]
    records[18]["bits_per_note"] = 1.9  # the best single run belongs to the fourth-best encoding
    names = [f"run #{number}" for number in range(len(records))]
    (folder / "grid").mkdir()
    (folder / "grid" / names[0]).symlink_to(run)
    write_grid_page(folder / "grid", records, names)
    files = {name: folder / f"{name}.html" for name in ("evaluation", "systems", "lstm")}
    return (
        files | {name: folder / name / "report.html" for name in ("grid", "surprisal")} | {"run": run / "report.html"}
    )


def unfolded(page):
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    return page


def contrast(*colours):
    def luminance(colour):
        channels = [((int(value) / 255 + 0.055) / 1.055) ** 2.4 for value in re.findall(r"\d+", colour)[:3]]
        return 0.2126 * channels[0] + 0.7152 * channels[1] + 0.0722 * channels[2] + 0.05

    return max(map(luminance, colours)) / min(map(luminance, colours))


@both_widths
def test_every_sample_is_engraved_and_downloads_as_its_file(run, open_page, width):
    page = open_page(run / "report.html", width)
    assert page.locator("details[open] h2").all_inner_texts() == ["Generated tunes"]
    files = sorted((run / "samples").iterdir())
    choices = page.get_by_role("radio").all()
    assert len(choices) == len(files)
    for choice, file in zip(choices, files, strict=True):
        choice.check()
        expect(page.get_by_role("group", name=f"samples/{file.name}").locator(".hfs-note").first).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download MIDI").click()
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == (file.name, file.read_bytes())


@both_widths
def test_a_comparison_names_the_winner_by_its_mean(pages, open_page, width):
    page = open_page(pages["grid"], width)
    expect(page.locator(".headline")).to_have_text("Best at predicting real tunes: encoding abc.")
    expect(page.locator(".points li").first).to_contain_text("abc scores 2.000 and the next best, remi, 2.103")
    assert [cell.split()[0] for cell in page.locator(".best").all_inner_texts()] == ["2.000", "0.850"]
    headings = [" ".join(text.split()) for text in page.locator("thead").first.locator("th").all_inner_texts()]
    assert headings[1:4] == ["bits a note ↓ lower is better", "n-gram", "mean OA ↑ higher is better"]
    assert unfolded(page).get_by_role("link").count() == 36
    page.get_by_role("link").first.click()
    expect(page).to_have_title(re.compile("trained on tunes"))


@pytest.mark.parametrize("name", ["run", "lstm", "evaluation", "systems", "grid", "surprisal"])
def test_pages_fit_the_screen_and_plots_can_be_read(pages, open_page, name):
    page = unfolded(open_page(pages[name]))
    for width, scheme in product([1280, 390], ["light", "dark"]):
        page.set_viewport_size({"width": width, "height": 850})
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        ground = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (contrast(ground, "0 0 0") < 2) == (scheme == "dark")
        plots = page.evaluate(PLOT_TEXTS)
        assert plots or name in ("systems", "surprisal")
        for plot in plots:
            frame, texts = plot["frame"], plot["texts"]
            for text in texts:
                assert text["size"] >= 11, text
                assert contrast(text["colour"], text["paper"]) >= 4.5, text
                assert frame["left"] <= text["left"] < text["right"] <= frame["right"], text
                assert text["bottom"] <= frame["bottom"], text
            for one, other in combinations(texts, 2):
                across = min(one["right"], other["right"]) - max(one["left"], other["left"])
                down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
                assert min(across, down) <= one["size"] / 5, (name, one["words"], other["words"])


def test_a_wide_table_keeps_its_row_names_and_says_that_it_scrolls(pages, open_page):
    page = unfolded(open_page(pages["run"], 390))
    table = page.locator(".table", has_text="Distances between melodies")
    expect(table.locator(".hint")).to_have_text(re.compile(r"Scroll sideways for \d more columns"))
    row_name = table.get_by_role("rowheader").first
    before = row_name.bounding_box()["x"]
    table.locator(".scroll").evaluate("box => box.scrollLeft = box.scrollWidth")
    expect(table.locator(".hint")).to_contain_text("Scroll back")
    assert row_name.bounding_box()["x"] == before
    page.set_viewport_size({"width": 1280, "height": 850})
    expect(table.locator(".hint")).to_be_hidden()


def test_terms_are_explained_where_they_are_used_and_nowhere_else(pages, open_page):
    for name, file in pages.items():
        page = unfolded(open_page(file))
        for text, terms in page.locator(".table, .plots").evaluate_all(TEXT_AND_TERMS):
            assert {term for term in ("KLD", "SLD", "±") if term in text} <= set(terms), (name, text)
        words = page.inner_text("body")
        assert ("ceiling" in words) == ("95%" in words) == (name in ("run", "lstm")), name
        assert all(page.locator(".plot").evaluate_all("plots => plots.map((plot) => plot.ariaLabel)"))


@both_widths
def test_tunes_can_be_told_apart_and_titles_stay_text(pages, open_page, width):
    page = unfolded(open_page(pages["evaluation"], width))
    assert page.title() == "new against tunes"
    assert "<b>bad.mid" in page.inner_text("body")
    generated = page.locator("hfs-scores").first
    expect(generated.locator(".hfs-caption b").first).to_have_text(HOSTILE)
    for controls, count in (("[type=radio]", 8), ("button", 4 * 7)):
        names = generated.locator(controls).evaluate_all("all => all.map((each) => each.ariaLabel)")
        assert len(set(names)) == count
    every_button = page.locator("button").evaluate_all("all => all.map((each) => each.ariaLabel)")
    assert len(set(every_button)) == len(every_button)
    generated.get_by_role("radio", name="n2.abc").check()
    caption = generated.get_by_role("group", name="n2.abc").locator(".hfs-caption")
    expect(caption).to_contain_text(LONG + " 2")
    assert caption.evaluate("box => box.scrollWidth <= box.clientWidth && box.scrollHeight <= box.clientHeight")


@both_widths
def test_a_comparison_with_no_winner_says_so_and_its_samples_download_apart(run, open_page, tmp_path, width):
    bits = {"ax": 3.1, "ay": 2.2, "az": 2.2, "bx": 2.0, "by": 3, "bz": 3, "cx": 2.3, "cy": 3, "cz": 3}
    records = [{"factors": {"encoding": e, "model": m, "seed": 0}, "bits_per_note": x} for (e, m), x in bits.items()]
    for name in ("ax", "ay"):
        (tmp_path / name).symlink_to(run)
    write_grid_page(tmp_path, records, list(bits))
    page = unfolded(open_page(tmp_path / "report.html", width))
    expect(page.locator(".headline")).to_have_text(re.compile("^No clear winner. The best setting so far is b · x"))
    expect(page.locator(".unclear")).to_have_count(2)
    for name in ("ax", "ay"):
        page.get_by_role("radio", name=f"{name}/samples").check()
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Download MIDI of {name}").click()
        assert download.value.suggested_filename == f"{name}-samples-000.mid"


@both_widths
def test_systems_keep_their_names_and_tells_are_in_a_musicians_words(open_page, tmp_path, width):
    stuck = [replace(tune, pitches=tune.pitches[np.arange(len(tune)) // 3]) for tune in made_up_tunes(30, seed=1)]
    hs.write(stuck, tmp_path / "new.abc")
    hs.write(made_up_tunes(30), tmp_path / "real.abc")
    words = f"evaluate {tmp_path}/new.abc {tmp_path}/real.abc --no-intervals --names Ours --report {tmp_path}/p.html"
    assert main(words.split()) == 0
    page = open_page(tmp_path / "p.html", width)
    expect(page.locator("h1")).to_have_text("Ours against real.abc")
    expect(page.locator(".points li").first).to_contain_text(re.compile("more (repeated notes|notes struck three)"))


@both_widths
def test_ticks_show_in_the_dark(open_page, tmp_path, width):
    write_grid_page(tmp_path, [{"factors": {"model": name}, "mean_oa": len(name)} for name in ("a", "bb")], ["a", "bb"])
    page = unfolded(open_page(tmp_path / "report.html", width))
    page.emulate_media(color_scheme="dark")
    x, y = page.locator(".plot use").first.evaluate("""tick => {
        tick.closest("figure").scrollIntoView({ block: "center" });
        const { x, y } = new DOMPoint(tick.x.baseVal.value, tick.y.baseVal.value).matrixTransform(tick.getScreenCTM());
        return [x, y];
    }""")
    # Only pixels show it, since the style of a <use> is not that of the shape which it draws.
    pixels = imread(io.BytesIO(page.screenshot(clip={"x": x - 2, "y": y + 2, "width": 4, "height": 2})))
    assert pixels[..., :3].max() > 0.35


def test_a_page_says_how_many_tunes_it_leaves_out():
    tunes = made_up_tunes(5)
    section = listening.tunes_section("Tunes", listening.Tunes(tunes, list("abcde")), most=3)
    assert section.note.startswith("The first 3 of 5 are here")
    assert section.scores.count('class="hfs-card"') == 3
    assert listening.count_shown(made_up_tunes(4, bars=250), most=4) == 2
