"""What a run records about itself, and where it can be resumed from."""

import json
import platform
import shutil
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from ..errors import ResumeError, check_format_version
from ..output import DRAFT, check_unused, to_json, write_whole
from ..recipe import Recipe
from ..version import __version__

FORMAT_VERSION = 1
RECORD, RECIPE, RESULTS = "run.json", "recipe.yaml", "results.json"
_LIBRARIES = ("torch", "transformers", "tokenizers", "datasets", "accelerate", "numpy", "symusic")
# These change how a run is watched or where it is sent, but not what it learns.
_INCIDENTAL = ("hub_", "push_to_hub", "report_to", "run_name", "disable_tqdm", "dataloader_num_workers", "log_level")


def recorded(recipe: Recipe) -> Recipe:
    """The recipe as it is saved: never with a token."""
    return replace(recipe, training={name: value for name, value in recipe.training.items() if name != "hub_token"})


def start(out: Path, recipe: Recipe, corpus: dict[str, Any], seed: int, processes: int) -> None:
    versions = {"python": platform.python_version(), "hf_symbolic": __version__}
    versions |= {name: version(name) for name in _LIBRARIES}
    out.mkdir(parents=True, exist_ok=True)
    write_whole(
        out / RECORD,
        to_json(
            {
                "format_version": FORMAT_VERSION,
                "seed": seed,
                "processes": processes,
                "corpus": corpus,
                "versions": versions,
            }
        ),
    )
    write_whole(out / RECIPE, recorded(recipe).to_yaml())


def forget(out: Path) -> None:
    for name in (RECIPE, RECORD):
        (out / name).unlink(missing_ok=True)


def has_started(out: Path) -> bool:
    return (out / RECORD).is_file() and (out / RECIPE).is_file()


def check_free(out: Path, resume: bool) -> None:
    """A run that was killed while it recorded itself may start afresh."""
    if not (resume and out.is_dir() and all(file.name == RECORD or file.suffix == DRAFT for file in out.iterdir())):
        check_unused(out, "choose another name" + ", or add --resume" * (not resume))


def read_record(out: Path) -> dict[str, Any]:
    record: dict[str, Any] = json.loads((out / RECORD).read_bytes())
    check_format_version(record["format_version"], FORMAT_VERSION, f"the run {out}")
    return record


def read_results(out: Path) -> dict[str, Any] | None:
    """Results are written last, so a run that has them is finished."""
    return dict(json.loads((out / RESULTS).read_bytes())) if (out / RESULTS).is_file() else None


def check_same_run(out: Path, recipe: Recipe, corpus: dict[str, Any], processes: int) -> None:
    record = read_record(out)
    if record["corpus"]["fingerprint"] != corpus["fingerprint"]:
        raise ResumeError(f"{out} was started on different data, so it cannot be resumed on this corpus")
    if record["processes"] != processes:
        raise ResumeError(f"{out} was started in {record['processes']} processes, so resume it in as many")
    before, now = _decisive(Recipe.load(out / RECIPE)), _decisive(recipe)
    for name in sorted(before.keys() | now.keys()):
        if before.get(name) != now.get(name):
            raise ResumeError(
                f"{out} was started with {name} {before.get(name)}, so it cannot go on with {now.get(name)}"
            )


def _decisive(recipe: Recipe) -> dict[str, Any]:
    settings = asdict(recipe)
    return {
        name: value for name, value in (settings.pop("training") | settings).items() if not name.startswith(_INCIDENTAL)
    }


def last_whole_checkpoint(out: Path) -> Path | None:
    processes = read_record(out)["processes"]
    whole = [folder for folder in out.glob("checkpoint-*") if _is_whole(folder, processes)]
    return max(whole, key=_step, default=None)


def remove_checkpoints_after(out: Path, last: Path | None) -> None:
    """What a kill left half written. Trainer would count it as the newest, and delete a whole one in its place."""
    for folder in out.glob("checkpoint-*"):
        if last is None or _step(folder) > _step(last):
            shutil.rmtree(folder)


def _step(checkpoint: Path) -> int:
    number = checkpoint.name.removeprefix("checkpoint-")
    return int(number) if number.isdigit() else -1


def _is_whole(checkpoint: Path, processes: int) -> bool:
    """The main process writes its state last, but the others write their random states alongside."""
    try:
        json.loads((checkpoint / "trainer_state.json").read_bytes())
    except (OSError, ValueError):
        return False
    return processes == 1 or sum(map(is_zipfile, checkpoint.glob("rng_state_*"))) == processes
