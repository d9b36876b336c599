"""Training and sampling, all in full precision."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

import hf_symbolic as hs

from .worker import Work, warmed

OLD_TRANSFORMERS = Path(__file__).parents[2] / ".peers" / "transformers-4.35.2"
OLD_REQUIREMENTS = ("transformers==4.35.2", "huggingface_hub==0.19.4", "tokenizers==0.15.2", "requests")
ROWS, LENGTH, SEGMENT, VOCABULARY = 32, 1024, 128, 130
ROWS_AT_A_TIME = 2  # as `train` takes this batch on a CPU, by gradient accumulation
EPOCH_TUNES = 128
LSTM_ROWS, LSTM_LENGTH, LSTM_STEPS = 256, 100, 40


def _step(model: Any, backward: Any) -> Work:
    import torch

    optimizer = torch.optim.AdamW(model.train().parameters(), 8e-4, fused=True)
    ids = torch.randint(VOCABULARY, (ROWS, LENGTH))

    def work() -> int:
        backward(ids)
        optimizer.step()
        optimizer.zero_grad()
        return ids.numel()

    return warmed(work)


def our_step(_: Path) -> Work:
    model = hs.TransformerXLForCausalLM(hs.TransformerXLConfig(vocab_size=VOCABULARY))

    def backward(ids: Any) -> None:
        for rows in ids.split(ROWS_AT_A_TIME):
            (model(rows, labels=rows).loss * len(rows) / ROWS).backward()

    return _step(model, backward)


def old_transformer_xl() -> tuple[Any, Any]:
    """The model, and its backward pass over a batch."""
    sys.path.insert(0, str(OLD_TRANSFORMERS))
    old: Any = __import__("transformers")
    sizes = {"d_model": 256, "d_embed": 32, "n_head": 8, "d_head": 32, "d_inner": 1280, "n_layer": 4}
    config = old.TransfoXLConfig(VOCABULARY, cutoffs=[], div_val=1, mem_len=SEGMENT, same_length=False, **sizes)
    config.trainer_compatible = True
    model = old.TransfoXLLMHeadModel(config)

    def backward(ids: Any) -> None:
        memory = None
        for segment in ids.split(SEGMENT, dim=1):
            output = model(segment, mems=memory, labels=segment)
            output.loss.backward()
            memory = output.mems

    return model, backward


def transfo_xl_step(_: Path) -> Work:
    return _step(*old_transformer_xl())


def _xl(tokenizer: Any) -> Any:
    return hs.TransformerXLForCausalLM(hs.TransformerXLConfig(vocab_size=len(tokenizer)))


def _gpt2(tokenizer: Any) -> Any:
    """Of the same size. Like ours it has ReLU and no attention dropout, which make it faster than its defaults."""
    from transformers import GPT2Config, GPT2LMHeadModel

    sizes: dict[str, Any] = {"n_embd": 256, "n_layer": 4, "n_head": 8, "n_inner": 1280, "eos_token_id": None}
    return GPT2LMHeadModel(GPT2Config(vocab_size=len(tokenizer), attn_pdrop=0.0, activation_function="relu", **sizes))


def trainer_epoch(model: Any, windows: Any, collator: Any, scratch: Path, muon: bool = False, **settings: Any) -> Work:
    from transformers import Trainer, TrainingArguments

    from hf_symbolic.training.optimizer import MuonWithAdamW

    quiet: dict[str, Any] = {"save_strategy": "no", "disable_tqdm": True, "use_cpu": True, "num_train_epochs": 1}
    arguments = TrainingArguments(str(scratch / "trainer"), **quiet, **settings)
    tokens = sum(windows["length"][:])

    def work(dataset: Any = windows) -> int:
        optimizer = MuonWithAdamW(model, arguments) if muon else None
        Trainer(model, arguments, collator, dataset, optimizers=(optimizer, None)).train()
        return int(tokens)

    work(windows.take(8))
    return work


def _epoch(build: Any, scratch: Path, grouped: bool = False, parts: int = 1) -> Work:
    from transformers import DataCollatorForLanguageModeling

    tokenizer: Any = hs.MelodyTokenizer("remi")
    tunes = hs.load_corpus("folk")["train"].shuffle(seed=0, keep_in_memory=True).take(EPOCH_TUNES)
    collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
    windows = hs.tokenize_corpus(tunes, tokenizer)
    windows = windows.select(np.argsort(windows["length"][:])) if grouped else windows
    order: dict[str, Any] = {"train_sampling_strategy": "sequential" if grouped else "random"}
    batches: dict[str, Any] = {"per_device_train_batch_size": ROWS // parts, "gradient_accumulation_steps": parts}
    return trainer_epoch(build(tokenizer), windows, collator, scratch, **batches | order)


def our_epoch(scratch: Path) -> Work:
    """In as many parts as `train` would take these batches."""
    return _epoch(_xl, scratch, parts=8)


def gpt2_epoch(scratch: Path) -> Work:
    return _epoch(_gpt2, scratch)


def gpt2_epoch_grouped(scratch: Path) -> Work:
    """Sorted by length, since Trainer's own grouping does nothing on so few tunes."""
    return _epoch(_gpt2, scratch, grouped=True)


