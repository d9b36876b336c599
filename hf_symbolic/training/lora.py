"""Fine-tuning with a LoRA adapter, through PEFT."""

from pathlib import Path
from typing import Any

from transformers import PreTrainedModel

from ..files import drafting

ADAPTER = "adapter"


def with_adapter(model: PreTrainedModel, rank: int) -> Any:
    """The model with its own weights fixed, and an adapter on every linear layer but the head."""
    from peft import LoraConfig, get_peft_model

    base = Path(str(model.name_or_path))
    if base.is_dir():  # the adapter must find its base from any folder
        model.name_or_path = str(base.resolve())
    return get_peft_model(model, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear"))


def load_adapter_weights(model: Any, checkpoint: Path) -> None:
    model.load_adapter(str(checkpoint), model.active_adapter, is_trainable=True)


def save_and_merge(model: Any, run: Path) -> PreTrainedModel:
    """Keep the adapter in a folder of the run, and give an ordinary model that needs neither it nor its base."""
    if not (run / ADAPTER).exists():
        with drafting(run / ADAPTER) as draft:
            model.save_pretrained(str(draft))
    merged: PreTrainedModel = model.merge_and_unload()
    return merged.requires_grad_()
