"""Publishing a checkpoint's studio as a Space. It holds the checkpoint and this package, so it needs no token."""

import re
import shutil
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from huggingface_hub import SpaceCardData

from ..assets import CARD_TEMPLATES
from ..errors import UserError
from ..models.choosing import save_graph
from ..models.loading import load_torch_model, save_checkpoint
from ..report.text.cards import TAGS, render
from .publish import repository

GRADIO_VERSION = "6.34.0"  # the Hub installs it, so it need not be installed here
_PACKAGE = Path(__file__).parents[1]
_PACKAGE_SUFFIXES = (".py", ".html", ".css", ".js", ".yaml", ".typ")
_CHECKPOINT = "checkpoint"


def push_space(run: str, repo: str, public: bool = False) -> str:
    """The checkpoint is saved afresh, so nothing else in its folder can go with it."""
    model, tokenizer = load_torch_model(run, "cpu")
    if not tokenizer.is_built_in:
        raise UserError(f"a Space cannot import the encoding {tokenizer.encoding}: it takes only built-in ones")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        save_checkpoint(model, tokenizer, folder / _CHECKPOINT)
        save_graph(model, folder / _CHECKPOINT)
        _copy_package(folder / _PACKAGE.name)
        shutil.copyfile(CARD_TEMPLATES / "space_app.py", folder / "app.py")
        (folder / "requirements.txt").write_text(_requirements(), encoding="utf-8")
        with repository(repo, "space", public, sdk="gradio") as (api, repo):
            (folder / "README.md").write_text(_card(repo), encoding="utf-8")
            replaced = [f"{_CHECKPOINT}/*", f"{_PACKAGE.name}/*"]
            api.upload_folder(repo_id=repo, repo_type="space", folder_path=folder, delete_patterns=replaced)
    return f"{api.endpoint}/spaces/{repo}"


def _copy_package(copy: Path) -> None:
    """Only the source: compiled files hold the paths that they were made from."""
    for file in _PACKAGE.rglob("*"):
        if file.suffix in _PACKAGE_SUFFIXES:
            target = copy / file.relative_to(_PACKAGE)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)


def _requirements() -> str:
    """The versions that the checkpoint has just been opened with, less any mark of a local build such as +cpu."""
    needed = [line for line in metadata.requires("hf-symbolic") or () if "extra ==" not in line]
    names = [re.split(r"[^\w.-]", line)[0] for line in needed]
    pins = [f"{name}=={metadata.version(name).partition('+')[0]}" for name in names]
    return "\n".join([*pins, "starlette>=1.11", ""])


def _card(repo: str) -> str:
    data = SpaceCardData(
        title=repo.rpartition("/")[2],
        sdk="gradio",
        sdk_version=GRADIO_VERSION,
        python_version=f"{sys.version_info.major}.{sys.version_info.minor}",
        app_file="app.py",
        tags=TAGS,
    )
    return render("space.md", metadata=data.to_yaml())
