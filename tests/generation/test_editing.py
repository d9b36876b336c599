"""`rewrite` and `vary`. Most models here are untrained, so every guarantee rests on the code."""

import inspect
from functools import cache

import numpy as np
import pytest
import torch
from helpers import made_up_tunes, melody, read_abc, tiny_model

import hf_symbolic as hs
from hf_symbolic.encodings import ENCODINGS
from hf_symbolic.measures.harmony import chord_tone_share
from hf_symbolic.melody import QUARTER

# Printed bars 1 to 3 are played at indices 1 to 3 and 5 to 7. The upbeat to bar 5 is the pickup's bar the first time.
TEXT = "X:1\nT:Mine\nM:2/4\nL:1/8\nK:G\nD|:GA Bc|d2 B2-|BA (3GFE|G3 D:||:gf ed|c2 e2|dc BA|1G3 d:|2G3|]"
(TUNE,) = read_abc(TEXT)
(HELD,) = read_abc("X:1\nM:4/4\nL:1/8\nK:D\nDFAF dAFA|GBdB A4-|A8|EFGE D4|")


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    """An untrained model's candidates are all alike, and drawing them is most of the time."""
    monkeypatch.setattr("hf_symbolic.generation.editing.rewriting.DRAWS_TO_REWRITE", 8)


def bars_of(tune):
    return [tune.cut(bar, bar + 1) for bar in range(tune.bars)]


def changed(tune, original=TUNE):
    """The indices of the bars, as played, that differ."""
    for name in ("bars", "meters", "title", "key", "chords"):
        assert getattr(tune, name) == getattr(original, name)
    return [bar for bar, (new, old) in enumerate(zip(bars_of(tune), bars_of(original), strict=True)) if new != old]


@cache
def untrained(encoding="form", **settings):
    torch.manual_seed(0)
    tokenizer = hs.MelodyTokenizer(encoding, **{"resolution": 2} | settings)
    return tiny_model("lstm", tokenizer), tokenizer


def taught(tokenizer, sequences):
    torch.manual_seed(0)
    model = tiny_model("transformer-xl", tokenizer)
    ids, optimizer = torch.tensor(sequences), torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(100):
        model(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_playing_of_the_chosen_bars_changes_and_nothing_else_even_off_the_grid(encoding):
    versions = hs.rewrite(*untrained(encoding), TUNE, [0, 2, 3, 9], n=2, seed=0)
    assert len(set(versions)) == 2
    for version in versions:
        assert changed(version) == [0, 2, 3, 6, 7, 16]
        assert version.cut(2, 4) == version.cut(6, 8)
        assert version.onsets[0] == TUNE.onsets[0]


def test_the_first_full_bar_is_one_with_or_without_a_pickup():
    assert changed(hs.rewrite(*untrained(), HELD, [1], seed=0)[0], HELD) == [0]
    with pytest.raises(hs.UserError, match="from 1 to 4, not 0"):
        hs.rewrite(*untrained(), HELD, [0])
    with pytest.raises(hs.UserError, match="from 0 to 9, not 16"):
        hs.rewrite(*untrained(), TUNE, "16")


def test_a_bar_that_a_repeat_sign_divides_changes_apart_from_the_pickup():
    (tune,) = read_abc("X:1\nM:2/4\nL:1/8\nK:G\n|:D|GA Bc|d2 B2|cB AF|G3:|")
    (version,) = hs.rewrite(*untrained(), tune, 4, seed=0)
    assert changed(version, tune) == [4, 8]
    assert [4 * 2 + 1.5, 0.5, 62] in version.to_dict()["notes"]
    assert version.end <= tune.end


@pytest.mark.parametrize("encoding", ["form", "remi", "abc", "tstep2"])
@pytest.mark.parametrize("bar", [2, 3])
def test_a_note_that_is_held_over_a_chosen_bars_edge_stays_held(encoding, bar):
    for version in hs.rewrite(*untrained(encoding), HELD, [bar], n=3, seed=0):
        assert changed(version, HELD) == [bar - 1]
        (held,) = np.flatnonzero((version.onsets < 8 * QUARTER) & (version.ends > 8 * QUARTER))
        assert (version.pitches[held], version.onsets[held]) == (69, 6 * QUARTER)


def test_each_of_many_chosen_bars_differs_though_the_model_knows_the_tune_by_heart():
    tokenizer = hs.MelodyTokenizer("form", resolution=1)
    tune = melody(
        [[beat, 1, pitch] for beat, pitch in enumerate([60, 62, 64, 65, 67, 69, 67, 65, 64, 62, 59, 60])], "2/4"
    )
    model = taught(tokenizer, [tokenizer.encode_melody(tune)])
    for version in hs.rewrite(model, tokenizer, tune, "2-5", n=2, seed=0):
        assert changed(version, tune) == [1, 2, 3, 4]


def test_what_cannot_change_is_refused():
    with pytest.raises(hs.UserError, match="too short to vary"):
        hs.vary(*untrained(), HELD.cut(0, 1), n=2)
    with pytest.raises(hs.UserError, match="bar 2 holds only notes that are tied"):
        hs.rewrite(*untrained(), "X:1\nM:2/4\nL:1/4\nK:C\nC2-|C2-|C2|", [2])
    with pytest.raises(hs.UserError, match="found 0 new ways to write bar 1"):
        hs.rewrite(*untrained(resolution=1), "X:1\nM:1/4\nL:1/4\nK:C\nC|D|", [1], lowest="C4", highest="C4")


def test_empty_bars_are_filled_even_at_the_end():
    (version,) = hs.rewrite(*untrained(), "X:1\nM:2/4\nL:1/4\nK:C\nCE|z2|GE|z2|z2|]", "2, 4-5", seed=0)
    assert [len(bar) > 0 for bar in bars_of(version)] == [True] * 5


def test_the_new_bar_fits_what_follows():
    """A model that knows that C, F comes before G and C, E before A can tell the middle note only from the right."""

    def tune(*pitches):
        return melody([[2 * bar, 2, pitch] for bar, pitch in enumerate(pitches)], "2/4")

    tokenizer = hs.MelodyTokenizer("remi", resolution=1, meter="2/4", positions=0)
    model = taught(tokenizer, [tokenizer.encode_melody(each) for each in (tune(60, 65, 67), tune(60, 64, 69))])
    for seed in range(3):
        assert hs.rewrite(model, tokenizer, tune(60, 62, 67), [2], seed=seed) == [tune(60, 65, 67)]
        assert hs.rewrite(model, tokenizer, tune(60, 62, 69), [2], seed=seed) == [tune(60, 64, 69)]


def test_a_model_that_knows_chords_is_given_them():
    model, tokenizer = untrained(chords=True)
    (sheet,) = read_abc('X:1\nM:2/4\nL:1/4\nK:C\n"C"CE|"F"A"Dm"F|"G7"D"E7"B|"Am"A2|')
    batches = []
    with model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: batches.append(ids[0].tolist())):
        (version,) = hs.rewrite(model, tokenizer, sheet, [2, 3], seed=0)
    assert changed(version, sheet) == [1, 2]
    # Shorter rows are padded with zeros. Those that reach bar 3 are the candidates, and the tunes that they make.
    rows = [np.trim_zeros(row, "b") for batch in batches for row in batch if row[0] == tokenizer.bos_token_id]
    seen = [tune for tune in map(tokenizer.decode_melody, rows) if tune.end >= 6 * QUARTER]
    assert len(seen) > 8
    assert {" ".join(map(str, tune.cut(0, 3).chords)) for tune in seen} == {"C F Dm G7 E7"}


