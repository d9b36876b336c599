import csv

import numpy as np
import pytest
from helpers import ROOT, made_up_tunes, melody

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.report.surprisal import note_records, surprisal_plot

SAVED = ROOT / "tests" / "saved" / "2"
BOOK = 'X:1\nT:=SUM(1,"2") $x^$ Å\nM:3/4\nL:1/4\nK:G\nD|G2B|d3|\n\nX:2\nT:Odd\nM:99/4\nK:C\nCDE\n\nX:3\nK:C\nCDEF\n'


def surprisal(music, out, *flags):
    return main(["surprisal", str(SAVED / "form"), str(music), "--out", str(out), *flags])


def rows_of(file):
    with file.open(encoding="utf-8", newline="") as table:
        return list(csv.DictReader(table))


@pytest.fixture
def book(tmp_path):
    (tmp_path / "book.abc").write_text(BOOK, encoding="utf-8")
    return tmp_path / "book.abc"


def test_the_table_holds_every_note_and_titles_stay_text(book, tmp_path, capsys):
    assert surprisal(book, tmp_path / "out", "--plots", "1") == 0
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["001.png", "report.html", "surprisal.csv"]
    assert "skipped book.abc, tune 2: the meter 99/4" in capsys.readouterr().out
    rows = rows_of(tmp_path / "out" / "surprisal.csv")
    assert [row["tune"] for row in rows] == list("11112222")
    assert rows[0]["title"] == '\'=SUM(1,"2") $x^$ Å'
    places = [[float(row[name]) for name in ("bar", "onset", "duration", "pitch")] for row in rows[:4]]
    assert places == [[0, 2, 1, 62], [1, 3, 2, 67], [1, 5, 1, 71], [2, 6, 3, 74]]
    for name, values in hs.surprisal(*hs.load_checkpoint(SAVED / "form"), hs.read(book)[0]).items():
        np.testing.assert_allclose([float(row[name]) for row in rows[:4]], values, atol=1e-4)


def test_a_corpus_means_its_test_split(tmp_path):
    assert surprisal(SAVED / "corpus", tmp_path / "new" / "notes.csv") == 0
    assert [file.name for file in (tmp_path / "new").iterdir()] == ["notes.csv"]
    expected = hs.bits_per_note(*hs.load_checkpoint(SAVED / "form"), hs.load_corpus(SAVED / "corpus")["test"])
    bits = [float(row["bits"]) for row in rows_of(tmp_path / "new" / "notes.csv")]
    assert np.mean(bits) == pytest.approx(expected, rel=1e-5)


def test_nothing_is_overwritten_or_left_behind(book, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    (tmp_path / "prose.abc").write_text("no music here")
    before = set(tmp_path.iterdir())
    assert surprisal(book, tmp_path / "mine.csv") == 2
    assert surprisal(book, tmp_path) == 2
    assert surprisal(tmp_path / "prose.abc", tmp_path / "out") == 2
    assert surprisal(tmp_path / "prose.abc", tmp_path / "out.csv") == 2
    assert set(tmp_path.iterdir()) == before
    assert (tmp_path / "mine.csv").read_text() == "mine"


@pytest.mark.parametrize("tune", [melody([[3, 1, 60]]), made_up_tunes(1, bars=9)[0]], ids=["one note", "two lines"])
def test_the_plot_has_a_column_under_each_note(tune):
    values = hs.surprisal(*hs.load_checkpoint(SAVED / "form"), tune)
    panels = surprisal_plot(tune, values).axes
    notes = [note for roll in panels[::2] for note in roll.containers[0]]
    columns = [column for bits in panels[1::2] for column in bits.containers[0]]
    assert [column.get_x() for column in columns] == [note.get_x() for note in notes]
    assert [int(note.get_x()) for note in notes] == [record["bar"] for record in note_records(tune, values)]
    np.testing.assert_allclose([column.get_height() for column in columns], values["bits"])
