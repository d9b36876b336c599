import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import symusic
from browsers import run_in_firefox
from helpers import made_up_tunes, melody, read_abc
from playwright.sync_api import expect

import hf_symbolic as hs
from hf_symbolic.formats.render.accompaniment import accompany
from hf_symbolic.melody import QUARTER
from hf_symbolic.report import score_view
from hf_symbolic.report.engraving import engrave
from hf_symbolic.report.score_view import SCORE_HEAD, NoteValues, score_browser, score_cards

# A repeat with two endings, and a tie whose second head is number 3.
(TUNE,) = read_abc(
    "X:1\nT:Twice é\nM:2/4\nL:1/4\nQ:1/4=750\nK:G\n|:GA|B2-|Bc|d2|e2|f2|g2|1 a2:|2 G2|]",
)
HEADS = [0, 1, 2, 4, 5, 6, 7, 8, 9, 0, 1, 2, 4, 5, 6, 7, 8, 10]
(LEAD_SHEET,) = read_abc('X:1\nM:2/4\nL:1/4\nQ:1/4=900\nK:F\n"F"FA|"Bb"Bd|"F#m7b5"c2|')
both_widths = pytest.mark.parametrize("width", [1280, 390])


def host(tmp_path, body=""):
    (tmp_path / "host.html").write_text(f"<!doctype html><meta charset=utf-8>{SCORE_HEAD}<body>{body}", "utf-8")
    return tmp_path / "host.html"


def assert_played_whole(tones, lit):
    assert [tone["pitch"] for tone in tones] == TUNE.pitches.tolist()
    seconds = np.array([tone["when"] for tone in tones])
    np.testing.assert_allclose(seconds - seconds[0], TUNE.onsets / QUARTER * 60 / 750, atol=0.002)
    # A busy machine may skip a note's light, but never goes out of order.
    expected = iter(HEADS)
    assert all(head in expected for head in lit)
    assert len(lit) > len(set(HEADS))


def test_heads_follow_repeats_endings_and_ties():
    heads = engrave(TUNE).heads
    assert [each[0] for each in heads] == HEADS
    assert heads[2] == heads[11] == [2, 3]


