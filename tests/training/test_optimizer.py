import copy

import torch
from transformers import GPT2Config, GPT2LMHeadModel, TrainingArguments

import hf_symbolic as hs
from hf_symbolic.training.optimizer import MuonWithAdamW

RATE, DECAY = 0.015, 0.25


def build():
    torch.manual_seed(0)
    sizes = {"embedding_size": 8, "hidden_size": 24, "intermediate_size": 40, "num_attention_heads": 3}
    model = hs.TransformerXLForCausalLM(hs.TransformerXLConfig(vocab_size=23, num_hidden_layers=2, **sizes))
    model.model.layers[0].query.requires_grad_(False)
    return model


def ours(model, tmp_path):
    return MuonWithAdamW(model, TrainingArguments(tmp_path, learning_rate=RATE, weight_decay=DECAY, use_cpu=True))


def torchs(model, tmp_path):
    matrices, vectors = (group["params"] for group in ours(model, tmp_path).param_groups)
    muon = torch.optim.Muon(matrices, RATE, DECAY, adjust_lr_fn="match_rms_adamw")
    return muon, torch.optim.AdamW(vectors, RATE, weight_decay=0, fused=True)


def change_after_steps(model, optimizers, seeds):
    before = copy.deepcopy(model)
    for seed in seeds:
        torch.manual_seed(seed)
        for weights in model.parameters():
            weights.grad = torch.randn_like(weights) * torch.rand(1) if weights.requires_grad else None
        for optimizer in optimizers:
            optimizer.step()
    return [new - old for new, old in zip(model.parameters(), before.parameters(), strict=True)]


def assert_same_changes(changes, expected):
    """Both orthogonalise in bf16, where the order of a sum shows."""
    for change, wanted in zip(changes, expected, strict=True):
        assert (change - wanted).norm() <= 0.03 * wanted.norm()


def test_steps_are_those_of_torchs_muon_and_adamw(tmp_path):
    model, twin = build(), build()
    expected = change_after_steps(twin, torchs(twin, tmp_path), range(4))
    assert_same_changes(change_after_steps(model, [ours(model, tmp_path)], range(4)), expected)


def test_the_state_of_torchs_optimisers_resumes(tmp_path):
    twin = build()
    parts = torchs(twin, tmp_path)
    change_after_steps(twin, parts, range(3))
    joined = torch.optim.Optimizer([part.param_groups[0] for part in parts], {})
    joined.state = parts[0].state | parts[1].state
    torch.save(joined.state_dict(), tmp_path / "optimizer.pt")

    model = copy.deepcopy(twin)
    resumed = ours(model, tmp_path)
    resumed.load_state_dict(torch.load(tmp_path / "optimizer.pt"))
    assert_same_changes(change_after_steps(model, [resumed], [3]), change_after_steps(twin, parts, [3]))


def test_muon_takes_no_table_of_tokens_or_positions(tmp_path):
    config = GPT2Config(vocab_size=23, n_positions=16, n_embd=8, n_layer=1, n_head=2, tie_word_embeddings=False)
    model = GPT2LMHeadModel(config)
    names = {weights: name.removeprefix("transformer.") for name, weights in model.named_parameters()}
    muon, adamw = ({names[weights] for weights in group["params"]} for group in ours(model, tmp_path).param_groups)
    assert muon == {f"h.0.{name}.weight" for name in ("attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj")}
    assert adamw >= {"wte.weight", "wpe.weight", "lm_head.weight"}
