"""The editing commands with no model named. A result differs from the plain conversion only where asked."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import hf_symbolic as hs
from hf_symbolic.cli import main

TUNES = Path(__file__).parent / "tunes"
CHORD_SYMBOL = r'"[A-G][^"]*"'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(TUNES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def run(command):
    assert main(command.split()) == 0


def text_of(command, out):
    run(f"{command} --out {out}")
    return Path(out).read_text(encoding="utf-8")


def differing(command, file):
    """The numbers of the measures that differ in MusicXML, with the two files. All but their notes must be the same."""
    plain, edited = (
        text_of(f"convert {file}", "plain.musicxml"),
        text_of(f"{command} {file} --seed 0", "edited.musicxml"),
    )
    assert plain.partition("<measure")[0] == edited.partition("<measure")[0]
    numbers = []
    for old, new in zip(*(ElementTree.fromstring(xml).iter("measure") for xml in (plain, edited)), strict=True):
        for path in ("barline", "harmony/root", "harmony/kind", "direction/direction-type", "note/lyric"):
            assert [ElementTree.tostring(each).strip() for each in old.iterfind(path)] == [
                ElementTree.tostring(each).strip() for each in new.iterfind(path)
            ]
        if pitches_and_marks(old) != pitches_and_marks(new):
            numbers.append(int(old.get("number")))
    return numbers


def pitches_and_marks(measure):
    """Lengths are left out, since their unit depends on the whole tune."""
    return [
        re.sub(r"<duration>\d+</duration>", "", ElementTree.tostring(note, "unicode")) for note in measure.iter("note")
    ]


@pytest.mark.parametrize("file", ["kesh.abc", "lyrics.abc"])
def test_harmonize_adds_chords_and_nothing_else(file):
    run(f"harmonize {file}")
    harmonized = Path(file.replace(".abc", "-harmonized.abc")).read_text()
    assert len(re.findall(CHORD_SYMBOL, harmonized)) >= 2
    assert re.sub(CHORD_SYMBOL, "", harmonized) == re.sub(CHORD_SYMBOL, "", text_of(f"convert {file}", "plain.abc"))


@pytest.mark.parametrize(("file", "bars"), [("kesh.abc", [3, 4]), ("kesh.abc", [13]), ("lyrics.abc", [2, 3])])
def test_rewrite_changes_the_printed_bars_and_keeps_repeats_words_and_marks(file, bars):
    assert differing(f"rewrite --bars {' '.join(map(str, bars))} -n 1", file) == bars


def test_a_repeated_bar_changes_at_every_playing():
    run("rewrite kesh.abc --bars 3-4 -n 1 --seed 0")
    (old,), (new,) = hs.read("kesh.abc"), hs.read("kesh-rewritten.abc")
    assert [bar for bar in range(old.bars) if old.cut(bar, bar + 1) != new.cut(bar, bar + 1)] == [3, 4, 11, 12]
    assert new.cut(3, 5) == new.cut(11, 13)


@pytest.mark.parametrize(("file", "kept"), [("kesh.abc", {0, 8, 9, 17, 18}), ("lyrics.abc", {4})])
def test_vary_keeps_the_cadences_repeats_words_and_marks(file, kept):
    numbers = differing("vary --amount 0.2", file)
    assert 0 < len(numbers) < 6
    assert not kept & set(numbers)


def test_default_outputs_overwrite_nothing(capsys):
    Path("lyrics-harmonized.abc").write_text("mine")
    Path("lyrics-surprisal").mkdir()
    run("harmonize lyrics.abc")
    run("surprisal lyrics.abc --plots 0")
    assert Path("lyrics-harmonized.abc").read_text() == "mine"
    assert hs.read("lyrics-harmonized-2.abc")[0].chords
    assert Path("lyrics-surprisal-2/surprisal.csv").is_file()
    assert "sees ahead" not in capsys.readouterr().err
    run("surprisal base lyrics.abc --plots 0")
    assert "warning: this model sees ahead" in capsys.readouterr().err


def test_a_tune_of_a_book_that_cannot_be_edited_is_listed(capsys):
    Path("book.abc").write_text("X:1\nT:Short\nL:1/4\nK:C\nCDEF|\n\n" + Path("lyrics.abc").read_text())
    run("rewrite book.abc --bars 2 -n 1")
    assert "skipped tune 1, 'Short': a bar on this tune's sheet must be" in capsys.readouterr().out
    assert [tune.title for tune in hs.read("book-rewritten.abc")] == ["Sung"]
    assert main(["rewrite", "book.abc", "--bars", "9", "--out", "none.abc"]) == 2
    assert not Path("none.abc").exists()