def test_notes_fit_the_printed_chords_though_the_model_knows_none():
    (sheet,) = read_abc('X:1\nM:4/4\nL:1/8\nK:C\n"C"CDEF G2E2|"Dm"DEFG A4|"E7"^GABc "F"A4|"C"GFED C4|')
    versions = hs.rewrite(*untrained(), sheet, [2, 3], n=4, seed=0)
    tones = {4: {2, 5, 9}, 6: {2, 5, 9}, 8: {4, 8, 11, 2}, 10: {5, 9, 0}}
    for version in versions:
        assert changed(version, sheet) == [1, 2]
        assert all(pitch % 12 in tones[onset] for onset, _, pitch in version.to_dict()["notes"] if onset in tones)
    assert np.mean([chord_tone_share(version.cut(1, 3)) for version in versions]) > 0.7


@pytest.mark.parametrize("octaves", [-3, 2])
def test_a_low_or_high_tune_is_edited_in_its_own_register(octaves):
    base, tune = hs.load_checkpoint("base"), HELD.transpose(12 * octaves)
    for version in hs.rewrite(*base, tune, [1], n=4, seed=0) + hs.vary(*base, tune, 0.5, seed=0):
        assert abs(np.median(version.cut(0, 1).pitches) - np.median(tune.pitches)) < 9


@pytest.mark.parametrize("edit", [hs.rewrite, hs.vary])
def test_new_notes_keep_to_a_range_and_a_scale(edit, tmp_path):
    (tmp_path / "tune.abc").write_text(TEXT)
    how = {"bars": [1, 6]} if edit is hs.rewrite else {}
    (version,) = edit(*untrained(), tmp_path / "tune.abc", **how, lowest="C6", highest=91, in_scale=True, seed=0)
    new = set(version.pitches.tolist()) - set(TUNE.pitches.tolist())
    assert new and new <= {84, 86, 88, 90, 91}
    assert all(each.kind != each.VAR_KEYWORD for each in inspect.signature(edit).parameters.values())


@pytest.mark.parametrize("encoding", ["form", "remi"])
def test_a_variation_keeps_form_and_cadences_and_changes_as_much_as_asked(encoding):
    counts = []
    for amount in (0, 0.25, 1):
        (version,) = hs.vary(*untrained(encoding), TUNE, amount, seed=0)
        bars = bars_of(version)
        assert (bars[1:4], bars[9:12]) == (bars[5:8], bars[13:16])
        assert not {0, 4, 8, 12, 16} & set(changed(version))
        counts.append(len(changed(version)))
    assert counts == [0, 4, 12]


def test_variations_differ_from_each_other_and_leave_rests_alone():
    (tune,) = read_abc("X:1\nM:2/4\nL:1/4\nK:C\nCE|z2|z2|C2|")
    versions = hs.vary(*untrained(), tune, 1, n=3, seed=0)
    assert len(set(versions)) == 3
    assert all(changed(version, tune) == [0] for version in versions)


@pytest.mark.parametrize("bar", [1, 100, 200])
def test_in_a_long_tune_the_model_reads_only_the_bars_near_the_gap(bar):
    (long,) = made_up_tunes(1, bars=200)
    model, read = tiny_model("lstm", untrained()[1]), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, given: read.append(given[0].shape[1]))
    (version,) = hs.rewrite(model, untrained()[1], long, [bar], seed=0)
    assert changed(version, long) == [bar - 1]
    assert max(read) < len(untrained()[1].encode_melody(long)) / 4
