import pytest

import hf_symbolic as hs
from hf_symbolic.studio.interface.bar_picker import numbered_drawings


@pytest.mark.parametrize(
    ("music", "numbers"),
    [
        ("G|C4|z4|E4-|E4|", [0, 1, 2, 3, 4]),
        ("|:C4|D4|E4|1 c4:|2 d4|]", [1, 2, 3, 4, 5]),
        ("|:G|C4|D4|E4|F3:||:A|G4|F3:|", [0, 1, 2, 3, 4, 4, 5, 6]),
        ("C4|D4|C4|D4|C4|D4|C4|D4|", [1, 2, 3, 4, 5, 6, 7, 8]),
    ],
)
def test_bars_have_their_printed_numbers(music, numbers):
    for drawing in numbered_drawings(hs.loads(f"M:4/4\nL:1/4\nK:C\n{music}", "abc")[0]):
        assert [box.number for box in drawing.boxes] == numbers
