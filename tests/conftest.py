import gc
import os
import shutil
import tempfile

import pytest

# Before any Hugging Face import: a cache of our own, no token, and no network.
HOME = tempfile.mkdtemp(prefix="hf-symbolic-tests-")
for name in [name for name in os.environ if name.startswith("HF_")]:
    del os.environ[name]
os.environ |= {"HF_HOME": HOME, "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}
os.environ |= {"HF_DATASETS_DISABLE_PROGRESS_BARS": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}

from helpers import made_up_lead_sheets, made_up_tunes, tiny_recipe  # noqa: E402

import hf_symbolic as hs  # noqa: E402
from hf_symbolic.formats import write_numbered  # noqa: E402


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture(scope="module", autouse=True)
def _spare_the_garbage_collector():
    """Compiled grammars leave millions of lasting objects, which every Trainer's own collections would scan again."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def tunes(tmp_path_factory):
    """A folder of 80 MIDI files."""
    folder = tmp_path_factory.mktemp("corpus") / "tunes"
    write_numbered(made_up_tunes(80), folder)
    return folder


@pytest.fixture(scope="session")
def run(tunes, tmp_path_factory):
    """A finished run. Tests must not change it."""
    out = tmp_path_factory.mktemp("runs") / "run"
    hs.train(tunes, out, tiny_recipe(encoding="remi", pitch="class-octave", freeze=1, log_oa=True))
    return out


@pytest.fixture(scope="session")
def chord_run(tmp_path_factory):
    """A run that has learnt `made_up_lead_sheets`, which lie beside it. Tests must not change it."""
    folder = tmp_path_factory.mktemp("chords")
    hs.write(made_up_lead_sheets(200), folder / "sheets.abc")
    sizes = {"embedding_size": 32, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
    recipe = tiny_recipe(model_config=sizes, resolution=2, training={"num_train_epochs": 8})
    hs.train(folder / "sheets.abc", folder / "run", recipe)
    return folder / "run"
