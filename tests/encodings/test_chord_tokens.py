from dataclasses import replace

import numpy as np
import pytest
from helpers import made_up_tunes, read_abc

import hf_symbolic as hs
from hf_symbolic.chord import Chord
from hf_symbolic.encodings import ENCODINGS
from hf_symbolic.melody import QUARTER

NAMES = ["C", "G7/B", "F#m7b5", "Bbmaj7", "N.C.", "E7b9#11", "Dsus4", "Adim7/Eb", "Am", "Caug"]
# The third bar has the first one's notes, over other chords.
(SHEET,) = read_abc('X:1\nM:4/4\nL:1/4\nK:D\nA|:"D"d2 "A7/C#"e2|"Bm"f2-"G"f2|"Bm"d2 e2|"A"a3 "N.C."A:|"D"d3|]')


def sounding(tune):
    """The chord on each sixteenth of the tune."""
    chords = (tune.chord_at(tick) or Chord(None) for tick in range(0, tune.end, QUARTER // 4))
    return [(chord.root_class, chord.quality, chord.bass_class) for chord in chords]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_chords_come_back_from_their_tokens(encoding):
    rng, tokenizer = np.random.default_rng(0), hs.MelodyTokenizer(encoding, resolution=4, chords=True)
    tunes = [SHEET]
    for tune in [*made_up_tunes(6, meter="3/4"), *[SHEET] * 6]:
        ticks = rng.integers(tune.end // QUARTER * 2 - 1, size=8) * QUARTER // 2
        tunes.append(replace(tune, chords=tuple(Chord.parse(str(rng.choice(NAMES)), int(tick)) for tick in ticks)))
    for tune in tunes:
        decoded = tokenizer.decode_melody(tokenizer.encode_melody(tune))
        assert decoded.without_chords() == tune.without_chords()
        assert sounding(decoded) == sounding(tune)


def test_chords_are_spelt_in_the_key():
    tokenizer = hs.MelodyTokenizer("form", chords=True)
    for tune in (SHEET, SHEET.transpose(1), SHEET.transpose(4)):
        names = {str(chord) for chord in tokenizer.decode_melody(tokenizer.encode_melody(tune)).chords}
        assert names == {str(chord) for chord in tune.chords}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_chords_only_add_tokens(encoding):
    plain, with_chords = hs.MelodyTokenizer(encoding), hs.MelodyTokenizer(encoding, chords=True)
    notes = plain.encode_melody(SHEET)
    assert with_chords.encode_melody(SHEET.without_chords()) == notes
    assert [token for token in with_chords.encode_melody(SHEET) if token < len(plain)] == notes


def test_a_saved_tokenizer_keeps_its_chords(tmp_path):
    tokenizer = hs.MelodyTokenizer("form", chords=True)
    tokenizer.save_pretrained(tmp_path)
    assert hs.MelodyTokenizer.from_pretrained(tmp_path).encode_melody(SHEET) == tokenizer.encode_melody(SHEET)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_chords_named_after_their_notes_come_back_too(encoding):
    tokenizer = hs.MelodyTokenizer(encoding, resolution=4, chords=True)
    _, before, after = tokenizer.encode_for_training(SHEET)
    assert sounding(tokenizer.decode_melody(after)) == sounding(SHEET)
    first_chord = tokenizer.convert_tokens_to_ids("is_plain")
    assert before.tolist().index(first_chord) < after.tolist().index(first_chord)
