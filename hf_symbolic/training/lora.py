"""Fine-tuning with a LoRA adapter, through PEFT."""

from functools import partial
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel

from ..assets import ready_name
from ..files import drafting, to_json, write_whole
from ..models.loading import ADAPTED_CONFIG, fingerprint, load_for_training
from ..tokenizer import MelodyTokenizer

ADAPTER = "adapter"


def with_adapter(model: PreTrainedModel, rank: int) -> Any:
    """The model with its own weights fixed, and an adapter on every linear layer but the head.

    If the vocabulary is no longer that of the saved model, the token tables are trained and saved with the adapter.
    """
    from peft import LoraConfig, get_peft_model

    saved = str(model.name_or_path)
    base, _ = load_for_training(saved)
    has_new_tokens = _vocabulary(base) != _vocabulary(model)
    # The adapter must find its base from any folder.
    model.name_or_path = ready_name(saved) or (str(Path(saved).resolve()) if Path(saved).is_dir() else saved)
    adapted: Any = get_peft_model(model, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear"))
    adapted.base_fingerprint = fingerprint(base)
    # Not through `modules_to_save`, which drops the bias of a tied head.
    for table in (model.get_input_embeddings(), model.get_output_embeddings()):
        table.requires_grad_(has_new_tokens)
    # The Trainer saves and resumes by these two methods, and passes them no options.
    renaming = getattr(model, "_checkpoint_conversion_mapping", None)
    adapted.save_pretrained = partial(adapted.save_pretrained, save_embedding_layers=has_new_tokens)
    adapted.load_adapter = partial(adapted.load_adapter, key_mapping=renaming)
    return adapted


def _vocabulary(model: PreTrainedModel) -> tuple[int, Any]:
    return model.config.vocab_size, getattr(model.config, "melody_tokenizer", None)


def load_adapter_weights(model: Any, checkpoint: Path) -> None:
    model.load_adapter(str(checkpoint), model.active_adapter, is_trainable=True)


def save_and_merge(model: Any, run: Path, tokenizer: MelodyTokenizer) -> PreTrainedModel:
    """Keep the adapter in a folder of the run, and give an ordinary model that needs neither it nor its base."""
    if not (run / ADAPTER).exists():
        with drafting(run / ADAPTER) as draft:
            model.save_pretrained(str(draft))
            (draft / "README.md").unlink()  # a blank card that holds a local path; the report writes a real one
            tokenizer.save_pretrained(draft)
            model.generation_config.save_pretrained(draft)
            config = model.config.to_diff_dict() | {"base_fingerprint": model.base_fingerprint}
            write_whole(draft / ADAPTED_CONFIG, to_json(config))
    merged: PreTrainedModel = model.merge_and_unload()
    return merged.requires_grad_()
