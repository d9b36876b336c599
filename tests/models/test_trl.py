"""TRL's trainers with their defaults, gradient checkpointing, and the classification head."""

import pytest
import torch
from datasets import Dataset
from helpers import TINY_XL, made_up_tunes, melody
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, Trainer, TrainingArguments
from trl import DPOConfig, DPOTrainer, GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

import hf_symbolic as hs
from hf_symbolic.models.loading import save_checkpoint

TOKENIZER = hs.MelodyTokenizer("remi", resolution=4)
TEXTS = [TOKENIZER.decode(TOKENIZER.encode_melody(tune), skip_special_tokens=True) for tune in made_up_tunes(8, 2)]
QUIET = {"use_cpu": True, "disable_tqdm": True, "save_strategy": "no", "logging_steps": 1}
CONFIGS = {
    "xl": hs.TransformerXLConfig(vocab_size=len(TOKENIZER), **TINY_XL | {"embedding_size": 16}, initializer_range=0.3),
    "lstm": hs.LSTMConfig(vocab_size=len(TOKENIZER)),
}


@pytest.fixture(params=CONFIGS)
def folder(request, tmp_path):
    torch.manual_seed(0)
    save_checkpoint(AutoModelForCausalLM.from_config(CONFIGS[request.param]), TOKENIZER, tmp_path / "model")
    return str(tmp_path / "model")


def logged(trainer, name):
    trainer.train()
    return [entry[name] for entry in trainer.state.log_history if name in entry]


def test_sft_has_the_models_own_loss_and_lowers_it(folder, tmp_path):
    rows = Dataset.from_dict({"text": TEXTS})
    arguments = SFTConfig(tmp_path, max_steps=4, learning_rate=0.01, **QUIET)
    trainer = SFTTrainer(folder, arguments, train_dataset=rows, eval_dataset=rows)
    batch = trainer.data_collator(list(trainer.train_dataset))
    assert TOKENIZER.decode_melody(batch["input_ids"][0]) == TOKENIZER.decode_melody(TEXTS[0])
    own = hs.load_checkpoint(folder)[0](batch["input_ids"], batch["attention_mask"], labels=batch["labels"]).loss
    assert trainer.evaluate()["eval_loss"] == pytest.approx(own.item(), rel=0.01)
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < own - 0.05


def test_dpo_starts_level_with_its_reference_and_learns_the_preference(folder, tmp_path):
    prompt = "beats_4 unit_4"
    endings = [text.partition(prompt)[2] for text in TEXTS]
    rows = Dataset.from_dict({"prompt": [prompt] * 4, "chosen": endings[:4], "rejected": endings[4:]})
    trainer = DPOTrainer(folder, args=DPOConfig(tmp_path, max_steps=4, learning_rate=0.01, **QUIET), train_dataset=rows)
    margins = logged(trainer, "rewards/margins")
    assert margins[0] == pytest.approx(0, abs=0.02)  # it would not be, were dropout left on
    assert margins[-1] > 0.05


def test_grpo_raises_its_reward(folder, tmp_path):
    def pitches(completions, **_):
        return [float(text.count("pitch_")) for text in completions]

    arguments = GRPOConfig(tmp_path, max_steps=12, learning_rate=0.05, max_completion_length=8, **QUIET)
    rows = Dataset.from_dict({"prompt": ["beats_4 unit_4", "beats_3 unit_4 bar"] * 4})
    rewards = logged(GRPOTrainer(folder, pitches, arguments, train_dataset=rows), "reward")
    assert sum(rewards[-3:]) > sum(rewards[:3])


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_recomputes_the_layers_and_keeps_the_gradients(folder, reentrant):
    model, batch = hs.load_checkpoint(folder)[0].train(), TOKENIZER(TEXTS, padding=True, return_tensors="pt")
    calls = []
    next(model.model.layers[0].children()).register_forward_hook(lambda *_: calls.append(1))

    def gradients():
        torch.manual_seed(0)
        model.zero_grad()
        model(**batch, labels=batch.input_ids).loss.backward()
        return [weights.grad for weights in model.parameters()]

    plain = gradients()
    model.gradient_checkpointing_enable(gradient_checkpointing_kwargs={"use_reentrant": reentrant})
    torch.testing.assert_close(gradients(), plain)
    assert len(calls) == 3


def test_a_classifier_starts_from_the_body_and_learns_a_column(folder, tmp_path):
    tunes = [melody([[beat, 1, 48 + 24 * (n % 2) + (beat * n) % 5] for beat in range(4 + n)]) for n in range(16)]
    rows = Dataset.from_dict({"label": [n % 2 for n in range(16)], **TOKENIZER(tunes)})
    model = AutoModelForSequenceClassification.from_pretrained(folder, num_labels=2)
    torch.testing.assert_close(model.model.state_dict(), hs.load_checkpoint(folder)[0].model.state_dict())
    batch = TOKENIZER(tunes, padding=True, return_tensors="pt")
    torch.testing.assert_close(
        model(**batch).logits[:1], model(batch.input_ids[:1, : len(rows[0]["input_ids"])]).logits
    )

    arguments = TrainingArguments(tmp_path, max_steps=25, learning_rate=0.03, gradient_accumulation_steps=2, **QUIET)
    before = model(**batch, labels=torch.tensor(rows["label"])).loss.item()
    trainer = Trainer(model, arguments, train_dataset=rows, processing_class=TOKENIZER)
    assert logged(trainer, "loss")[0] == pytest.approx(before, rel=0.3)  # and not twice that, for the accumulation
    model.save_pretrained(tmp_path / "classifier")
    loaded = AutoModelForSequenceClassification.from_pretrained(tmp_path / "classifier")
    assert loaded(**batch).logits.argmax(1).tolist() == rows["label"][:]
