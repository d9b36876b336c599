import math

import numpy as np
import pytest
import torch
from helpers import made_up_tunes, melody, read_abc, tiny_model
from scipy.stats import chisquare
from transformers import AutoModelForCausalLM, GenerationConfig, SuppressTokensLogitsProcessor, pipeline

import hf_symbolic as hs
from hf_symbolic.encodings import ENCODINGS
from hf_symbolic.generation.sample import draw
from hf_symbolic.training.architectures import build

MODELS = ["transformer-xl", "lstm", "gpt2", "llama"]
REMI = hs.MelodyTokenizer("remi", resolution=4, meter="4/4")


@pytest.mark.parametrize("kind", MODELS)
def test_greedy_sampling_equals_stock_generate_under_the_mask(kind):
    model = tiny_model(kind, REMI)
    prompts = [tune.cut(0, bars) for tune, bars in zip(made_up_tunes(3), (1, 2, 1), strict=True)]
    goes_on = SuppressTokensLogitsProcessor(REMI.convert_tokens_to_ids(["tie", "</s>"]))  # as a prompt demands
    ours = draw(model, REMI, 1, prompts, top_k=1, max_tokens=40, logits_processor=[goes_on], adapts=False).token_ids
    batch = REMI.pad(
        {"input_ids": [REMI.encode_melody(tune)[:-1] for tune in prompts]}, padding_side="left", return_tensors="pt"
    )
    stock = model.generate(
        **batch, do_sample=False, max_new_tokens=40, logits_processor=[goes_on, hs.GrammarLogitsProcessor(REMI)]
    )
    assert ours == [[token for token in row if token != REMI.pad_token_id] for row in stock.tolist()]


def test_the_processor_survives_beams_and_reuse():
    model, processor = tiny_model("transformer-xl", REMI), hs.GrammarLogitsProcessor(REMI)
    for search in ({"num_beams": 4, "do_sample": False}, {"do_sample": True}):
        rows = model.generate(
            torch.tensor([[REMI.bos_token_id]]),
            min_new_tokens=20,
            max_new_tokens=30,
            num_return_sequences=3,
            logits_processor=[processor],
            **search,
        )
        assert all(len(REMI.decode_melody(row)) > 0 for row in rows)


def test_tokens_are_drawn_with_the_models_own_probabilities():
    tokenizer = hs.MelodyTokenizer("tstep1", meter="4/4")
    model = tiny_model("lstm", tokenizer)
    model.lm_head.bias.data = torch.linspace(0, 2, len(tokenizer))
    model.generation_config = GenerationConfig()  # generate() would then keep only the top 50
    drawn = draw(model, tokenizer, 6000, max_tokens=1, temperature=0.8, seed=0)
    logits = model(torch.tensor([[tokenizer.bos_token_id]])).logits[0, 0].detach().double()
    allowed = tokenizer.grammar.masks[tokenizer.grammar.start[2]]
    counts = np.bincount([ids[1] for ids in drawn.token_ids], minlength=len(tokenizer))
    assert counts[~allowed].sum() == 0
    assert chisquare(counts[allowed], 6000 * (logits[allowed] / 0.8).softmax(0).numpy()).pvalue > 0.001
    assert drawn.invalid_share == pytest.approx(logits.softmax(0)[~allowed].sum().item(), abs=1e-5)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_prompt_meter_and_bars_are_obeyed(encoding):
    tokenizer = hs.MelodyTokenizer(encoding, resolution=4)
    model, (tune,) = tiny_model("lstm", tokenizer), made_up_tunes(1, meter="3/4")
    drawn = draw(model, tokenizer, 12, tune, prompt_bars=2, bars=5, meter="3/4", seed=0)
    assert drawn.unfinished == 0
    assert max(sample.bars for sample in drawn.melodies) == 5
    for sample, ids in zip(drawn.melodies, drawn.token_ids, strict=True):
        assert sample.cut(0, 2) == tune.cut(0, 2)
        assert sample == tokenizer.decode_melody(ids).cut(0, 5)
        assert sample.meters == tune.meters
    assert {str(sample.meter) for sample in hs.sample(model, tokenizer, 5, meter="7/8", bars=3, seed=0)} == {"7/8"}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("bars", [1, 2, 5])
def test_a_prompt_is_its_bars_and_nothing_else(encoding, bars):
    tokenizer = hs.MelodyTokenizer(encoding, resolution=4)
    (repeated,) = read_abc("X:1\nM:2/4\nL:1/4\nK:C\n|:CD|Ez|FG|AB:|cd|")
    opening = repeated.cut(0, bars)
    other = melody([*opening.to_dict()["notes"], [2 * bars, 4, 40]], "2/4", key="C")
    model = tiny_model("lstm", tokenizer)
    first, second = (draw(model, tokenizer, 4, tune, prompt_bars=bars, bars=8, seed=0) for tune in (repeated, other))
    assert first.token_ids == second.token_ids
    assert {sample.cut(0, bars) for sample in first.melodies} == {opening}


@pytest.mark.parametrize("kind", ["bert", "electra"])
def test_a_model_that_could_see_ahead_is_made_causal_or_refused(kind, tmp_path):
    model, ids = tiny_model(kind, REMI), torch.arange(10)[None]
    torch.testing.assert_close(model(ids).logits[:, :5], model(ids[:, :5]).logits)
    with pytest.raises(hs.UserError, match="sees the tokens"):
        build(hs.Recipe(model=kind, model_config={"is_decoder": False}))
    model.config.is_decoder = False
    peeking = AutoModelForCausalLM.from_config(model.config)
    with pytest.raises(hs.UserError, match="sees the tokens"):
        hs.bits_per_note(peeking, REMI, made_up_tunes(1))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("pitch", ["number", "class-octave"])
