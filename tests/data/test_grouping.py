"""What must stay on one side of the split, beyond the versions of a tune."""

import miditoolkit
import pytest
from datasets import Dataset
from helpers import made_up_tunes, melody

import hf_symbolic as hs


def sides(corpus):
    return {source: name for name, split in corpus.items() for source in split["source"]}


def arrangement(path, **tracks):
    midi = miditoolkit.MidiFile()
    for name, tune in tracks.items():
        notes = [miditoolkit.Note(80, p, int(480 * t), int(480 * (t + d))) for t, d, p in tune.to_dict()["notes"]]
        midi.instruments.append(miditoolkit.Instrument(0, False, name, notes))
    midi.dump(str(path))


def test_arrangements_stay_together_though_another_track_is_chosen(tmp_path):
    tunes = made_up_tunes(90, bars=12)
    for song in range(30):
        tune, descant, other = tunes[3 * song : 3 * song + 3]
        arrangement(tmp_path / f"a{song}.mid", melody=tune, piano=other)
        arrangement(tmp_path / f"b{song}.mid", melody=descant, strings=tune.transpose(-5))
    side = sides(hs.load_corpus(tmp_path))
    assert all(side[f"a{song}.mid"] == side[f"b{song}.mid"] for song in range(30))
    assert list(side.values()).count("test") == 6


def test_exact_copies_count_once_and_silent_opening_bars_go(tmp_path):
    tunes = made_up_tunes(10)
    late = melody([[onset + 8, length, pitch] for onset, length, pitch in tunes[0].to_dict()["notes"]])
    for name, tune in enumerate([late, *tunes]):
        hs.write(tune, tmp_path / f"{name}.mid")
    with pytest.warns(UserWarning, match="1.mid: an exact copy of 0.mid"):
        corpus = hs.load_corpus(tmp_path)
    read = [tune for split in corpus.values() for tune in hs.to_melodies(split)]
    assert (len(read), set(read)) == (10, set(tunes))


def test_group_by_a_pattern_on_the_name(tmp_path):
    for number, tune in enumerate(made_up_tunes(60)):
        hs.write(tune, tmp_path / f"song{number // 3}.{number % 3}.mid")
    side = sides(hs.load_corpus(tmp_path, group_by=r"^(\w+)\."))
    assert all(len({side[f"song{song}.{take}.mid"] for take in range(3)}) == 1 for song in range(20))
    assert list(side.values()).count("test") == 6
    for pattern, cause in (("composer", "matches no file"), ("(", "not a regular expression")):
        with pytest.raises(hs.UserError, match=cause):
            hs.load_corpus(tmp_path, group_by=pattern)


def test_group_by_a_column():
    tunes = made_up_tunes(60)
    dataset = Dataset.from_dict({"abc": [hs.dumps(tune, "abc") for tune in tunes], "player": list(range(20)) * 3})
    corpus = hs.load_corpus(dataset, group_by="player")
    players = [{tunes.index(tune) % 20 for tune in hs.to_melodies(split)} for split in corpus.values()]
    assert list(map(len, players)) == [16, 2, 2]
