"""Choosing a style when none is asked for."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..codec import MelodyCodec
from ..encodings.controls import KEY, STYLE
from ..errors import EncodingError
from ..melody import Floats, Melody
from ..models.backend import Model, softmax
from ..scoring.likelihood import predictions
from .request.repertoire import UNKNOWN, Repertoire, StyleProfile
from .request.settings import Request

_BARS_OF_A_PROMPT, _BARS_OF_A_TUNE = 16, 65  # that are scored
_LEAST_CHANCE = 0.001
# The kinds of token that tell a prompt's style. The plan's are left out, since it is not as long as a whole melody.
_TELLING = (STYLE, KEY.name, "pitch", "length", "rest", "tie")


def style_chances(
    model: Model, tokenizer: MelodyCodec, request: Request, given: Melody | None, is_whole: bool = False
) -> dict[str | None, float]:
    """The chance of each style, given a request and its prompt or rhythm. The only key is None if there are no styles.

    A fine-tuned model chooses among the styles of its own collection. If the given melody `is_whole`, its length and
    its parts are evidence too.
    """
    settings, repertoire = tokenizer.settings, Repertoire.of_model(model) or UNKNOWN
    own = given.style if given and given.style in settings.styles else None
    fixed = (own or settings.default_style) if request.style is None else request.style
    if fixed is not None or not settings.styles:
        return {fixed: 1.0}
    latest = {profile.style for profile in repertoire.latest_profiles}
    styles = [style for style in settings.styles if style in latest] or settings.styles
    chances = _posterior(model, tokenizer, styles, request, given, is_whole)
    return {style: chance for style, chance in zip(styles, chances.tolist(), strict=True) if chance > _LEAST_CHANCE}


def likeliest_style(model: Model, tokenizer: MelodyCodec, tune: Melody) -> str | None:
    """The style to edit a tune in. If it has chords, or is to get some, that is one that was learnt with them."""
    request = Request(chords=tune if tune.chords else None)
    chances = style_chances(model, tokenizer, request, tune, is_whole=True)
    style, repertoire = max(chances, key=chances.__getitem__), Repertoire.of_model(model) or UNKNOWN
    if style and request.chords is not None and (profile := repertoire.profile(style)) and not profile.has_chords:
        styles = tokenizer.settings.styles
        return styles[int(_posterior(model, tokenizer, styles, request, tune, is_whole=True).argmax())]
    return style


def _posterior(
    model: Model,
    tokenizer: MelodyCodec,
    styles: Sequence[str],
    request: Request,
    given: Melody | None,
    is_whole: bool,
) -> Floats:
    """The model's chance of each style and of the given notes in it, times the style's share of what is asked for."""
    repertoire, key = Repertoire.of_model(model) or UNKNOWN, request.asked_key
    meter = str(given.meter if given else request.meter)
    counts: list[Callable[[StyleProfile], int]] = []
    if request.chords is not None or (given and given.chords):
        counts.append(lambda profile: profile.with_chords * profile.has_chords)
    counts.append(lambda profile: profile.kinds.get(request.kind or "", 0))
    counts.append(lambda profile: profile.meters.get(meter, 0))
    counts.append(lambda profile: sum(n for each, n in profile.key_counts.items() if key and each.mode == key.mode))

    shares, profiles = np.ones(len(styles)), [repertoire.profile(style) for style in styles]
    for count in counts:
        narrowed = shares * [count(profile) / profile.melodies if profile else 0 for profile in profiles]
        shares = narrowed if narrowed.any() else shares  # what no style has does not count
    with np.errstate(divide="ignore"):
        return np.asarray(softmax(np.log(shares) - _nats(model, tokenizer, styles, given, is_whole)))


def _nats(model: Model, tokenizer: MelodyCodec, styles: Sequence[str], given: Melody | None, is_whole: bool) -> Floats:
    """For each style, the negative log likelihood of its token and the given notes."""
    sequences = [np.array(tokenizer.encode_opening(style=style)) for style in styles]
    if given:
        notes = given.without_page().without_chords().cut(0, _BARS_OF_A_TUNE if is_whole else _BARS_OF_A_PROMPT)
        with suppress(EncodingError):  # the request itself is refused for that, with the cause
            sequences = [tokenizer.encode_to_array(replace(notes, style=style)) for style in styles]
    spellings = tokenizer.grammar.vocabulary.spellings
    telling = [token for kind in _TELLING for tokens in spellings[kind].values() for token in tokens]
    nats = np.zeros(len(styles))
    for prediction in predictions(model, sequences):
        nats[prediction.owner] += prediction.nats()[is_whole | np.isin(prediction.ids, telling)].sum()
    return nats
