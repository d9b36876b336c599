"""Publishing a model, a prepared corpus or a metric. A new repository is private unless asked otherwise."""

import hashlib
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from httpx2 import HTTPError
from huggingface_hub import DatasetCard, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..assets import CARD_TEMPLATES, CARDS, METRICS, READY_MODELS, metric_path, ready_name
from ..data.sources import is_prepared
from ..errors import UserError
from ..files import read_json, to_json, write_whole
from ..measures import fingerprints
from ..models.loading import ADAPTER_CONFIG, load_torch_model, save_checkpoint
from ..report.text.cards import PLACEHOLDER, PLOT, complete_dataset_card, hub_name, write_card_plot, write_model_card
from ..training import run_folder
from ..training.checkpoints import STATE, checkpoint_at
from ..training.recipe import Recipe

_STRATEGIES = ("end", "every_save", "checkpoint", "all_checkpoints")
_PACKAGE = Path(__file__).parents[1]
_ABOVE_MEASURES = re.compile(
    "codec|tokenizer|data|models|scoring|generation|training|report|workflows|studio|cli|bundled"
)
_IMPORT_FROM_MODULE = re.compile(r"from hf_symbolic\.measures\.(\w+) import")
_IMPORT_OF_MODULE = re.compile(r"from hf_symbolic\.(\w+) import (\w+)")


def push(source: str, repo: str, public: bool = False) -> str:
    """Publish whichever of the three `source` is, and return its address."""
    if is_prepared(Path(source)):
        return push_corpus(Path(source), repo, public)
    if source in METRICS and not run_folder.has_started(Path(source)):
        return push_metric(source, repo, public)
    return push_run(source, Destination(repo, public))


@dataclass(frozen=True)
class Destination:
    """Where a run is sent. `strategy` is the Trainer's `hub_strategy`."""

    repo: str
    public: bool = False
    token: str | None = field(default=None, repr=False)
    revision: str | None = None
    strategy: str = "end"

    @classmethod
    def of(cls, recipe: Recipe, run: Path) -> Self | None:
        """What a recipe's `push_to_hub` and `hub_` arguments ask for, if anything."""
        given = recipe.training
        if not given.get("push_to_hub"):
            return None
        if (strategy := given.get("hub_strategy", "end")) not in _STRATEGIES:
            raise UserError(f"hub_strategy must be one of {', '.join(_STRATEGIES)}, not {strategy!r}")
        repo = given.get("hub_model_id") or hub_name(run.resolve().name)
        public = given.get("hub_private_repo") is False
        return cls(repo, public, given.get("hub_token"), given.get("hub_revision"), strategy)

    def created(self) -> Self:
        return replace(self, repo=create_repository(self.repo, "model", self.public, self.token))

    def upload(self, folder: Path, path_in_repo: str | None = None) -> None:
        with _hub_errors(self.repo):
            HfApi(token=self.token).upload_folder(
                repo_id=self.repo, folder_path=folder, path_in_repo=path_in_repo, revision=self.revision
            )


def push_run(run: Path | str, destination: Destination) -> str:
    """A finished run or a ready model. It is saved afresh, so nothing else in its folder can go with it."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if ready := ready_name(run):
            run = READY_MODELS[ready]
            shutil.copytree(CARDS / ready, folder, dirs_exist_ok=True)
        else:
            _write_card(Path(run), folder)
        save_checkpoint(*load_torch_model(run, "cpu"), folder)
        if Path(run, fingerprints.FILE).is_file():  # so that a run fine-tuned from it knows what has been learnt
            shutil.copy(Path(run, fingerprints.FILE), folder)
        destination, card = destination.created(), folder / "README.md"
        card.write_bytes(card.read_bytes().replace(PLACEHOLDER.encode(), destination.repo.encode()))
        destination.upload(folder)
    return f"{HfApi().endpoint}/{destination.repo}"


def _write_card(run: Path, folder: Path) -> None:
    results = run_folder.read_results(run) if run_folder.has_started(run) else None
    if results is None:
        names = ", ".join([*READY_MODELS, *METRICS])
        raise UserError(f"{run} is not a finished run, a prepared corpus or one of {names}")
    run_folder.read_record(run)
    write_card_plot(results, folder / PLOT)
    if (run / "README.md").is_file():  # the user may have added to it
        shutil.copyfile(run / "README.md", folder / "README.md")
    else:
        write_model_card(results, Recipe.load(run / run_folder.RECIPE), folder / "README.md")


class PushOnSaveCallback(TrainerCallback):
    """The Trainer's `hub_strategy`, without anything that holds a token or a path."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if self.destination.strategy == "end":
            return
        checkpoint = checkpoint_at(Path(str(args.output_dir)), state.global_step)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            save_checkpoint(*load_torch_model(checkpoint, "cpu"), folder)
            if self.destination.strategy != "every_save":
                copy = folder / ("last-checkpoint" if self.destination.strategy == "checkpoint" else checkpoint.name)
                _copy_without_secrets(checkpoint, copy, state)
            try:
                self.destination.upload(folder)
            except UserError as error:
                warnings.warn(f"{checkpoint.name} was not pushed, and training goes on: {error}", stacklevel=1)


