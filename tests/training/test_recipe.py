import pytest

import hf_symbolic as hs
from hf_symbolic.cli.arguments import build_parser
from hf_symbolic.cli.recipe_flags import recipe_from


def from_flags(*flags):
    arguments, arguments.training_flags = build_parser().parse_known_args(
        ["train", "folk", "--out", "run", *map(str, flags)]
    )
    return recipe_from(arguments)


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
    recipe = from_flags("--recipe", file, "--seed", 7, "--top_k", 9, "--model-config", "dropout=0.2", "--bf16")
    assert (recipe.pitch, recipe.freeze, recipe.top_k, recipe.model_config) == (
        "class-octave",
        "auto",
        9,
        {"dropout": 0.2},
    )
    assert recipe.training == hs.Recipe.preset("li").training | {"learning_rate": 0.001, "seed": 7, "bf16": True}


def test_another_model_or_encoding_drops_what_was_particular_to_the_last():
    assert from_flags("--model", "lstm").model_config == {}
    assert from_flags("--preset", "li", "--model", "runs/demo").training["learning_rate"] == pytest.approx(8e-5)
    assert from_flags("--model", "runs/demo", "--learning_rate", 0.5).training["learning_rate"] == 0.5
    recipe = from_flags("--preset", "li", "--encoding", "abc", "--freeze", "none")
    assert (recipe.positions, recipe.freeze, recipe.resolution) == (None, None, 8)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("encodng: abc", "did you mean encoding"),
        ("learning_rate: 0.1", "under 'training'"),
        ("samples: many", "samples cannot be 'many'"),
        ("top_k: 3\ntop_k: 4", "given twice"),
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