def test_the_processor_takes_the_same_requests(encoding, pitch):
    tokenizer = hs.MelodyTokenizer(encoding, pitch if pitch in ENCODINGS[encoding].pitch_styles else "number", 6)
    model = tiny_model("lstm", tokenizer)
    (prompt,) = read_abc("X:1\nM:3/4\nL:1/8\nK:C\nG|(3CDE z2 G2-|G2 c")
    request = {"prompt": prompt, "bars": 5, "meter": "3/4"}
    start, mask = torch.tensor([[tokenizer.bos_token_id]] * 3), hs.GrammarLogitsProcessor(tokenizer, **request)
    rows = model.generate(start, max_new_tokens=900, logits_processor=[mask])
    for tune in [*(tokenizer.decode_melody(row) for row in rows), *hs.sample(model, tokenizer, 20, **request)]:
        assert tune.to_dict()["notes"][: len(prompt)] == prompt.to_dict()["notes"]
        assert tune.meters == prompt.meters
    assert all(tokenizer.eos_token_id in row for row in rows)


def test_the_coldest_temperature_is_greedy():
    model = tiny_model("lstm", REMI)
    assert hs.sample(model, REMI, temperature=1e-60, max_tokens=40) == hs.sample(model, REMI, top_k=1, max_tokens=40)


def test_a_seed_repeats_and_leaves_the_model_and_global_state_alone():
    model = tiny_model("transformer-xl", REMI).train()
    before = torch.get_rng_state()
    first, again, other = (hs.sample(model, REMI, 4, max_tokens=30, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert model.training
    assert torch.equal(before, torch.get_rng_state())


def test_without_the_mask_invalid_tokens_are_counted():
    drawn = draw(tiny_model("lstm", REMI), REMI, 8, max_tokens=60, masked=False, seed=0)
    invalid = 0
    for ids in drawn.token_ids:
        valid = ids[:1]
        for token in ids[1:]:
            is_valid = REMI.grammar.masks[REMI.grammar.walk(valid)[2], token]
            valid, invalid = valid + [token] * bool(is_valid), invalid + (not is_valid)
    assert drawn.invalid_share == invalid / sum(len(ids) - 1 for ids in drawn.token_ids) > 0.5


def test_a_stock_model_goes_on_past_its_context():
    drawn = draw(tiny_model("gpt2", REMI, max_length=16), REMI, 3, bars=12, seed=0)
    assert min(map(len, drawn.token_ids)) > 48
    assert drawn.unfinished == 0


@pytest.mark.parametrize("kind", MODELS)
def test_bits_per_note_is_the_models_loss_on_whole_melodies(kind):
    model, tunes = tiny_model(kind, REMI), made_up_tunes(5)
    rows = [torch.tensor([REMI.encode_melody(tune)]) for tune in tunes]
    nats = sum(model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) for ids in rows)
    assert hs.bits_per_note(model, REMI, tunes) == pytest.approx(nats / math.log(2) / sum(map(len, tunes)), rel=1e-5)


def test_a_short_context_still_scores_every_token_once():
    model, tunes = tiny_model("gpt2", REMI, max_length=15), made_up_tunes(5)
    model.lm_head.weight.data.zero_()
    tokens = sum(len(REMI.encode_melody(tune)) - 1 for tune in tunes)
    assert hs.bits_per_note(model, REMI, tunes) == pytest.approx(tokens * math.log2(len(REMI)) / sum(map(len, tunes)))


def test_a_model_is_never_paired_with_another_vocabulary(tmp_path):
    first, second = hs.MelodyTokenizer("tstep1"), hs.MelodyTokenizer("tstep1", resolution=48)
    assert len(first) == len(second)
    hs.LSTMForCausalLM(hs.LSTMConfig(vocab_size=len(first))).save_pretrained(tmp_path / "by-hand")
    first.save_pretrained(tmp_path / "by-hand")
    with pytest.raises(hs.UserError, match="trained with resolution 24"):
        hs.sample(AutoModelForCausalLM.from_pretrained(tmp_path / "by-hand"), second)
    tiny_model("gpt2", first).save_pretrained(tmp_path / "swapped")
    second.save_pretrained(tmp_path / "swapped")
    with pytest.raises(hs.UserError, match="trained with resolution 24"):
        hs.load_checkpoint(tmp_path / "swapped")


def test_the_music_pipeline_takes_no_prompt_a_file_or_abc_text(run, tunes):
    pipe = hs.pipeline(run)
    assert pipe(n=3, seed=0) == hs.sample(*hs.load_checkpoint(run), n=3, seed=0)
    (from_file,) = pipe(str(tunes / "000.mid"), prompt_bars=1, bars=3, meter="4/4")
    assert from_file.pitches[:4].tolist() == made_up_tunes(1)[0].pitches[:4].tolist()
    (from_text,) = pipe(prompt="X:1\nL:1/4\nK:C\nCEGc|", bars=2)
    assert from_text.cut(0, 1) == melody([[0, 1, 60], [1, 1, 64], [2, 1, 67], [3, 1, 72]])


def test_the_text_pipeline_keeps_prompt_and_continuation_apart(run):
    pipe = pipeline("text-generation", str(run))
    prompt = "beats_4 unit_4 bar"
    mask = [hs.GrammarLogitsProcessor(pipe.tokenizer)]
    (output,) = pipe(prompt, max_new_tokens=9, logits_processor=mask)
    assert output["generated_text"].startswith(f"{prompt} pos_0 ")