@pytest.mark.parametrize("width", ["wide", "narrow"])
def test_each_notes_head_stands_at_its_pitch(width):
    tunes = made_up_tunes(3, bars=4)
    notes = [np.array(tune.to_dict()["notes"]) for tune in tunes]
    parts = [notes[part] + [16 * place, 0, 0] for place, part in enumerate([0, 0, 1, 2, 2])]
    tune = melody(np.concatenate(parts).tolist(), key="C major")
    engraving = engrave(tune)
    heights, top_line = [], 0
    for staff, head in re.findall(
        r'"hfs-staff"><path d="M\d+ (\d+)l\d+ 0" stroke-width="13"|"hfs-note"><use [^>]*translate\(\d+, (-?\d+)',
        engraving._asdict()[width],
    ):
        if staff:
            top_line = int(staff)
        else:
            heights.append((top_line - int(head)) // 90)
    assert len(heights) < len(tune)
    white_keys = [pitch for pitch in range(128) if pitch % 12 in (0, 2, 4, 5, 7, 9, 11)]
    drawn = [white_keys[white_keys.index(77) + heights[heads[0]]] for heads in engraving.heads]
    assert drawn == tune.pitches.tolist()


@both_widths
def test_cards_added_to_a_live_page_play_whole_at_their_tempo(open_page, tmp_path, width):
    page = open_page(host(tmp_path), width)
    cards = score_cards([TUNE])
    assert "<script" not in cards
    page.evaluate("html => document.body.innerHTML = html", cards)
    expect(page.locator(".hfs-note")).to_have_count(11)
    assert page.locator(".hfs-note use").first.bounding_box()["height"] >= 5
    page.get_by_role("button", name="Play Twice é (tune-1)").click()
    expect(page.get_by_role("button", name="Stop Twice é (tune-1)")).to_be_visible()
    expect(page.locator(".hfs-play")).to_have_text("Play", timeout=20_000)
    assert_played_whole(page.evaluate("tones"), page.evaluate("lit"))


def test_firefox_plays_whole_and_downloads(tmp_path):
    script = """
        const until = async (test) => { while (!test()) await new Promise((done) => setTimeout(done, 20)); };
        await until(() => document.querySelector(".hfs-note"));
        const button = document.querySelector(".hfs-play");
        button.click();
        await until(() => button.textContent === "Stop");
        await until(() => button.textContent === "Play");
        document.querySelector("[data-format=abc]").click();
        return { tones, lit, height: document.querySelector(".hfs-note use").getBoundingClientRect().height };
    """
    html = host(tmp_path, score_cards([TUNE])).read_text("utf-8")
    heard = run_in_firefox(html, script, tmp_path, downloads=["tune-1.abc"])
    assert hs.read(tmp_path / "tune-1.abc") == [TUNE]
    assert_played_whole(heard["tones"], heard["lit"])
    assert heard["height"] >= 5


@pytest.mark.parametrize(("typed", "tempo"), [("375", 375), ("0", 750), ("", 750)])
def test_a_tune_plays_at_the_tempo_that_is_typed(open_page, tmp_path, typed, tempo):
    page = open_page(host(tmp_path, score_cards([TUNE])))
    page.get_by_label("Tempo of").fill(typed)
    page.locator(".hfs-play").click()
    page.wait_for_function("tones.length")
    assert page.evaluate("tones[1].when - tones[0].when") == pytest.approx(60 / tempo, abs=0.002)


@both_widths
def test_grace_notes_words_and_jumps_leave_each_note_its_head(open_page, tmp_path, width):
    (song,) = read_abc(
        "X:1\nM:2/4\nL:1/4\nQ:1/4=600\nK:G\n{AB}G A|{/c}B2-|!fine!B c||[Q:1/4=500]e {g}f|!D.C.!e2|]\n"
        "w:<img/src=x/onerror=alert(1)> a~b c * &amp;"
    )
    assert [heads[0] for heads in engrave(song).heads] == [0, 1, 2, 4, 5, 6, 7, 0, 1, 2, 4]
    page = open_page(host(tmp_path, score_cards([song])), width)
    expect(page.locator(".hfs-note")).to_have_count(8)
    sizes = page.locator(".hfs-note > use:first-child").evaluate_all("all => all.map((e) => e.getBBox().height)")
    assert min(sizes) > 0.9 * max(sizes)  # a grace note's head is smaller
    text = page.locator(".hfs-sheet").text_content()
    assert "<img/src=x/onerror=alert(1)>" in text
    assert not re.search("[\ue000-\uf8ff]", text)  # which no font on the page could draw


def test_a_tune_plays_past_bar_48_and_stops_the_last_one(open_page, tmp_path):
    long = melody([[bar / 4, 1 / 4, 40 + bar] for bar in range(60)], "1/16", tempo=1000)
    page = open_page(host(tmp_path, score_cards([TUNE, long])))
    first, second = page.locator(".hfs-play").all()
    first.click()
    expect(first).to_have_text("Stop")
    second.click()
    expect(first).to_have_text("Play")
    assert [tone["pitch"] for tone in page.evaluate("tones")][-60:] == list(range(40, 100))


def test_chords_are_shown_and_sound_under_the_tune(open_page, tmp_path):
    page = open_page(host(tmp_path, score_cards([LEAD_SHEET])))
    expect(page.locator(".hfs-harm")).to_have_text(["F", "B♭", re.compile("F♯m7.*5")])
    page.locator(".hfs-play").click()
    page.wait_for_function("tones.length")
    backing = [tone["pitch"] for tone in page.evaluate("tones") if tone["type"] == "sine"]
    assert backing == [pitch for _, _, pitch in accompany(LEAD_SHEET)]


def test_midi_sounds_the_chords_that_were_heard(open_page, tmp_path):
    page = open_page(host(tmp_path, score_cards([LEAD_SHEET])))
    with page.expect_download() as download:
        page.get_by_role("button", name="Download MIDI").click()
    midi = download.value.path().read_bytes()
    sounding = sorted(note.pitch for track in symusic.Score.from_midi(midi).tracks for note in track.notes)
    assert sounding == sorted([*LEAD_SHEET.pitches, *(pitch for _, _, pitch in accompany(LEAD_SHEET))])
    assert hs.loads(midi, "mid") == [LEAD_SHEET]


@both_widths
def test_chord_symbols_do_not_run_together(open_page, tmp_path, width):
    bars = '"Cmaj7"c"Am7"A"Dm7b5"d"G7sus4"G|"Ebmaj7/Bb"_e2"F#m7b5"^f"Bb7#9"_B|"C"c/"G/B"B/"Am"A/"Em/G"G/"F"F2|'
    page = open_page(host(tmp_path, score_cards(read_abc(f"X:1\nL:1/4\nK:C\n{bars}c4|{bars}"))), width)
    expect(page.locator(".hfs-harm")).to_have_count(24)
    boxes = page.locator(".hfs-harm").evaluate_all("all => all.map((each) => each.getBoundingClientRect().toJSON())")
    for one, other in pairwise(boxes):
        assert other["top"] >= one["bottom"] or other["left"] - one["right"] >= one["height"] / 2
    assert max(box["right"] for box in boxes) <= width


@both_widths
def test_the_page_follows_the_music_from_a_staff_that_is_cut_off(open_page, tmp_path, width):
    long = melody([[beat, 1, 60 + beat * beat % 163 % 17] for beat in range(80)], "1/4", tempo=1000)
    page = open_page(host(tmp_path, f"<div style='height:200px'></div>{score_cards([long])}"), width)
    expect(page.locator(".hfs-note")).to_have_count(80)
    page.set_viewport_size({"width": width, "height": int(page.locator(".hfs-sheet").bounding_box()["y"])})
    page.locator(".hfs-play").click()
    page.wait_for_function("lit.at(-1) > 40")
    assert page.evaluate("scrollY") > 0
    expect(page.locator(".hfs-lit")).to_be_in_viewport()


@both_widths
@pytest.mark.parametrize("hide", ["fold.open = false", "fold.style.display = 'none'"])
def test_a_tune_stops_when_it_is_hidden(open_page, tmp_path, width, hide):
    cards = score_cards([melody([[0, 400, 60]])])
    page = open_page(host(tmp_path, f"<details id=fold open><summary>Tunes</summary>{cards}</details>"), width)
    page.locator(".hfs-play").click()
    expect(page.locator(".hfs-play")).to_have_text("Stop")
    page.evaluate(hide)
    expect(page.locator(".hfs-play")).to_have_text("Play")


def test_halos_with_no_descriptions_have_no_key_or_pointer(open_page, tmp_path):
    page = open_page(host(tmp_path, score_browser([LEAD_SHEET], ["a"], None, [NoteValues(np.array([0, 1, 1, 0, 0]))])))
    expect(page.locator(".hfs-shaded[style*='1']")).to_have_count(2)
    page.locator(".hfs-sheet").click()
    expect(page.locator("output, .hfs-key, .hfs-pointer")).to_have_count(0)


def test_a_host_may_rewrite_the_element_in_place_and_choose_dark(open_page, tmp_path):
    page = open_page(host(tmp_path, score_cards([TUNE])))
    expect(page.locator(".hfs-note")).to_have_count(11)
    rewrite = """html => {
        const [old, fresh] = [document, new DOMParser().parseFromString(html, "text/html")]
            .map((each) => each.querySelector("hfs-scores"));
        old.dataset.packed = fresh.dataset.packed;
        old.querySelector(".hfs-sheet").replaceChildren();
        document.body.className = "dark";
    }"""
    page.evaluate(rewrite, score_cards([LEAD_SHEET]))
    expect(page.locator(".hfs-note")).to_have_count(5)
    expect(page.locator(".hfs-card")).to_have_css("background-color", "rgb(26, 32, 41)")


def test_odd_tunes_get_cards_that_say_what_they_lack(open_page, tmp_path, monkeypatch):
    monkeypatch.setattr(score_view, "MAX_ENGRAVED", 20)
    played = melody([[0.013, 0.41, 60], [0.52, 0.001, 61], [0.521, 0.77, 62]])
    odd = [melody([]), melody([[0, 1, 60]], "5/6"), TUNE, played]
    page = open_page(host(tmp_path, score_cards(odd)))
    empty, no_midi, long, _ = page.locator(".hfs-card").all()
    expect(empty).to_contain_text("no notes")
    expect(no_midi.get_by_role("button")).to_have_text(["Play", "ABC", "MusicXML"])
    expect(no_midi).to_contain_text("MIDI cannot hold the meter 5/6")
    expect(long).to_contain_text("too long to engrave")
    long.locator(".hfs-play").click()
    page.wait_for_function("tones.length")
    assert engrave(played).heads[1] == engrave(played).heads[2]


def test_downloads_are_the_tune_under_its_name(open_page, tmp_path):
    tune = replace(TUNE, title="Été 日本")
    page = open_page(host(tmp_path, score_cards([tune], ["in/book.abc, tune 7"])))
    for kind, suffix in (("MIDI", "mid"), ("ABC", "abc"), ("MusicXML", "musicxml")):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Download {kind} of Été 日本").click()
        assert download.value.suggested_filename == f"book-7.{suffix}"
        (saved,) = hs.loads(download.value.path().read_bytes(), suffix)
        assert (saved, saved.title) == (tune, tune.title)


def test_cards_engraved_by_several_processes_are_the_same(monkeypatch):
    alone = score_cards([TUNE, LEAD_SHEET, TUNE])
    monkeypatch.setattr(score_view, "_NOTES_WORTH_A_PROCESS", 10)
    assert score_cards([TUNE, LEAD_SHEET, TUNE]) == alone
