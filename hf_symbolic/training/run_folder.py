"""What a run records about itself, and whether it may go on."""

import hashlib
import platform
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..data.prepared import SPLITS
from ..data.rows import fingerprint
from ..errors import ResumeError, UserError, check_format_version
from ..files import contents, read_json, to_json, write_whole
from ..version import __version__
from .recipe import Recipe
from .results import RunResults

FORMAT_VERSION = 1
RECORD, RECIPE, RESULTS = "run.json", "recipe.yaml", "results.json"
_LIBRARIES = ("torch", "transformers", "tokenizers", "datasets", "accelerate", "numpy", "symusic")
# These change how a run is watched or where it is sent, but not what it learns.
_INCIDENTAL = ("hub_", "push_to_hub", "report_to", "run_name", "disable_tqdm", "dataloader_num_workers", "log_level")
_STREAM_ROWS_HASHED = 1000


def describe_corpus(corpus: Any) -> dict[str, Any]:
    sizes = {name: getattr(corpus[name], "num_rows", None) for name in SPLITS}
    hashed = [corpus[name] if sizes[name] is not None else corpus[name].take(_STREAM_ROWS_HASHED) for name in SPLITS]
    info = corpus["train"].info
    digest = hashlib.sha256("".join(map(fingerprint, hashed)).encode()).hexdigest()[:16]
    return {"name": info.dataset_name or "a corpus", "terms": info.license, "melodies": sizes, "fingerprint": digest}


def recorded(recipe: Recipe) -> Recipe:
    """The recipe as it is saved, which is without any Hub access token."""
    return replace(recipe, training={name: value for name, value in recipe.training.items() if name != "hub_token"})


def start(out: Path, recipe: Recipe, corpus: dict[str, Any], seed: int, processes: int) -> None:
    versions = {"python": platform.python_version(), "hf_symbolic": __version__}
    versions |= {name: version(name) for name in _LIBRARIES}
    record = {"format_version": FORMAT_VERSION, "seed": seed, "processes": processes, "corpus": corpus}
    write_whole(out / RECORD, to_json(record | {"versions": versions}))
    write_whole(out / RECIPE, recorded(recipe).to_yaml())


def forget(out: Path) -> None:
    """Undo `start`, so that the folder counts as unused again."""
    for name in (RECIPE, RECORD):
        (out / name).unlink(missing_ok=True)


def has_started(out: Path) -> bool:
    return (out / RECORD).is_file() and (out / RECIPE).is_file()


def is_run(out: Path) -> bool:
    """Whether the folder holds a run. One that was killed half way through `start` counts too, and starts afresh."""
    if contents(out) == [out / RECORD]:
        return bool(read_record(out))
    return has_started(out)


def is_unfinished(out: Path) -> bool:
    return is_run(out) and not (out / RESULTS).exists()


def read_record(out: Path) -> dict[str, Any]:
    record = read_json(out / RECORD, "format_version", "corpus", "processes")
    check_format_version(record["format_version"], FORMAT_VERSION, f"the run {out}")
    return record


def read_results(out: Path) -> RunResults | None:
    """Results are written last, so a run that has them is finished."""
    if not (out / RESULTS).is_file():
        return None
    try:
        return RunResults.from_dict(read_json(out / RESULTS))
    except (UserError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{out / RESULTS} is damaged: delete it, and train with --resume to score again") from error


def check_same_run(out: Path, recipe: Recipe, corpus: dict[str, Any], processes: int) -> None:
    record = read_record(out)
    if record["corpus"]["fingerprint"] != corpus["fingerprint"]:
        raise ResumeError(f"{out} was started on different data, so it cannot be resumed on this corpus")
    if record["processes"] != processes:
        raise ResumeError(f"{out} was started in {record['processes']} processes, so resume it in as many")
    before, now = _settings_that_matter(Recipe.load(out / RECIPE)), _settings_that_matter(recipe)
    for name in sorted(before.keys() | now.keys()):
        if before.get(name) != now.get(name):
            raise ResumeError(
                f"{out} was started with {name} {before.get(name)}, so it cannot go on with {now.get(name)}"
            )


def _settings_that_matter(recipe: Recipe) -> dict[str, Any]:
    settings = asdict(recipe)
    return {
        name: value for name, value in (settings.pop("training") | settings).items() if not name.startswith(_INCIDENTAL)
    }