def _copy_without_secrets(checkpoint: Path, copy: Path, state: TrainerState) -> None:
    """The Trainer's arguments and state, and an adapter's card and config, hold paths."""
    shutil.copytree(checkpoint, copy, ignore=shutil.ignore_patterns("training_args.bin", "README.md"))
    replace(state, best_model_checkpoint=None).save_to_json(str(copy / STATE))
    if (copy / ADAPTER_CONFIG).exists():
        adapter = read_json(copy / ADAPTER_CONFIG) | {"base_model_name_or_path": None}
        write_whole(copy / ADAPTER_CONFIG, to_json(adapter))


def push_corpus(folder: Path, repo: str, public: bool = False) -> str:
    from ..data.prepared import open_prepared

    corpus = open_prepared(folder)
    with repository(repo, "dataset", public) as (api, repo):
        corpus.push_to_hub(repo)
        card = DatasetCard.load(repo)
        complete_dataset_card(card, corpus, repo)
        card.push_to_hub(repo)
    return f"{api.endpoint}/datasets/{repo}"


def push_metric(name: str, repo: str, public: bool = False) -> str:
    with repository(repo, "space", public, sdk="static") as (api, repo), tempfile.TemporaryDirectory() as scratch:
        bundle_metric(name, repo, Path(scratch))
        api.upload_folder(repo_id=repo, repo_type="space", folder_path=scratch)
    return f"{api.endpoint}/spaces/{repo}"


def bundle_metric(name: str, repo: str, folder: Path) -> None:
    """`evaluate` downloads the script that is named after the repository, and the files beside it that it imports."""
    source = Path(metric_path(name))
    script = (source / f"{name}.py").read_text(encoding="utf-8")
    if match := _IMPORT_FROM_MODULE.search(script):  # oa and sld need one module, which imports nothing of ours
        shutil.copyfile(_PACKAGE / "measures" / f"{match[1]}.py", folder / f"{name}_measure.py")
        script = script.replace(match[0], f"from .{name}_measure import")
    else:
        (folder / f"{name}_package.py").write_text(_package_in_one_file(), encoding="utf-8")
        script = _IMPORT_OF_MODULE.sub(rf"from .{name}_package import module\n\g<0>", script, count=1)
        script = _IMPORT_OF_MODULE.sub(r'\2 = module("\1.\2")', script)
    card = (source / "README.md").read_text(encoding="utf-8").replace(f'hs.metric_path("{name}")', f'"{repo}"')
    if "hs." not in card:
        card = card.replace("import hf_symbolic as hs\n", "")
    (folder / f"{repo.rpartition('/')[2]}.py").write_text(script, encoding="utf-8")
    (folder / "README.md").write_text(card, encoding="utf-8")
    (folder / "index.html").write_text(f'<p>Load this metric with <code>evaluate.load("{repo}")</code>.</p>\n')
    shutil.copy(source / "requirements.txt", folder)


def _package_in_one_file() -> str:
    files = sorted(file.relative_to(_PACKAGE) for file in _PACKAGE.rglob("*.py"))
    files = [file for file in files if not _ABOVE_MEASURES.fullmatch(Path(file.parts[0]).stem)]
    sources = "".join(
        f"    {file.as_posix()!r}: {(_PACKAGE / file).read_text(encoding='utf-8')!r},\n" for file in files
    )
    name = f"hf_symbolic_{hashlib.sha256(sources.encode()).hexdigest()[:12]}"
    template = (CARD_TEMPLATES / "metric_package.py").read_text(encoding="utf-8")
    return template.replace('PACKAGE = ""', f'PACKAGE = "{name}"').replace("= {}", f"= {{\n{sources}}}")


@contextmanager
def repository(repo: str, kind: str, public: bool, sdk: str | None = None) -> Iterator[tuple[HfApi, str]]:
    repo = create_repository(repo, kind, public, None, sdk)
    with _hub_errors(repo):
        yield HfApi(), repo


def create_repository(repo: str, kind: str, public: bool, token: str | None, sdk: str | None = None) -> str:
    """Create it if it is new, and give its full id. A Space needs its `sdk`."""
    if not token and not get_token():
        raise UserError("there is no Hugging Face token: run `hf auth login` or set HF_TOKEN")
    with _hub_errors(repo):
        return (
            HfApi(token=token)
            .create_repo(repo, repo_type=kind, private=not public, exist_ok=True, space_sdk=sdk)
            .repo_id
        )


@contextmanager
def _hub_errors(repo: str) -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        status = error.response.status_code
        cause = error.server_message or error.response.reason_phrase
        advice = "; check your token with `hf auth whoami`" if status == 401 else ""
        raise UserError(f"the Hub refused the push to {repo} (status {status}): {cause}{advice}") from error
    except (HTTPError, HFValidationError, OfflineModeIsEnabled) as error:
        raise UserError(f"cannot push to {repo}: {error}") from error
