"""Everything that decides a training run, and the presets."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from types import NoneType
from typing import Any, Literal, Self, get_args, get_origin

import yaml

from ..assets import READY_MODELS, ready_name
from ..encodings import find_encoding
from ..errors import UserError
from ..formats import Reading
from ..formats.discovery.loading import decode_text
from ..generation.request.settings import SETTINGS, split_settings

# Groups of settings that several commands share. These choose and label melodies; choose a fold; say how a file is
# read; and say how a source is read and split.
SELECTING = ("meter", "min_bars", "max_bars", "white_keys", "style_by")
FOLDING = ("folds", "fold")
READING = ("track", "tracks", "as_played", "find_chords")
SOURCE_OPTIONS = (*READING, "column", "group_by")
NEW_MODEL = "transformer-xl"
# A saved model has these settings already, so to give one is to ask for a new model.
_BUILDING = ("encoding", "pitch", "resolution", "positions", "model_config", "chord_dropout")
PRESETS = Path(__file__).parent / "presets"
# A rate that suits a new model would wipe out what a saved one knows.
FINE_TUNING_RATE_SHARE = 0.1


def _setting(default: Any, meaning: str) -> Any:
    if default == {}:
        return field(default_factory=dict, metadata={"help": meaning})
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Recipe:
    """Start from `Recipe.preset()` or `Recipe.load()`, and change it with `updated`."""

    meter: str | None = _setting(None, "keep only melodies wholly in this meter")
    min_bars: int | None = _setting(None, "keep only melodies of at least this many bars")
    max_bars: int | None = _setting(None, "keep only melodies of at most this many bars")
    white_keys: bool = _setting(False, "transpose every melody to the white keys")
    track: str | int | None = _setting(None, "the MIDI track or MusicXML part, by name or number")
    tracks: str | None = _setting(None, "a CSV file that names the track of each file")
    as_played: bool = _setting(False, "leave the timing of MIDI exactly as it is")
    find_chords: bool = _setting(False, "where no chords are written, find them from the other tracks, parts or voices")
    style_by: str | None = _setting(None, "name each melody's style by its folder, a column, or a pattern on its name")
    group_by: str | None = _setting(None, "keep together melodies that agree in this column, or this pattern on a name")
    folds: int | None = _setting(None, "cross-validate: divide the whole corpus into this many folds")
    fold: int | None = _setting(None, "the fold to test on, from 0; compare runs them all unless one is given")
    cross_validate: bool = _setting(False, "fine-tune base on all of a small collection, and score it by folds")
    column: str | None = _setting(None, "the column of a dataset that holds the music: ABC text, files or their paths")
    streaming: bool = _setting(False, "stream the training split; needs max_steps")

    encoding: str | None = _setting(None, "form, abc, remi, interval, event1, tstep1, tstep2 or your module:Class")
    pitch: str | None = _setting(None, "number or class-octave")
    resolution: int | None = _setting(None, "steps to a quarter note")
    positions: int | None = _setting(None, "position tokens to a whole note, for remi and interval")
    meter_tokens: bool = _setting(True, "write the meter as tokens; without them, give a meter")
    chord_tokens: bool = _setting(False, "learn chords too, if a fifth of the training melodies have them")
    max_length: int = _setting(1024, "tokens in a training window")
    stride: int | None = _setting(None, "tokens from one training window to the next")
    transpose: int = _setting(0, "also train on every transposition up to this many semitones")

    model: str | None = _setting(
        NEW_MODEL, "base or a run to fine-tune; or transformer-xl, lstm or a stock architecture"
    )
    model_config: dict[str, Any] = _setting({}, "settings of the model's config, as NAME=VALUE")
    chord_dropout: float = _setting(0.0, "the least dropout of a new Transformer-XL that learns chords")
    lora: bool = _setting(False, "fine-tune a saved run with a LoRA adapter")
    lora_rank: int = _setting(8, "the rank of that adapter")
    freeze: float | Literal["auto"] | None = _setting(None, "freeze the pitch embeddings after this epoch, or auto")
    patience: int | None = _setting(None, "stop after this many evaluations with no gain (twice as many with chords)")
    token_budget: int | None = _setting(None, "tokens to train on (twice as many with chords), if no epochs are given")
    muon: bool = _setting(False, "train the hidden weight matrices with Muon, unless optim is given")
    auto_rate: bool = _setting(False, "suit the learning rate and batch size to the run, unless they are given")
    auto_bf16: bool = _setting(False, "train in bf16 where the hardware has it, unless bf16 or fp16 is given")
    training: dict[str, Any] = _setting({}, "any TrainingArguments")

    samples: int = _setting(128, "melodies to sample for the scores")
    prompt_bars: int | None = _setting(None, "prompt each sample with this many bars of a held-out melody")
    bars: int | None = _setting(None, "cut samples and held-out melodies to this many bars")
    max_tokens: int | None = _setting(None, "cut a sample off after this many tokens")
    temperature: float | None = _setting(
        1.0, "sampling temperature; none for the starting model's, or 0.97 for a new one"
    )
    top_k: int = _setting(0, "sample among the k likeliest tokens; 0 for all")
    top_p: float = _setting(1.0, "sample among the likeliest tokens that make up this probability")
    min_p: float | None = _setting(0.0, "leave out the tokens with under this share of the likeliest one's probability")
    score_on: Literal["test", "validation"] = _setting("test", "the split to score on; use validation while choosing")
    log_oa: bool = _setting(False, "log the entropy OAs against the validation split after each epoch")

    def __post_init__(self) -> None:
        for setting in fields(self):
            if not _is_instance(value := getattr(self, setting.name), setting.type):
                raise UserError(f"{setting.name} cannot be {value!r} ({setting.metadata['help']})")
        for name in ("samples", "patience", "token_budget", "min_bars", "max_bars", "lora_rank"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise UserError(f"{name} must be at least 1")
        if isinstance(self.freeze, int | float) and self.freeze < 0:
            raise UserError(f'freeze at an epoch from 0 up or "auto", not at {self.freeze}')
        if not 0 <= self.chord_dropout < 1:
            raise UserError("chord_dropout must be from 0 up to 1")
        if not self.meter_tokens and not self.meter:
            raise UserError("without meter tokens, give the one meter to train on")
        split_settings(meter=self.meter, **self.sampling)
        # A recipe holds the encoding's own name, so that no saved recipe names a module.
        object.__setattr__(self, "encoding", _encoding_name(self.encoding))

    @property
    def reading(self) -> Reading:
        return Reading.of(self.track, self.tracks, self.as_played, self.find_chords)

    @property
    def is_fine_tuning(self) -> bool:
        return self.model is None or is_saved_model(self.model)

    @property
    def optimizer(self) -> str:
        return str(self.training.get("optim") or ("muon" if self.muon and not self.lora else "adamw"))

    @property
    def sampling(self) -> dict[str, Any]:
        """Those of the sampler's settings that a recipe has. Its `meter` selects melodies, and is not one."""
        settings = {name: value for name, value in vars(self).items() if name in SETTINGS and name != "meter"}
        return settings | {"excerpt": self.bars is not None}

    @property
    def tokenizer_settings(self) -> dict[str, Any]:
        """Those that are given. The tokenizer's own `meter` is fixed only when there are no meter tokens."""
        settings = {name: getattr(self, name) for name in ("encoding", "pitch", "resolution", "positions", "meter")}
        if self.meter_tokens:
            del settings["meter"]
        return {name: value for name, value in settings.items() if value is not None}

    @classmethod
    def preset(cls, name: str = "default") -> Self:
        if name not in preset_names():
            raise UserError(f"unknown preset {name!r}: choose from {', '.join(preset_names())}")
        settings = _read(PRESETS / f"{name}.yaml")
        model = settings.pop("model", NEW_MODEL)  # last, so that a saved one drops the settings of a new model
        recipe = cls().updated(**settings)
        return replace(recipe, model=model) if not is_saved_model(str(model)) else recipe.updated(model=model)

    @classmethod
    def load(cls, file: str | os.PathLike[str], preset: str | None = None) -> Self:
        """A YAML file of changes to a preset: `preset`, else the one that the file names, else the default."""
        settings = _read(Path(file))
        check_names_no_module(settings, file)
        named = settings.pop("preset", "default")
        # A saved recipe says everything, and has `preset: null` so that it outlives changes to the presets.
        return (cls() if preset is None and named is None else cls.preset(preset or named)).updated(**settings)

    def to_yaml(self) -> str:
        return yaml.safe_dump({"preset": None} | asdict(self), sort_keys=False, allow_unicode=True)

    def updated(self, **changes: Any) -> Self:
        """`training` and `model_config` are merged. Another model or encoding drops what was particular to the last.

        If no model has been named, a setting that only a new model can take chooses a new Transformer-XL.
        """
        known = [setting.name for setting in fields(self)]
        for name in changes.keys() - known:
            hint = "".join(f": did you mean {match}?" for match in difflib.get_close_matches(name, known, 1, 0.75))
            raise UserError(f"a recipe has no setting {name!r}" + (hint or "; TrainingArguments go under 'training'"))
        current = self
        if self.model is None and "model" not in changes and _needs_new_model(changes):
            changes["model"] = NEW_MODEL
        before, after = self.model or NEW_MODEL, str(changes.get("model", self.model) or NEW_MODEL)
        if after != before:
            current = replace(current, model_config={})
            if is_saved_model(after) and not is_saved_model(before):
                current = current._for_fine_tuning()
        if _encoding_name(changes.get("encoding", self.encoding)) != self.encoding:
            current = replace(current, positions=None)
        for name in ("training", "model_config"):
            if name in changes and isinstance(changes[name] or {}, Mapping):
                changes[name] = getattr(current, name) | dict(changes[name] or {})
        return replace(current, **changes)

    def from_base(self) -> Self:
        """If no model has been named, fine-tune `base`."""
        if self.model is not None:
            return self
        base = "base" if ready_name("base") else str(READY_MODELS["base"])  # ./base would win over the bare name
        return replace(self, model=base, model_config={}, encoding=None)

    def from_nothing(self) -> Self:
        """If no model has been named, train a new one."""
        return replace(self, model=self.model or NEW_MODEL)

    def _for_fine_tuning(self) -> Self:
        """A saved model keeps its own encoding, unless another was chosen, and needs a lower rate."""
        training = dict(self.training)
        if "learning_rate" in training:
            training["learning_rate"] *= FINE_TUNING_RATE_SHARE
        is_chosen = self.encoding != _read(PRESETS / "default.yaml").get("encoding")
        return replace(self, training=training, encoding=self.encoding if is_chosen else None)


