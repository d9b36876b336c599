"""A split that comes with a corpus is kept, and one that cannot work names its cause."""

import shutil

import pytest
from datasets import Dataset, DatasetDict
from helpers import made_up_tunes, melody

import hf_symbolic as hs
from hf_symbolic.data.corpus import Selection, check_splits, prepare_corpus
from hf_symbolic.data.reading import SourceOptions
from hf_symbolic.formats.abc.writer import to_abc

TUNES = made_up_tunes(40)


def save(folder, books):
    for name, tunes in books.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("\n".join(map(to_abc, tunes)))
    return folder


def titles(tunes):
    return set(tunes["title"]) if isinstance(tunes, Dataset) else {tune.title for tune in tunes}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    "names",
    [
        ("train/a.abc", "validation/a.abc", "test/night train.abc"),
        ("test/Training/a.abc", "test/DEV/deep/er/a.abc", "test/eval/train.abc"),
        ("train.abc", "val.abc", "Test.abc"),
    ],
)
def test_named_splits_are_kept(tmp_path, names, zipped):
    parts = TUNES[:20], TUNES[20:27], TUNES[27:]
    source = save(tmp_path / "in", dict(zip(names, parts, strict=True)))
    corpus = hs.load_corpus(shutil.make_archive(source, "zip", source) if zipped else source)
    assert list(map(titles, corpus.values())) == list(map(titles, parts))


@pytest.mark.parametrize("name", ["night train.abc", "test.abc", "tests/a.abc"])
def test_a_title_is_not_a_split(tmp_path, name):
    corpus = hs.load_corpus(save(tmp_path, {"book.abc": TUNES[1:], name: TUNES[:1]}))
    assert corpus.num_rows == {"train": 32, "validation": 4, "test": 4}


def test_stray_files_are_trained_on_unless_they_copy_a_held_out_tune(tmp_path):
    save(tmp_path, {"train/a.abc": TUNES[:25], "test/a.abc": TUNES[30:], "more.abc": TUNES[25:32]})
    with pytest.warns(UserWarning, match="5 melodies outside"), pytest.warns(UserWarning, match="skipped 2"):
        corpus = hs.load_corpus(tmp_path)
    assert corpus.num_rows == {"train": 27, "validation": 3, "test": 10}
    assert titles(corpus["test"]) == titles(TUNES[30:])
    assert titles(corpus["train"]) > titles(TUNES[25:30])


@pytest.mark.parametrize(("name", "sizes"), [("train", [32, 4, 4]), ("test", [31, 3, 6])])
def test_a_lone_split_folder_keeps_its_tunes(tmp_path, name, sizes):
    with pytest.warns(UserWarning, match="34 melodies outside"):
        corpus = hs.load_corpus(save(tmp_path, {f"{name}/a.abc": TUNES[:6], "rest.abc": TUNES[6:]}))
    assert titles(corpus[name]) >= titles(TUNES[:6])
    assert list(corpus.num_rows.values()) == sizes


def test_versions_across_a_given_split_are_named(tmp_path, tunes):
    save(tmp_path, {"train.abc": TUNES[:9], "dev.abc": TUNES[9:12], "test.abc": [TUNES[0].transpose(2), TUNES[20]]})
    with pytest.warns(UserWarning, match="1 of the 2 test melodies have a version in train"):
        assert len(hs.load_corpus(tmp_path)["test"]) == 2
    corpus = hs.load_corpus(tunes)
    with pytest.warns(UserWarning, match="3 of the 3 test melodies"):
        hs.load_corpus({**corpus, "test": corpus["train"].select(range(3))})


def test_a_dataset_dict_keeps_its_splits(tmp_path, tunes):
    parts = {"train": TUNES[:30], "eval": TUNES[30:]}
    text = DatasetDict({name: Dataset.from_dict({"abc": list(map(to_abc, part))}) for name, part in parts.items()})
    text.save_to_disk(tmp_path)
    for source in (text, tmp_path):
        corpus = hs.load_corpus(source)
        assert titles(corpus["test"]) == titles(TUNES[30:])
        assert corpus.num_rows == {"train": 27, "validation": 3, "test": 10}
    rows = hs.load_corpus(tunes)["train"].train_test_split(12, seed=0)
    corpus = hs.load_corpus(rows)
    assert hs.to_melodies(corpus["test"]) == hs.to_melodies(rows["test"])
    assert corpus.num_rows == {"train": 47, "validation": 5, "test": 12}


def test_a_collapsed_split_names_its_cause_every_time(tmp_path):
    notes = TUNES[0].to_dict()["notes"]
    copies = [melody([*notes, [16 + n // 20, 1, 60 + n % 20]]) for n in range(200)]
    source = save(tmp_path / "in", {"copies.abc": copies, "z.abc": TUNES[1:6]})
    cause = r"200 of the 205 melodies are versions or near-copies of one tune \(copies"
    with pytest.warns(UserWarning, match=cause):
        prepare_corpus(source, tmp_path / "out", Selection(meter="4/4"), SourceOptions())
    for folder in (source, tmp_path / "out"):
        with pytest.warns(UserWarning, match=cause):
            hs.load_corpus(folder)
    with (
        pytest.warns(UserWarning, match="collapsed"),
        pytest.raises(hs.UserError, match="200 melodies are versions of 1"),
    ):
        check_splits(hs.load_corpus(source / "copies.abc"))


def test_a_selection_refills_our_split_from_train_alone(tmp_path):
    tunes = made_up_tunes(3, 8, 1, "3/4")
    whole = hs.load_corpus(save(tmp_path, {"a.abc": TUNES + tunes + [tune.transpose(2) for tune in tunes]}))
    waltzes = {name: {tune for tune in hs.to_melodies(whole[name]) if tune.bars == 8} for name in whole}
    assert not all(waltzes.values())
    chosen = hs.load_corpus(whole, meter="3/4")
    assert [(len(split), len(titles(split))) for split in chosen.values()] == [(2, 1)] * 3
    assert set(hs.to_melodies(chosen["train"])) < waltzes["train"]


def test_a_selection_that_empties_a_given_split_says_so(tmp_path):
    save(tmp_path, {"train.abc": made_up_tunes(9, 8, 1, "3/4"), "test.abc": TUNES[:3]})
    with pytest.warns(UserWarning, match="no melody of the test split"):
        corpus = hs.load_corpus(tmp_path, meter="3/4")
    with pytest.raises(hs.UserError, match="test split is empty: none of its melodies has the chosen meter"):
        check_splits(corpus)
