"""What is asked for holds of every sample. The model is untrained, so the constraints do all the work."""

import os

import numpy as np
import pytest
import torch
from helpers import ROOT, made_up_tunes, read_abc, tiny_model
from transformers import SuppressTokensLogitsProcessor

import hf_symbolic as hs
from hf_symbolic.encodings import ENCODINGS
from hf_symbolic.generation.sample import draw
from hf_symbolic.melody import QUARTER

SCALES = {"D major": [2, 4, 6, 7, 9, 11, 1], "E dorian": [4, 6, 7, 9, 11, 1, 2], "G minor": [7, 9, 10, 0, 2, 3, 5]}
SCALES |= {"Ab major": [8, 10, 0, 1, 3, 5, 7], "A mixolydian": [9, 11, 1, 2, 4, 6, 7]}
(REEL,) = read_abc("X:1\nT:Mine\nR:reel\nQ:1/4=190\nM:4/4\nL:1/8\nK:D\nFG|A2FA dAFA|B2GB dBGB|A2FA dfaf|gece d2|]")


def random_request(rng):
    request = {}
    if rng.random() < 0.7:
        request |= {"key": str(rng.choice(list(SCALES))), "in_scale": bool(rng.random() < 0.5)}
    if rng.random() < 0.5:
        request["lowest"] = int(rng.integers(40, 70))
        request["highest"] = request["lowest"] + int(rng.integers(11, 30))
    if rng.random() < 0.5:
        request |= {"form": str(rng.choice(["A", "AA", "AB", "AABB", "ABA"])), "part_bars": int(rng.integers(1, 3))}
    else:
        request["bars"] = int(rng.integers(1, 6))
    return request | {"meter": str(rng.choice(["2/4", "3/4", "6/8", "4/4", "3/8"]))}


def notes_between(tune, start, stop):
    inside = (tune.onsets >= start) & (tune.onsets < stop)
    return np.stack([tune.onsets - start, tune.durations, tune.pitches])[:, inside].tolist()


