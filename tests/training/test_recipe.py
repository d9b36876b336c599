import pytest
import yaml
from run_helpers import recipe_from_flags

import hf_symbolic as hs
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
