"""A run's checkpoints: which are its own, which are whole, and which may be deleted."""

import shutil
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from safetensors import SafetensorError, safe_open
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..errors import UserError
from ..files import read_json

STATE = "trainer_state.json"


def checkpoint_at(run: Path, step: int) -> Path:
    return run / f"checkpoint-{step}"


def own_checkpoints(run: Path) -> dict[int, dict[str, Any]]:
    """The Trainer's state at each step that the run saved.

    A folder whose name does not match the step in its state is a copy that the user made, and is passed over.
    """
    states = {}
    for folder in run.glob("checkpoint-*"):
        try:
            state = read_json(folder / STATE, "global_step")
        except UserError:
            continue
        if folder == checkpoint_at(run, state["global_step"]) and not folder.is_symlink():
            states[state["global_step"]] = state
    return dict(sorted(states.items()))


def last_whole_checkpoint(run: Path, processes: int) -> Path | None:
    """The latest checkpoint that can be resumed exactly. Its files must be whole, and so must the best checkpoint's."""
    random_states = ["rng_state.pth"] if processes == 1 else [f"rng_state_{rank}.pth" for rank in range(processes)]
    for step, state in reversed(own_checkpoints(run).items()):
        folder, best = checkpoint_at(run, step), checkpoint_at(run, state.get("best_global_step") or step)
        has_states = all(is_zipfile(folder / name) for name in ("optimizer.pt", "scheduler.pt", *random_states))
        if has_states and _has_model(folder) and _has_model(best):
            return folder
    return None


def _has_model(checkpoint: Path) -> bool:
    weights = list(checkpoint.glob("*.safetensors"))
    try:
        for file in weights:
            safe_open(file, "pt")
        for file in checkpoint.glob("*config.json"):
            read_json(file)
    except (OSError, SafetensorError, UserError):
        return False
    return bool(weights)


class RotateCheckpointsCallback(TrainerCallback):
    """`save_total_limit` for the run's own checkpoints. The Trainer's would delete any folder named checkpoint-*."""

    def __init__(self, limit: int) -> None:
        self.limit = limit

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if not args.should_save:
            return
        run = Path(str(args.output_dir))
        needed = {state.global_step, state.best_global_step or state.global_step}
        spare = [step for step in own_checkpoints(run) if step < state.global_step and step not in needed]
        room = max(self.limit - len(needed), 0)
        for step in spare[: max(len(spare) - room, 0)]:
            shutil.rmtree(checkpoint_at(run, step), ignore_errors=True)
