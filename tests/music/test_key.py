import pytest

from hf_symbolic.errors import UserError
from hf_symbolic.key import MODES, Key, parse_pitch, pitch_name

FIFTHS = {"Bb": -2, "Bbm": -5, "bb": -2, "B": 5, "bm": 2, "Ab": -4, "F#m": 3, "E dor": 2, "e♭ Major": -3, "Amix": 2}


@pytest.mark.parametrize(("name", "fifths"), FIFTHS.items())
def test_keys_are_read_as_musicians_type_them(name, fifths):
    assert Key.parse(name).fifths == fifths


def test_every_key_is_read_back_from_its_name():
    keys = [Key(fifths, mode) for fifths in range(-7, 8) for mode in MODES]
    assert [Key.parse(str(key)) for key in keys] == keys


@pytest.mark.parametrize("name", ["", "H", "D sharpish", "C#b"])
def test_what_is_no_key_is_refused(name):
    with pytest.raises(UserError, match="not a key"):
        Key.parse(name)


@pytest.mark.parametrize(
    ("typed", "key"),
    [
        ("B flat", "Bb major"),
        ("F sharp minor", "F# minor"),
        ("D-major", "D major"),
        ("e-flat Major", "Eb major"),
        ("C♯\u00a0minor ", "C# minor"),
        ("b b minor", "Bb minor"),
        ("A_dorian", "A dorian"),
    ],
)
def test_keys_may_be_spelt_out(typed, key):
    assert str(Key.parse(typed)) == key


def test_a_key_that_could_mean_two_things_is_refused():
    with pytest.raises(UserError, match="not a key"):
        Key.parse("B-")  # B flat in Humdrum, and B minor in a jazz chart


def test_note_names_agree_with_music21():
    from music21.pitch import Pitch

    for name in ("A2", "F#3", "Bb4", "Cb4", "B#3", "C0", "G9", "Ebb5"):
        assert parse_pitch(name) == parse_pitch(name.lower()) == Pitch(name.replace("b", "-")).midi
    assert [parse_pitch(pitch_name(pitch)) for pitch in range(128)] == list(range(128))


@pytest.mark.parametrize("pitch", ["A", "H3", "A9", 128, -1, 60.5, True, "", None])
def test_what_is_no_pitch_is_refused(pitch):
    with pytest.raises(UserError, match="lowest must be a note with its octave"):
        parse_pitch(pitch, "lowest")
