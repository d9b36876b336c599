"""Every way of giving a tune leads to the same melody."""

import pandas as pd
import pytest
import symusic

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.errors import ReadError, UserError
from hf_symbolic.formats.inputs import as_melodies, as_melody, each_melody, is_single

ABC = 'X:1\nT:Scale\nM:3/4\nL:1/4\nK:D\n"D"DEF|"A"GAB|\n'
TUNE = hs.loads(ABC, "abc")[0]


def test_every_kind_of_input_gives_the_tune(tmp_path):
    (file := tmp_path / "a|b.abc").write_text(ABC)
    midi, row = hs.dumps(TUNE, "mid"), TUNE.to_dict()
    contents = [ABC, ABC.encode("utf-16"), midi, hs.dumps(TUNE, "musicxml"), hs.dumps(TUNE, "mxl")]
    columns = {"notes": [row["notes"]], "meter": ["3/4"], "chords": [row["chords"]]}
    tables = [row, columns, pd.DataFrame(columns)]
    inputs = [TUNE, file, str(file), tmp_path, *contents, *tables, symusic.Score.from_midi(midi), [[TUNE]]]
    assert [as_melody(each) for each in inputs] == as_melodies(iter(inputs)) == [TUNE] * len(inputs)
    assert [is_single(each) for each in (TUNE, row, columns, [TUNE])] == [True, True, False, False]


def test_humdrum_text_is_recognised():
    assert as_melody("**kern\n*M2/4\n4c\n4d\n*-\n").pitches.tolist() == [60, 62]


@pytest.mark.parametrize(
    ("music", "cause"),
    [([], "empty"), (3, "not a melody"), ({"a": 1}, "not a row"), ("no.abc", "no such file"), ([ABC, ABC], "not 2")],
)
def test_what_is_not_one_tune_is_refused_with_the_cause(music, cause):
    with pytest.raises(UserError, match=cause):
        as_melody(music)


def test_unreadable_tunes_are_warned_of_or_listed():
    failures = []
    assert list(each_melody([b"MThd", TUNE], failures)) == [TUNE]
    assert len(failures) == 1
    with pytest.warns(UserWarning, match="skipped 1 of 2"):
        assert as_melodies([b"MThd", TUNE]) == [TUNE]
    with pytest.raises(ReadError):
        as_melodies(b"MThd")


def test_bars_of_the_wrong_length_are_named(tmp_path, capsys):
    (file := tmp_path / "typo.abc").write_text("X:1\nM:3/4\nL:1/4\nK:G\nD|:G3|A2|B3|c4|G3:|\n")
    with pytest.warns(UserWarning, match="wrong length.*typo.abc, bars 2, 4$"):
        hs.read(file)
    assert main(["inspect", str(file)]) == 0
    assert "of the wrong length: bars 2, 4" in capsys.readouterr().out
