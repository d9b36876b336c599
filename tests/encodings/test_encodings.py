"""One contract for every encoding, then what is particular to each."""

from contextlib import suppress

import numpy as np
import pytest
from helpers import melody, read_abc
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import melodies
from transformers import AutoTokenizer

import hf_symbolic as hs
from hf_symbolic.encodings import ENCODINGS

VARIANTS = [
    {"encoding": name, "pitch": pitch, **grid}
    for name, encoding in ENCODINGS.items()
    for pitch in encoding.pitch_styles
    for grid in ({}, {"resolution": 8, "meter": "4/4"})
] + [{"encoding": "remi", "resolution": 12, "positions": positions} for positions in (0, 7, 16)]


@pytest.fixture(scope="module", params=VARIANTS, ids=lambda variant: "-".join(map(str, variant.values())))
def tokenizer(request):
    return hs.MelodyTokenizer(**request.param)


def text(tokenizer, tune):
    return tokenizer.decode(tokenizer.encode_melody(tune), skip_special_tokens=True).strip()


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_decoding_returns_the_quantised_melody(tokenizer, data):
    tune = data.draw(melodies(tokenizer.settings.meter))
    rounded = tune.quantize(tokenizer.settings.resolution).melody
    decoded = tokenizer.decode_melody(tokenizer.encode_melody(tune))
    assert decoded == rounded or len(decoded) == len(rounded) == 0


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(tunes=st.lists(melodies(), max_size=6))
def test_many_melodies_get_the_ids_that_each_gets_alone(tokenizer, tunes):
    tunes.insert(len(tunes) // 2, melody([[0, 1, 60]], "65/4"))
    alone = []
    for tune in tunes:
        with suppress(hs.EncodingError):
            alone.append(tokenizer.encode_melody(tune))
    encoded = tokenizer.encode_melodies(tunes)
    assert [ids.tolist() for ids in encoded.sequences] == alone
    assert len(encoded.failures) == len(tunes) - len(alone) > 0


@pytest.mark.parametrize("resolution", [24, 11])
def test_thousands_of_notes_are_cut_apart_where_each_melody_starts(resolution):
    tokenizer = hs.MelodyTokenizer("remi", resolution=resolution)
    tunes = [melody([[time + count % 3, 1, 60 + time % 9] for time in range(count)]) for count in range(1, 160)]
    together = [ids.tolist() for ids in tokenizer.encode_melodies(tunes).sequences]
    assert together == [tokenizer.encode_melody(tune) for tune in tunes]


def test_a_random_walk_never_dead_ends_and_always_decodes(tokenizer):
    grammar, rng = tokenizer.grammar, np.random.default_rng(0)
    kinds = {
        token: kind for kind, spelt in grammar.vocabulary.spellings.items() for ids in spelt.values() for token in ids
    }
    notes = 0
    for _ in range(12):
        cursor, ids = grammar.start, [grammar.bos]
        for _ in range(150):
            options = [token for token in np.flatnonzero(grammar.masks[cursor[2]]).tolist() if token != grammar.eos]
            # Choosing the kind first lets rare signs come up as often as pitches.
            kind = rng.choice(sorted({kinds[token] for token in options}))
            ids.append(int(rng.choice([token for token in options if kinds[token] == kind])))
            cursor, _ = grammar.step(cursor, ids[-1])
        notes += len(tokenizer.decode_melody(ids))
    assert notes > 20


def test_the_tokenizer_survives_save_and_load(tokenizer, tmp_path):
    tokenizer.save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    ids = tokenizer.encode_melody(melody([[3, 1, 67], [4, 2.5, 72]]))
    assert (type(loaded), loaded.encoding, loaded.settings) == (
        hs.MelodyTokenizer,
        tokenizer.encoding,
        tokenizer.settings,
    )
    assert loaded(loaded.decode(ids), add_special_tokens=False)["input_ids"] == ids


def test_unknown_and_misplaced_ids_are_errors(tokenizer):
    ids = tokenizer.encode_melody(melody([[0, 1, 60]]))
    for wrong in ([*ids[:2], len(tokenizer) + 5], ids + ids[1:]):
        with pytest.raises(hs.EncodingError, match="cannot stand"):
            tokenizer.decode_melody(wrong)


def test_the_second_papers_ids():
    tune = melody([[0, 1, 60], [1, 0.5, 60], [1.5, 0.5, 60]])
    expected = {
        "tstep1": [60, 129, 129, 129, 60, 129, 60, 129],
        "tstep2": [60, 60, 60, 129, 60, 129, 60, 60],
        "event1": [60, 259, 188, 60, 257, 188, 60, 257, 188],
    }
    for name, ids in expected.items():
        assert hs.MelodyTokenizer(name, resolution=4, meter="4/4").encode_melody(tune)[1:-1] == ids


def test_class_octave_remi_with_a_pickup():
    tokenizer = hs.MelodyTokenizer("remi", pitch="class-octave", resolution=8, meter="4/4")
    assert text(tokenizer, melody([[3, 1, 60]])) == "bar pos_0 rest dur_24 pos_24 p0 o5 dur_8"
    assert len(tokenizer.pitch_token_ids) == 23


def test_transposition_changes_one_interval_token():
    tokenizer, tune = hs.MelodyTokenizer("interval"), melody([[0, 1, 60], [1, 1, 64], [3, 1, 55]])
    assert np.not_equal(tokenizer.encode_melody(tune), tokenizer.encode_melody(tune.transpose(5))).sum() == 1


def test_abc_finds_repeats_endings_triplets_and_broken_rhythm():
    (tune,) = read_abc("X:1\nM:2/4\nL:1/8\nK:C\n|:(3CDE F>G|ABcd|1 e4:|2 c4|\n")
    expected = "beats_2 unit_4 |: (3 =C =D =E =F > =G | =A =B =c =d |1 =e 4 :| |2 =c 4"
    assert text(hs.MelodyTokenizer("abc"), tune) == expected


def test_a_fixed_meter_refuses_other_meters():
    with pytest.raises(hs.EncodingError, match="fixed meter"):
        hs.MelodyTokenizer(meter="4/4").encode_melody(melody([[0, 1, 60]], "3/4"))


def test_an_encoding_defined_again_is_the_one_used():
    def define(extra_token):
        class Mine(ENCODINGS["remi"]):
            name = "mine"

            def declare(self):
                super().declare()
                self.add("extra", extra_token)

        return hs.MelodyTokenizer("mine")

    try:
        old, new = define("first"), define("second")
        assert "second" in new.get_vocab()
        with pytest.raises(ValueError, match="defined again"):
            old.decode_melody([])
    finally:
        del ENCODINGS["mine"]


@pytest.mark.parametrize("setting", [{"resolution": 24.0}, {"positions": "16"}, {"positions": -4}, {"meter": [4, 4]}])
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        hs.MelodyTokenizer("remi", **setting)


@pytest.mark.parametrize("ids", [None, [[1, 2]], [1.5]])
def test_only_one_row_of_ids_is_decoded(ids):
    with pytest.raises(ValueError, match="one row"):
        hs.MelodyTokenizer().decode_melody(ids)


def test_text_that_is_not_tokens_is_refused():
    with pytest.raises(ValueError, match="not a token of remi"):
        hs.MelodyTokenizer("remi")("Once upon a time")
