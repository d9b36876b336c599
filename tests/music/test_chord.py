import pytest
from music21 import harmony

import hf_symbolic as hs
from hf_symbolic.chord import Chord
from hf_symbolic.melody import QUARTER

SPELLINGS = {
    "C": ["C", "CM", "Cmaj", "C major", "C/c", "(C)", "C(Am)"],
    "Am7": ["Am7", "A-7", "Amin7", "Ami7", "A m7", "A\N{MINUS SIGN}7"],
    "Bb/D": ["Bb/D", "B♭/D", "Bb/d"],
    "D/F#": ["D/f+", "D/F♯", "D/f#"],
    "Gm/Bb": ["Gm/bb", "Gm/b-", "G-/Bb"],
    "F#m7b5": ["F#m7b5", "F#ø", "F#ø7", "F#m7(b5)", "F#-7-5"],
    "Cmaj7": ["Cmaj7", "CM7", "CΔ", "CΔ7", "Cma7", "CMaj7", "C^7"],
    "Cm(maj7)": ["CmM7", "Cm(maj7)", "C-Δ", "Cm/maj7", "Cmin(Maj7)"],
    "Gdim": ["Gd", "Gdim", "G°", "Go"],
    "Gdim7": ["Gdim7", "Go7", "G°7"],
    "Eaug": ["Ea", "E+", "Eaug", "E+5"],
    "Faug7": ["Fa7", "F+7", "F7+", "Faug7"],
    "E7b9": ["E7b9", "E7(b9)", "E7-9"],
    "C7#9b13": ["C7(#9,b13)", "C7+9-13"],
    "Dsus4": ["Dsus", "Dsus4", "D4"],
    "D7sus4": ["D7sus", "D7sus4", "Dsus7"],
    "C69": ["C6/9", "C69", "C6add9"],
    "Cmadd9": ["Cmadd9", "Cm(add9)", "Cm(9)"],
    "C(b5)": ["C(b5)"],
    "Cadd9": ["Cadd9", "C(Add9)", "CADD9", "C(9)"],
    "G7#5": ["G7#5", "G7+5", "G7aug5", "G7/5+", "G7(#5)"],
    "D9": ["D9", "D7/9", "Ddom9"],
    "Fmaj7": ["F7M", "FMA7", "FMa7", "FMAJ7", "Fmajor7", "Fj7"],
    "Bdim(maj7)": ["BdimM7", "B°(maj7)"],
    "Em#5": ["Em+", "Em(#5)"],
    "Bm9b5": ["Bø9"],
    "N.C.": ["N.C.", "NC", "n.c.", "N.C", "no chord"],
}


@pytest.mark.parametrize(("name", "spellings"), SPELLINGS.items())
def test_spellings_of_one_chord_read_the_same(name, spellings):
    assert [str(Chord.parse(spelling)) for spelling in spellings] == [name] * len(spellings)


@pytest.mark.parametrize("text", ["", "Fine", "D.C.", "Da Capo", "Coda", "Bad", "End", "fine", "a", "Allegro", "C8", 7])
def test_other_text_is_not_a_chord(text):
    with pytest.raises(hs.UserError, match="is not a chord"):
        Chord.parse(text)


@pytest.mark.parametrize(
    "name", ["C", "F#m", "Adim", "Eaug", "D6", "G7", "Amaj7", "Bm7", "Cdim7", "F#m7b5", "G9", "E7b9", "Dsus4", "C/E"]
)
def test_a_chords_notes_are_those_of_music21(name):
    assert Chord.parse(name).pitch_classes == {pitch.pitchClass for pitch in harmony.ChordSymbol(name).pitches}


TUNE = hs.Melody.from_dict(
    {
        "key": "G major",
        "notes": [[0, 4, 67], [4, 4, 69], [8, 2, 67]],
        "chords": [[0, "G"], [2.1, "D7/F#"], [6, "Am"], [10, "N.C."]],
    }
)


def test_chords_follow_transpose_in_the_new_keys_spelling():
    assert [str(chord) for chord in TUNE.transpose(1).chords] == ["Ab", "Eb7/G", "Bbm", "N.C."]
    assert [str(chord) for chord in TUNE.transpose(4).chords] == ["B", "F#7/A#", "C#m", "N.C."]


def test_a_cut_opens_with_the_chord_that_holds_there():
    assert TUNE.cut(1, 2).to_dict()["chords"] == [[0, "D7/F#"], [2, "Am"]]


def test_chords_follow_quantize():
    assert [chord.tick / QUARTER for chord in TUNE.quantize(2).melody.chords] == [0, 2, 6, 10]


def test_chords_survive_plain_data():
    assert hs.Melody.from_dict(TUNE.to_dict()).chords == TUNE.chords


@pytest.mark.parametrize("chords", [["Am"], [[-1, "Am"]], [[0, "Hm"]], [["x", "Am"]], [[float("nan"), "Am"]]])
def test_bad_chords_are_refused(chords):
    with pytest.raises(hs.UserError, match="chord"):
        hs.Melody.from_dict({"notes": [[0, 1, 60]], "chords": chords})
