"""What is asked for holds of every sample. The model is untrained, so the constraints do all the work."""

import inspect
import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import ROOT, made_up_tunes, read_abc, tiny_model
from transformers import SuppressTokensLogitsProcessor

import hf_symbolic as hs
from hf_symbolic.encodings import ENCODINGS
from hf_symbolic.generation.request.settings import SETTINGS
from hf_symbolic.generation.sample import draw
from hf_symbolic.melody import QUARTER
from scripts.checks.sampled_music import KEYS, KINDS, best_reading

(REEL,) = read_abc("X:1\nT:Mine\nR:reel\nQ:1/4=190\nM:4/4\nL:1/8\nK:D\nFG|A2FA dAFA|B2GB dBGB|A2FA dfaf|gece d2|]")
PROMPTS = [
    REEL,
    *read_abc('X:1\nM:3/4\nL:1/8\nK:Bb\n"Bb"B,,2 z2 D,2-|"F7"D,2 (3C,D,E, F,2|"Bb"B,,6|]'),
    *read_abc("X:1\nM:5/8\nL:1/8\nK:Am\nb|a2 (5:3:5gfefg|a2 z3|e'2 d'c'b|]"),
]


def random_request(rng, tokenizer=None):
    """With a tokenizer, it may also have a prompt, a kind or chords."""
    request = {"meter": str(rng.choice(["2/4", "3/4", "6/8", "4/4", "3/8", "7/8"]))}
    if rng.random() < 0.5:
        request["lowest"] = int(rng.integers(40, 70))
        request["highest"] = request["lowest"] + int(rng.integers(11, 30))
    if tokenizer and rng.random() < 0.3:
        del request["meter"]
        request |= {"prompt": PROMPTS[rng.integers(len(PROMPTS))], "prompt_bars": 1}
    elif tokenizer and tokenizer.has_plan and rng.random() < 0.4:
        del request["meter"]
        request["kind"] = str(rng.choice(list(KINDS)))
    if tokenizer and tokenizer.settings.chords:
        request["chords"] = "Gm | D7"
    elif "prompt" not in request and rng.random() < 0.7:
        request |= {"key": str(rng.choice(KEYS)), "in_scale": bool(rng.random() < 0.5)}
    least = 2 if request.keys() & {"prompt", "chords"} else 1
    if rng.random() < 0.5:
        return request | {"bars": int(rng.integers(least, 6))}
    form, part_bars = str(rng.choice(["A", "A-A", "A-B", "A-A-B-B", "A-B-A"])), int(rng.integers(least, 3))
    bars = {"bars": part_bars * len(form.split("-"))} if rng.random() < 0.5 else {}
    return request | {"form": form, "part_bars": part_bars} | bars


