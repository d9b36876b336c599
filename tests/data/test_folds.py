import pytest
from helpers import made_up_tunes

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.errors import UserError

GROUP_BY = r"^(\w+)\."


@pytest.fixture(scope="module")
def songs(tmp_path_factory):
    """Twelve songs of three files: a tune, its transposition, and a verse that only its name joins to them."""
    folder = tmp_path_factory.mktemp("songs")
    for number, (tune, verse) in enumerate(zip(made_up_tunes(12), made_up_tunes(12, bars=6, seed=1), strict=True)):
        for part, melody in enumerate((tune, tune.transpose(2), verse)):
            hs.write(melody, folder / f"song{number}.{part}.mid")
    return folder


def names(split):
    return [source.rpartition("/")[2] for source in split["source"]]


def songs_in(split):
    return {name.partition(".")[0] for name in names(split)}


@pytest.mark.parametrize("prepared", [False, True])
def test_every_melody_is_tested_once_and_no_song_is_divided(songs, tmp_path, prepared):
    source, settings = songs, {"group_by": GROUP_BY}
    if prepared:
        source, settings = tmp_path / "prepared", {}
        assert main(["prepare", str(songs), "--out", str(source), "--group-by", GROUP_BY, "--white-keys"]) == 0
    everything, tested = sorted(file.name for file in songs.iterdir()), []
    for fold in range(4):
        corpus = hs.load_corpus(source, folds=4, fold=fold, **settings)
        assert sorted(name for split in corpus.values() for name in names(split)) == everything
        assert {name: len(songs_in(split)) for name, split in corpus.items()} == {
            "train": 8,
            "validation": 1,
            "test": 3,
        }
        tested += names(corpus["test"])
    assert sorted(tested) == everything


def test_versions_share_a_fold_whatever_is_selected(songs):
    whole = names(hs.load_corpus(songs, folds=3, fold=1)["test"])
    assert [name.replace(".0.", ".1.") for name in sorted(whole) if ".0." in name] == sorted(
        name for name in whole if ".1." in name
    )
    long = names(hs.load_corpus(songs, folds=3, fold=1, min_bars=5)["test"])
    assert long == [name for name in whole if ".2." in name] != []


def test_a_given_split_is_pooled(tmp_path):
    tunes = made_up_tunes(12)
    hs.write(tunes[:9], tmp_path / "train.abc")
    hs.write(tunes[9:], tmp_path / "test.abc")
    with pytest.warns(UserWarning, match="is not kept"):
        assert len(hs.load_corpus(tmp_path, folds=2, fold=0)["test"]) == 6


@pytest.mark.parametrize(
    ("folds", "fold", "message"),
    [(3, None, "needs fold"), (None, 0, "needs folds"), (1, 0, "from 2"), (3, 3, "from 0 to 2"), (99, 0, "has 24")],
)
def test_impossible_folds_are_refused(songs, folds, fold, message):
    with pytest.raises(UserError, match=message):
        hs.load_corpus(songs, folds=folds, fold=fold)