def _needs_new_model(changes: Mapping[str, Any]) -> bool:
    leaves_out_tokens = False in (changes.get("meter_tokens"), changes.get("chord_tokens"))
    return leaves_out_tokens or any(changes.get(name) not in (None, {}) for name in _BUILDING)


def _names_module(encoding: object) -> bool:
    return isinstance(encoding, str) and ":" in encoding


def _encoding_name(encoding: Any) -> Any:
    """`module:Class` is imported and gives its name. A name is looked up only when it is used."""
    return find_encoding(encoding).name if _names_module(encoding) else encoding


def check_names_no_module(settings: Mapping[str, Any], file: object) -> None:
    """Refuse an encoding given as module:Class. The file may be someone else's, and an import runs code."""
    if _names_module(encoding := settings.get("encoding")):
        raise UserError(
            f"{file} gives the encoding as {encoding}, but a file never causes an import: "
            "write the encoding's name there, and give --encoding module:Class if you trust its code"
        )


def is_saved_model(name: str) -> bool:
    return "/" in name or bool(ready_name(name)) or Path(name, "config.json").is_file()


def preset_names() -> list[str]:
    return sorted(file.stem for file in PRESETS.glob("*.yaml"))


class _Loader(yaml.SafeLoader):
    """Refuses a setting given twice, where YAML would keep the last. An empty `preset:` is not `preset: null`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        names = [str(key.value) for key, _ in node.value]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise yaml.YAMLError(f"{repeated[0]} is given twice")
        node.value = [(key, value) for key, value in node.value if (key.value, value.value) != ("preset", "")]
        return super().construct_mapping(node, deep)


# PyYAML follows YAML 1.1, in which 8e-4 is text.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789")


def parse_value(text: str) -> Any:
    """A value typed on the command line, read as in a recipe file."""
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError:
        return text


def _read(file: Path) -> dict[str, Any]:
    try:
        settings = yaml.load(decode_text(file.read_bytes()), _Loader)
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"cannot read the recipe {file}: {error}") from error
    if not isinstance(settings, dict):
        raise UserError(f"the recipe {file} must be lines of 'setting: value'")
    return {str(name).replace("-", "_"): value for name, value in settings.items()}


def _is_instance(value: Any, kind: Any) -> bool:
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if get_origin(kind) not in (None, dict):
        return any(_is_instance(value, option) for option in get_args(kind))
    if isinstance(value, bool) or kind is NoneType:
        return type(value) is kind
    return isinstance(value, (int | float) if kind is float else get_origin(kind) or kind)