def check(tune, request):
    assert best_reading(tune, request).broken() == [], request


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_sample_meets_every_constraint(encoding):
    """`REQUESTS=500 pytest -k every_constraint` tries more of the same seeded requests."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    styles = ENCODINGS[encoding].pitch_styles
    tokenizers = [hs.MelodyTokenizer(encoding, styles[0], 2, chords=chords) for chords in (False, True)]
    tokenizers.append(hs.MelodyTokenizer(encoding, styles[-1], 6))
    models = [tiny_model("lstm", tokenizer) for tokenizer in tokenizers]
    for seed in range(int(os.environ.get("REQUESTS", "24" if encoding == "form" else "10"))):
        which = 2 if seed % 20 == 0 else int(seed % 4 == 1)
        request = random_request(rng, tokenizers[which])
        (tune,) = hs.sample(models[which], tokenizers[which], seed=seed, **request)
        check(tune, request)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_plain_generate_meets_them_too(encoding):
    torch.manual_seed(0)
    rng, tokenizer = np.random.default_rng(1), hs.MelodyTokenizer(encoding, resolution=2)
    model, start = tiny_model("lstm", tokenizer), torch.tensor([[tokenizer.bos_token_id]])
    for _ in range(6):
        request = random_request(rng)
        mask = hs.GrammarLogitsProcessor(tokenizer, **request)
        tune = tokenizer.decode_melody(model.generate(start, max_new_tokens=900, logits_processor=[mask])[0])
        if "key" in request and not tokenizer.has_plan:  # only a plan's tokens name the key
            tune = replace(tune, key=hs.Key.parse(request["key"]))
        check(tune, request)


def test_a_checkpoint_of_format_version_1_takes_requests():
    request = {"key": "E dorian", "in_scale": True, "meter": "4/4", "form": "A-A-B", "part_bars": 1}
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


def test_the_model_is_given_the_kind_and_the_key_as_tokens(planner):
    drawn = draw(*planner, 4, kind="Slip Jig", key="F# dorian", bars=2, seed=0, adapts=False)
    openings = {tuple(planner[1].convert_ids_to_tokens(ids[1:6])) for ids in drawn.token_ids}
    assert openings == {("beats_9", "unit_8", "kind_slip_jig", "mode_dorian", "key_F#")}
    assert {(tune.kind, str(tune.meter)) for tune in drawn.melodies} == {("slip jig", "9/8")}


def test_a_part_that_misses_the_goal_of_its_plan_is_drawn_again(planner):
    """By chance, the untrained model would reach one goal in twelve. It gets nine tries."""
    drawn = draw(*planner, 48, form="A", part_bars=1, meter="2/4", seed=0, adapts=False)
    reached = []
    for tune, ids in zip(drawn.melodies, drawn.token_ids, strict=True):
        (goal,) = (token for token in planner[1].convert_ids_to_tokens(ids) if token.startswith("goal_"))
        last = planner[1].convert_ids_to_tokens(int(tune.pitches[-1]) + tune.key.shift_to_white_keys)
        reached.append(goal.removeprefix("goal_") == last.rstrip("0123456789"))
    assert np.mean(reached) > 0.3
    assert drawn.tokens > sum(map(len, drawn.token_ids))


@pytest.mark.parametrize("form", ["AA'B", "A-A'-B", "a a\N{RIGHT SINGLE QUOTATION MARK} b", "A, A\N{PRIME}, B"])
def test_a_part_with_a_prime_gets_a_new_ending(planner, form):
    (tune,) = hs.sample(*planner, form=form, part_bars=4, meter="2/4", seed=0)
    check(tune, {"form": "A-A'-B", "part_bars": 4, "meter": "2/4"})
    first = int(tune.pickup > 0)
    assert tune.cut(first, first + 3) == tune.cut(first + 4, first + 7)


def test_pitches_by_name_and_a_tempo(planner):
    named = hs.sample(*planner, 2, lowest="A2", highest="D 4", bars=2, meter=hs.Meter(3, 4), tempo=66, seed=0)
    assert named == hs.sample(*planner, 2, lowest=45, highest=62, bars=2, meter="3/4", seed=0)
    assert [tune.tempo for tune in named] == [66, 66]


def test_the_signature_shows_every_setting():
    assert SETTINGS.keys() <= inspect.signature(hs.sample).parameters.keys()


def test_added_tokens_are_never_drawn_and_are_passed_over_in_a_prompt():
    tokenizer = hs.MelodyTokenizer("form", resolution=2)
    model = tiny_model("lstm", tokenizer)
    tokenizer.add_tokens(["<mine>"])
    model.resize_token_embeddings(len(tokenizer))
    mine = len(tokenizer) - 1
    model.lm_head.bias.data[mine] = 20
    drawn = draw(model, tokenizer, 2, bars=2, meter="2/4", seed=0)
    assert drawn.unfinished == 0
    assert not any(mine in ids for ids in drawn.token_ids)
    mask = hs.GrammarLogitsProcessor(tokenizer, bars=2, meter="2/4")
    (ids,) = model.generate(torch.tensor([[tokenizer.bos_token_id, mine]]), max_new_tokens=99, logits_processor=[mask])
    assert ids.tolist().count(mine) == 1
    check(tokenizer.decode_melody(ids[ids != mine]), {"bars": 2, "meter": "2/4"})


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
        ({"lowest": "A"}, "lowest must be a note with its octave"),
        ({"tempo": 0}, "tempo must be"),
        ({"style": "hymn"}, "no style 'hymn': it has none"),
        ({"prompt": REEL, "kind": "jig"}, "a jig is in 6/8, but the prompt is in 4/4"),
        ({"prompt": REEL, "meter": "3/4"}, "the prompt is in 4/4, not 3/4"),
        ({"rhythm": REEL, "bars": 8}, "leave out bars and form"),
        ({"rhythm": REEL, "prompt": REEL}, "cannot go with a prompt"),
        ({"prompt": REEL, "form": "ABA", "part_bars": 4, "key": "G"}, "loosen prompt or (form or key|key or form)$"),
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