def check(tune, request):
    assert [str(meter) for meter in tune.meters] == [request["meter"]]
    assert request.get("lowest", 0) <= tune.pitches.min() <= tune.pitches.max() <= request.get("highest", 127)
    if "key" in request:
        assert tune.pitches[-1] % 12 == SCALES[request["key"]][0]
        assert not request["in_scale"] or set(tune.pitches % 12) <= set(SCALES[request["key"]])
    if "bars" in request:
        assert tune.bars - (tune.onsets[0] > 0) == request["bars"]
        return
    form, span = request["form"], request["part_bars"] * tune.meter.bar_ticks
    assert tune.bars - (tune.pickup > 0) == len(form) * request["part_bars"]
    starts = tune.onsets[0] + span * np.arange(len(form) + 1)
    parts = [notes_between(tune, start, start + span) for start in starts[:-1]]
    assert [parts.index(part) for part in parts] == [form.index(letter) for letter in form]
    assert tune.end <= starts[-1]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_sample_meets_every_constraint(encoding):
    """`REQUESTS=500 pytest -k every_constraint` tries more of the same seeded requests."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    styles = ENCODINGS[encoding].pitch_styles
    tokenizers = [hs.MelodyTokenizer(encoding, styles[0], 2), hs.MelodyTokenizer(encoding, styles[-1], 6)]
    models = [tiny_model("lstm", tokenizer) for tokenizer in tokenizers]
    for seed in range(int(os.environ.get("REQUESTS", "40"))):
        request, which = random_request(rng), int(seed % 10 == 0)
        (tune,) = hs.sample(models[which], tokenizers[which], seed=seed, **request)
        check(tune, request)
        assert "key" not in request or str(tune.key) == request["key"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_plain_generate_meets_them_too(encoding):
    torch.manual_seed(0)
    rng, tokenizer = np.random.default_rng(1), hs.MelodyTokenizer(encoding, resolution=2)
    model, start = tiny_model("lstm", tokenizer), torch.tensor([[tokenizer.bos_token_id]])
    for _ in range(6):
        request = random_request(rng)
        mask = hs.GrammarLogitsProcessor(tokenizer, **request)
        check(tokenizer.decode_melody(model.generate(start, max_new_tokens=900, logits_processor=[mask])[0]), request)


def test_a_checkpoint_of_format_version_1_takes_requests():
    request = {"key": "E dorian", "in_scale": True, "meter": "4/4", "form": "AAB", "part_bars": 1}
    for tune in hs.sample(*hs.load_checkpoint(ROOT / "tests/saved/1/lstm"), 2, seed=0, **request):
        check(tune, request)


@pytest.fixture(scope="module")
def planner():
    tokenizer = hs.MelodyTokenizer("form", resolution=2)
    return tiny_model("transformer-xl", tokenizer), tokenizer


@pytest.mark.parametrize("encoding", ["form", "abc"])
def test_a_continuation_keeps_its_prompt_and_its_labels(encoding):
    tokenizer = hs.MelodyTokenizer(encoding, resolution=2)
    (tune,) = hs.sample(tiny_model("lstm", tokenizer), tokenizer, prompt=REEL, prompt_bars=2, form="AABB", part_bars=4)
    assert tune.cut(0, 3) == REEL.cut(0, 3)
    assert (str(tune.key), tune.title, tune.kind, tune.tempo) == ("D major", "Mine", "reel", 190)
    assert (tune.bars, tune.pickup) == (17, QUARTER)


def test_a_prompt_is_spelt_as_it_would_be_in_training():
    tokenizer = hs.MelodyTokenizer("form", resolution=12)
    drawn = draw(tiny_model("lstm", tokenizer), tokenizer, 4, prompt=REEL, prompt_bars=3, max_tokens=1, seed=0)
    for melody, ids in zip(drawn.melodies, drawn.token_ids, strict=True):
        tokens = tokenizer.convert_ids_to_tokens(ids[:-1])
        assert len(melody) >= 8
        assert "tie" not in tokens
        assert {token for token in tokens if token.startswith("len_")} <= {"len_6", "len_12", "len_36"}


def test_a_kind_brings_its_meter_and_its_token(planner):
    tunes = hs.sample(*planner, 4, kind="Slip Jig", bars=2, seed=0)
    assert {(tune.kind, str(tune.meter)) for tune in tunes} == {("slip jig", "9/8")}


def test_a_melody_depends_on_its_seed_and_index_alone(planner):
    five = hs.sample(*planner, 5, bars=3, meter="2/4", seed=7)
    assert hs.sample(*planner, 2, bars=3, meter="2/4", seed=7) == five[:2]
    assert hs.sample(*planner, bars=3, meter="2/4", seed=[3, 7])[1] == five[0]


def test_the_callers_processors_apply(planner):
    model, tokenizer = planner
    no_rests = SuppressTokensLogitsProcessor(tokenizer.convert_tokens_to_ids(["rest", "pickup"]))
    for tune in hs.sample(
        model, tokenizer, 4, form="AB", part_bars=2, meter="2/4", logits_processor=[no_rests], seed=0
    ):
        assert tune.durations.sum() == tune.end


def test_bars_are_handed_over_in_order_and_before_the_end(planner):
    handed = []
    tunes = hs.sample(*planner, 2, key="D", bars=12, meter="2/4", seed=0, on_bar=lambda *bar: handed.append(bar))
    for index, tune in enumerate(tunes):
        assert [bar for owner, bar in handed if owner == index] == [tune.cut(n, n + 1) for n in range(tune.bars)]
    assert len({owner for owner, _ in handed[:12]}) == 2


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"key": "H minor"}, "not a key"),
        ({"key": "D", "lowest": 63, "highest": 70}, "ends on D, and there is none"),
        ({"lowest": 70, "highest": 60}, "highest must be"),
        ({"kind": "tango"}, "there are reel"),
        ({"kind": "reel", "meter": "6/8"}, "a reel is in 2/2"),
        ({"form": "AABB", "bars": 30}, "not 30"),
        ({"form": "A1"}, "a letter for each part"),
        ({"part_bars": 4}, "needs a form"),
        ({"prompt": made_up_tunes(1)[0], "form": "AAB", "part_bars": 2}, "does not fit AAB"),
        ({"seed": [1, 2], "n": 3}, "one melody for each"),
    ],
)
def test_what_cannot_be_met_is_refused(planner, request_, cause):
    with pytest.raises(hs.UserError, match=cause):
        hs.sample(*planner, **request_)


def test_what_the_model_did_not_learn_is_refused(run, planner, monkeypatch):
    with pytest.raises(hs.UserError, match="knows no kinds of tune"):
        hs.sample(*hs.load_checkpoint(run), kind="reel")
    monkeypatch.setattr(planner[0].config, "repertoire", {"kinds": ["jig"], "modes": [], "meters": []}, raising=False)
    with pytest.raises(hs.UserError, match="learnt no reel: it knows jig"):
        hs.sample(*planner, kind="reel")
