"""Lists of melodies, datasets of files, their other columns, and styles."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from datasets import ClassLabel, Dataset, DatasetDict
from helpers import made_up_lead_sheets, made_up_tunes, run_python

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.formats import write_numbered

TUNES = made_up_tunes(20)
SIZES = {"train": 16, "validation": 2, "test": 2}


def rows_of(corpus):
    return [row for split in corpus.values() for row in split]


def melodies_of(corpus):
    return [tune for split in corpus.values() for tune in hs.to_melodies(split)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    paths = [folder / f"{n}.{('mid', 'abc', 'musicxml')[n % 3]}" for n in range(len(TUNES))]
    for tune, path in zip(TUNES, paths, strict=True):
        hs.write(tune, path)
    return paths


def test_a_list_of_melodies_is_split_as_its_files_are(files):
    corpus, read = hs.load_corpus(TUNES), hs.load_corpus(files[0].parent)
    assert corpus.num_rows == SIZES
    assert [set(hs.to_melodies(split)) for split in corpus.values()] == [set(hs.to_melodies(s)) for s in read.values()]
    with pytest.raises(hs.UserError, match="no melody"):
        hs.load_corpus([])


@pytest.mark.parametrize(
    "cell",
    [
        str,
        Path.read_bytes,
        lambda file: {"bytes": file.read_bytes(), "path": file.name},
        lambda file: {"path": str(file)},
    ],
)
def test_a_column_of_files_is_read_and_the_others_are_kept(files, cell):
    columns = {"music": list(map(cell, files)), "number": range(20), "key": list("ab" * 10), "half": [0, 1] * 10}
    dataset = Dataset.from_dict(columns).cast_column("half", ClassLabel(names=["even", "odd"]))
    for options in ({}, {"white_keys": True, "folds": 2, "fold": 1}, {"style_by": "half"}):
        corpus = hs.load_corpus(dataset, **options)
        assert corpus["test"].features["half"].names == ["even", "odd"]
        assert sorted(row["number"] for row in rows_of(corpus)) == list(range(20))
        for row in rows_of(corpus):
            assert hs.Melody.from_dict(row).onsets.tolist() == TUNES[row["number"]].onsets.tolist()
            assert row["original_key"] == "ab"[row["number"] % 2]
            assert str(files[0].parent) not in row["source"]
    assert all(row["style"] == ["even", "odd"][row["number"] % 2] for row in rows_of(corpus))
    assert len(hs.tokenize_corpus(corpus, hs.MelodyTokenizer())["train"]) == 16


def test_columns_follow_their_tunes_past_bad_rows_and_books_and_changes_of_label():
    texts = ["no music", hs.dumps(TUNES[:2], "abc"), None, *(hs.dumps(tune, "abc") for tune in TUNES[2:])]
    for offset in (0, 100):
        dataset = Dataset.from_dict({"abc": texts, "row": range(offset, offset + len(texts))})
        with pytest.warns(UserWarning, match="skipped 2: train/row 1.abc"):
            rows = {row["title"]: row["row"] - offset for row in rows_of(hs.load_corpus(dataset))}
        assert rows == {"Tune 0": 1, "Tune 1": 1} | {f"Tune {n}": n + 1 for n in range(2, 20)}


def test_rows_from_to_dict_make_a_corpus():
    tunes = [*TUNES, *made_up_lead_sheets(5)]
    rows = [tune.to_dict() | {"name": tune.title} for tune in tunes]
    assert hs.load_corpus(Dataset.from_list(rows[:20])).num_rows == SIZES
    corpus = hs.load_corpus(Dataset.from_list(rows, on_mixed_types="use_json"))
    assert set(melodies_of(corpus)) == set(tunes)
    assert all(row["name"] == row["title"] for row in rows_of(corpus))


def test_a_column_added_to_a_corpus_outlives_a_selection():
    corpus = DatasetDict({n: s.add_column("name", s["title"][:]) for n, s in hs.load_corpus(TUNES).items()})
    assert all(row["name"] == row["title"] for row in rows_of(hs.load_corpus(corpus, max_bars=4)))


def test_styles_come_from_folders_or_patterns(tmp_path):
    for folder, tunes in (("slow airs/old", TUNES[:5]), ("slow airs", TUNES[5:10]), ("polkas", TUNES[10:19])):
        write_numbered(tunes, tmp_path / "scratch", "abc")
        shutil.copytree(tmp_path / "scratch", tmp_path / "in/mine" / folder, dirs_exist_ok=True)
        shutil.rmtree(tmp_path / "scratch")
    hs.write(TUNES[19], tmp_path / "in/mine/loose.abc")
    expected = dict(zip(TUNES, ["slow airs"] * 10 + ["polkas"] * 9 + [None], strict=True))
    archive = shutil.make_archive(tmp_path / "mine", "zip", tmp_path / "in")
    assert main(["prepare", archive, "--out", str(tmp_path / "out"), "--style-by", "folder"]) == 0
    for corpus in (hs.load_corpus(tmp_path / "out"), hs.load_corpus(tmp_path / "in/mine", style_by="folder")):
        assert {tune: tune.style for tune in melodies_of(corpus)} == expected
    assert {tune.style for tune in melodies_of(hs.load_corpus(archive, style_by="(slow|polka)"))} == {
        "slow",
        "polka",
        None,
    }
    for style_by, cause in (("folder", "a folder for each style"), ("genre", "is no column"), ("kind", "is empty")):
        with pytest.raises(hs.UserError, match=cause):
            hs.load_corpus(tmp_path / "in/mine/polkas", style_by=style_by)


def test_a_tenth_of_the_training_melodies_is_also_learnt_without_its_style():
    corpus, tokenizer = (
        hs.load_corpus([replace(t, style="air") for t in TUNES]),
        hs.MelodyTokenizer("form", styles=["air"]),
    )
    windows = hs.tokenize_corpus(corpus, tokenizer)
    styles = {
        name: [tokenizer.convert_ids_to_tokens(ids[1]) for ids in split["input_ids"]] for name, split in windows.items()
    }
    assert sorted(styles["train"]) == ["style_air"] * 16 + ["style_unknown"] * 2
    assert styles["test"] == ["style_air"] * 2


def test_chords_are_found_from_other_voices(tmp_path):
    (tmp_path / "duet.abc").write_text("X:1\nM:4/4\nL:1/4\nK:C\nV:1\ncege|dgbg|\nV:2\n[C,E,G,]4|[G,,B,,D,]4|\n")
    assert hs.load_corpus(tmp_path, find_chords=True)["train"][0]["chords"] == ["C", "G"]
    assert hs.load_corpus(tmp_path)["train"][0]["chords"] == []


def test_a_script_with_no_main_guard_tokenizes_where_workers_are_spawned(tunes, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import multiprocess, os, signal
import hf_symbolic as hs
from hf_symbolic.data import windows
signal.alarm(120)
multiprocess.set_start_method("spawn", force=True)
windows._ROWS_PER_PROCESS, os.cpu_count = 10, lambda: 2
print(len(hs.tokenize_corpus(hs.load_corpus({str(tunes)!r})["train"], hs.MelodyTokenizer(), max_length=999)))
""")
    assert run_python(tmp_path / "script.py").stdout == "64\n"


@pytest.mark.skipif(sys.platform != "linux", reason="Linux lists the files that are mapped")
def test_no_file_is_deleted_or_moved_while_it_is_mapped(monkeypatch):
    """Windows refuses to do either."""
    mapped = []

    def watching(action):
        def watched(path, *others, **options):
            mapped.extend(line for line in Path("/proc/self/maps").read_text().splitlines() if f"{path}/" in line)
            return action(path, *others, **options)

        return watched

    monkeypatch.setattr(shutil, "rmtree", watching(shutil.rmtree))
    monkeypatch.setattr(Path, "replace", watching(Path.replace))
    corpus = hs.load_corpus(made_up_tunes(12, seed=7), folds=2, fold=0, max_bars=4)
    hs.tokenize_corpus(corpus, hs.MelodyTokenizer())
    with pytest.raises(hs.UserError, match="as many different tunes"):
        hs.load_corpus(corpus, folds=20, fold=0)
    assert mapped == []
