from dataclasses import replace

import pytest
from datasets import DatasetDict
from helpers import made_up_tunes

import hf_symbolic as hs
from hf_symbolic.chord import Chord
from hf_symbolic.data.rows import content_digest, fingerprint
from hf_symbolic.formats.inputs import as_melodies
from hf_symbolic.key import Key

CHORDS = (Chord.parse("D"), Chord.parse("A7/C#", 12_600))
TUNES = [replace(tune, key=Key.parse("D"), chords=CHORDS) for tune in made_up_tunes(12)]


def chords_of(corpus):
    return [tuple(map(str, tune.chords)) for split in corpus.values() for tune in hs.to_melodies(split)]


@pytest.fixture
def book(tmp_path):
    hs.write(TUNES, tmp_path / "book.abc")
    return tmp_path / "book.abc"


def test_rows_hold_chords_and_white_keys_move_them(book):
    row = hs.load_corpus(book)["train"][0]
    assert (row["chord_onsets"], row["chords"]) == ([0, 12_600], ["D", "A7/C#"])
    assert chords_of(hs.load_corpus(book, white_keys=True, folds=2, fold=0)) == [("C", "G7/B")] * 12


@pytest.mark.parametrize("format", [None, "numpy", "torch", "arrow"])
def test_a_batch_in_any_format_keeps_its_chords(book, format):
    assert [tune.chords for tune in as_melodies(hs.load_corpus(book)["train"].with_format(format)[:2])] == [CHORDS] * 2


def test_chords_change_cache_keys_but_not_the_fingerprint(book):
    corpus = hs.load_corpus(book)
    bare = DatasetDict(corpus).remove_columns(["chords", "chord_onsets"])
    assert chords_of(bare) == [()] * 12
    assert fingerprint(bare["train"]) == fingerprint(corpus["train"])
    assert content_digest(bare["train"]) != content_digest(corpus["train"])


def test_of_two_copies_the_one_with_chords_is_kept(book):
    hs.write(TUNES[0].without_chords(), book.with_name("a.mid"))
    with pytest.warns(UserWarning, match="a.mid: an exact copy"):
        assert chords_of(hs.load_corpus(book.parent)) == [("D", "A7/C#")] * 12


def test_a_corpus_counts_text_that_is_not_a_chord(book):
    book.write_text(book.read_text().replace('"D"', '"J"'))
    with pytest.warns(UserWarning, match="12 texts were not read as chords, such as 'J'"):
        hs.load_corpus(book)
