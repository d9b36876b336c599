import zlib

import numpy as np
import pytest
from helpers import made_up_tunes, melody

import hf_symbolic as hs
from hf_symbolic.measures.copying import longest_matches
from hf_symbolic.measures.fingerprints import FILE, Fingerprints

LEARNT, NEW = made_up_tunes(200, bars=12), made_up_tunes(50, bars=12, seed=1)


def from_pitches(*runs):
    return melody([[beat, 1, pitch] for beat, pitch in enumerate(np.concatenate(runs).tolist())])


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    Fingerprints.of(LEARNT[:100]).join(Fingerprints.of(LEARNT[100:])).save(folder)
    return Fingerprints.load(folder / FILE)


def test_versions_and_excerpts_are_known_and_other_tunes_are_not(learnt):
    varied = [from_pitches(tune.pitches + 2 + (np.arange(len(tune)) % 20 == 3)) for tune in LEARNT]
    excerpts = [from_pitches(tune.pitches[20:36]) for tune in LEARNT]
    assert learnt.knows(varied).all()
    assert learnt.knows(excerpts).all()
    assert not learnt.knows([*NEW, melody([]), melody([[0, 1, 60]])]).any()


def test_a_copied_passage_has_the_length_that_a_search_of_the_tunes_gives(learnt):
    pairs = enumerate(zip(NEW, LEARNT, strict=False))
    borrowers = [
        from_pitches(new.pitches[:20], old.pitches[5 : 18 + n] + 1, new.pitches[20:]) for n, (new, old) in pairs
    ]
    assert learnt.longest_matches(borrowers).tolist() == longest_matches(borrowers, LEARNT).tolist()
    assert not learnt.longest_matches([*NEW, melody([])]).any()


def test_the_hashes_of_saved_fingerprints_never_change():
    tune = from_pitches(60 + np.arange(40) ** 2 % 13)
    assert zlib.crc32(b"".join(part.tobytes() for part in Fingerprints.of([tune]))) == 2641485332


def test_a_damaged_file_is_named(learnt, tmp_path):
    learnt.save(tmp_path)
    (tmp_path / FILE).write_bytes((tmp_path / FILE).read_bytes()[:-100])
    with pytest.raises(hs.UserError, match="is damaged"):
        Fingerprints.load(tmp_path / FILE)
