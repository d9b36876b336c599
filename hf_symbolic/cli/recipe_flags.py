"""A recipe from the command line: a flag for each of its settings, and any flag of `TrainingArguments`."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from ..errors import UserError
from ..training.recipe import Recipe, parse_value, preset_names

_SETTINGS = {setting.name: setting for setting in fields(Recipe) if setting.name != "training"}


def add_recipe_flags(parser: argparse.ArgumentParser, resumable: bool = True) -> None:
    parser.epilog = "Any TrainingArguments flag works too, such as --learning_rate 1e-3 or --num_train_epochs 5."
    if resumable:
        parser.add_argument("--resume", action="store_true", help="go on from the run's last whole checkpoint")
    parser.add_argument("--preset", choices=preset_names())
    parser.add_argument("--recipe", type=Path, metavar="FILE", help="a YAML file of settings, which flags override")
    add_setting_flags(parser, *_SETTINGS)


def add_setting_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        kind = _SETTINGS[name].type
        options: dict[str, Any] = {"type": str if kind is str else _value, "metavar": "X"}
        if kind == str | None:
            options["type"] = _text
        elif kind is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif name == "model_config":
            options = {"type": _assignment, "nargs": "+", "action": "extend", "metavar": "NAME=VALUE"}
        parser.add_argument(
            f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, help=_SETTINGS[name].metadata["help"], **options
        )
        if "_" in name:  # as TrainingArguments are spelt
            parser.add_argument(f"--{name}", default=argparse.SUPPRESS, help=argparse.SUPPRESS, **options)


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    settings = {name: value for name, value in vars(arguments).items() if name in _SETTINGS}
    return settings | ({"model_config": dict(settings["model_config"])} if "model_config" in settings else {})


def recipe_from(arguments: argparse.Namespace, saved: Path | None = None) -> Recipe:
    """Flags override the file, which overrides the preset. With neither, `saved` is the file if it exists."""
    if arguments.recipe:
        recipe = Recipe.load(arguments.recipe, arguments.preset)
    elif saved and saved.is_file() and not arguments.preset:
        recipe = Recipe.load(saved)
    else:
        recipe = Recipe.preset(arguments.preset or "default")
    recipe = recipe.updated(**given_settings(arguments))
    return recipe.updated(training=_training_settings(arguments.training_flags))


def _training_settings(flags: list[str]) -> dict[str, Any]:
    if not flags:
        return {}
    from transformers import HfArgumentParser, TrainingArguments
    from transformers.hf_argparser import string_to_bool

    class Parser(HfArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise UserError(message)

    parser = Parser(TrainingArguments, allow_abbrev=False)  # type: ignore[arg-type]
    for action in parser._actions:
        action.default = argparse.SUPPRESS
        if action.type is string_to_bool:  # so that every switch may stand alone
            action.nargs, action.const = "?", True
    return vars(parser.parse_args(flags))


def _text(text: str) -> str | None:
    return None if text.lower() in ("none", "null") else text


def _value(text: str) -> Any:
    """A number or null; anything else stays as it was typed."""
    value = parse_value(text)
    return None if text.lower() in ("none", "null") else value if type(value) in (int, float) else text


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, None if value.lower() == "none" else parse_value(value)
