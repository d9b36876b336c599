"""The page never loses work, and shows one state. The server runs in a thread, so that tests can stop and slow it."""

import re
import socket
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest
import symusic
import torch
from helpers import melody, tiny_model
from playwright.sync_api import expect
from studio_helpers import JIG, Musician

import hf_symbolic as hs
from hf_symbolic.studio.limits import MAX_IN_QUEUE
from hf_symbolic.studio.server import create_server
from hf_symbolic.studio.studio import Studio

TUNE = hs.loads(JIG, "abc")[0]
WIDTHS = [1280, 390]


@pytest.fixture(scope="module")
def studio():
    torch.manual_seed(0)
    tokenizer = hs.MelodyTokenizer("form", resolution=1)
    return Studio(tiny_model("lstm", tokenizer), tokenizer, "untrained")


@contextmanager
def serving(studio, port=0):
    with socket.create_server(("127.0.0.1", port)) as listener:
        server = create_server(studio, is_local=True)
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def address(studio):
    with serving(studio) as address:
        yield address


def ask_for_one_short_tune(musician):
    musician.field("Form").fill("A")
    musician.field("Bars in each part").fill("2")
    musician.field("Meter").fill("2/4")
    musician.fix_seed()
    musician.pick("How many", "1")


def transpose(musician, key):
    musician.choose_job("Transpose")
    musician.field("New key").fill(key)
    musician.press("own")
    expect(musician.page.locator("#own-results .hfs-caption")).to_contain_text(f"{key} major")


def midi_of_three_tracks():
    score = symusic.Score.from_midi(hs.dumps(melody([[4 * bar, 4, 60 + bar % 11] for bar in range(140)]), "mid"))
    for name, shift in (("Second", -12), ("Third", -24)):
        score.tracks.append(score.tracks[0].shift_pitch(shift))
        score.tracks[-1].name = name
    score.tracks[0].name = "Melody"
    return score.dumps_midi()


@pytest.mark.parametrize("width", WIDTHS)
def test_work_is_kept_undone_and_shown_as_one_state(browser, address, width):
    musician = Musician(browser, address, width)
    page = musician.page
    text, results = page.get_by_label("paste ABC"), page.locator("#own-results .hfs-card")
    undo, tracks = page.get_by_role("button", name="Undo"), page.get_by_label("From that file")

    for label, typed in (("Key", "B minor"), ("Key", "D"), ("Form", "AB")):
        musician.field(label).fill(typed)
        musician.field(label).press("Enter")
        musician.field(label).press("Tab")
        expect(musician.field(label)).to_have_value(typed)
        expect(page.get_by_role("listbox")).to_have_count(0)
    assert "AABB" in musician.field("Form").evaluate("box => [...box.list.options].map(option => option.value)")
    ask_for_one_short_tune(musician)
    musician.press("new")
    new_tunes = musician.downloads("new", "tune", "ABC", count=1)

    musician.go_to_own_tune()
    expect(page.locator("#own-job-inputs input").filter(visible=True)).to_have_count(2)
    musician.paste(JIG)
    transpose(musician, "F")
    expect(page.locator("#own-job-inputs input").filter(visible=True)).to_have_count(1)

    for leave in (page.reload, lambda: (page.goto(f"{address}/theme.css"), page.go_back())):
        leave()
        expect(text).to_be_visible()
        expect(text).to_have_value(JIG)
        expect(musician.field("New key")).to_have_value("F")
        assert musician.downloads("own", "transposed", "ABC", count=1) == [TUNE.transpose(3)]
    page.get_by_role("tab", name="New tunes").click()
    expect(musician.field("Key")).to_have_value("D")
    assert musician.downloads("new", "tune", "ABC", count=1) == new_tunes

    page.get_by_role("button", name="Work on").click()
    expect(text).not_to_have_value(JIG)
    expect(results).to_have_count(0)
    undo.click()
    expect(text).to_have_value(JIG)
    expect(results).to_have_count(1)
    musician.upload("letter.txt", b"Dear Ann,\nK: the keys are under the mat.\n")
    expect(page.locator("#own-file [role=alert]")).to_be_visible()
    expect(text).to_have_value(JIG)

    musician.choose_job("Rewrite bars")
    musician.field("Bars to rewrite").fill("3")
    musician.upload("long.mid", midi_of_three_tracks())
    tracks.select_option(label="Track 3: Third")
    expect(page.get_by_label("To bar")).to_have_value("32")
    expect(text).to_have_value(re.compile("clef=bass"))
    page.get_by_label("From bar").fill("30")
    page.get_by_label("From bar").press("Enter")
    expect(page.get_by_role("checkbox")).to_have_count(3)
    expect(results).to_have_count(0)
    expect(musician.field("Bars to rewrite")).to_have_value("")

    musician.upload("book.abc", "\n".join(JIG.replace("Made-up", name) for name in "ABC").encode())
    expect(text).to_have_value(re.compile("The A Jig"))
    expect(tracks).to_have_value("1")
    undo.click()
    expect(tracks).to_have_value("3")
    expect(page.get_by_label("From bar")).to_have_value("30")
    for _ in range(3):
        undo.click()
    expect(text).to_have_value(JIG)
    expect(tracks).to_have_count(0)
    musician.leave()


@pytest.mark.parametrize("width", WIDTHS)
def test_the_page_works_again_when_a_lost_server_is_back(browser, studio, width):
    with serving(studio) as address:
        musician = Musician(browser, address, width)
        ask_for_one_short_tune(musician)
    musician.click("new")
    expect(musician.page.locator(".toast-body")).to_contain_text("Connection to the server was lost")
    assert musician.page.locator("#new-go button").evaluate("e => getComputedStyle(e, '::after').content") == "none"
    with serving(studio, int(address.rpartition(":")[2])):
        expect(musician.page.locator(".toast-body")).to_have_count(0)
        expect(musician.field("Form")).to_have_value("A")
        musician.press("new")
        assert len(musician.downloads("new", "tune", "MIDI", count=1)) == 1
        musician.page.close()


def test_a_ninth_request_is_turned_away_and_abandoned_work_stops(browser, address, studio, monkeypatch):
    musician = Musician(browser, address)
    page = musician.page
    ask_for_one_short_tune(musician)
    with page.expect_request("**/run/predict*") as sent:
        musician.press("new")
    short = sent.value.post_data
    long = short.replace('"2"', '"128"')
    assert long != short

    steps = []
    slowly = studio.model.get_input_embeddings().register_forward_hook(lambda *_: steps.append(time.sleep(0.2)))
    with slowly:
        others = [HTTPConnection(address.removeprefix("http://")) for _ in range(MAX_IN_QUEUE)]
        for other in others:
            other.request("POST", "/gradio_api/run/predict", long, {"Content-Type": "application/json"})
        while len(steps) < 5:
            time.sleep(0.05)
        musician.press("new")
        expect(page.get_by_role("alert")).to_contain_text("busy with other people's tunes")
        for other in others:
            other.close()
        time.sleep(1)
        so_far = len(steps)
        time.sleep(0.5)
        assert len(steps) == so_far
    musician.press("new")
    expect(page.get_by_role("alert")).to_have_count(0)

    assert studio.seconds_allowed == 60
    monkeypatch.setattr(studio, "seconds_allowed", 0)
    musician.press("new")
    expect(page.get_by_role("alert")).to_contain_text("takes longer than the limit")
    expect(page.locator("#new-results .hfs-card")).to_have_count(1)
    musician.leave()
