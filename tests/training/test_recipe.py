import pytest
import yaml
from run_helpers import recipe_from_flags

import hf_symbolic as hs
from hf_symbolic.assets import READY_MODELS
from hf_symbolic.training.recipe import PRESETS


@pytest.mark.parametrize("name", ["default", "li", "plitsis"])
def test_a_saved_recipe_loads_the_same(name, tmp_path):
    (tmp_path / "recipe.yaml").write_text(hs.Recipe.preset(name).to_yaml())
    assert hs.Recipe.load(tmp_path / "recipe.yaml") == hs.Recipe.preset(name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_override_a_file_which_overrides_its_preset(tmp_path, encoding):
    file = tmp_path / "recipe.yaml"
    file.write_text(
        "preset: li\r\nfreeze: auto\r\ntop-k: 3\r\ntraining:\r\n  learning_rate: 1e-3\r\n  seed: 5\r\n", encoding
    )
    recipe = recipe_from_flags("--recipe", file, "--seed", 7, "--top_k", 9, "--model-config", "dropout=0.2", "--bf16")
    assert (recipe.pitch, recipe.freeze, recipe.top_k, recipe.model_config) == (
        "class-octave",
        "auto",
        9,
        {"dropout": 0.2},
    )
    assert recipe.training == hs.Recipe.preset("li").training | {"learning_rate": 0.001, "seed": 7, "bf16": True}


def test_another_model_or_encoding_drops_what_was_particular_to_the_last():
    assert recipe_from_flags("--model", "lstm").model_config == {}
    assert recipe_from_flags("--preset", "li", "--model", "runs/demo").training["learning_rate"] == pytest.approx(8e-5)
    assert recipe_from_flags("--model", "runs/demo", "--learning_rate", 0.5).training["learning_rate"] == 0.5
    recipe = recipe_from_flags("--preset", "li", "--encoding", "abc", "--freeze", "none")
    assert (recipe.positions, recipe.freeze, recipe.resolution) == (None, None, 8)


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("", "base"),
        ("--lora --meter 3/4 --style-by folder --num_train_epochs 2", "base"),
        ("--encoding form", "transformer-xl"),
        ("--resolution 4", "transformer-xl"),
        ("--model-config hidden_size=96", "transformer-xl"),
        ("--no-chord-tokens", "transformer-xl"),
        ("--preset li", "transformer-xl"),
        ("--model lstm", "lstm"),
    ],
)
def test_training_starts_from_base_unless_a_setting_needs_a_new_model(flags, model):
    assert recipe_from_flags(*flags.split()).from_base().model == model


def test_base_takes_the_rate_that_is_given_and_a_new_model_the_presets_sizes():
    assert recipe_from_flags("--learning_rate", 0.5).from_base().training["learning_rate"] == 0.5
    for recipe in (recipe_from_flags("--model", "transformer-xl"), hs.Recipe.preset().from_nothing()):
        assert (recipe.encoding, recipe.model_config["hidden_size"]) == ("form", 96)


def test_a_folder_called_base_is_not_taken_for_the_ready_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base").mkdir()
    assert hs.Recipe.preset().from_base().model == str(READY_MODELS["base"])


def test_an_empty_preset_is_the_default_and_null_is_none(tmp_path):
    for text, start in (("preset:", hs.Recipe.preset()), ("preset: null", hs.Recipe())):
        (tmp_path / "recipe.yaml").write_text(f"{text}\nsamples: 9\n")
        assert hs.Recipe.load(tmp_path / "recipe.yaml") == start.updated(samples=9)


def test_the_default_preset_may_name_a_saved_model(tmp_path, monkeypatch):
    settings = yaml.safe_load((PRESETS / "default.yaml").read_text())
    (tmp_path / "default.yaml").write_text(yaml.safe_dump(settings | {"model": "me/base"}))
    monkeypatch.setattr("hf_symbolic.training.recipe.PRESETS", tmp_path)
    recipe = hs.Recipe.preset()
    assert (recipe.model, recipe.model_config, recipe.encoding) == ("me/base", {}, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("encodng: abc", "did you mean encoding"),
        ("learning_rate: 0.1", "under 'training'"),
        ("samples: many", "samples cannot be 'many'"),
        ("top_k: 3\ntop_k: 4", "given twice"),
        ("preset: no", "unknown preset"),
        ("- a list", "lines of"),
        ("", "lines of"),
        ("temperature: 0", "above 0"),
        ("meter_tokens: no", "give the one meter"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(hs.UserError, match=cause):
        hs.Recipe.load(tmp_path / "recipe.yaml")
