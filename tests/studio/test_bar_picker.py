import pytest
from helpers import ROOT

import hf_symbolic as hs
from hf_symbolic.studio.interface.bar_picker import numbered_drawings

ENDINGS = "|:C4|D4|E4|F4|G4|A4|B4|1 c4:|2 d4|]"


@pytest.mark.parametrize(
    ("music", "numbers"),
    [
        ("G|C4|z4|E4-|E4|", [[0], [1], [2], [3], [4]]),
        (ENDINGS, [*([bar, bar + 8] for bar in range(1, 8)), [8], [16]]),
        ("|:G|C4|D4|E4|F3:|", [[0, 4], [1, 5], [2, 6], [3, 7], [4, 8]]),
    ],
)
def test_bars_are_numbered_as_played(music, numbers):
    for drawing in numbered_drawings(hs.loads(f"M:4/4\nL:1/4\nK:C\n{music}", "abc")[0]):
        assert [place.numbers for place in drawing.places] == numbers


def test_every_bar_has_a_number():
    for tune in hs.read(ROOT / "tests/saved/2/tunes.abc")[:8]:
        places = numbered_drawings(tune)[0].places
        first = places[0].numbers[0]
        assert {number - first for place in places for number in place.numbers} == set(range(tune.bars))
