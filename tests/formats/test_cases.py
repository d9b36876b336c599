"""Small files with their right reading, model-labelled from the format specifications."""

import json
from pathlib import Path

import numpy as np
import pytest

import hf_symbolic as hs
from hf_symbolic.melody import Meter

CASES = Path(__file__).parents[1] / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_case_reads_as_expected(name):
    expected = EXPECTED[name]
    try:
        (melody,) = hs.read(CASES / name)
    except hs.ReadError as refusal:
        cause = expected.get("error") or expected.get("or_error")
        if not cause:
            raise
        assert cause in str(refusal)
        assert Path(name).name in str(refusal)
        return
    assert "error" not in expected
    read = melody.to_dict()
    notes = np.array(read["notes"])
    first = notes[0, 0]
    np.testing.assert_allclose(notes - [first, 0, 0], expected["notes"], atol=1e-5)
    assert read["meter"] == expected["meter"]
    meter = Meter.parse(read["meter"])
    assert first % (4 * meter.beats / meter.unit) == expected["first_onset_in_bar"]
    if expected.get("one_meter"):
        assert len(melody.meters) == 1
