import pytest

from hf_symbolic.errors import UserError
from hf_symbolic.key import MODES, Key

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
