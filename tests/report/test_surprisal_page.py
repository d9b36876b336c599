"""The surprisal page in Chromium, with made-up values so that the answer is known."""

import csv
import re

import numpy as np
import pytest
from helpers import read_abc
from playwright.sync_api import expect

from hf_symbolic.report.pages.surprisal import ScoredTune, write_surprisal_page
from hf_symbolic.report.surprisal import note_records, surprisal_plot

# A pickup, a repeat, and then the only sharp: in bar 6 as printed, and bar 10 as played.
(TUNE,) = read_abc("X:1\nT:=Air\nM:2/4\nL:1/4\nK:Am\nE|:AB|cd|ec|BE:|Ac|B^G|AB|A2|]")
PEAK = 20
PITCH_BITS = np.full(len(TUNE), 9.0)
PITCH_BITS[[PEAK, 3, 11]] = 12, 1.5, 0.5
VALUES = {"pitch_bits": PITCH_BITS, "bits": 30 - PITCH_BITS, "entropy": np.full(len(TUNE), 2.0)}
VALUES |= {"plan_bits": np.zeros(len(TUNE)), "copied": np.zeros(len(TUNE), dtype=bool)}
# The printed number of the bar that holds the marked note, by counting bars from the last number on the score.
BAR_OF_THE_PEAK = """() => {
    const staves = [...document.querySelectorAll(".hfs-staff")];
    const bars = staves.slice(0, staves.indexOf(document.querySelector(".hfs-peak").closest(".hfs-staff")) + 1);
    return bars.reduce((number, bar) => +(bar.parentNode.querySelector(".hfs-mNum")?.textContent ?? number + 1), -1);
}"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    file = tmp_path_factory.mktemp("surprisal") / "report.html"
    write_surprisal_page(
        file, "Air", [ScoredTune("air.abc", TUNE, VALUES)], 1, 3, ["<b>.mid: junk"], ["It sees ahead."]
    )
    return file


@pytest.fixture(params=[1280, 390])
def page(request, file, open_page):
    return open_page(file, request.param)


def test_the_headline_the_table_and_the_score_agree_on_the_peak(page):
    expect(page.locator(".headline")).to_have_text("The most surprising note is G♯4 in bar 6.")
    assert page.locator("tbody").first.locator("td").all_inner_texts()[:3] == ["G♯4", "6", "12.0"]
    expect(page.locator(".hfs-pointer")).to_be_visible()
    assert page.evaluate(BAR_OF_THE_PEAK) == 6
    assert page.locator(".hfs-peak use").count() == 2  # a head and a sharp
    shades = page.locator(".hfs-shaded").evaluate_all(
        "all => all.map((e) => +e.style.getPropertyValue('--hfs-amount'))"
    )
    assert shades == [0.75] * 3 + [0.12] + [0.75] * 8 + [1] + [0.75] * 3
    expect(page.locator(".hfs-key")).to_contain_text("12.0 bits for pitch")


def test_any_note_gives_its_numbers_to_a_finger_or_the_keyboard(page):
    head = page.locator(".hfs-note > use").nth(3)
    head.scroll_into_view_if_needed()
    box = head.bounding_box()
    page.mouse.click(box["x"] + 3, box["y"] - 12)
    expect(page.locator("output")).to_have_text(
        re.compile(r"^C5 in bar 2: 1.5 bits for pitch .*Played again: 0.5 bits")
    )
    page.keyboard.press("ArrowRight")
    expect(page.locator("output")).to_contain_text("D5 in bar 2: 9.0 bits for pitch (2.0 expected), 21.0 bits in all")


def test_the_table_downloads_and_what_was_skipped_is_listed(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download this table").click()
    (row,) = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["tune"], row["most surprising pitch"], row["bar"]) == ("'=Air (air.abc)", "G♯4", "6")
    expect(page.locator(".points")).to_contain_text("It sees ahead.")
    page.get_by_role("heading", name="Skipped").click()
    expect(page.get_by_text("<b>.mid: junk")).to_be_visible()


def test_the_rows_and_the_plot_use_printed_bar_numbers():
    assert [note["bar"] for note in note_records(TUNE, VALUES)][::2] == [0, *[1, 2, 3, 4] * 2, 5, 6, 7]
    roll, bits, *_ = surprisal_plot(TUNE, VALUES).axes
    assert [label.get_text() for label in bits.get_xticklabels()] == list("12341234")
    assert "A♭4" not in [label.get_text() for label in roll.get_yticklabels()]
