"""A large batch on a CPU is learnt a group of rows at a time. Nothing but the memory used may show it."""

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import Trainer, TrainingArguments

import hf_symbolic as hs
from hf_symbolic.models import transformer_xl

IDS = torch.randint(23, (7, 30), generator=torch.Generator().manual_seed(1))
MASK = (torch.arange(30) < torch.tensor([[30], [4], [0], [0], [17], [30], [25]])).long()
LABELS = IDS.masked_fill(MASK == 0, -100)
BATCH = {"input_ids": IDS, "attention_mask": MASK, "labels": LABELS}
OBJECTIVES = {
    "loss": lambda output: output.loss * 3,
    "logits": lambda output: output.logits[MASK.bool()].float().square().mean(),
    "both": lambda output: output.loss / 2 + output.logits[MASK.bool()].float().square().mean(),
}


@pytest.fixture(autouse=True)
def small_groups(monkeypatch):
    monkeypatch.setattr(transformer_xl, "_CPU_ACTIVATIONS_PER_GROUP", 40 * 30)


def build(dropout=0.0):
    torch.manual_seed(0)
    sizes = {"embedding_size": 8, "hidden_size": 24, "intermediate_size": 40, "num_attention_heads": 3}
    sizes |= {"num_hidden_layers": 2, "segment_length": 8, "memory_length": 8, "initializer_range": 0.3}
    return hs.TransformerXLForCausalLM(hs.TransformerXLConfig(vocab_size=23, dropout=dropout, **sizes)).train()


def gradients(model, objective):
    return torch.autograd.grad(objective, [weights for weights in model.parameters() if weights.requires_grad])


def is_grouped(output):
    return "EarlyBackward" in output.loss.grad_fn.name()


@pytest.mark.parametrize("lora", [False, True])
@pytest.mark.parametrize("objective", OBJECTIVES.values(), ids=OBJECTIVES)
def test_gradients_are_those_of_the_definition(objective, lora):
    model = build()
    if lora:
        adapter = LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", init_lora_weights=False)
        model = get_peft_model(model, adapter)
    grouped, whole = model(**BATCH), model(**BATCH, output_attentions=True)
    assert is_grouped(grouped)
    assert not is_grouped(whole)
    torch.testing.assert_close((grouped.loss, grouped.logits), (whole.loss, whole.logits), atol=1e-4, rtol=0)
    torch.testing.assert_close(*(gradients(model, objective(each)) for each in (grouped, whole)), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("mixed", [False, True])
def test_a_gradient_through_the_logits_meets_the_same_dropout_and_precision(mixed):
    model = build(dropout=0.3)
    with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
        output = model(**BATCH)
    torch.rand(1)
    state = torch.get_rng_state()
    early = torch.autograd.grad(output.loss, model.parameters(), retain_graph=True)
    torch.testing.assert_close(gradients(model, output.loss + 0 * output.logits.sum()), early)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_hook_can_still_train_its_own_weights():
    model, steering = build(), torch.zeros(24, requires_grad=True)
    model.layers[0].register_forward_hook(lambda _, __, output: output + steering)
    model(**BATCH).loss.backward()
    assert steering.grad.abs().min() > 0


def test_accumulating_on_the_trainer_takes_the_same_step(tmp_path, monkeypatch):
    def trained(batch_size):
        model = build()
        steps = {"per_device_train_batch_size": batch_size, "gradient_accumulation_steps": 14 // batch_size}
        arguments = TrainingArguments(tmp_path, max_steps=1, optim="sgd", learning_rate=1, use_cpu=True, **steps)
        Trainer(model, arguments, train_dataset=[{"input_ids": row, "labels": row} for row in IDS] * 2).train()
        return model.state_dict()

    grouped = trained(7)
    monkeypatch.undo()
    torch.testing.assert_close(grouped, trained(14), atol=1e-5, rtol=0)


def test_a_hook_on_a_weight_sees_its_gradient_once():
    model, seen = build(), []
    model.lm_head.bias.register_hook(seen.append)
    model(**BATCH).loss.backward()
    torch.testing.assert_close(seen, [model.lm_head.bias.grad])
