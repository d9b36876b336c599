"""Ready models, adapters and text models."""

import json
import shutil
from functools import partial

import pytest
import torch
from helpers import ROOT, TINY_XL
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel

import hf_symbolic as hs
from hf_symbolic.assets import READY_MODELS
from hf_symbolic.models.loading import load_for_training, save_checkpoint
from hf_symbolic.models.pairing import pair
from hf_symbolic.training.lora import load_adapter_weights, save_and_merge, with_adapter

IDS = torch.arange(40)[None]
CONFIGS = {
    "transformer-xl": partial(hs.TransformerXLConfig, **TINY_XL),
    "lstm": hs.LSTMConfig,
    "gpt2": partial(GPT2Config, n_embd=8, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0),
}


def saved(folder, kind="transformer-xl", dtype=torch.float32):
    tokenizer = hs.MelodyTokenizer("form")
    model = AutoModelForCausalLM.from_config(CONFIGS[kind](vocab_size=len(tokenizer)))
    save_checkpoint(model.to(dtype), tokenizer, folder)
    return folder


def tuned(model, tokenizer, run, ids=IDS):
    """The merged model, after a step on everything that an adapter trains."""
    adapted = with_adapter(model, 2)
    optimizer = torch.optim.Adam([weights for weights in adapted.parameters() if weights.requires_grad], 0.01)
    adapted(input_ids=ids, labels=ids).loss.backward()
    optimizer.step()
    run.mkdir()
    return save_and_merge(adapted, run, tokenizer).eval()


def test_a_ready_model_opens_in_full_precision_unless_a_path_has_its_name(tmp_path, monkeypatch):
    monkeypatch.setitem(READY_MODELS, "base", saved(tmp_path / "ready" / "base", dtype=torch.float16))
    monkeypatch.chdir(tmp_path)
    model = hs.pipeline("base").model
    assert (type(model), model.dtype) == (hs.TransformerXLForCausalLM, torch.float32)
    saved(tmp_path / "base", "lstm")
    assert type(hs.load_checkpoint("base")[0]) is hs.LSTMForCausalLM
    assert type(hs.load_checkpoint(READY_MODELS["base"])[0]) is hs.TransformerXLForCausalLM


@pytest.mark.parametrize("kind", ["transformer-xl", "lstm", "gpt2"])
@pytest.mark.parametrize("more", [{"chords": True}, {"styles": ["mine"]}, "added"])
def test_an_adapter_learns_saves_and_loads_new_tokens(kind, more, tmp_path):
    model, tokenizer = hs.load_checkpoint(saved(tmp_path / "start", kind))
    known = set(tokenizer.get_vocab())
    if more == "added":
        tokenizer.add_tokens(["<mine>"])
    else:
        tokenizer = hs.MelodyTokenizer("form", **more)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    pair(model, tokenizer)
    new = tokenizer.convert_tokens_to_ids(min(tokenizer.get_vocab().keys() - known))
    ids = torch.tensor([[1, new, 2, new]])
    row, chance = model.get_input_embeddings().weight[new].clone(), model(ids).logits.softmax(2)[0, 0, new]

    merged = tuned(model, tokenizer, tmp_path / "run", ids)
    save_checkpoint(merged, tokenizer, tmp_path / "run")

    assert not torch.equal(merged.get_input_embeddings().weight[new], row)
    assert merged(ids).logits.softmax(2)[0, 0, new] > chance
    for folder in ("run", "run/adapter"):
        loaded, its_tokenizer = hs.load_checkpoint(tmp_path / folder)
        assert its_tokenizer.get_vocab() == tokenizer.get_vocab()
        torch.testing.assert_close(loaded(ids).logits, merged(ids).logits)


def test_an_adapter_has_the_settings_of_its_run_and_knows_its_base(tmp_path):
    model, tokenizer = hs.load_checkpoint(saved(tmp_path / "start"))
    model.config.repertoire, model.generation_config.max_new_tokens = {"meters": ["7/8"]}, 77
    tuned(model, tokenizer, tmp_path / "run")
    loaded, _ = hs.load_checkpoint(tmp_path / "run/adapter")
    assert (loaded.config.repertoire, loaded.generation_config.max_new_tokens) == ({"meters": ["7/8"]}, 77)
    assert all("lora_" in name for name in load_file(tmp_path / "run/adapter/adapter_model.safetensors"))

    saved(tmp_path / "start")
    with pytest.raises(hs.UserError, match="has changed since"):
        hs.load_checkpoint(tmp_path / "run/adapter")


@pytest.mark.parametrize("kind", ["transformer-xl", "lstm"])
def test_an_adapter_with_the_weight_names_of_format_1_still_applies(kind, tmp_path):
    start = shutil.copytree(ROOT / "tests/saved/1" / kind, tmp_path / "start")
    merged = tuned(*hs.load_checkpoint(start), tmp_path / "run")
    old = tmp_path / "old"
    old.mkdir()
    shutil.copy(tmp_path / "run/adapter/adapter_config.json", old)
    weights = load_file(tmp_path / "run/adapter/adapter_model.safetensors")
    renamed = {name.replace("model.model.model.", "model.model."): tensor for name, tensor in weights.items()}
    assert not renamed.keys() & weights.keys()
    save_file(renamed, old / "adapter_model.safetensors")
    resumed = with_adapter(hs.load_checkpoint(start)[0], 2)
    load_adapter_weights(resumed, old)
    for model in (hs.load_checkpoint(old)[0], resumed.eval()):
        torch.testing.assert_close(model(input_ids=IDS).logits, merged(IDS).logits)


def test_a_text_model_opens_only_to_be_trained(tmp_path):
    GPT2LMHeadModel(CONFIGS["gpt2"](vocab_size=50)).half().save_pretrained(tmp_path)
    model, tokenizer = load_for_training(tmp_path)
    assert (model.dtype, tokenizer) == (torch.float32, None)
    with pytest.raises(hs.UserError, match="has no melody tokenizer"):
        hs.load_checkpoint(tmp_path)


def test_a_model_of_an_older_format_is_saved_as_the_current_one(tmp_path):
    save_checkpoint(*hs.load_checkpoint(ROOT / "tests/saved/2/form"), tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["format_version"] == 2