def our_sampling(_: Path) -> Work:
    """Asking for more bars than can be reached keeps every row going for all 512 tokens."""
    tokenizer = hs.MelodyTokenizer("remi")
    model = _xl(tokenizer)
    hs.sample(model, tokenizer, 128, max_tokens=16)
    return lambda: 512 * len(hs.sample(model, tokenizer, 128, max_tokens=512, bars=1000, excerpt=True))


def _generate(cache: str) -> Work:
    import torch

    model, prompts = _gpt2(hs.MelodyTokenizer("remi")).eval(), torch.zeros(128, 1, dtype=torch.long)
    settings = {"do_sample": True, "top_k": 0, "cache_implementation": cache}
    model.generate(prompts, max_new_tokens=16, **settings)
    return lambda: model.generate(prompts, max_new_tokens=512, **settings)[:, 1:].numel()


def gpt2_generate(_: Path) -> Work:
    return _generate("dynamic")


def gpt2_generate_static_cache(_: Path) -> Work:
    return _generate("static")


def _lstm_windows(encoding: str) -> tuple[Any, Any]:
    tokenizer = hs.MelodyTokenizer(encoding, resolution=8, meter="4/4")
    windows = hs.tokenize_corpus(hs.load_corpus("folk", meter="4/4")["train"], tokenizer, LSTM_LENGTH, stride=1)
    full = [row for row, length in enumerate(windows["length"][:]) if length == LSTM_LENGTH]
    return tokenizer, windows.select(full[: LSTM_ROWS * LSTM_STEPS]).flatten_indices(keep_in_memory=True)


def _our_lstm(encoding: str, scratch: Path) -> Work:
    from hf_symbolic.data.collator import MelodyCollator

    tokenizer, windows = _lstm_windows(encoding)
    model = hs.LSTMForCausalLM(hs.LSTMConfig(vocab_size=len(tokenizer)))
    collator = MelodyCollator(tokenizer.pad_token_id)
    return trainer_epoch(model, windows, collator, scratch, per_device_train_batch_size=LSTM_ROWS, max_grad_norm=0)


def _one_hot_loop(encoding: str) -> Work:
    import torch
    from torch.nn import functional as F

    tokenizer, windows = _lstm_windows(encoding)
    ids = torch.tensor(windows["input_ids"][:])
    lstm, head = torch.nn.LSTM(len(tokenizer), 32, batch_first=True), torch.nn.Linear(32, len(tokenizer))
    optimizer = torch.optim.Adam([*lstm.parameters(), *head.parameters()], fused=True)
    one_hot = torch.eye(len(tokenizer))

    def work() -> int:
        for batch in ids[torch.randperm(len(ids))].split(LSTM_ROWS):
            logits = head(F.dropout(lstm(F.embedding(batch[:, :-1], one_hot))[0], 0.2))
            F.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten()).backward()
            optimizer.step()
            optimizer.zero_grad()
        return ids.numel()

    return warmed(work)


def our_lstm_abc(scratch: Path) -> Work:
    return _our_lstm("abc", scratch)


def our_lstm_event1(scratch: Path) -> Work:
    return _our_lstm("event1", scratch)


def one_hot_loop_abc(_: Path) -> Work:
    return _one_hot_loop("abc")


def one_hot_loop_event1(_: Path) -> Work:
    return _one_hot_loop("event1")
