"""What written MIDI holds besides its notes, as mido sees it, and what comes back."""

import io
from dataclasses import replace
from itertools import accumulate

import mido
import pytest
import symusic
from helpers import melody

import hf_symbolic as hs
from hf_symbolic.formats.midi.writer import not_in_midi
from hf_symbolic.melody import QUARTER
from hf_symbolic.page import Marking, Page

CHORDS = [[3, "E7"], [4, "A"], [5.5, "F#m7b5/C"], [8, "N.C."], [11, "Bb7#9"]]
SONG = melody([[3, 1, 64], [4, 2, 69], [6, 2, 73], [8, 1, 70]], key="A", chords=CHORDS)
MARKINGS = (
    Marking(3 * QUARTER, "syllable", "A-", 1, 64),
    Marking(4 * QUARTER, "syllable", "dieu,", 1, 69),
    Marking(6 * QUARTER, "syllable", "ô", 1, 73),
    Marking(8 * QUARTER, "key", "G dorian"),
    Marking(8 * QUARTER, "metronome", number=60),
    Marking(8 * QUARTER, "syllable", "nuit", 1, 70),
)
WITH_PAGE = replace(SONG, tempo=100, page=Page((("composer", "Fauré"), ("rights", "CC0")), markings=MARKINGS))


def events(tune, kind, **options):
    """Each track's events of one kind, with their times in quarter notes."""
    file = mido.MidiFile(file=io.BytesIO(hs.dumps(tune, "mid", **options)), charset="utf-8")
    timed = [zip(accumulate(each.time for each in track), track, strict=True) for track in file.tracks]
    return [[(time / file.ticks_per_beat, each) for time, each in track if each.type == kind] for track in timed]


@pytest.mark.parametrize("accompaniment", [False, True])
def test_chord_symbols_come_back(accompaniment):
    data = hs.dumps(SONG, "mid", accompaniment=accompaniment)
    for source in (data, symusic.Score.from_midi(data)):
        (back,) = hs.read(source)
        assert (back.to_dict()["chords"], back.written.left_out) == (CHORDS, ())


def test_every_track_ends_on_the_last_bar_line():
    assert [time for ((time, _),) in events(SONG, "end_of_track", accompaniment=True)] == [12, 12, 12]


@pytest.mark.parametrize(("meter", "clocks"), [("4/4", 24), ("6/8", 36), ("2/2", 48), ("7/8", 12), ("6/4", 72)])
def test_the_metronome_clicks_on_the_beat(meter, clocks):
    assert events(melody([[0, 1, 60]], meter=meter), "time_signature")[0][0][1].clocks_per_click == clocks


def test_the_keys_are_in_the_track_of_the_notes_too():
    keys = [[(time, each.key) for time, each in track] for track in events(WITH_PAGE, "key_signature")]
    assert keys == [[(0, "A"), (8, "F")]] * 2


def test_lyrics_keys_tempos_and_the_header_come_back():
    lyrics = [(time, each.text) for time, each in events(WITH_PAGE, "lyrics")[1]]
    assert lyrics == [(3, "A"), (4, "dieu, "), (6, "ô "), (8, "nuit ")]
    (back,) = hs.read(hs.dumps(WITH_PAGE, "mid"))
    assert (back.written, back.key, back.tempo) == (WITH_PAGE.page, SONG.key, 100)


def test_what_midi_cannot_hold_is_counted():
    tune = hs.read("X:1\nC:Me\nO:Here\nL:1/4\nK:C\n(CD) {A}E !p!~F|\nw:a b c d\nw:e f g h\n")[0]
    lost = ("slurs", "grace notes", "dynamics", "ornaments", "header fields", "further verses")
    assert not_in_midi(tune) == dict.fromkeys(lost, 1)


def another_programs(*events, tracks=1):
    """Eight quarter notes, and a track of (quarters, event)."""
    file = mido.MidiFile(charset="latin-1")
    times = [round(480 * time) for time, _ in events]
    file.add_track().extend(each.copy(time=b - a) for (_, each), a, b in zip(events, [0, *times], times, strict=False))
    for number in range(tracks):
        track = file.add_track("Bass" if number else "Melody")
        for pitch in range(60 - 24 * number, 68 - 24 * number):
            track += [mido.Message("note_on", note=pitch), mido.Message("note_off", note=pitch, time=480)]
    file.save(file=(data := io.BytesIO()))
    return hs.read(data.getvalue())[0]


@pytest.mark.parametrize(
    "texts", [["Ca", "fé ", "au ", "lait\r"], ["/Ca", "fé", " au", " lait"], ["Ca-", "fé", "au", "lait"]]
)
def test_other_programs_lyrics_go_to_the_nearest_notes(texts):
    tune = another_programs(*((time + 0.9, mido.MetaMessage("lyrics", text=text)) for time, text in enumerate(texts)))
    sung = [(each.tick / QUARTER, each.text) for each in tune.written.markings]
    assert sung == [(1, "Ca-"), (2, "fé"), (3, "au"), (4, "lait")]


def test_other_programs_key_changes_go_to_bar_lines_and_other_tracks_are_counted():
    keys = [(time, mido.MetaMessage("key_signature", key=key)) for time, key in ((0, "D"), (2, "D"), (3.9, "Cm"))]
    page = another_programs(*keys, tracks=2).written
    assert (page.markings, page.left_out) == ((Marking(4 * QUARTER, "key", "C minor"),), (("other parts", 1),))


def test_the_tempo_is_the_one_that_most_of_the_melody_has():
    tempos = [(0, 40), (1, 145), (7, 90)]
    assert (
        another_programs(*((t, mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(q))) for t, q in tempos)).tempo == 145
    )
