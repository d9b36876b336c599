import pytest
import torch
from helpers import melody, read_abc, tiny_model

import hf_symbolic as hs
from hf_symbolic.encodings import ENCODINGS

(TUNE,) = read_abc("X:1\nT:Mine\nM:2/4\nL:1/8\nK:G\nD|:GA Bc|d2 B2-|BA (3GFE|G3 D:||:gf ed|c2 e2|dc BA|1G3 d:|2G3|]")


def bars_of(tune):
    return [tune.cut(bar, bar + 1) for bar in range(tune.bars)]


def changed(tune, original=TUNE):
    assert (tune.bars, tune.meters, tune.title, tune.key) == (
        original.bars,
        original.meters,
        original.title,
        original.key,
    )
    return [bar for bar, (new, old) in enumerate(zip(bars_of(tune), bars_of(original), strict=True)) if new != old]


def untrained(encoding):
    torch.manual_seed(0)
    tokenizer = hs.MelodyTokenizer(encoding, resolution=2)
    return tiny_model("lstm", tokenizer), tokenizer


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("bars", [[5, 6], [0, 2, 16]])
def test_rewriting_changes_those_bars_alone_even_off_the_grid(encoding, bars):
    versions = hs.rewrite(*untrained(encoding), TUNE, bars, n=2, seed=0)
    assert len(set(versions)) == 2
    assert all(changed(version) and set(changed(version)) <= set(bars) for version in versions)


def test_the_first_full_bar_is_one_with_or_without_a_pickup():
    plain = TUNE.cut(1)
    assert changed(hs.rewrite(*untrained("abc"), plain, [1], seed=0)[0], plain) == [0]
    with pytest.raises(hs.UserError, match="from 1 to 16, not 0"):
        hs.rewrite(*untrained("abc"), plain, [0])


def test_the_new_bar_fits_what_follows():
    """A model that knows that C, F comes before G and C, E before A can tell the middle note only from the right."""
    tokenizer = hs.MelodyTokenizer("remi", resolution=1, meter="1/4", positions=0)
    torch.manual_seed(0)
    model = hs.LSTMForCausalLM(hs.LSTMConfig(vocab_size=len(tokenizer), dropout=0.0))

    def tune(*pitches):
        return melody([[bar, 1, pitch] for bar, pitch in enumerate(pitches)], "1/4")

    ids = torch.tensor([tokenizer.encode_melody(each) for each in (tune(60, 65, 67), tune(60, 64, 69))])
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(150):
        model(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    for seed in range(5):
        assert hs.rewrite(model, tokenizer, tune(60, 50, 67), [2], seed=seed) == [tune(60, 65, 67)]
        assert hs.rewrite(model, tokenizer, tune(60, 50, 69), [2], seed=seed) == [tune(60, 64, 69)]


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
